"""Measured figures, their verdicts and the table that shows them."""

from dataclasses import dataclass
from typing import Optional


@dataclass
class Figure:
    """`must` and `goal` bound the value, or with `relative` its ratio to the peer's."""

    name: str
    value: float
    unit: str
    peer_name: str = ""
    peer: Optional[float] = None
    must: Optional[float] = None
    goal: Optional[float] = None
    relative: bool = False
    at_least: bool = False
    noise: float = 0

    @property
    def ratio(self):
        return self.value / self.peer if self.peer and self.peer > 0 else None

    def reaches(self, bound):
        judged = self.ratio if self.relative else self.value
        return judged is not None and (
            judged >= bound if self.at_least else judged <= bound + self.noise
        )

    @property
    def missed(self):
        return self.must is not None and not self.reaches(self.must)

    @property
    def verdict(self):
        if self.missed:
            return "MISSED"
        if self.goal is not None and self.reaches(self.goal):
            return "goal met"
        if self.must is None:
            return "" if self.goal is None else "goal missed"
        return "met" if self.goal is None else "met; goal missed"

    def cells(self):
        def bound(value):
            return "" if value is None else number(value) + ("x" if self.relative else "")

        return [
            self.name,
            f"{number(self.value)}{f' ±{self.noise}' if self.noise else ''} {self.unit}",
            "" if self.peer is None else f"{self.peer_name}: {number(self.peer)}",
            "" if self.ratio is None else f"{self.ratio:.2f}x",
            bound(self.must),
            bound(self.goal),
            self.verdict,
        ]


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0:.3g}"


def table(header, rows):
    """Markdown that is also aligned in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def figure_table(figures):
    header = ["Measure", "jfrprof", "Peer", "Ratio", "Must reach", "Goal", "Verdict"]
    return table(header, [figure.cells() for figure in figures])
