"""Verdicts on memory readings taken with and without a recording. Readings are in kB (1,024 bytes)."""

import re
import statistics
from dataclasses import dataclass

KB_PER_UNIT = {"kb": 1, "kib": 1, "mb": 1024, "mib": 1024}


@dataclass(frozen=True)
class Limit:
    amount: float
    unit: str

    @classmethod
    def parse(cls, text):
        match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(%|ki?b|mi?b)\s*", text, re.I)
        if not match:
            raise ValueError(f"limit '{text}' needs a number and a unit: %, kB, KiB or MiB")
        return cls(float(match[1]), match[2])

    def __str__(self):
        return self.spell(self.amount)

    def spell(self, amount):
        return f"{amount:g}%" if self.unit == "%" else f"{amount:g} {self.unit}"


@dataclass(frozen=True)
class Comparison:
    name: str
    with_kb: int
    without_kb: int
    limit: Limit

    @classmethod
    def of_runs(cls, name, with_kb, without_kb, limit):
        """Compares the medians. No process or kernel takes 0 kB, so that is a missing reading too."""
        for readings in with_kb, without_kb:
            if not readings or not all(reading and reading > 0 for reading in readings):
                raise ValueError(f"{name}: a reading is missing from {readings}")
        medians = map(statistics.median_high, (with_kb, without_kb))
        return cls(name, *medians, Limit.parse(limit))

    @property
    def added_kb(self):
        return self.with_kb - self.without_kb

    @property
    def percent(self):
        return 100 * self.added_kb / self.without_kb

    @property
    def failure(self):
        """None, or a message in the unit of the limit."""
        limit = self.limit
        added = (
            self.percent if limit.unit == "%" else self.added_kb / KB_PER_UNIT[limit.unit.lower()]
        )
        if added <= limit.amount:
            return None
        return f"{self.name}: added {limit.spell(round(added, 1))}, over the limit of {limit}"

    def cells(self):
        return [
            self.name,
            f"{self.with_kb:,}",
            f"{self.without_kb:,}",
            f"{self.added_kb:+,}",
            f"{self.percent:+.1f}%",
            str(self.limit),
            "FAILED" if self.failure else "passed",
        ]
