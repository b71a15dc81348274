"""shares.py SECONDS: three functions that share the time unevenly."""

import json
import re
import sys
import time

TEXT = json.dumps([{"id": i, "name": f"user{i}"} for i in range(60)])


def parse():
    return [json.loads(TEXT) for _ in range(4)]


def search():
    return [re.findall(r"user\d+", TEXT) for _ in range(3)]


def count():
    return sum(i * i % 7 for i in range(2000))


end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    parse(), search(), count()
