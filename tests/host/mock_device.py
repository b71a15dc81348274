"""Runs programs with the libraries linked to tests/mock/mock_device.c, and reads what they sent."""

import math
import mmap
import os
import struct
import subprocess
from collections import namedtuple
from contextlib import contextmanager

from framework import built

Query = namedtuple("Query", "pid library")
Alloc = namedtuple("Alloc", "pid caller untracked session kind id address size interval")
Free = namedtuple("Free", "pid id unseen", defaults=[False])
Scope = namedtuple("Scope", "pid caller start name")

KINDS = ["malloc", "calloc", "realloc", "aligned", "new", "new[]", "arena"]
MALLOC_LIBRARY, API_LIBRARY = 1, 2
SCOPES_OFF = 2**64 - 1
ANSWER, CALLS, CALL_SIZE, MAX_CALLS = 32, 312, 176, 1 << 21


def weight(alloc):
    return alloc.size / -math.expm1(-alloc.size / alloc.interval)


class Device:
    def __init__(self, directory):
        self.directory = directory
        with open(directory / "mock-device", "w+b") as file:
            file.truncate(CALLS + CALL_SIZE * MAX_CALLS)
            self.memory = mmap.mmap(file.fileno(), 0)
        self.generation = 0
        self.set()

    def set(
        self,
        *intervals,
        frees=True,
        threshold=SCOPES_OFF,
        absent=False,
        paged_out=False,
        fixed_blocks=0,
    ):
        """Sessions 1, 2... sample at these intervals."""
        self.generation += 1
        answer = struct.pack("8xIIQ", self.generation, len(intervals), threshold)
        for session, interval in enumerate(intervals, 1):
            answer += struct.pack("IIQ", session, frees, interval)
        self.memory[ANSWER : ANSWER + len(answer)] = answer
        struct.pack_into("IHHQ", self.memory, 0, self.generation, absent, paged_out, fixed_blocks)

    @property
    def system_calls(self):
        return struct.unpack_from("Q", self.memory, 16)[0]

    def take(self, kind=object):
        """The calls since the last take()."""
        (count,) = struct.unpack_from("Q", self.memory, 24)
        struct.pack_into("Q", self.memory, 24, 0)
        calls = (self.decode(CALLS + CALL_SIZE * index) for index in range(count))
        return [call for call in calls if isinstance(call, kind)]

    def decode(self, offset):
        kind, pid, caller = struct.unpack_from("IIQ", self.memory, offset)

        def fields(layout):
            return struct.unpack_from(layout, self.memory, offset + 16)

        if kind == 1:
            return Query(pid, *fields("4xI"))
        if kind == 2:
            flags, session, how, *rest = fields("4xIIIQQQQ")
            return Alloc(pid, caller, bool(flags), session, KINDS[how], *rest)
        if kind == 3:
            flags, block = fields("4xIQ")
            return Free(pid, block, bool(flags))
        start, name = fields("8xQ16x128s")
        return Scope(pid, caller, start, name.split(b"\0")[0].decode())

    def environment(self, preload=True, allocator=""):
        library = built("tests/mock/libjfrprof-malloc.so")
        return {
            **os.environ,
            "LD_LIBRARY_PATH": str(built("tests/mock/libjfrprof.so.1").parent),
            "LD_PRELOAD": f"{library if preload else ''} {allocator}",
        }

    def run(self, *command, input="", **how):
        return output_of(*command, input=input, cwd=self.directory, env=self.environment(**how))

    @contextmanager
    def steps(self, **how):
        """Starts heap_steps, and yields a function that runs one step and returns its answer."""
        with subprocess.Popen(
            [built("tests/workloads/heap_steps")],
            cwd=self.directory,
            env=self.environment(**how),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:

            def step(*words):
                print(*words, file=process.stdin, flush=True)
                answer = process.stdout.readline()
                assert answer, f"heap_steps died in {words}"
                return answer.strip()

            assert process.stdout.readline()
            yield step
        assert process.returncode == 0


def output_of(*command, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=120, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def unfreed(calls):
    freed = {(call.pid, call.id) for call in calls if isinstance(call, Free)}
    return [call for call in calls if isinstance(call, Alloc) and (call.pid, call.id) not in freed]
