"""known_points.py OUTPUT: sleeps at known points, and writes down the traceback of each."""

import ctypes
import json
import os
import sys
import threading
import time
import traceback

points = {}


def point(name):
    points[name], _ = traceback.extract_stack(), time.sleep(0.06)


def generator():
    yield point("generator")


def delegating():
    yield from generator()


async def inner():
    point("coroutine")


async def outer():
    await inner()


def compare(*_):
    point("qsort")
    return 0


def recurse(depth):
    return recurse(depth - 1) if depth else point("recursion")


class Thing:
    def __init__(self, is_last):
        if is_last:
            point("constructor")

    def größe(self):
        point("latin")

    def 大小(self):
        point("wide")


def main():
    list(delegating())
    list(outer().__await__())
    sorted([1], key=lambda _: point("sorted"))
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)
    recurse(200)
    things = [Thing(count == 99) for count in range(100)]
    things[0].größe()
    things[0].大小()
    thread = threading.Thread(target=point, args=["thread"])
    thread.start()
    thread.join()
    if os.fork():
        os.wait()
        return
    point("fork")
    stacks = {name: [[f.name, f.filename, f.lineno] for f in points[name]] for name in points}
    with open(sys.argv[1], "w") as output:
        json.dump(stacks, output)


main()
