# SPDX-License-Identifier: GPL-2.0-or-later
"""Command lines that `record` refuses before it needs the module."""

import pytest
from framework import TOP, jfrprof

COMMANDS = ["record", "top", "start", "dump", "stop", "status", "monitor", "doctor", "report"]


def refusal(*arguments, status):
    result = jfrprof(*arguments)
    assert (result.returncode, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("jfrprof: ")
    return line


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--cpu 10 -a", ["--cpu", "'10'"]),
        ("--cpu -1ms -a", ["--cpu", "'-1ms'"]),
        ("--cpu 5/x -a", ["--cpu", "5/x"]),
        ("--cpu 99999999999999999999999ms -a", ["--cpu", "99999999999999999999999ms"]),
        ("--stalls soon -a", ["--stalls", "soon"]),
        ("--alloc lots -a", ["--alloc", "lots"]),
        ("--duration 30 -a", ["--duration", "'30'"]),
        ("--duration 0s -a", ["--duration", "'0s'"]),
        ("--max-overhead 0% -a", ["--max-overhead", "0%"]),
        ("--set jdk.ExecutionSample#perod=1ms -a", ["perod", "period"]),
        ("--settings missing.jfc -a", ["missing.jfc"]),
        ("-p 12x", ["-p", "12x"]),
        ("-p ,", ["-p", "empty"]),
        ("-p 1 -a", ["more than one target"]),
        ("-a -- true", ["more than one target"]),
        ("--user nobody -a", ["--user"]),
        ("--no-children -a", ["--no-children"]),
        ("--descendants -a", ["--descendants", "-p"]),
        ("--descendants --no-children -p 1", ["--descendants", "--no-children"]),
        ("--unit a --cgroup b", ["more than one target"]),
        ("-o - -a", ["standard output"]),
        ("--frequency 99 -a", ["--frequency", "--help"]),
        ("-a --cpu", ["--cpu", "no value"]),
        ("--cpu 1ms", ["nothing to record"]),
    ],
)
def test_a_wrong_command_line_is_refused_by_name(arguments, words):
    line = refusal("record", *arguments.split(), status=2)
    assert all(word in line for word in words), line


@pytest.mark.parametrize(
    "arguments, words",
    [
        (
            ["--cpu", "10 MS", "-p", "2147483646 2147483647"],
            ["2147483646, 2147483647", "no such process"],
        ),
        (["--cpu", "1.5ms", "--cgroup", "/no/such"], ["/no/such", "No such file"]),
        (["--cgroup", "/usr"], ["/usr", "not a cgroup v2"]),
        (["--user", "no\nsuch", "--", "true"], ["no user", "such"]),
    ],
)
def test_a_missing_target_is_named(arguments, words):
    line = refusal("record", *arguments, status=1)
    assert all(word in line for word in words), line


def test_an_unknown_subcommand_points_to_the_help():
    assert "'jfrprof --help'" in refusal("recrod", status=2)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_subcommand_is_listed_and_has_help(command):
    assert f"\n  {command} " in jfrprof("--help").stdout
    assert f"jfrprof {command}" in jfrprof(command, "--help").stdout


def test_version_is_that_of_the_source():
    assert jfrprof("--version").stdout == "jfrprof " + (TOP / "VERSION").read_text()
