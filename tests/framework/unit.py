"""Presents each case of a cmocka program as a test."""

import functools
import os
import re
import subprocess

import pytest

from .build import TOP, BuildError, built


class UnitFile(pytest.File):
    def collect(self):
        cases = re.findall(r"\bvoid\s+(\w+)\(\s*void \*\*[^,;{]*\)\s*{", self.path.read_text())
        for name in cases or ["all"]:
            yield UnitCase.from_parent(self, name=name)

    @functools.cached_property
    def result(self):
        program = built(self.path.relative_to(TOP).with_suffix(""))
        return subprocess.run(
            [program],
            cwd=TOP,
            env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "stdout"},
            timeout=300,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def outcome(self, case):
        """OK, FAILED or SKIPPED. A failure that no case owns, such as a leak, belongs to all."""
        lines = re.findall(r"\[ *(OK|FAILED|SKIPPED) *\] (\w+)$", self.result.stdout, re.M)
        outcomes = {name: outcome for outcome, name in lines}
        if self.result.returncode == 0:
            return outcomes.get(case, "OK" if outcomes else "FAILED")
        return outcomes.get(case, "FAILED") if "FAILED" in outcomes.values() else "FAILED"


class UnitCase(pytest.Item):
    def runtest(self):
        outcome = self.parent.outcome(self.name)
        if outcome == "SKIPPED":
            pytest.skip("the case skipped itself")
        if outcome != "OK":
            lines = self.parent.result.stdout.splitlines()
            pytest.fail("\n".join(line for line in lines if not re.match(r"\[ *(RUN|OK) ", line)))

    def repr_failure(self, excinfo, style=None):
        if excinfo.errisinstance((pytest.fail.Exception, BuildError)):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self):
        return self.path, 0, f"{self.path.stem}: {self.name}"
