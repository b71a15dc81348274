"""Recordings with known contents, written by the real writer, for testing reports."""

import re
import subprocess
from collections import Counter
from urllib.parse import quote

from framework import built, jfrprof

MS = 10**6
SECOND = 10**9
MIB = 2**20
EPOCH = 1_700_000_000  # 2023-11-14 22:13:20 UTC
INLINED, NATIVE, KERNEL = 2, 3, 5  # enum jfr_frame_type
MODULES = {
    "app": ("/opt/shop/bin/app", "c0ffee01", NATIVE),
    "inlined": ("/opt/shop/bin/app", "c0ffee01", INLINED),
    "libc": ("/usr/lib/libc.so.6", "c0ffee02", NATIVE),
    "kernel": ("kernel", "", KERNEL),
}
MAIN = (100, "main", 100, "app")  # tid, name, pid, process
WORKER = (101, "worker-1", 100, "app")
HELPER = (200, "helper", 200, "helper")


class Script:
    """Collects events. A stack is "root;libc!callee;kernel!leaf", or a tuple of such frames;
    one that begins with "..." is truncated."""

    def __init__(self, *settings, epoch=EPOCH):
        self.arguments = [str(epoch), *settings]
        self.lines = []
        self.threads = {}
        self.stacks = {}

    def line(self, *words):
        self.lines.append(" ".join(quote(str(word), errors="surrogateescape") for word in words))

    def thread(self, thread):
        if thread not in self.threads:
            self.threads[thread] = len(self.threads)
            self.line("thread", *thread)
        return self.threads[thread]

    def stack(self, stack):
        if stack not in self.stacks:
            self.stacks[stack] = len(self.stacks)
            frames = stack.split(";") if isinstance(stack, str) else stack
            truncated = frames[0] == "..."
            words = []
            for frame in reversed(frames[truncated:]):
                module, name = re.fullmatch(r"(?:(\w+)!)?(.*)", frame).groups()
                path, build_id, frame_type = MODULES[module or "app"]
                words += [path, build_id, name, frame_type]
            self.line("stack", int(truncated), *words)
        return self.stacks[stack]

    def event(self, kind, time, /, **fields):
        words = ["startTime", time]
        for field, value in fields.items():
            if value is None:
                continue
            if field == "stackTrace":
                value = self.stack(value)
            elif isinstance(value, tuple):
                value = self.thread(value)
            words += [field, int(value) if isinstance(value, bool) else value]
        self.line("event", kind, *words)

    def samples(self, count, time, stack, thread=MAIN, step=10 * MS):
        for i in range(count):
            self.event(
                "jdk.ExecutionSample", time + i * step, sampledThread=thread, stackTrace=stack
            )

    def on_thread(self, kind, /, time, stack, thread=MAIN, **fields):
        self.event(kind, time, eventThread=thread, stackTrace=stack, **fields)

    def leak_report(self, time, *entries):
        """Each entry is a stack, its live bytes and when they were allocated."""
        for stack, weight, allocated in entries:
            self.on_thread(
                "jfrprof.LiveAllocation",
                time,
                stack,
                weight=weight,
                blocks=weight // 1024,
                allocationTime=allocated,
            )
        self.event("jfrprof.LiveHeap", time, bytes=sum(entry[1] for entry in entries), report=True)

    def write(self, path, end=10 * SECOND, dies=False):
        last = f"{'flush' if dies else 'finish'} {end}"
        script = "".join(f"{line}\n" for line in (*self.lines, last))
        command = [built("tests/tools/jfr_script"), path, *self.arguments]
        subprocess.run(command, input=script, text=True, check=True)
        return path


def shop(**options):
    """Ten seconds in three chunks, with something for every view."""
    script = Script(**options)
    script.event(
        "jfrprof.RecordingInfo", 0, host="till", kernel="6.12.0", target="./app -q", version="1.2"
    )
    script.samples(300, 0, "main;load;parse")
    script.samples(20, 3 * SECOND, "main;load;libc!read;kernel!vfs_read")
    script.on_thread(
        "jdk.ObjectAllocationSample", SECOND, "main;load", objectClass="malloc", weight=30 * MIB
    )
    script.line("rotate", 4 * SECOND)
    script.samples(100, 5 * SECOND, "run;serve;sort;sort;sort", WORKER)
    script.samples(50, 6 * SECOND, "run;serve;parse", WORKER)
    script.samples(5, 7 * SECOND, "...;libc!memcpy", WORKER)
    script.on_thread(
        "jdk.ObjectAllocationSample",
        6 * SECOND,
        "run;serve",
        WORKER,
        objectClass="malloc",
        weight=10 * MIB,
    )
    for i in range(1, 101):
        script.on_thread(
            "jfrprof.Latency",
            5 * SECOND + i * 20 * MS,
            "run;serve",
            WORKER,
            name="request",
            duration=i * MS // 10,
        )
    script.on_thread(
        "jfrprof.Stall",
        4 * SECOND,
        "main;wait;libc!poll;kernel!schedule",
        duration=2 * SECOND,
        state="sleeping",
        runnableTime=MS,
        waker=WORKER,
    )
    script.line("rotate", 8 * SECOND)
    script.samples(25, 8 * SECOND, "main;compress", HELPER)
    script.event("jfrprof.StackQuality", 9 * SECOND, reason="complete", count=495)
    script.event("jfrprof.StackQuality", 9 * SECOND, reason="no unwind rule", count=5)
    script.event("jdk.CPUTimeSamplesLost", 9 * SECOND, lostSamples=7, eventThread=MAIN)
    script.event(
        "jfrprof.EventsLost", 9 * SECOND, event="jfrprof.Stall", reason="rate limit", count=3
    )
    script.leak_report(
        10 * SECOND,
        ("main;load", 8 * MIB, SECOND),
        ("run;serve;cache", MIB, 4 * SECOND),
        ("run;serve;cache", 3 * MIB, 7 * SECOND),
    )
    return script


def report(*arguments, **options):
    """The standard output of a report that must succeed."""
    result = jfrprof("report", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def parse_collapsed(text):
    lines = [line.rpartition(" ") for line in text.splitlines()]
    values = Counter({stack: int(value) for stack, _, value in lines})
    assert len(values) == len(lines), "a stack has two lines"
    return values


def collapsed(*arguments, **options):
    return parse_collapsed(report("--format", "collapsed", *arguments, **options))


def rows(text):
    """The lines of a text report, with each run of blanks made one."""
    return [" ".join(line.split()) for line in text.splitlines()]
