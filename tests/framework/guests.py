"""Scenarios: shell scripts that run in a guest, and whose results tests then check on the host."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Callable, Optional

import pytest

from .boot import Boot
from .build import BUILD, TOP, make
from .recording import read_recording


@dataclass(frozen=True)
class Guest:
    kernel: str
    options: tuple
    append: str = ""


# `make test-newest` puts another kernel in the place of 6.12.
USUAL_KERNEL = os.environ.get("JFRPROF_TEST_KERNEL", "6.12")
# The CPUs are dealt out to the nodes in turn, and the kernel turns NUMA balancing on.
TWO_NODES = "numa=fake=2"
# In the order in which they run. The counting guest does not mind sharing the machine with the host
# tests, and the debug kernel may still be building.
GUESTS = {
    "counting": Guest(USUAL_KERNEL, ("--icount",)),
    "6.12": Guest(USUAL_KERNEL, ("--cpus", "2"), append=TWO_NODES),
    "6.1": Guest("6.1", ("--cpus", "2"), append=f"{TWO_NODES} possible_cpus=4"),
    "debug": Guest("debug", ("--cpus", "3")),
}


@dataclass(eq=False)
class Job:
    """One scenario on one guest."""

    guest: str
    script: str
    timeout: int
    check: bool
    needs: tuple
    prepare: Optional[Callable]
    name: str = ""
    repeats: int = 0
    done: Future = field(default_factory=Future)

    @property
    def directory(self):
        return BUILD / "results" / self.guest / self.name

    @property
    def targets(self):
        programs = re.findall(
            r"\$\{?(WORKLOADS|TOOLS)\}?\"?/(\w[\w.-]*)(?![\w.-]*[$*])", self.script
        )
        return [f"build/tests/{kind.lower()}/{name}" for kind, name in programs] + list(self.needs)

    def has_results(self):
        script = self.directory / "script"
        return (self.directory / "status").exists() and script.read_text() == self.script

    def lay_out(self):
        shutil.rmtree(self.directory, ignore_errors=True)
        (self.directory / "input").mkdir(parents=True)
        (self.directory / "script").write_text(self.script)
        make(*self.targets)
        if self.prepare:
            self.prepare(self.directory / "input")


class Run:
    """What a scenario left behind."""

    def __init__(self, job):
        self.guest = job.guest
        self.directory = job.directory / "files"
        self.input = job.directory / "input"
        self.status = int((job.directory / "status").read_text())
        self.stdout = (job.directory / "stdout").read_text(errors="replace")
        self.stderr = (job.directory / "stderr").read_text(errors="replace")
        self.kernel_log = (job.directory / "kernel-log").read_text(errors="replace")

    def __repr__(self):
        return f"<results in {self.directory}>"

    def path(self, name):
        return self.directory / name

    def text(self, name):
        return self.path(name).read_text(errors="replace")

    def values(self, name=None):
        """The `KEY NUMBER` (or `KEY=NUMBER`, `KEY:NUMBER`) lines of a file, or of stdout."""
        text = self.text(name) if name else self.stdout
        pairs = re.findall(r"^([^\s=:]+)[ \t=:]+(-?\d+(?:\.\d+)?)$", text, re.M)
        return {key: float(value) if "." in value else int(value) for key, value in pairs}

    def recording(self, name="out.jfr"):
        return read_recording(self.path(name))


def scenario(script, on="6.12", timeout=240, check=True, needs=(), prepare=None):
    """A fixture that yields the Run of a bash script, once for each guest named by `on`.

    timeout: real seconds. check: a non-zero status fails every test that uses the scenario.
    needs: make targets besides the $WORKLOADS/ and $TOOLS/ programs that the script names.
    prepare: called on the host beforehand with a directory, which the script sees as $INPUT.
    """
    guests = [on] if isinstance(on, str) else list(on)
    assert set(guests) <= set(GUESTS), f"the guests are {list(GUESTS)}"
    script = textwrap.dedent(script)
    jobs = [Job(guest, script, timeout, check, tuple(needs), prepare) for guest in guests]

    @pytest.fixture(params=jobs, ids=guests)
    def fixture(request):
        job = request.param
        if problem := job.done.result():
            pytest.fail(f"{job.directory}: {problem}", pytrace=False)
        run = Run(job)
        if run.status and job.check:
            pytest.fail(
                f"{job.directory}: status {run.status}\n{run.stderr[-4000:]}", pytrace=False
            )
        return run

    return fixture


class Schedule:
    """Runs jobs in the background, one guest at a time. A job's result is its problem, or None."""

    def __init__(self, names, reuse):
        self.jobs = list(names)
        self.boot = None
        self.cancelled = False
        self.thread = threading.Thread(target=self.run_all, daemon=True)
        for job, name in names.items():
            job.name = name
            if reuse and job.has_results():
                job.done.set_result(None)

    def __enter__(self):
        self.thread.start()

    def __exit__(self, *_):
        self.cancelled = True
        if self.boot:
            self.boot.end()

    def run_all(self):
        for name, guest in GUESTS.items():
            jobs = [job for job in self.jobs if job.guest == name and not job.done.done()]
            try:
                self.run_guest(guest, jobs)
            except Exception as error:
                for job in jobs:
                    if not job.done.done():
                        job.done.set_result(str(error))

    def run_guest(self, guest, jobs):
        if not jobs:
            return
        # Outside the build's lock, since the debug kernel can take minutes.
        subprocess.run(
            [TOP / "tests/vm/kernel", guest.kernel], stdout=subprocess.DEVNULL, check=True
        )
        make(f"guest-{guest.kernel}")
        for job in jobs:
            try:
                job.lay_out()
            except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
                job.done.set_exception(error)
        # A scenario that brings the guest down costs the others only another boot.
        while (jobs := [job for job in jobs if not job.done.done()]) and not self.cancelled:
            self.boot = Boot(guest, jobs, progress)
            for job, problem in self.boot.run().items():
                job.done.set_result(problem)


def progress(line):
    os.write(sys.__stderr__.fileno(), f"{line}\n".encode())
