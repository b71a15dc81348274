"""A target of the benchmarks: for each line of input, that much work, 30 distinct frames deep."""

import sys


def level_0(rounds):
    total = 0
    for number in range(rounds):
        total ^= number
    return total


exec("".join(f"def level_{n}(rounds): return level_{n - 1}(rounds)\n" for n in range(1, 29)))

for line in sys.stdin:
    print(globals()["level_28"](int(line.strip() or 0)), flush=True)
