"""Walks through generated code on live processes of this machine, through ptrace."""

import pytest

from framework import TOP, built
from framework.conda import from_conda_forge
from test_unwinding import sampled_verdicts, verdicts

KINDS = """frameless framed uses_bp planted planted_with_bp trampoline nested adapter
    blind blind_uses_bp blind_planted""".split()


def step_through(*kinds):
    program = built("tests/workloads/generated")
    counts = verdicts("unwind_steps", "--from-entry", 50000, program, 0, *kinds)
    assert counts["steps"] < 50000, "it must run to its end"
    return counts


def test_at_each_instruction_the_stack_is_the_calls_that_were_made():
    counts = step_through(*KINDS)
    assert counts["like_calls_only"] >= 150 and counts["truncated"] == 0


def test_a_stub_that_leaves_by_a_jump_has_its_callers_while_it_has_its_frame():
    assert step_through("blind_stub")["truncated"] <= 2


def test_a_stale_chain_that_nothing_refutes_cuts_the_stack():
    assert step_through("blind_over_chain")["truncated"] > 0


@pytest.mark.parametrize("options", [[], ["-joff"]], ids=["traces", "interpreted"])
def test_luajit_has_complete_stacks(options):
    counts = sampled_verdicts(200, "luajit", *options, TOP / "tests/workloads/traces.lua", 0.5)
    assert counts["complete"] >= 99 * counts["truncated"]


def test_the_trampolines_of_python_have_complete_stacks():
    python = from_conda_forge("python-3.12", "python=3.12", "bin/python3")
    script = TOP / "tests/workloads/recurse_through_c.py"
    counts = sampled_verdicts(500, python, "-X", "perf", script, 0.5)
    assert counts["complete"] >= 99 * counts["truncated"]


@pytest.mark.parametrize("kind", ["own_stack", "calls_c"])
def test_a_generated_coroutine_has_complete_stacks(kind):
    counts = sampled_verdicts(200, built("tests/workloads/coroutines"), 300, kind)
    assert counts["complete"] >= 99 * counts["truncated"]
