"""File and memory sizes."""

import os
import subprocess
import time
from pathlib import Path

from figures import Figure
from targets import (
    BENCH_TARGET,
    BENCH_TARGET_FP,
    BUILD,
    SQLITE,
    STATS,
    WORKLOADS,
    Target,
    Unloaded,
    cpu_ns,
    jfrprof,
    kib,
    perf,
    perf_samples,
    query,
    resident_kib,
    run,
    stat,
)

# Which pages of a library become resident depends on its address.
FIXED_ADDRESSES = ["setarch", "-R"]
SQLITE_WORK = query(20_000), 10  # a request, and for how many seconds of CPU time
# About two minutes of them: the recorder frees the stacks that it no longer sees once a minute.
CHURNED_PROCESSES = 8000


def ask_on_each_cpu(target, request):
    """A CPU gets its ring when a target first runs there, which the scheduler must not decide."""
    for cpu in sorted(os.sched_getaffinity(0))[:2]:
        os.sched_setaffinity(target.pid, {cpu})
        target.ask(request)


def record(command, profiler, request, cpu_seconds):
    """Returns the profiler's peak resident size in MiB."""
    with Target(command, [*FIXED_ADDRESSES, *profiler]) as target:
        while cpu_ns(target.pid) < cpu_seconds * 1e9:
            ask_on_each_cpu(target, request)
        return target.finish_with_peak_kib() / 1024


def our_size(command, period_ns, *work):
    """Bytes per sample of the whole file. A late sample counts once, as in perf."""
    before = stat("samples")
    record(command, jfrprof("--cpu", f"{period_ns}ns"), *work)
    return Path("out.jfr").stat().st_size / (stat("samples") - before)


def perf_size(command, period_ns, *work):
    record(command, perf(period_ns), *work)
    return Path("perf.data").stat().st_size / perf_samples()


def repeats(_meter):
    """file bytes per sample when stacks repeat"""
    ours = our_size(BENCH_TARGET, 100_000, "stack 30 100000000", 2)
    theirs = perf_size(BENCH_TARGET_FP, 100_000, "stack 30 100000000", 0.2)
    yield Figure("File per sample, repeating stacks", ours, "bytes", "perf -g", theirs, 20, 12)


def files(_meter):
    """file bytes per sample of sqlite3"""
    ours, theirs = (size(SQLITE, 1_000_000, *SQLITE_WORK) for size in (our_size, perf_size))
    name = "File per sample, sqlite3 at 1 ms"
    yield Figure(name, ours, "bytes", "perf -g", theirs, must=0.5, goal=0.3, relative=True)


def recorder(_meter):
    """the recorder's peak resident size on sqlite3"""
    ours, theirs = (
        record(SQLITE, profiler, *SQLITE_WORK)
        for profiler in (jfrprof("--cpu", "1ms"), perf(1_000_000))
    )
    yield Figure("Recorder's peak RSS on sqlite3", ours, "MiB", "perf -g", theirs, 8, 6)


def churn(processes):
    """The soak test's load: short processes that load ever new libraries."""
    count = Path("count")
    churner = subprocess.Popen([WORKLOADS / "library_churn", "."], stdout=subprocess.DEVNULL)
    while not count.exists() or int(count.read_text() or 0) < processes:
        if churner.poll() is not None:
            raise RuntimeError(f"library_churn ended with status {churner.returncode}")
        time.sleep(0.2)
    churner.terminate()
    churner.wait()


def always_on(_meter):
    """the recorder's and the module's peak memory under jfrprof start -a"""
    tool = BUILD / "bin/jfrprof"
    start = "start --foreground --name bench --repository chunks --max-size 2M --stalls 100ms -a"
    with Unloaded():
        pass
    with subprocess.Popen([*FIXED_ADDRESSES, tool, *start.split()]) as process:
        try:
            churn(CHURNED_PROCESSES)
            run(tool, "dump", "bench", "-o", "dump.jfr")
            peak = kib(f"/proc/{process.pid}/status", "VmHWM") / 1024
            kernel = sum(int(kind.read_text()) for kind in STATS.glob("memory_*_peak_bytes"))
        finally:
            process.terminate()
    yield Figure("Recorder's peak RSS, always on with -a", peak, "MiB", must=14, goal=10)
    yield Figure("  the module's memory, rings included", kernel / 2**20, "MiB")


def target_kib(profiler, threads, *prefix):
    with Target([*prefix, *BENCH_TARGET], profiler) as target:
        target.ask(f"park {threads - 1} 1000000")
        return resident_kib(target.pid)


def rss(_meter):
    """resident memory added to the target"""
    added = target_kib(jfrprof("--cpu", "1ms"), 1) - target_kib((), 1)
    yield Figure("RSS added to the target, CPU only", added, "KiB", must=0)
    gperftools = "env", "LD_PRELOAD=libtcmalloc.so.4"
    for threads in 1, 200:
        plain = target_kib((), threads)
        ours = target_kib(jfrprof("--alloc", "512k", "--leaks"), threads) - plain
        theirs = target_kib((), threads, *gperftools, "TCMALLOC_SAMPLE_PARAMETER=524288")
        theirs -= target_kib((), threads, *gperftools)
        yield Figure(
            f"  with the preload, {threads} thread{'s' * (threads > 1)}",
            ours,
            "KiB",
            "gperftools' sampling",
            theirs,
            512,
            320,
        )
