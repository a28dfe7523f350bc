"""What a benchmark reports."""

from typing import NamedTuple


class Figure(NamedTuple):
    key: str
    value: float
    detail: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def target(self):
        if self.at_most is not None:
            return f"≤ {self.at_most:,.10g}"
        return "" if self.at_least is None else f"≥ {self.at_least:,.10g}"

    @property
    def missed(self):
        if self.at_most is not None:
            return self.value > self.at_most
        return self.at_least is not None and self.value < self.at_least

    @property
    def cells(self):
        shown = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"`{self.key}`", shown, self.target + (" **missed**" if self.missed else ""), self.detail


def duration(seconds):
    return f"{seconds * 1000:,.1f} ms" if seconds >= 0.002 else f"{seconds * 1e6:,.0f} µs"


def overhead(key, pairs, at_most=None):
    return Figure(key, pairs.ratio, _sides(pairs), at_most=at_most)


def speedup(key, pairs, at_least=None):
    return Figure(key, 1 / pairs.ratio, _sides(pairs), at_least=at_least)


def table(figures):
    rows = [("Key", "Value", "Target", "Detail"), ("---",) * 4, *(figure.cells for figure in figures)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _sides(pairs):
    return f"{duration(pairs.ours)}; baseline {duration(pairs.baseline)}"
