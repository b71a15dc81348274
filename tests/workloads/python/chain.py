"""A target of the benchmarks: for each line of input, that much work, 30 distinct frames deep."""

import sys


def level_0(rounds):
    total = 0
    for number in range(rounds):
        total ^= number
    return total


for level in range(1, 29):
    exec(f"def level_{level}(rounds): return level_{level - 1}(rounds)")

for line in sys.stdin:
    print(globals()["level_28"](int(line.strip() or 0)), flush=True)
