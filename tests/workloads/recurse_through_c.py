"""recurse_through_c.py SECONDS: each of 60 levels is entered from C, through map()."""

import sys
import time


def descend(depth):
    if not depth:
        return sum(len(str(number)) for number in range(2000))
    return sum(map(descend, [depth - 1]))


deadline = time.process_time() + float(sys.argv[1])
while time.process_time() < deadline:
    descend(60)
