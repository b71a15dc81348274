"""Settings files: the JDK's own, ours, as editors save them, and wrong ones."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from framework import TOP, built, jfr, jfrprof, newer_jdk

PERIOD = "jdk.ExecutionSample#period"


def load(source):
    return subprocess.run(
        [built("tests/tools/show_settings"), source], capture_output=True, text=True, timeout=60
    )


def settings(source):
    result = load(source)
    assert (result.returncode, result.stderr) == (0, "")
    return dict(line.split("=") for line in result.stdout.splitlines())


def jdk_file(name, version="17"):
    tools = newer_jdk() if version == "25" else Path(shutil.which("jfr")).resolve().parent
    return tools.parent / f"lib/jfr/{name}.jfc"


@pytest.mark.parametrize("version", ["17", "25"])
def test_the_jdks_own_files_load_quietly(version):
    default, profile = (settings(jdk_file(name, version)) for name in ("default", "profile"))
    assert (default[PERIOD], profile[PERIOD]) == ("20 ms", "10 ms")
    assert default["jdk.ObjectAllocationSample#throttle"] == "150/s"
    assert default["jdk.PhysicalMemory#period"] == "everyChunk"
    assert default["jfrprof.Latency#enabled"] == "true"


def crlf(text):
    return text.replace("\n", "\r\n")


def pad_values(text):
    return re.sub(r">([^<>\n]+)</setting", ">\n" + " " * 300 + r"\1<!-- why -->\t</setting", text)


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: crlf(text).encode("utf-8-sig"), id="bom-crlf"),
        pytest.param(lambda text: crlf(text).encode("utf-16"), id="utf-16"),
        pytest.param(lambda text: ("\ufeff" + text).encode("utf-16-be"), id="utf-16-be"),
        pytest.param(lambda text: text.encode("utf-16-le"), id="utf-16-no-bom"),
        pytest.param(lambda text: text.replace("UTF-8", "UTF-16").encode(), id="declared-wrongly"),
        pytest.param(lambda text: (text + "<!-- “é” -->").encode("cp1252"), id="windows-1252"),
        pytest.param(lambda text: text.upper()[text.index("?>") + 2 :].encode(), id="upper-case"),
        pytest.param(lambda text: pad_values(text).encode(), id="blanks-and-comments"),
        pytest.param(lambda text: ("\n  " + text).encode(), id="blank-first-line"),
    ],
)
def test_however_it_is_saved_it_means_the_same(tmp_path, save):
    (tmp_path / "saved.jfc").write_bytes(save(jdk_file("default").read_text()))
    assert settings(tmp_path / "saved.jfc") == settings(jdk_file("default"))


@pytest.mark.parametrize(
    "what, path",
    [
        ("default", "packaging/settings/default.jfc"),
        ("profile", "packaging/settings/profile.jfc"),
        ("docs", "docs/events.md"),
    ],
)
def test_generated_files_are_current(what, path):
    generated = subprocess.check_output([built("tests/tools/event_reference"), what], text=True)
    assert (TOP / path).read_text() == generated, "run make reference"


def test_our_files_equal_the_built_in_settings_and_the_jdk_can_edit_them(tmp_path):
    assert settings(TOP / "packaging/settings/default.jfc") == settings("default")
    edited = tmp_path / "edited.jfc"
    jfr(
        "configure",
        "--input",
        TOP / "packaging/settings/profile.jfc",
        "--output",
        edited,
        f"{PERIOD}=3ms",
    )
    assert settings(edited) == {**settings("profile"), PERIOD: "3 ms"}


def event(body, name="jfrprof.Stall"):
    return f'<configuration>\n<event name="{name}">\n{body}\n</event>\n</configuration>'


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    "text, line, words",
    [
        (event('<setting name="treshold">1 s</setting>'), 3, "did you mean 'threshold'"),
        (event('<setting name="enabled">flase</setting>'), 3, "did you mean 'false'"),
        (event('<setting name="threshold">\n20\n</setting>'), 3, "'20' has no unit"),
        (event('<setting name="threshold"/>'), 3, "does not begin with a number"),
        (event('<setting name="cutoff">soon</setting>'), 3, "'soon'"),
        (event("<setting>true</setting>"), 3, "needs a 'name'"),
        (event('<seting name="enabled">true</seting>'), 3, "where <setting> belongs"),
        (event("enabled=true"), 3, "has no effect"),
        (event(f'<setting name="enabled">{"x" * 300}</setting>'), 3, "longer than 255"),
        (event("", "jdk.ExecutionSampel"), 2, "did you mean 'jdk.ExecutionSample'"),
        (event("", "jfrprof.Sleep"), 2, "no event 'jfrprof.Sleep'"),
        (event("", "jdk.Stall"), 2, "did you mean 'jfrprof.Stall'"),
        ("\n\n" + event("<setting"), 6, "XML is broken"),
        ("<!-- mine --> é\n<configuration/>", 1, "stray text"),
        ("", 1, "not a JFR settings file"),
        ("<html/>", 1, "where <configuration> belongs"),
        ("<configuration><control>" + "<a>" * 100, 1, "nest more than 32 deep"),
        (f'<!DOCTYPE c [<!ENTITY e0 "ha">{LAUGHS}]><c>&e9;</c>', 1, "entities"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "<" not in value else "",
)
def test_a_mistake_names_the_file_the_line_and_the_remedy(tmp_path, text, line, words):
    path = tmp_path / "bad.jfc"
    path.write_text(text)
    result = jfrprof("record", "--settings", path, "-o", tmp_path / "out.jfr", "--", "true")
    assert result.returncode == 2 and result.stderr.count("\n") == 1
    assert f"{path}:{line}: " in result.stderr and words in result.stderr


@pytest.mark.parametrize(
    "text, encoding, line, codes",
    [
        (event('<setting name="threshold">20 µs</setting>'), "utf-8", 3, "0xc2 0xb5"),
        (event('<setting name="threshold">20 µs</setting>'), "cp1252", 3, "0xb5"),
        (event('<setting name="threshold">20\u202fms</setting>'), "utf-16", 3, "0x202f"),
        (event("", "jdk.ExecutionSample\u00a0"), "utf-8", 2, "0xc2 0xa0"),
    ],
    ids=["utf-8", "code-page", "utf-16", "event-name"],
)
def test_characters_outside_ascii_are_named(tmp_path, text, encoding, line, codes):
    path = tmp_path / "pasted.jfc"
    path.write_bytes(text.encode(encoding))
    result = load(path)
    assert result.returncode == 1 and result.stderr.startswith(f"{path}:{line}: ")
    assert f"not ASCII: {codes}; " in result.stderr


def test_an_endless_or_missing_file_is_refused():
    assert "the limit is 1 MiB" in load("/dev/zero").stderr
    assert "give 'default', 'profile' or a .jfc file" in load("profil").stderr
