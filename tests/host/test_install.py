"""What make install puts under a prefix."""

import os
import re
import subprocess

import pytest

from framework import TOP, built, jfrprof
from framework.build import make


def output(*command, **options):
    return subprocess.check_output(command, text=True, stderr=subprocess.STDOUT, **options)


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


def commands():
    return re.findall(r"^  ([a-z]+)  ", jfrprof("--help").stdout, re.M)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("install") / "prefix"
    make("install", PREFIX=directory, KDIR="/nonexistent")
    return directory


def test_everything_is_installed(prefix):
    assert files_under(prefix) >= {
        "bin/jfrprof",
        "include/jfrprof.h",
        *(f"include/jfrprof/uapi/{header.name}" for header in (TOP / "uapi").glob("*.h")),
        *(f"lib/libjfrprof{ending}" for ending in (".so", ".so.1", ".a", "-malloc.so")),
        "lib/pkgconfig/jfrprof.pc",
        "lib/udev/rules.d/60-jfrprof.rules",
        "share/bash-completion/completions/jfrprof",
        "share/jfrprof/default.jfc",
        "share/jfrprof/profile.jfc",
        "share/man/man1/jfrprof.1",
        "share/man/man3/jfrprof.3",
    }
    assert f"{prefix}/bin/jfrprof " in (prefix / "lib/systemd/system/jfrprof@.service").read_text()


def test_destdir_stages_the_same_files_and_is_in_none_of_them(prefix, tmp_path):
    stage = tmp_path / "staging area"
    make("install", DESTDIR=stage, PREFIX="/opt/my tools")
    assert files_under(stage) == {f"opt/my tools/{name}" for name in files_under(prefix)}
    assert not any(
        b"staging" in (stage / name).read_bytes()
        for name in files_under(stage)
        if not name.endswith(("bin/jfrprof", ".so", ".so.1", ".a"))
    )


def test_the_example_builds_through_pkg_config(prefix, tmp_path):
    environment = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = output("pkg-config", "--cflags", "--libs", "jfrprof", env=environment).split()
    output("cc", TOP / "examples/arena.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-o", tmp_path / "a")
    output(tmp_path / "a")
    version = output("pkg-config", "--modversion", "jfrprof", env=environment)
    assert output(prefix / "bin/jfrprof", "--version") == f"jfrprof {version}"


def test_each_installed_uapi_header_compiles_alone(prefix):
    for header in (prefix / "include/jfrprof/uapi").iterdir():
        source = f"#include <jfrprof/uapi/{header.name}>\n"
        output("cc", f"-I{prefix}/include", "-fsyntax-only", "-xc", "-", input=source)


def test_each_manual_page_renders_cleanly_with_all_of_its_options(prefix):
    for page in prefix.glob("share/man/*/*"):
        assert output("groff", "-man", "-ww", "-z", page) == "", page
    assert len(commands()) >= 8
    for command in commands():
        page = prefix / f"share/man/man1/jfrprof-{command}.1"
        text = output("groff", "-man", "-Tascii", "-P-cbou", page)
        for option in re.findall(r"--[a-z-]+", jfrprof(command, "--help").stdout):
            assert option in text, page
        for heading in re.findall(r"^\.TP\n\.B (.*)", page.read_text(), re.M):
            assert not re.search(r" [a-z]+ [a-z]+ ", heading), "an option runs into its description"
        assert f"jfrprof\\-{command}" in (prefix / "share/man/man1/jfrprof.1").read_text()


@pytest.mark.parametrize(
    "line, offers",
    [
        ("re", ["record", "report"]),
        ("record --no-c", ["--no-children"]),
        ("record --settings ", ["default", "mine.jfc", "profile"]),
        ("report --view l", ["latency", "leaks"]),
        ("report ", ["my run.jfr", "old.jfr.gz"]),
        ("explain --at ", [""]),
    ],
)
def test_bash_completes(line, offers, tmp_path):
    for name in "my run.jfr", "old.jfr.gz", "mine.jfc", "notes.txt":
        (tmp_path / name).touch()
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _jfrprof "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}" """
    words = built("bin/jfrprof"), *line.split(" ")
    offered = output("bash", "-c", script, TOP / "packaging/completion.bash", *words, cwd=tmp_path)
    assert sorted(offered.splitlines()) == offers
