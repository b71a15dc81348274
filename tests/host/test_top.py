"""jfrprof top, on a pseudo-terminal and into a pipe."""

import fcntl
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import termios
import time

import pytest

from framework import built, jfrprof
from perf_events import needs_perf_events  # noqa: F401

pytestmark = pytest.mark.usefixtures("needs_perf_events")

ROWS, COLUMNS = 15, 90
CONTROL = re.compile(r"\x1b\[[?\d;]*[A-Za-z]")


class Terminal:
    def __init__(self, *arguments, cwd):
        self.ours, self.theirs = pty.openpty()
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        self.modes = termios.tcgetattr(self.theirs)
        self.text = ""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", built("bin/jfrprof"), "top", "--source", "perf", *arguments],
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs),
            env={**os.environ, "TERM": "xterm"},
            cwd=cwd,
        )

    def wait_for(self, pattern):
        """Returns the lines of the first new screen that matches."""
        start, deadline = len(self.text), time.monotonic() + 60
        while time.monotonic() < deadline:
            if select.select([self.ours], [], [], 0.1)[0]:
                self.text += os.read(self.ours, 65536).decode(errors="replace")
            for screen in re.findall(r"\x1b\[H(.*?)\x1b\[J", self.text[start:], re.S):
                if re.search(pattern, screen):
                    return CONTROL.sub("", screen).split("\n")
        pytest.fail(f"no {pattern!r} in {self.text[-2000:]!r}")

    def finish(self):
        status = self.process.wait(60)
        while select.select([self.ours], [], [], 0)[0]:
            self.text += os.read(self.ours, 65536).decode(errors="replace")
        return status


def test_a_terminal_shows_functions_and_waits_and_is_given_back(tmp_path):
    name = "a\x1b[31m\nb"
    shutil.copy(built("tests/workloads/cpu_until_file"), tmp_path / name)
    script = 'echo chatter; "./$0" end & exec sleep 100'
    terminal = Terminal("--", "sh", "-c", script, name, cwd=tmp_path)
    try:
        lines = terminal.wait_for(r"(?s)% +\w+ \(a\\x1b.*s\+ +1 +sleep.* clock_nanosleep")
        assert len(lines) <= ROWS and all(len(line.rstrip()) <= COLUMNS for line in lines)
        os.write(terminal.ours, b"t")
        terminal.wait_for(r"(?s)% +main \(.*sort by self")
    finally:
        (tmp_path / "end").touch()
        os.write(terminal.ours, b"q")
    assert terminal.finish() == 128 + 15
    assert termios.tcgetattr(terminal.theirs) == terminal.modes
    assert "SELF" in terminal.text.partition("\x1b[?1049l")[2]
    assert "\x1b[31m" not in terminal.text and not re.search("(?<!echo )chatter", terminal.text)


def test_a_pipe_gets_plain_screens_of_the_recent_past_only(tmp_path):
    script = f"{built('tests/workloads/frames')} 300 alloca; sleep 3.5; exit 4"
    result = jfrprof("top", "--source", "perf", "--window", "1s", "--", "sh", "-c", script)
    screens = result.stdout.split("   SELF ")[1:]
    assert result.returncode == 4 and "\x1b" not in result.stdout and len(screens) >= 3
    assert any("spin (frames)" in screen for screen in screens)
    assert "spin (frames)" not in screens[-1]


def test_a_window_out_of_range_is_refused():
    result = jfrprof("top", "--window", "2m", "--", "true")
    assert result.returncode == 2 and "1s to 60s" in result.stderr
