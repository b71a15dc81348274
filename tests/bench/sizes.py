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
    """Returns the profiler's peak resident size."""
    with Target(command, profiler) as target:
        while cpu_ns(target.pid) < cpu_seconds * 1e9:
            target.ask(request)
    return target.profiler_peak_kib


def bytes_per_sample(command, peer_command, request, period_ns, samples):
    """Of whole files, ours and perf's. Its samples share nothing, so a tenth of them will do."""
    seconds = samples * period_ns / 1e9
    before = stat("samples")
    record(command, jfrprof("--cpu", f"{period_ns}ns"), request, seconds)
    ours = Path("out.jfr").stat().st_size / (stat("samples") - before)
    record(peer_command, perf(period_ns), request, seconds / 10)
    return ours, Path("perf.data").stat().st_size / perf_samples()


def files(_meter):
    """file bytes per sample"""
    ours, theirs = bytes_per_sample(
        BENCH_TARGET, BENCH_TARGET_FP, "stack 30 100000000", 100_000, 20_000
    )
    yield Figure("File per sample, repeating stacks", ours, "bytes", "perf -g", theirs, 20, 12)
    ours, theirs = bytes_per_sample(SQLITE, SQLITE, query(20_000), 1_000_000, 8_000)
    yield Figure("File per sample, sqlite3 at 1 ms", ours, "bytes", "perf -g", theirs, 40, 25)


def target_kib(profiler, threads, *prefix):
    with Target([*prefix, *BENCH_TARGET], profiler) as target:
        target.ask(f"park {threads - 1} 1000000")
        return resident_kib(target.pid)


def rss(_meter):
    """the recorder's peak resident size, and what is added to the target's"""
    ours = record(SQLITE, jfrprof("--cpu", "1ms"), query(20_000), 8) / 1024
    theirs = record(SQLITE, perf(1_000_000), query(20_000), 8) / 1024
    yield Figure("Recorder's peak RSS on sqlite3", ours, "MiB", "perf -g", theirs, 10, 6)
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
