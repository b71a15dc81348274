"""File and memory sizes. They need seconds of samples, so they run in the faster, real-time guest."""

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

SAMPLES = 10_000


def record(command, profiler, request, enough):
    with Target(command, profiler) as target:
        while not enough(target):
            target.ask(request)
    return target.profiler_peak_kib


def sizes_of(command, peer_command, request):
    """Whole files over their samples, at 1 ms: (bytes per sample, peak KiB), ours and perf's."""

    def enough(target):
        return cpu_ns(target.pid) >= SAMPLES * 1_000_000

    before = stat("samples")
    peak = record(command, jfrprof("--cpu", "1ms"), request, enough)
    ours = Path("out.jfr").stat().st_size / (stat("samples") - before), peak
    peak = record(peer_command, perf(1_000_000), request, enough)
    return ours, (Path("perf.data").stat().st_size / perf_samples(), peak)


def files(_meter):
    """file bytes per sample, and the recorder's peak resident size"""
    (ours, _), (theirs, _) = sizes_of(BENCH_TARGET, BENCH_TARGET_FP, "stack 30 100000000")
    yield Figure("File per sample, repeating stacks", ours, "bytes", "perf -g", theirs, 20, 12)
    (ours, our_peak), (theirs, their_peak) = sizes_of(SQLITE, SQLITE, query(20_000))
    yield Figure("File per sample, sqlite3 at 1 ms", ours, "bytes", "perf -g", theirs, 40, 25)
    yield Figure(
        "Recorder's peak RSS on sqlite3",
        our_peak / 1024,
        "MiB",
        "perf -g",
        their_peak / 1024,
        10,
        6,
    )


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
