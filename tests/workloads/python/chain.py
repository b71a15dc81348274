"""A target of the benchmarks: for each line of input, that much work, 30 distinct frames deep,
or as deep as its argument says."""

import sys


def level_0(rounds):
    total = 0
    for number in range(rounds):
        total ^= number
    return total


top = int(sys.argv[1]) - 2 if sys.argv[1:] else 28
exec("".join(f"def level_{n}(rounds): return level_{n - 1}(rounds)\n" for n in range(1, top + 1)))

for line in sys.stdin:
    print(globals()[f"level_{top}"](int(line.strip() or 0)), flush=True)
