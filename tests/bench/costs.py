"""What recording adds to the work of the whole machine. Each function yields one group's figures."""

import subprocess
import time
from collections import namedtuple
import signal
from pathlib import Path

from figures import Figure
from targets import (
    BENCH_TARGET,
    BENCH_TARGET_FP,
    NEW_PYTHON,
    PY_SPY,
    PYTHON,
    TOP,
    SQLITE,
    WORKLOADS,
    Target,
    Unloaded,
    cpu_ns,
    jfrprof,
    perf,
    perf_samples,
    query,
    run,
    stat,
    values,
)

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
# The longest that one event may keep interrupts off, in instructions, at the default tunables.
INTERRUPTS_OFF_BOUND = 100_000

# What one request cost; the target's CPU time and the module's samples during it; and the target's
# CPU time since it started.
Window = namedtuple("Window", "cost cpu_ns samples total_cpu_ns")


def window(meter, command, profiler, warm_up, work, nothing=""):
    """The steady-state cost of a request: after a warm-up, and less that of an empty request."""
    with Target(command, profiler) as target:
        target.ask(warm_up)
        fixed = meter.cost(lambda: target.ask(nothing))
        cpu, samples = cpu_ns(target.pid), stat("samples")
        cost = meter.cost(lambda: target.ask(work)) - fixed
        total = cpu_ns(target.pid)
        samples = stat("samples") - samples
        return Window(cost, (total - cpu) / meter.repeats, samples / meter.repeats, total)


def unprofiled(meter, command, requests):
    """The cheaper of two runs: the first may have had to read files."""
    return min(window(meter, command, (), *requests) for _ in range(2))


def our_cost_per_sample(meter, command, period_ns, requests, baseline, *options):
    truncated = stat("stacks_truncated")
    ours = window(meter, command, jfrprof("--cpu", f"{period_ns}ns", *options), *requests)
    if stat("stacks_truncated") - truncated > ours.samples * meter.repeats / 100:
        raise RuntimeError("over 1% of the stacks were truncated, so their cost means nothing")
    return (ours.cost - baseline.cost) / ours.samples


def perf_cost_per_sample(meter, command, profiler, requests, baseline):
    theirs = window(meter, command, profiler, *requests)
    return (theirs.cost - baseline.cost) / (perf_samples() * theirs.cpu_ns / theirs.total_cpu_ns)


def beside_perf(meter, name, requests, **bounds):
    """perf needs frame pointers, so it gets a build that has them."""
    baseline = window(meter, BENCH_TARGET, (), *requests)
    ours = our_cost_per_sample(meter, BENCH_TARGET, 100_000, requests, baseline)
    baseline = window(meter, BENCH_TARGET_FP, (), *requests)
    theirs = perf_cost_per_sample(meter, BENCH_TARGET_FP, perf(100_000), requests, baseline)
    return Figure(name, ours, meter.unit, "perf -g", theirs, relative=True, **bounds)


def sample(meter):
    """a sample of 30 frames, beside perf record -g: one stack, many, and with kernel frames"""
    requests = "stack 30 50000000", f"stack 30 {250_000_000 * meter.scale}"
    yield beside_perf(meter, "Per sample, 30 distinct frames", requests, must=0.6, goal=0.45)
    work = f"paths 4096 {20_000 * meter.scale}"
    yield beside_perf(meter, "  of 4,096 known stacks", ("paths 4096 100000", work))
    yield beside_perf(meter, "  of stacks that are all new", ("paths 1 50000000", work))
    requests = "kernel 30 20000", f"kernel 30 {50_000 * meter.scale}"
    yield beside_perf(meter, "  with kernel frames", requests)


def real(meter):
    """a sample of Python 3.15 with --no-python, beside perf record -g on the same binary"""
    if not NEW_PYTHON[2].exists():
        raise RuntimeError("this row needs Python 3.15, which make test-python installs")
    requests = "600", str(400 * meter.scale)
    baseline = unprofiled(meter, NEW_PYTHON, requests)
    ours = our_cost_per_sample(meter, NEW_PYTHON, 100_000, requests, baseline, "--no-python")
    theirs = perf_cost_per_sample(meter, NEW_PYTHON, perf(100_000), requests, baseline)
    name = "Per sample, Python 3.15's native frames"
    yield Figure(name, ours, meter.unit, "perf -g", theirs, must=0.9, goal=0.6, relative=True)


def unwinding_cost_per_sample(meter, command, profiler, warm_up):
    """perf report on the whole of perf.data, less on a recording of the warm-up alone."""
    Path("perf.data").rename("whole.data")
    with Target(command, profiler) as target:
        target.ask(warm_up)

    def report(file):
        command = ["perf", "report", "--stdio", "--no-inline", "--no-children"]
        command += ["--kallsyms", "/dev/null"]  # A one-time cost, and a slow one to emulate.
        return meter.cost(lambda: run(*command, "-i", file))

    report("perf.data")
    samples = perf_samples("whole.data") - perf_samples("perf.data")
    return (report("whole.data") - report("perf.data")) / samples


def stock(meter, name, command, requests):
    period_ns = 250_000
    # Fewer samples, since unwinding each takes emulation long.
    dwarf = perf(4 * period_ns, "--call-graph dwarf")
    baseline = unprofiled(meter, command, requests)
    ours = our_cost_per_sample(meter, command, period_ns, requests, baseline)
    recording = perf_cost_per_sample(meter, command, dwarf, requests, baseline)
    unwinding = unwinding_cost_per_sample(meter, command, dwarf, requests[0])
    yield Figure(
        f"Per sample, stock {name}",
        ours,
        meter.unit,
        "perf dwarf and report",
        recording + unwinding,
        must=0.25,
        goal=0.1,
        relative=True,
    )
    yield Figure("  the same, without perf's unwinding", ours, meter.unit, "perf dwarf", recording)


def sqlite(meter):
    """a sample of sqlite3, beside perf's DWARF mode"""
    return stock(meter, "sqlite3", SQLITE, (query(3000), query(8000 * meter.scale), query(0)))


def offsets(meter):
    """what the frames' offsets add to a sample of sqlite3, in work and in file bytes"""
    requests = query(3000), query(24_000 * meter.scale), query(0)
    baseline = unprofiled(meter, SQLITE, requests)

    def measure(*options):
        ours = window(meter, SQLITE, jfrprof("--cpu", "100us", *options), *requests)
        return (ours.cost - baseline.cost) / ours.samples

    def size(*options):
        before = stat("samples")
        with Target(SQLITE, jfrprof("--cpu", "100us", *options)) as target:
            while cpu_ns(target.pid) < 1e9:
                target.ask(query(20_000))
        return Path("out.jfr").stat().st_size / (stat("samples") - before)

    off = "--set", "jfrprof.Function#enabled=false"
    costs = [min(measure(*options) for _ in range(2)) for options in ((), off)]
    name = "Per sample of sqlite3, with offsets"
    yield Figure(name, costs[0], meter.unit, "without", costs[1], must=1.05, relative=True)
    yield Figure("  file bytes that they add", size() - size(*off), "bytes", must=8)


def python(meter):
    """a sample of Python, beside perf's DWARF mode"""
    return stock(meter, "Python", PYTHON, ("60", str(200 * meter.scale)))


def python_frames(meter):
    """what 30 Python frames add to a sample, beside py-spy's whole cost"""
    command = [*PYTHON[:-1], TOP / "tests/workloads/python/chain.py"]
    requests = "2000000", str(2_000_000 * meter.scale)
    baseline = unprofiled(meter, command, requests)

    def measure(*options):
        ours = window(meter, command, jfrprof("--cpu", "250us", *options), *requests)
        return (ours.cost - baseline.cost) / ours.samples

    whole = measure()
    yield Figure(
        "Added to a sample by 30 Python frames",
        whole - measure("--no-python"),
        meter.unit,
        must=4000,
    )
    if not PY_SPY.exists():
        return
    # It samples by the wall clock, on which its own work counts too.
    spy = [PY_SPY, "record", "--rate", "200", "--format", "raw", "-o", "spied"]
    with Target(command) as target:
        target.ask("1")
        spying = subprocess.Popen([*spy, "--pid", str(target.pid)], stdout=subprocess.PIPE)
        spying.stdout.readline()
        target.ask(requests[0])
        before, began = cpu_ns(spying.pid), time.monotonic()
        target.ask(str(2 * int(requests[1])))
        theirs = (cpu_ns(spying.pid) - before) / (200 * (time.monotonic() - began))
        spying.send_signal(signal.SIGINT)
        spying.communicate()
    yield Figure("  the whole sample", whole, meter.unit, "py-spy", theirs)


def cost_per_switch(meter, profiler=()):
    """The least of several tries, since the kernel's own housekeeping can only add to one."""

    def try_once(target):
        before, start = int(target.ask("")), meter.read(settle=False)
        switches = int(target.ask(f"switch {15_000 * meter.scale}")) - before
        return (meter.read(settle=False) - start) / switches

    with Target(BENCH_TARGET, profiler) as target:
        target.ask("switch 5000")
        meter.read()
        return min(try_once(target) for _ in range(3))


def switch(meter):
    """a context switch: of a target, with stalls on, of another thread, and with no session"""

    unloaded, loaded = [], []
    for _ in range(3):
        with Unloaded():
            unloaded.append(cost_per_switch(meter))
        loaded.append(cost_per_switch(meter))
    baseline = min(unloaded)
    no_session = min(loaded) - baseline
    ours = cost_per_switch(meter, jfrprof()) - baseline
    with_stalls = cost_per_switch(meter, jfrprof("--stalls", "20ms")) - baseline
    with Target(BENCH_TARGET, jfrprof()) as bystander:
        bystander.ask("")
        others = cost_per_switch(meter) - baseline
    theirs = cost_per_switch(meter, perf(10_000_000)) - baseline
    yield Figure(
        "Per context switch of a target",
        ours,
        meter.unit,
        "perf -g",
        theirs,
        must=0.25,
        goal=0.15,
        relative=True,
    )
    yield Figure(
        "  with stalls on", round(with_stalls), meter.unit, **meter.bounds(must=170, goal=120)
    )
    yield Figure(
        "  of other threads while recording",
        round(others),
        meter.unit,
        **meter.bounds(must=35, goal=25),
    )
    # Runs with the module unloaded differ by that much among themselves; a probe costs 20 or more.
    yield Figure(
        "  with no session", round(no_session), meter.unit, **meter.bounds(must=0, noise=3)
    )


def malloc(meter):
    """malloc and free with leak tracking, beside jemalloc, gperftools and heaptrack"""

    def cost_per_pair(*prefix, pairs=1_500_000 * meter.scale):
        def cost(count):
            return meter.cost(lambda: run(*prefix, WORKLOADS / "malloc_pairs", str(count)))

        run(*prefix, WORKLOADS / "malloc_pairs", "1")
        # The program's own warm-up adds a tenth.
        return (cost(pairs + pairs // 5) - cost(pairs // 5)) / (pairs * 1.1)

    def added_by_setting(library, setting):
        preload = "env", f"LD_PRELOAD={(LIBRARIES / library).resolve(strict=True)}"
        return cost_per_pair(*preload, setting) - cost_per_pair(*preload)

    # Enough pairs to drown the variation in a recorder's start-up.
    many = 8_000_000 * meter.scale
    glibc = cost_per_pair(pairs=many)
    ours = cost_per_pair(*jfrprof("--cpu", "off", "--alloc", "512k", "--leaks"), pairs=many) - glibc
    jemalloc = added_by_setting("libjemalloc.so.2", "MALLOC_CONF=prof:true,lg_prof_sample:19")
    tcmalloc = added_by_setting("libtcmalloc.so.4", "TCMALLOC_SAMPLE_PARAMETER=524288")
    heaptrack = cost_per_pair("heaptrack", "--raw", pairs=30_000 * meter.scale) - glibc
    yield Figure(
        "Per malloc+free, 512 KiB with leaks",
        ours,
        meter.unit,
        "jemalloc's profiler",
        jemalloc,
        **meter.bounds(must=12, goal=9),
    )
    yield Figure("  the same", ours, meter.unit, "gperftools", tcmalloc)
    yield Figure("  the same", ours, meter.unit, "heaptrack", heaptrack)


def faults(meter):
    """a page fault with --resident, beside perf's samples of page faults"""
    pages = 16_384

    def cost_per_fault(profiler=(), works=("touch",)):
        """The least of several tries, as for a switch. The recorder's part is left out."""

        def try_once(target, work):
            start = cpu_ns(target.pid)
            target.ask(f"{work} {pages}")
            time.sleep(0.01)
            return (cpu_ns(target.pid) - start) / pages

        with Target(BENCH_TARGET, profiler) as target:
            return [min(try_once(target, work) for _ in range(3)) for work in works]

    def resident(interval):
        return jfrprof("--cpu", "off", "--resident", interval)

    works = {
        "touch": "Per page fault that is not sampled",
        "scatter": "  in scattered order",
        "read": "  in read()",
    }
    plain = cost_per_fault((), works)
    for name, ours, baseline in zip(works.values(), cost_per_fault(resident("64G"), works), plain):
        yield Figure(name, round(ours - baseline), meter.unit, **meter.bounds(must=60))
    with Target(BENCH_TARGET, resident("1M")) as bystander:
        bystander.ask("")
        others = cost_per_fault()[0] - plain[0]
    yield Figure("  of other processes", round(others), meter.unit, **meter.bounds(must=60))
    off = cost_per_fault(resident("off"))[0] - plain[0]
    yield Figure("  with --resident off", round(off), meter.unit, **meter.bounds(must=0, noise=3))

    def whole_cost(profiler):
        """The least of each, since a periodic report can fall into any one."""
        with Target(BENCH_TARGET, profiler) as target:
            work, nothing = (
                min(meter.cost(lambda: target.ask(request)) for _ in range(3))
                for request in (f"touch {pages}", "")
            )
        return (work - nothing) / pages

    theirs = [word.replace("task-clock", "page-faults") for word in perf(256, "-g -d")]
    baseline = whole_cost(())
    yield Figure(
        "Per page fault at --resident 1M, with the samples",
        whole_cost(resident("1M")) - baseline,
        meter.unit,
        "perf -g, every 256th",
        whole_cost(theirs) - baseline,
    )


def scope(meter):
    """a latency scope that is off, and one under its threshold"""
    calls = 200_000 * meter.scale
    slow_only = jfrprof("--set", "jfrprof.Latency#threshold=1s")

    def cost_per_scope(*profiler):
        times = values(run(*profiler, WORKLOADS / "scope_loop", str(calls)))
        return round((times["with_scope_ns"] - times["without_scope_ns"]) / calls, 1)

    def system_calls(count):
        run(*slow_only, "strace", "-o", "calls", WORKLOADS / "scope_loop", str(count))
        return len(Path("calls").read_text().splitlines())

    yield Figure("Per scope, no recording", cost_per_scope(), meter.unit, **meter.bounds(must=10))
    yield Figure("  under the threshold", cost_per_scope(*slow_only), meter.unit)
    yield Figure(
        "  system calls of 10,000 under the threshold",
        system_calls(10_001) - system_calls(1),
        "calls",
        must=0,
    )


def interrupts(meter):
    """the longest time with interrupts off"""
    mappings = [f"mappings {count} 100000" for count in (8, 16, 24, 48, 96, 1000)]
    python = [*PYTHON[:-1], TOP / "tests/workloads/python/chain.py", "600"]
    cases = {
        "at the depth limit": (BENCH_TARGET, ["stack 600 50000000"]),
        "building snapshots": (BENCH_TARGET, mappings),
        "in deep Python": (python, ["1000000"] * 2),
    }
    for name, (command, requests) in cases.items():
        with Unloaded():
            pass
        with Target(command, jfrprof("--cpu", "100us")) as target:
            for request in requests:
                target.ask(request)
        yield Figure(
            f"Longest with interrupts off, {name}",
            stat("longest_event_ns"),
            meter.unit,
            **meter.bounds(must=INTERRUPTS_OFF_BOUND),
        )


def startup(meter):
    """the time until CMD starts, and the one-time cost of tables and names"""

    def until_command_starts(profiler):
        run(*profiler, "true")
        start = meter.read(settle=False)
        with Target(["true"], profiler):
            return meter.read(settle=False) - start

    plain = until_command_starts(())
    yield Figure(
        "From record to CMD's start",
        until_command_starts(jfrprof()) - plain,
        meter.unit,
        "perf -g",
        until_command_starts(perf(10_000_000)) - plain,
    )

    def short_query(profiler):
        with Target(SQLITE, profiler) as target:
            target.ask(query(2000))

    def cost(profiler):
        """The cheaper of two runs: the first may have had to read files."""
        return min(meter.cost(lambda: short_query(profiler)) for _ in range(2))

    short_query(jfrprof())
    added = cost(jfrprof("--cpu", "1ms")) - cost(())
    yield Figure(
        "A whole short recording of sqlite3: start, tables, names",
        added,
        meter.unit,
        **meter.bounds(must=50_000_000, goal=25_000_000),
    )


def redis(meter):
    """the whole overhead on redis-server under load, at default settings"""
    server = "redis-server --port 0 --unixsocket redis.sock --dbfilename none.rdb --save".split()
    requests = 10_000 * meter.scale

    def load(count):
        run(*f"redis-benchmark -s redis.sock -q -n {count} -t set,get".split())

    def measure(profiler):
        with Target([*server, "", "--logfile", "redis.log"], profiler) as target:
            while subprocess.run(
                "redis-cli -s redis.sock ping".split(), capture_output=True
            ).returncode:
                time.sleep(0.1)
            load(requests * 16)  # in its first seconds, every name and stack is new
            meter.read()
            pids = target.pid, target.process.pid
            before = [*map(cpu_ns, pids), stat("busy_ns"), switches(target.pid)]
            load(requests * 8)
            after = [*map(cpu_ns, pids), stat("busy_ns"), switches(target.pid)]
            run(*"redis-cli -s redis.sock shutdown nosave".split())
        return [late - early for early, late in zip(before, after)]

    own, recorder, module, switched = measure(jfrprof())
    per_switch = cost_per_switch(meter, jfrprof()) - cost_per_switch(meter)
    yield Figure(
        "redis-server under load, default settings",
        100 * (recorder + module + 2 * switched * per_switch) / own,
        "%",
        must=0.5,
        goal=0.1,
    )


def switches(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[2])


def growth(meter):
    """ten times the threads, processes, mappings and depth"""
    cases = {
        "threads": ("threads", 100, 100_000),
        "processes": ("processes", 40, 100_000),
        "mappings": ("mappings", 100, 100_000),
        "depth": ("stack", 30, 25_000_000),
    }

    def least(target, request):
        return min(meter.cost(lambda: target.ask(request)) for _ in range(2))

    def costs(profiler):
        with Target(BENCH_TARGET, profiler) as target:
            fixed = least(target, "")
            return {
                (name, times): least(target, f"{work} {count * times} {turns}") - fixed
                for name, (work, count, turns) in cases.items()
                for times in (1, 10)
            }

    plain, recorded = costs(()), costs(jfrprof("--cpu", "100us"))
    for name, (_, count, _) in cases.items():
        few, many = (recorded[name, times] - plain[name, times] for times in (1, 10))
        # Linear growth is 10x; the eleventh is for noise.
        yield Figure(
            f"Added at ten times the {name} ({count * 10})",
            many,
            meter.unit,
            f"at {count}",
            few,
            must=11,
            relative=True,
        )
