"""The filters and rankings that work in every view, and the formats for other programs."""

import json
import os
import re
from collections import Counter

import pytest
from framework import TOP, jfrprof
from scripted import EPOCH, MIB, MS, SECOND, WORKER, Script, collapsed, report, rows, shop

STACK_VIEWS = "cpu alloc leaks latency stalls wall".split()


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    script = shop()
    script.on_thread(
        "jfrprof.FatalSignal", 9 * SECOND, "run;serve;kernel!die", WORKER, signal=11, name="SIGSEGV"
    )
    return script.write(tmp_path_factory.mktemp("shop") / "shop.jfr")


def as_json(*arguments):
    return json.loads(report(*arguments, "--format=json"))


@pytest.mark.parametrize("view", STACK_VIEWS)
def test_focus_and_ignore_part_a_view_between_them(recording, view):
    whole = collapsed(recording, "--view", view)
    kept = Counter(
        {stack: value for stack, value in whole.items() if re.search("serve|wait", stack)}
    )
    assert kept and collapsed(recording, "--view", view, "--focus=^serve$", "--focus=wa.t") == kept
    assert collapsed(recording, "--view", view, "--ignore=serve|wait") == whole - kept


@pytest.mark.parametrize("view", STACK_VIEWS)
def test_no_kernel_keeps_the_totals(recording, view):
    expected = Counter()
    for stack, value in collapsed(recording, "--view", view).items():
        expected[re.sub(r";\w+_\[k\]", "", stack)] += value
    assert collapsed(recording, "--view", view, "--no-kernel") == expected


def test_incidents_follow_the_filters(recording):
    assert "die" in report(recording, "--view=incidents", "--focus=serve")
    assert "die" not in report(recording, "--view=incidents", "--no-kernel")
    assert "SIGSEGV" not in report(recording, "--view=incidents", "--ignore=serve")


def test_a_report_says_how_it_is_filtered(recording):
    text = rows(report(recording, "--pid=100,7", "--thread=w*", "--ignore=x", "--no-kernel"))
    assert "Filter --pid 100,7 --thread 'w*' --ignore 'x' --no-kernel" in text
    assert "not a regular expression" in jfrprof("report", recording, "--focus=(").stderr


def test_many_short_processes_are_totalled_by_program(tmp_path):
    script = Script()
    for pid in range(200, 230):
        script.samples(2, 0, "main;compile", (pid, "cc1", pid, "cc1"))
    script.samples(40, 0, "...;link", (300, "worker", 299, "ld"))
    path = script.write(tmp_path / "build.jfr")
    for options in [], ["--view=cpu", "--by=process"]:
        assert {"600 ms 60.0% 30 cc1", "400 ms 40.0% 1 299 ld"} <= set(rows(report(path, *options)))
    assert collapsed(path, "--by=process") == {"cc1;main;compile": 60, "ld;[truncated];link": 40}
    assert collapsed(path, "--by=thread")["worker;[truncated];link"] == 40
    assert "+400 ms new 0 s 400 ms ld" in rows(
        report(path, "--by=process", "--diff", Script().write(tmp_path / "none.jfr"))
    )


def test_overloads_are_kept_apart(tmp_path):
    script = Script()
    for start, name, count in (0x1000, "add", 3), (0x2000, "add", 2), (0x3000, "only", 1):
        script.stacks[start] = len(script.stacks)
        script.line("stack", 0, "/opt/app", "c0ffee", name, f"4@{start:x}+0")
        script.samples(count, 0, start)
    assert collapsed(script.write(tmp_path / "app.jfr")) == {
        "add at 0x1000": 3,
        "add at 0x2000": 2,
        "only": 1,
    }


def test_endless_scope_names_are_bounded_and_still_add_up(tmp_path):
    script = Script()
    for i in [*range(12000), 0]:
        script.on_thread("jfrprof.Latency", 0, "main", name=f"GET /{i}", duration=MS)
    view = as_json(script.write(tmp_path / "names.jfr"), "--view=latency")["views"]["latency"]
    counts = {row["label"]: row["count"] for row in view["labels"]}
    assert (len(counts), counts["[other names]"], counts["GET /0"]) == (10001, 2000, 2)


def test_rows_fit_the_terminal_and_lose_only_templates(tmp_path):
    vector = "std::vector<std::pair<int, std::basic_string<char, std::char_traits<char>>>>"
    names = [f"{vector}::push_back", f"operator<< <{vector}>", "名" * 60, "x" * 200]
    script = Script()
    for name in names:
        script.samples(1, 0, ("main", name))
    path = script.write(tmp_path / "long.jfr")
    text = report(path, env={**os.environ, "COLUMNS": "80"})
    assert max(len(line) + line.count("名") for line in text.splitlines()) <= 80
    assert "std::vector<std::pair<...>>::push_back (app)" in text
    assert "operator<< <std::vector<std::pair<...>>> (app)" in text
    assert text.count("名") == 60 and "x" * 200 in re.sub(r"\s", "", text)
    assert all(name in report(path) for name in names)


@pytest.mark.parametrize(
    "before, after, status",
    [(1000, 1200, 3), (10000, 10900, 0), (10, 15, 0), (1000, 500, 0), (0, 100, 3)],
)
def test_fail_above_needs_both_the_growth_and_the_evidence(tmp_path, before, after, status):
    for name, count in ("before", before), ("after", after):
        script = Script()
        script.samples(count, 0, "main", step=MS // 2)
        script.write(tmp_path / name)
    options = "--diff", tmp_path / "before", "--fail-above", "10%", "-o", tmp_path / "out.txt"
    result = jfrprof("report", tmp_path / "after", *options)
    assert result.returncode == status and "sampling error" in result.stderr
    assert "CPU time" in (tmp_path / "out.txt").read_text()


def test_fail_above_never_passes_what_was_not_measured(recording, tmp_path):
    off = Script("jfrprof.Stall#enabled=false", epoch=EPOCH + 60).write(tmp_path / "off.jfr")
    result = jfrprof("report", off, "--diff", recording, "--view=stalls", "--fail-above=10%")
    assert result.returncode == 1 and "not measured in both" in result.stderr
    for options in ["--fail-above=10%"], ["--diff", off, "--fail-above=10"]:
        assert jfrprof("report", recording, *options).returncode == 2


@pytest.mark.parametrize("view", STACK_VIEWS)
def test_json_has_the_stacks_of_collapsed(recording, view):
    section = as_json(recording, "--view", view)["views"][view]
    stacks = Counter()
    for row in section["stacks"]:
        frames = ["[truncated]"] * row["truncated"] + row["stack"][::-1]
        stacks[";".join(frames)] += row["count" if view == "cpu" else "total"]
    expected = collapsed(recording, "--view", view)
    assert stacks == {stack.replace("_[k]", ""): value for stack, value in expected.items()}
    for table, member in ("functions", "self"), ("threads", "total"), ("labels", "total"):
        assert sum(row[member] for row in section[table]) == section["total"]


def test_json_has_every_view_and_its_schema_names_every_member(recording):
    document = as_json(recording, "--diff", recording, "--idle")
    views = document["views"]
    assert (
        views["latency"]["labels"][0]["p99_ns"] == 9_900_000 and views["leaks"]["total"] == 12 * MIB
    )
    assert views["incidents"]["list"][0]["signal"]["stack"] == ["die", "serve", "run"]
    assert views["resident"]["empty"] and "total" not in views["resident"]
    schema = (TOP / "docs/report-json.md").read_text()
    members = set(re.findall(r'"(\w+)": ', json.dumps(document)))
    assert {member for member in members if not re.search(rf"`{member}`", schema)} == set()


def test_firefox_has_each_threads_samples_waits_scopes_and_allocations(recording, tmp_path):
    report(recording, "-o", tmp_path / "out.firefox.json")
    text = (tmp_path / "out.firefox.json").read_text()
    assert text.startswith('{"meta"'), "Perfetto would not know it"
    found = {"samples": Counter(), "nativeAllocations": Counter()}
    markers = Counter()
    for thread in json.loads(text)["threads"]:

        def names(node):
            table = thread["stackTable"]
            function = thread["frameTable"]["func"][table["frame"][node]]
            own = thread["stringArray"][thread["funcTable"]["name"][function]]
            return own if table["prefix"][node] is None else f"{names(table['prefix'][node])};{own}"

        for table in filter(lambda value: isinstance(value, dict), thread.values()):
            assert {len(column) for column in table.values() if isinstance(column, list)} == {
                table["length"]
            }
        for key, sums in found.items():
            samples = thread.get(key, {"stack": [], "weight": [], "time": []})
            assert samples["time"] == sorted(samples["time"])
            for stack, weight in zip(samples["stack"], samples["weight"]):
                sums[names(stack)] += weight
        assert thread["samples"]["threadCPUDelta"] == [
            10 * MS * weight for weight in thread["samples"]["weight"]
        ]
        for data in thread["markers"]["data"]:
            markers[thread["name"], data["type"], names(data["cause"]["stack"])] += 1
    assert found["samples"] == {
        stack.replace("_[k]", ""): n for stack, n in collapsed(recording).items()
    }
    assert found["nativeAllocations"] == collapsed(recording, "--view=alloc")
    assert markers == {
        ("worker-1", "Scope", "run;serve"): 100,
        ("worker-1", "Incident", "run;serve;die"): 1,
        ("main", "Wait", "main;wait;poll;schedule"): 1,
    }
