"""One boot of a guest, which runs a list of scenarios through run-scenarios."""

import contextlib
import os
import queue
import re
import shlex
import signal
import subprocess
import threading
import time

from .build import TOP

KERNEL_REPORT = re.compile(
    "|".join((TOP / "tests/vm/kernel-reports").read_text().splitlines()), re.M
)
# QEMU 7.2 can keep running the breakpoint that another CPU put in briefly to patch the kernel's
# text. The oops then shows that memory holds no such byte (cc) before the instruction pointer.
STALE_BREAKPOINT = re.compile(r"^(Oops: )?int3: .*\n(?:(?!Code:).*\n)*Code: .* (?!cc)\w\w <", re.M)


def host_load():
    load, cpus = os.getloadavg()[0], len(os.sched_getaffinity(0))
    # A guest alone can keep every CPU working, and one more thread waiting.
    return f"{'a busy' if load > cpus + 1 else 'a'} host (load {load:.1f} on {cpus} CPUs)"


def describe(fault, job):
    """A word of run-scenarios' `end` line."""
    return {
        "overdue": f"it ran out of time ({job.timeout} s) on {host_load()}; the guest still answers",
        "in-use": "the module stayed in use after its processes had ended",
    }[fault]


def forward(stream, lines):
    for line in stream:
        lines.put(line)
    lines.put("")


class Boot:
    BOOT_SECONDS = 900
    # How long a scenario may take to be cleaned up after, and a guest to answer or to end.
    GRACE_SECONDS = 30
    # How often a guest that answers, but gets no further, is given that time again.
    EXTENSIONS = 10

    def __init__(self, guest, jobs, progress):
        self.guest = guest
        self.jobs = {job.name: job for job in jobs}
        self.progress = progress
        self.share = jobs[0].directory.parent
        self.console = self.share / "console"
        self.runner_pid = None
        self.failure = "the guest died"
        self.problems = {}
        self.excused = None

    def run(self):
        """Returns the problem, or None, of each job that started."""
        self.console.write_text("")
        runner = self.start()
        with runner.stdin:
            unloaded = self.follow(runner)
        status = runner.wait()
        blamed = self.assign_kernel_log()
        if self.excused:
            self.progress(
                f" [{self.excused.guest}] {self.excused.name} hit a bug of QEMU's; repeating it"
            )
            del self.problems[self.excused]
        if not blamed and (status or not unloaded) and not any(self.problems.values()):
            problem = f"{self.failure} (status {status}, module unloaded: {unloaded})"
            suspects = self.problems or self.jobs.values()
            return dict.fromkeys(suspects, f"{problem}; see {self.console}")
        return self.problems

    def command(self):
        # Waiting for the host makes the counting guest's clock leap, so there the limits that
        # count are the host's.
        slack = 20 if "--icount" in self.guest.options else 1
        return [
            *shlex.split(os.environ.get("JFRPROF_VM_WRAPPER", "")),
            "sh",
            "-c",
            'echo runner $$ && exec "$@"',
            "sh",
            TOP / "tests/vm/run",
            "--kernel",
            self.guest.kernel,
            *self.guest.options,
            "--share",
            self.share,
            "--timeout",
            "0",
            "--",
            TOP / "tests/framework/run-scenarios",
            *(f"{name}:{job.timeout * slack}" for name, job in self.jobs.items()),
        ]

    def start(self):
        environment = {
            **os.environ,
            "JFRPROF_VM_APPEND": self.guest.append,
            "JFRPROF_VM_BUILD": "no",
            "JFRPROF_VM_CONSOLE": str(self.console),
            "JFRPROF_VM_KEYBOARD": "/dev/stdin",
        }
        return subprocess.Popen(
            self.command(),
            env=environment,
            cwd=TOP,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def follow(self, runner):
        """Reads the guest's news to its end. Returns whether the module was unloaded."""
        lines = queue.SimpleQueue()
        threading.Thread(target=forward, args=(runner.stdout, lines), daemon=True).start()
        # There is no limit until the wrapper, which may wait for a lock, has started the runner.
        job, patience, unloaded = None, None, False
        while line := self.next_news(runner, lines, patience, job):
            word, _, rest = line.strip().partition(" ")
            patience = self.GRACE_SECONDS
            if word == "runner":
                self.runner_pid = int(rest)
                patience = self.BOOT_SECONDS
            elif word == "begin":
                job, began = self.jobs[rest], time.monotonic()
                patience += job.timeout
            elif word == "end":
                problem = "; ".join(describe(fault, job) for fault in rest.split())
                self.problems[job] = problem or None
                seconds = time.monotonic() - began
                self.progress(f" [{job.guest}] {job.name} {seconds:.1f} s {problem}")
                job = None
            unloaded = word == "unloaded"
        self.runner_pid = None
        if job:
            self.problems[job] = f"while this scenario ran, {self.failure}"
        return unloaded

    def next_news(self, runner, lines, patience, job):
        """The guest's next line, or "" once it has ended. An overdue guest is asked for an answer,
        at which run-scenarios also ends the scenario; a silent one is ended here."""
        asked = answered = 0
        deadline = patience and time.monotonic() + patience
        while True:
            with contextlib.suppress(queue.Empty):
                line = lines.get(timeout=deadline and max(0, deadline - time.monotonic()))
                if line != "answer\n":
                    return line
                answered += 1
                continue
            if answered < asked:
                self.failure = f"the guest hung: no answer in {self.GRACE_SECONDS} s"
                break
            if asked == self.EXTENSIONS:
                self.failure = "time ran out: the guest still answered, but got no further"
                break
            with contextlib.suppress(BrokenPipeError):
                os.write(runner.stdin.fileno(), f"overdue {job.name if job else '-'}\n".encode())
            asked, answered = asked + 1, asked
            deadline = time.monotonic() + self.GRACE_SECONDS
        self.failure += f", on {host_load()}"
        self.end()
        return ""

    def end(self):
        if pid := self.runner_pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def assign_kernel_log(self):
        """Gives each job its part of the log. Returns whether a report fell within any."""
        log = re.sub(r"^\[[ \d.]+\] |\r", "", self.console.read_text(errors="replace"), flags=re.M)
        _, *parts = re.split(r"^scenario: (\S+)\n", log, flags=re.M)
        texts = dict(zip(parts[::2], parts[1::2]))
        blamed = False
        for job, problem in self.problems.items():
            text = texts.get(job.name, "")
            (job.directory / "kernel-log").write_text(text)
            if report := KERNEL_REPORT.search(text):
                self.problems[job] = f"the kernel reported:\n{text[report.start():][:8000]}"
                blamed = True
                if STALE_BREAKPOINT.match(text, report.start()) and job.repeats < 2:
                    job.repeats += 1
                    self.excused = job
            elif problem and (stderr := job.directory / "stderr").exists():
                self.problems[job] += "\n" + stderr.read_text(errors="replace")[-4000:]
            if self.problems[job]:
                (job.directory / "status").unlink(missing_ok=True)
        return blamed
