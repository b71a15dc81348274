"""The two ways of measuring what a piece of work costs the whole machine."""

import gc
import os
import statistics
import time
from pathlib import Path


class Meter:
    def cost(self, action):
        """The cost of calling action(), which must be repeatable."""
        return statistics.median(self.cost_once(action) for _ in range(self.repeats))

    def cost_once(self, action):
        start = self.read()
        action()
        return self.read() - start

    def bounds(self, **bounds):
        """A figure's bounds, where they apply."""
        return bounds


class Instructions(Meter):
    """In the counting guest: the time for which any task ran, interrupts included."""

    unit = "instructions"
    repeats = 1
    scale = 1

    def __init__(self):
        # Either would put millions of instructions into whichever measurement it met.
        gc.disable()
        Path("/sys/kernel/mm/transparent_hugepage/enabled").write_text("never")

    def read(self, settle=True):
        # The long sleep lets a recorder drain and flush; any sleep adds this task's time to the
        # total. Idle time is not counted, and passes at once.
        time.sleep(2 if settle else 1e-6)
        line = next(line for line in Path("/proc/schedstat").open() if line.startswith("cpu0"))
        return int(line.split()[7])


class WallTime(Meter):
    """On real hardware: elapsed time, with target and profiler on one CPU so that both count."""

    unit = "ns"
    repeats = 5

    def __init__(self, scale):
        self.scale = scale
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    def read(self, settle=True):
        return time.monotonic_ns()

    def bounds(self, **bounds):
        return bounds if bounds.get("relative") else {}
