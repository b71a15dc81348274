"""One thread keeps the GIL in a call of C, while another wants it."""

import ctypes
import threading
import time

holding = ctypes.PyDLL(None)


def hog():
    holding.prctl(15, b"hog")
    time.sleep(0.1)
    holding.usleep(400_000)
    time.sleep(0.1)


def victim():
    holding.prctl(15, b"victim")
    time.sleep(0.2)


for _ in range(3):
    threads = [threading.Thread(target=target) for target in (hog, victim)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
