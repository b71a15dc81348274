"""Times `jfrprof report` beside the JDK's `jfr view hot-methods`, on one and ten million samples.

Exits with 1 if it is slower than the JDK, needs 100 MiB, or grows worse than linearly, or if the page of
an hour on 64 busy CPUs is too large or too slow to open.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from pathlib import Path

from browser import Page, start_browser
from framework import built, newer_jdk
from scripted import MS, Script, collapsed

MILLION = 10**6
STACKS, DEPTH, FUNCTIONS, THREADS = 10_000, 30, 3_000, 16
SAMPLES_PER_FLUSH, SAMPLES_PER_CHUNK = 10_000, 250_000
RUNS = 3

Cost = namedtuple("Cost", "wall cpu mib")


def write_recording(path, samples, threads=THREADS, step=MS):
    """Stacks branch off earlier ones, and a few of them get most samples, as in real programs."""
    chance = random.Random(1)
    script = Script()
    stacks = [("main",)]
    while len(stacks) < STACKS:
        trunk = chance.choice(stacks)[: chance.randrange(1, DEPTH)]
        twig = [f"function_{chance.randrange(FUNCTIONS)}" for _ in range(DEPTH - len(trunk))]
        stacks.append((*trunk, *twig))
    numbers = [script.stack(stack) for stack in stacks]
    weights = [1 / (rank + 1) for rank in range(STACKS)]
    for i in range(threads):
        script.thread((100 + i, f"worker-{i}", 100, "app"))

    command = [built("tests/tools/jfr_script"), path, *script.arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as writer:
        writer.stdin.writelines(f"{line}\n" for line in script.lines)
        for start in range(0, samples, SAMPLES_PER_FLUSH):
            writer.stdin.writelines(
                f"event jdk.ExecutionSample startTime {i * step} sampledThread {i % threads} stackTrace {stack}\n"
                for i, stack in enumerate(
                    chance.choices(numbers, weights, k=SAMPLES_PER_FLUSH), start
                )
            )
            end = start + SAMPLES_PER_FLUSH
            rotates = end % SAMPLES_PER_CHUNK == 0 and end < samples
            writer.stdin.write(f"{'rotate' if rotates else 'flush'} {end * step}\n")
    if collapsed(path).total() != samples:
        sys.exit(f"{path} does not hold {samples} samples")
    return path


def measure(label, *command):
    """The fastest of a few runs. GNU time forks it, so Python's own memory stays out."""
    costs = []
    for _ in range(RUNS):
        result = subprocess.run(
            ["/usr/bin/time", "-f", "%e %U %S %M", *command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            check=True,
        )
        wall, user, system, kib = map(float, result.stderr.splitlines()[-1].split())
        costs.append(Cost(wall, user + system, kib / 1024))
    cost = min(costs)
    print(f"{label:48}{cost.wall:8.2f}{cost.cpu:8.2f}{cost.mib:9.1f}", flush=True)
    return cost


def measure_page(directory):
    """The size in MiB, and the seconds to its first graph, of the page of an hour on 64 CPUs."""
    hour = write_recording(directory / "hour.jfr", 64 * 3600 * 100, 64, 10 * MS // 64)
    page = directory / "hour.html"
    subprocess.run([built("bin/jfrprof"), "report", hour, "-o", page], check=True)
    seconds = []
    with start_browser(directory / "profile") as browser:
        for _ in range(RUNS):
            start = time.monotonic()
            Page(browser, directory).load(page.as_uri()).frame("main")
            seconds.append(time.monotonic() - start)
    mib = page.stat().st_size / 2**20
    print(f"The page of an hour on 64 CPUs has {mib:.1f} MiB, and opens in {min(seconds):.2f} s")
    return mib, min(seconds)


def main(directory):
    report = [built("bin/jfrprof"), "report"]
    one = write_recording(directory / "one.jfr", MILLION)
    ten = write_recording(directory / "ten.jfr", 10 * MILLION)

    print(f"{'':48}{'wall s':>8}{'CPU s':>8}{'RSS MiB':>9}")
    jdk = measure(
        "1 million: jfr view hot-methods", newer_jdk() / "jfr", "view", "hot-methods", one
    )
    small = measure("1 million: jfrprof report --view cpu", *report, one, "--view=cpu")
    large = measure("10 million: jfrprof report --view cpu", *report, ten, "--view=cpu")
    others = [
        measure(f"{name}: jfrprof report --format {form}", *report, path, f"--format={form}")
        for form in ("collapsed", "pprof", "html")
        for name, path in (("1 million", one), ("10 million", ten))
    ]
    page_mib, page_seconds = measure_page(directory)
    verdicts = {
        "faster than jfr view": small.wall < jdk.wall,
        "a million samples in under 100 MiB": max(each.mib for each in [small, *others[::2]]) < 100,
        "ten times the samples in at most 12 times the CPU time": large.cpu <= 12 * small.cpu,
        "and in at most 10% more memory": large.mib <= 1.1 * small.mib,
        "an hour's page has at most 20 MiB": page_mib <= 20,
        "and opens in three seconds": page_seconds <= 3,
    }
    for claim, holds in verdicts.items():
        print("ok    " if holds else "MISSED", claim)
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
