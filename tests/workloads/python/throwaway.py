"""A thousand functions that are made, run once and freed. The last digit names the caller.
Every other one is a method, whose qualified name has never been hashed."""

import time

CALLER = "def by_{}(function): function()"
FUNCTION = """
def made_{}():
    end = time.thread_time() + 0.002
    while time.thread_time() < end: pass
"""
METHOD = "class made_{0}:" + FUNCTION.replace("made_{}", "run").replace("\n", "\n ")

callers = {}
for digit in range(10):
    exec(CALLER.format(digit), callers)
for number in range(1000, 2000):
    names = {"time": time}
    exec((METHOD if number // 10 % 2 else FUNCTION).format(number), names)
    made = names.pop(f"made_{number}")
    callers[f"by_{number % 10}"](getattr(made, "run", made))
    if isinstance(made, type):
        del made.run  # A class would keep it until the next collection.
    del made
