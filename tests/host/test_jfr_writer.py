"""What the writer writes, as the JDK reads it. tests/tools/jfr_scenario.c makes the files."""

import json
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
from filled import dump, fill
from framework import TOP, built, jfr, jfrprof, read_recording
from scripted import EPOCH, Script

START = 1_700_000_000 * 10**9
FIRST_FORMAT = TOP / "tests/fixtures/format-1/recording.jfr"


@pytest.fixture
def written(tmp_path):
    def write(name):
        path = tmp_path / f"{name}.jfr"
        subprocess.run([built("tests/tools/jfr_scenario"), name, path], check=True)
        return path

    return write


def named_samples(recording):
    for event in recording.samples:
        assert event.functions == (event.thread_name, "main")
    return Counter(event.thread_name for event in recording.samples)


def test_a_recording_with_no_samples_has_its_settings(written):
    recording = read_recording(written("nothing"))
    settings = {(e.id, e.name): e.value for e in recording.events("jdk.ActiveSetting")}
    assert not recording.samples
    assert settings[recording.type_ids["jdk.ExecutionSample"], "period"] == "10 ms"
    assert settings[recording.type_ids["jfrprof.Stall"], "throttle"] == "200/s"


def test_every_event_and_kind_of_field_reads_back(written):
    recording = read_recording(written("every-event"))
    assert set(recording.by_type) == set(recording.type_ids)
    (stall,) = recording.events("jfrprof.Stall")
    assert (stall.startTime, stall.duration, stall.runnableTime) == (START + 10**9, 30e6, 30e6)
    assert (stall.state, stall.ongoing, stall.functions) == ("state", True, ("work", "main"))
    assert (stall.waker.osThreadId, stall.waker.processId, stall.waker.group.name) == (
        101,
        100,
        "app",
    )
    (old,) = recording.events("jdk.OldObjectSample")
    assert (old.object.address, old.object.type.name, old.objectSize) == (0xABC0, "malloc", 1005)
    assert recording.events("jdk.CPULoad")[0].machineTotal == 0.25
    assert recording.events("jdk.ActiveRecording")[0].recordingStart == START + 10**9
    (module,) = recording.events("jfrprof.Module")
    assert (module.module.name, module.path, module.buildId) == ("app", "/usr/bin/app", "c0ffee")
    (function,) = recording.events("jfrprof.Function")
    assert (function.method.name, function.address) == ("work", 0x401000)
    assert [frame.bytecodeIndex for frame in stall.stackTrace.frames] == [0x123, 0]
    assert recording.samples[0].stackTrace.frames[0].bytecodeIndex == 0
    assert recording.events("jfrprof.LeafOffsets")[0].offsets == 1
    assert "offsets = 1" in jfr("print", recording.path)


@pytest.mark.parametrize(
    "view, words",
    [
        ("hot-methods", "app.work()"),
        ("cpu-time-hot-methods", "app.work()"),
        ("allocation-by-site", "app.work()"),
        ("memory-leaks-by-site", "app.work()"),
        ("native-memory-committed", "1003 bytes"),
        ("thread-cpu-load", "worker"),
        ("active-settings", "Stall"),
        ("recording", "Dump Reason: reason"),
        ("system-information", "OS Version: osVersion"),
    ],
)
def test_the_views_of_jdk_25_are_filled(written, view, words):
    assert words in jfr("view", "--width", "200", view, written("every-event"), newer=True)


@pytest.mark.parametrize("newer", [False, True], ids=["jdk17", "jdk25"])
def test_any_bytes_in_names_give_valid_json_and_xml(written, newer):
    path = written("odd-names")
    assert ElementTree.fromstring(jfr("print", "--xml", path, newer=newer)) is not None
    printed = json.loads(jfr("print", "--json", "--events", "Latency", path, newer=newer))
    events = [event["values"] for event in printed["recording"]["events"]]
    assert [event["name"] for event in events[:6]] == [
        "café",
        r"\u{1f600}",
        r"\xed\xa0\x80",
        r"\u{ffff}",
        r"cut\xe6\x97",
        "<a&b>\"'\\]]>",
    ]
    methods = [event["stackTrace"]["frames"][0]["method"] for event in events]
    assert methods[6]["name"] == "[u8, 4]"
    assert [method["type"]["name"] for method in methods[7:10]] == ["vdso", "unknown", "unknown"]
    assert events[11]["name"] == r"\x80" * 1024


def test_keys_stay_right_through_eviction_reuse_and_renumbering(written, tmp_path):
    path = written("churn")
    whole = named_samples(read_recording(path))
    assert (len(whole), whole["steady"], whole["pinned"]) == (242, 240, 3)
    (tmp_path / "parts").mkdir()
    jfr("disassemble", "--max-chunks", "1", "--output", tmp_path / "parts", path)
    parts = [named_samples(read_recording(part)) for part in (tmp_path / "parts").iterdir()]
    assert len(parts) > 13, "keys were never numbered afresh"
    assert sum(parts, Counter()) == whole


def test_a_full_disk_leaves_the_last_flush(written):
    assert named_samples(read_recording(written("disk-stays-full"))) == {"before": 10}


def test_what_a_full_disk_dropped_is_counted(written):
    recording = read_recording(written("disk-recovers"))
    (lost,) = recording.events("jfrprof.EventsLost")
    assert named_samples(recording) == {"before": 10, "during": 1, "after": 1}
    assert (lost.event, lost["count"]) == ("jdk.ExecutionSample", 200_000)


def test_a_repeating_stack_takes_under_14_bytes_a_sample(written):
    path = written("repeating")
    assert sum(named_samples(read_recording(path)).values()) == 30_000
    assert path.stat().st_size < 14 * 30_000


def test_the_second_format_keeps_its_ids(written):
    old = read_recording(TOP / "tests/fixtures/format-2/stripped.jfr")
    assert old.type_ids.items() <= read_recording(written("nothing")).type_ids.items()


def test_the_first_format_keeps_its_ids_and_fields(written):
    old, new = read_recording(FIRST_FORMAT), read_recording(written("every-event"))
    for name, events in old.by_type.items():
        assert new.type_ids[name] == old.type_ids[name]
        assert set(events[0]) <= set(new.events(name)[0])
    collapsed = jfrprof("report", FIRST_FORMAT, "--view", "latency", "--format", "collapsed")
    assert collapsed.stdout.startswith("main;work") and collapsed.stdout.endswith(" 30000000\n")


def test_two_recordings_joined_with_cat_keep_their_functions_in_the_jdk(tmp_path):
    joined = b""
    for i, name in enumerate(["first", "second"]):
        script = Script(epoch=EPOCH + 60 * i)
        script.samples(2 + i, 0, f"main;{name}")
        joined += script.write(tmp_path / "part.jfr").read_bytes()
    (tmp_path / "both.jfr").write_bytes(joined)
    leaves = [sample.functions[0] for sample in read_recording(tmp_path / "both.jfr").samples]
    assert sorted(leaves) == ["first"] * 2 + ["second"] * 3


def test_a_restart_repeats_no_key_even_for_a_reader_that_never_forgets(tmp_path):
    """Without the empty chunks between runs, the JDK is such a reader."""
    for run in range(3):
        fill(tmp_path / "repository", run=run, seconds=2)
    rest, kept = dump(tmp_path / "repository").read_bytes(), b""
    while rest:
        size, duration = (int.from_bytes(rest[at : at + 8], "big") for at in (8, 40))
        kept += rest[:size] if duration else b""
        rest = rest[size:]
    (tmp_path / "kept.jfr").write_bytes(kept)
    leaves = {sample.functions[0] for sample in read_recording(tmp_path / "kept.jfr").samples}
    assert leaves == {"shared", *(f"run{run}_{second}" for run in range(3) for second in (0, 1))}


def test_the_converter_of_async_profiler_finds_its_settings_and_no_null_stack(tmp_path):
    script = Script("jdk.ExecutionSample#period=2 ms")
    script.samples(1, 0, None)
    recording = read_recording(script.write(tmp_path / "out.jfr"))
    settings = [(event.name, event.value) for event in recording.events("jdk.ActiveSetting")]
    assert [value for name, value in settings if name in ("interval", "alloc")] == [
        "2000000",
        "524288",
    ]
    (sample,) = recording.samples
    assert sample.stackTrace.frames == [] and not sample.stackTrace.truncated
