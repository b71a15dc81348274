"""The benchmarks' Python target: for each line on standard input, that many rounds of work."""

import json
import re
import sys


def work(seed):
    rows = [{"id": i, "name": f"user-{(seed + i) * 7919 % 1009}"} for i in range(100)]
    text = json.dumps(sorted(rows, key=lambda row: row["name"]))
    text = re.sub(r"\d+", lambda match: str(int(match[0]) + 1), text)
    return sum(len(row["name"]) for row in json.loads(text))


for line in sys.stdin:
    print(sum(map(work, range(int(line.strip() or 0)))), flush=True)
