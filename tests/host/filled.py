"""Repositories with known contents, made by tests/tools/fill_repository.c."""

import subprocess
from collections import Counter

from framework import built, jfrprof, read_recording

SECOND = 10**9
FIRST_EPOCH = 1_700_000_000 * SECOND


def filler(directory, run=0, seconds=6, age="0", size="0", actions=()):
    arguments = (directory, run, seconds, age, size, *actions)
    return [built("tests/tools/fill_repository"), *map(str, arguments)]


def fill(directory, **options):
    subprocess.run(filler(directory, **options), check=True, stdout=subprocess.DEVNULL)
    return sorted(directory.glob("chunk-*.jfr"))


def dump(directory, *options):
    output = directory.parent / f"dump{len(list(directory.parent.iterdir()))}.jfr"
    result = jfrprof("dump", directory, "-o", output, *options)
    assert result.returncode == 0, result.stderr
    return output


def seconds_in(path):
    """The (run, second) of each second that is there, having checked it against its time."""
    found = Counter()
    for event in read_recording(path).samples:
        run, second = divmod((event.startTime - FIRST_EPOCH) // SECOND, 1000)
        assert event.functions == (event.thread_name,)
        assert event.thread_name in ("shared", f"run{run}_{second}")
        found[run, second] += 1
    assert set(found.values()) <= {11}, "a second is lost or doubled in part"
    return list(found)


def span(run, first, end):
    return [(run, second) for second in range(first, end)]
