"""What the tests of leaks and of resident memory share."""

from collections import Counter

from framework import jfrprof

MIB = 1 << 20

# `start_steps COMMAND...` starts a program that answers each line, as $pid. `step WORDS` returns
# once it has done that step, with the answer in $answer.
STEPS = """
    start_steps() {
        mkfifo "$TMPDIR/in$$" "$TMPDIR/out$$"
        "$@" <"$TMPDIR/in$$" >"$TMPDIR/out$$" &
        pid=$!
        exec 5>"$TMPDIR/in$$" 6<"$TMPDIR/out$$"
        rm "$TMPDIR/in$$" "$TMPDIR/out$$"
        read -ru6 answer
    }
    step() { echo "$*" >&5; read -ru6 answer; }
    preload=$BUILD/lib/libjfrprof-malloc.so
"""


def last_report(recording, total="jfrprof.LiveHeap"):
    return [event for event in recording.events(total) if event.report][-1]


def reported(recording, event):
    """The events of the last report. A recording that lasts has earlier ones too."""
    total = "jfrprof.ResidentMemory" if event == "jfrprof.ResidentPages" else "jfrprof.LiveHeap"
    time = last_report(recording, total).startTime
    return [each for each in recording.events(event) if each.startTime == time]


def collapsed(path, view):
    """What the view gives each function, with its callees."""
    totals = Counter()
    for line in jfrprof(
        "report", path, "--view", view, "--format", "collapsed"
    ).stdout.splitlines():
        stack, value = line.rsplit(" ", 1)
        totals.update(dict.fromkeys(stack.split(";"), int(value)))
    return totals
