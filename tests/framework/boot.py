"""One boot of a guest, which runs a list of scenarios through run-scenarios."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import threading
import time

from .build import TOP

# How long a scenario may take to be cleaned up after, and a guest to start or end.
GRACE_SECONDS = 30
BOOT_SECONDS = 900
KERNEL_REPORT = re.compile(
    "|".join((TOP / "tests/vm/kernel-reports").read_text().splitlines()), re.M
)
# QEMU 7.2 can keep running the breakpoint that another CPU put in briefly to patch the kernel's
# text. The oops then shows that memory holds no such byte (cc) before the instruction pointer.
STALE_BREAKPOINT = re.compile(r"^(Oops: )?int3: .*\n(?:(?!Code:).*\n)*Code: .* (?!cc)\w\w <", re.M)


class Boot:
    def __init__(self, guest, jobs, progress):
        self.guest = guest
        self.jobs = {job.name: job for job in jobs}
        self.progress = progress
        self.share = jobs[0].directory.parent
        self.console = self.share / "console"
        self.runner_pid = None
        self.watchdog = None
        self.problems = {}
        self.excused = None

    def run(self):
        """Returns the problem, or None, of each job that started."""
        self.console.write_text("")
        runner = self.start()
        unloaded = self.follow(runner.stdout)
        status = runner.wait()
        blamed = self.assign_kernel_log()
        if self.excused:
            self.progress(
                f" [{self.excused.guest}] {self.excused.name} hit a bug of QEMU's; repeating it"
            )
            del self.problems[self.excused]
        if not blamed and (status or not unloaded) and not any(self.problems.values()):
            problem = f"the guest failed (status {status}, module unloaded: {unloaded})"
            return dict.fromkeys(self.jobs.values(), f"{problem}; see {self.console}")
        return self.problems

    def start(self):
        # Waiting for the host makes the counting guest's clock leap, so there the limits that
        # count are the watchdog's.
        slack = 20 if "--icount" in self.guest.options else 1
        command = [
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
        environment = {
            **os.environ,
            "JFRPROF_VM_APPEND": self.guest.append,
            "JFRPROF_VM_BUILD": "no",
            "JFRPROF_VM_CONSOLE": str(self.console),
        }
        return subprocess.Popen(
            command,
            env=environment,
            cwd=TOP,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )

    def follow(self, lines):
        word = None
        for line in lines:
            word, _, rest = line.strip().partition(" ")
            if word == "runner":
                self.runner_pid = int(rest)
                self.expect_news_within(BOOT_SECONDS)
            elif word == "begin":
                job, began = self.jobs[rest], time.monotonic()
                self.problems[job] = "the guest hung or died while this scenario ran"
                self.expect_news_within(job.timeout + GRACE_SECONDS)
            elif word == "end":
                self.problems[job] = rest or None
                self.progress(f" [{job.guest}] {job.name} {time.monotonic() - began:.1f} s {rest}")
                self.expect_news_within(GRACE_SECONDS)
        self.runner_pid = None
        return word == "unloaded"

    def expect_news_within(self, seconds):
        if self.watchdog:
            self.watchdog.cancel()
        self.watchdog = threading.Timer(seconds, self.end)
        self.watchdog.daemon = True
        self.watchdog.start()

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
