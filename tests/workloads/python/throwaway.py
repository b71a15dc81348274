"""A thousand functions that are made, run once and freed. The last digit names the caller."""

import time

CALLER = "def by_{}(function): function()"
FUNCTION = """
def made_{}():
    end = time.thread_time() + 0.002
    while time.thread_time() < end: pass
"""

callers = {}
for digit in range(10):
    exec(CALLER.format(digit), callers)
for number in range(1000, 2000):
    names = {"time": time}
    exec(FUNCTION.format(number), names)
    callers[f"by_{number % 10}"](names.pop(f"made_{number}"))
