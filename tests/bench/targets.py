"""Programs under a profiler, driven and observed from outside."""

import os
import re
import struct
import subprocess
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"
WORKLOADS = BUILD / "tests/workloads"
STATS = Path("/sys/class/misc/jfrprof/stats")

BENCH_TARGET = [WORKLOADS / "bench_target"]
BENCH_TARGET_FP = [WORKLOADS / "bench_target_fp"]
SQLITE = ["sqlite3"]
PYTHON = ["env", "PYTHONHASHSEED=0", "/usr/bin/python3", TOP / "tests/workloads/bench_target.py"]
CACHE = Path(os.environ.get("JFRPROF_CACHE") or Path.home() / ".cache/jfrprof")
# make test-python installs both from conda-forge. This Python is built with frame pointers.
PY_SPY = CACHE / "py-spy/bin/py-spy"
NEW_PYTHON = [*PYTHON[:2], CACHE / "python-3.15/bin/python3", PYTHON[-1]]


def jfrprof(*options):
    return [BUILD / "bin/jfrprof", "record", "-o", "out.jfr", *options, "--"]


def perf(period_ns, stacks="-g"):
    """Without the build ids and BPF events that it would otherwise spend time on."""
    command = f"perf record -q -B -N --no-bpf-event -e task-clock -c {period_ns} {stacks}"
    return [*command.split(), "-o", "perf.data", "--"]


def query(rows):
    """A request for sqlite3."""
    work = [f".parameter set @rows {rows}", f".read '{TOP}/tests/workloads/query.sql'"]
    return "\n".join([".output /dev/null", *(work if rows else []), ".output", ".print done"])


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        raise RuntimeError(f"{command} ended with status {result.returncode}: {result.stderr}")
    return result.stdout


def values(text):
    """The `KEY NUMBER` pairs in a program's output."""
    return {key: float(value) for key, value in re.findall(r"(\w+)[ =]([\d.]+)\b", text)}


def stat(name):
    return int((STATS / name).read_text())


def kib(path, field):
    """A field of a file such as /proc/meminfo, or None if it is not there."""
    match = re.search(rf"^{field}:\s+(\d+) kB", Path(path).read_text(), re.M)
    return match and int(match[1])


def resident_kib(pid):
    """Counted page by page: the figure in /proc/PID/status is an estimate."""
    return kib(f"/proc/{pid}/smaps_rollup", "Rss")


def cpu_ns(pid):
    """Of the whole process, with its threads that have ended: the clock of clock_getcpuclockid()."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def perf_samples(path="perf.data"):
    """The number of samples in a perf.data file."""
    data = Path(path).read_bytes()
    offset, size = struct.unpack_from("<QQ", data, 40)
    end, count = offset + size, 0
    while offset < end:
        kind, _, length = struct.unpack_from("<IHH", data, offset)
        count += kind == 9  # PERF_RECORD_SAMPLE
        offset += length
    return count


class Target:
    """A program that answers each request with a line. Its addresses are the same in every run."""

    def __init__(self, command, profiler=()):
        announce = ["sh", "-c", 'echo $$ && exec setarch -R "$@"', "sh"]
        self.process = subprocess.Popen(
            [*profiler, *announce, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.pid = int(self.answer())

    def answer(self):
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"{self.process.args} ended: {self.process.stderr.read()}")
        return line

    def ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        return self.answer()

    def __enter__(self):
        return self

    def finish_with_peak_kib(self):
        """Watches the profiler's peak to its end: wait4() would mix in the target's."""
        status = f"/proc/{self.process.pid}/status"
        peak = kib(status, "VmHWM")
        self.process.stdin.close()
        while self.process.poll() is None:
            peak = max(peak, kib(status, "VmHWM") or 0)
            time.sleep(0.005)
        return peak

    def __exit__(self, kind, *_):
        self.process.stdin.close()
        self.process.wait()
        if self.process.returncode and not kind:
            raise RuntimeError(f"{self.process.args} failed: {self.process.stderr.read()}")


class Unloaded:
    """Within it the module is not loaded, and after it the module's counters are zero.

    Only in the test guest: on a real machine the module is the user's, and stays as it is.
    """

    def __enter__(self):
        if "JFRPROF_KO" in os.environ:
            run("rmmod", "jfrprof")

    def __exit__(self, *_):
        if "JFRPROF_KO" in os.environ:
            run("insmod", os.environ["JFRPROF_KO"])
