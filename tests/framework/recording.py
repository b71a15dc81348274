"""Recordings as the JDK reads them, so that no test takes our own parser's word for a file."""

import functools
import json
import os
import subprocess
import threading
from pathlib import Path

from .build import built
from .conda import from_conda_forge

_reader_lock = threading.Lock()


class Value(dict):
    """An event or an object in one: the JFR fields by name, as items or attributes.

    Times are nanoseconds since the epoch, and durations are nanoseconds.
    """

    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no field {name} among {list(self)}") from None

    @functools.cached_property
    def functions(self):
        """Of a stack or an event: the function names, leaf first."""
        if "stackTrace" in self:
            return self.stackTrace.functions if self.stackTrace else ()
        return tuple(frame.method.name for frame in self.frames)

    @property
    def complete(self):
        """Of an event: it has a stack that is not marked as truncated."""
        return bool(self.functions) and not self.stackTrace.truncated

    @property
    def cut(self):
        """Of an event: its walk stopped early, perhaps before the first frame."""
        return self.stackTrace is not None and self.stackTrace.truncated

    @property
    def thread_of_event(self):
        return self.get("eventThread") or self.get("sampledThread")

    @property
    def thread_name(self):
        return self.thread_of_event.osName

    @property
    def tid(self):
        return self.thread_of_event.osThreadId

    def __repr__(self):
        if "frames" in self:
            return f"<{' < '.join(self.functions)}{' (truncated)' if self.truncated else ''}>"
        return super().__repr__()


class Recording:
    def __init__(self, path, dump):
        objects = []

        def resolve(value):
            if isinstance(value, dict):
                return objects[value["@"]]
            return [resolve(element) for element in value] if isinstance(value, list) else value

        def convert(fields):
            return Value((name, resolve(value)) for name, value in fields.items())

        for fields in dump["objects"]:
            objects.append(convert(fields))
        self.path = path
        self.type_ids = dump["types"]
        self.by_type = {}
        for name, fields in dump["events"]:
            self.by_type.setdefault(name, []).append(convert(fields))

    def __repr__(self):
        return f"<{self.path}: { {name: len(events) for name, events in self.by_type.items()} }>"

    def events(self, name):
        """The events of one type, in the file's order. A misspelt type is an error."""
        assert name in self.type_ids, f"{self.path} declares no event type {name}"
        return self.by_type.get(name, [])

    @property
    def samples(self):
        """The CPU samples, whichever of the two events they are."""
        return self.by_type.get("jdk.ExecutionSample", []) + self.by_type.get(
            "jdk.CPUTimeSample", []
        )

    @property
    def walked(self):
        """The events whose stacks make up the share that `record` gives."""
        others = ("jdk.ObjectAllocationSample", "jfrprof.Latency", "jfrprof.Stall")
        return self.samples + [event for name in others for event in self.events(name)]

    @property
    def lost_samples(self):
        return sum(event.lostSamples for event in self.events("jdk.CPUTimeSamplesLost"))


@functools.cache
def _reader():
    """One JVM serves the whole run."""
    classes = built("tests/framework/RecordingDump.class").parent
    return subprocess.Popen(
        ["java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classes, "RecordingDump"],
        env={**os.environ, "LC_ALL": "C.UTF-8"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


@functools.lru_cache(maxsize=16)
def _read(path, _version):
    with _reader_lock:
        _reader().stdin.write(bytes(path) + b"\n")
        _reader().stdin.flush()
        dump = json.loads(_reader().stdout.readline())
    assert "error" not in dump, f"the JDK cannot read {path}: {dump['error']}"
    return Recording(path, dump)


def read_recording(path):
    path = Path(path).resolve()
    return _read(path, (path.stat().st_mtime_ns, path.stat().st_size))


@functools.cache
def newer_jdk():
    """The bin directory of JDK 25, which Debian 12 lacks. Skips the test if there is none."""
    if home := os.environ.get("JFRPROF_JDK25"):
        return Path(home, "bin")
    remedy = "set JFRPROF_JDK25 to its home, or install micromamba"
    return from_conda_forge("jdk-25", "openjdk=25", "lib/jvm/bin/jfr", remedy).parent


def jfr(*arguments, newer=False):
    """The output of the JDK's jfr command, which must succeed."""
    command = newer_jdk() / "jfr" if newer else "jfr"
    result = subprocess.run(
        [command, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, "LC_ALL": "C.UTF-8"},
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
