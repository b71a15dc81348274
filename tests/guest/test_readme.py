"""The README's jfrprof commands work as they are written."""

import re

from framework import TOP, scenario

BLOCKS = "".join(re.findall(r"^```sh\n(.*?)^```", (TOP / "README.md").read_text(), re.S | re.M))
COMMANDS = re.findall(r"^(?:sudo )?jfrprof (?!doctor).*\n", BLOCKS, re.M)

# The app runs for a moment; for the command that attaches, until its samples have been seen.
SETTING = """
sudo() {
    if [[ $* = *" -p "* ]]; then
        rmmod jfrprof; insmod $JFRPROF_KO
        (wait_for stat_reaches samples 5; touch stop) &
    fi
    "$@"
}
printf '#!/bin/sh\\nexec $WORKLOADS/short_threads 4 50000\\n' >app
chmod +x app
mkdir running
cp $WORKLOADS/cpu_until_file running/app
running/app stop &
mount -t tmpfs none /var/lib
trap 'umount -l /var/lib' EXIT
"""

readme = scenario(SETTING + "".join(COMMANDS))


def test_the_commands_leave_what_they_promise(readme):
    assert len(COMMANDS) >= 8
    assert "CPU time" in readme.stdout and "<html" in readme.text("app.html")
    assert readme.recording("app.jfr").samples
    assert readme.recording("trouble.jfr").events("jdk.ActiveRecording")[0].name == "box"
