"""File and memory sizes."""

from pathlib import Path

from figures import Figure
from targets import (
    BENCH_TARGET,
    BENCH_TARGET_FP,
    SQLITE,
    Target,
    cpu_ns,
    jfrprof,
    perf,
    perf_samples,
    query,
    resident_kib,
    stat,
)


def record(command, profiler, request, cpu_seconds):
    """Returns the profiler's peak resident size in MiB."""
    with Target(command, profiler) as target:
        while cpu_ns(target.pid) < cpu_seconds * 1e9:
            target.ask(request)
    return target.profiler_peak_kib / 1024


def our_sizes(command, period_ns, *work):
    """Bytes per sample of the whole file, and peak MiB. A late sample counts once, as in perf."""
    before = stat("samples")
    peak = record(command, jfrprof("--cpu", f"{period_ns}ns"), *work)
    return Path("out.jfr").stat().st_size / (stat("samples") - before), peak


def perf_sizes(command, period_ns, *work):
    peak = record(command, perf(period_ns), *work)
    return Path("perf.data").stat().st_size / perf_samples(), peak


def repeats(_meter):
    """file bytes per sample when stacks repeat"""
    ours, _ = our_sizes(BENCH_TARGET, 100_000, "stack 30 100000000", 2)
    theirs, _ = perf_sizes(BENCH_TARGET_FP, 100_000, "stack 30 100000000", 0.2)
    yield Figure("File per sample, repeating stacks", ours, "bytes", "perf -g", theirs, 20, 12)


def files(_meter):
    """file bytes per sample and the recorder's peak resident size, on sqlite3"""
    work = SQLITE, 1_000_000, query(20_000), 10
    (ours, our_peak), (theirs, their_peak) = our_sizes(*work), perf_sizes(*work)
    yield Figure("File per sample, sqlite3 at 1 ms", ours, "bytes", "perf -g", theirs, 40, 25)
    yield Figure("Recorder's peak RSS on sqlite3", our_peak, "MiB", "perf -g", their_peak, 10, 6)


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
