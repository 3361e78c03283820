"""The comparison's figures: kept in a JSON file, and shown as a Markdown table."""

import json
import math
import os
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.rows import ROWS, Row
from harness.trial import Samples, Trial


def number(value: float) -> str:
    """Three digits, or all that come before the point."""
    decimals = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:,.{min(max(decimals, 0), 3)}f}"


def spread(values: Sequence[float], scale: float = 1) -> str:
    low, middle, high = (number(f(values) * scale) for f in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


def judged(row: Row, values: Sequence[float], target: float | None, scale: float = 1) -> str:
    if target is None:
        return spread(values, scale)
    met = row.meets(statistics.median(values), target)
    return f"{spread(values, scale)}; {f'meets {target:g}' if met else f'**misses {target:g}**'}"


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(line)} |" for line in (header, *lines))
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def hardware() -> str:
    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{len(os.sched_getaffinity(0))} cores of {model.strip('\t :')}, {memory:.0f} GiB"


class Results:
    """A new measurement of a row replaces the old. All rows of a file are of one size."""

    def __init__(self, path: Path) -> None:
        self.path = path
        stored = json.loads(path.read_text()) if path.exists() else {}
        self.conditions: dict[str, object] = stored.get("conditions", {})
        self.samples: Samples = stored.get("samples", {})

    def add(self, trial: Trial) -> None:
        conditions = {"hardware": hardware(), "size": trial.size}
        if conditions != self.conditions:
            self.conditions, self.samples = conditions, {}
        self.samples |= trial.samples
        draft = self.path.with_suffix(".draft")
        draft.write_text(json.dumps({"conditions": conditions, "samples": self.samples}, indent=1))
        draft.replace(self.path)

    def rows(self) -> list[Row]:
        return [row for row in ROWS if row.key in self.samples]

    def ratios(self, row: Row, other: str) -> list[float]:
        """Tarn's figure divided by the other's, run by run."""
        samples = self.samples[row.key]
        if other not in samples:
            return []
        return [ours / theirs for ours, theirs in zip(samples["tarn"], samples[other], strict=True)]

    def cells(self, row: Row) -> list[str]:
        samples = self.samples[row.key]

        def figure(who: str) -> str:
            return spread(samples[who], row.unit.scale) if who in samples else ""

        def against(other: str, target: float | None) -> str:
            ratios = self.ratios(row, other)
            return judged(row, ratios, target) if ratios else ""

        return [
            f"{row.title}, {row.unit.name}",
            judged(row, samples["tarn"], row.limit, row.unit.scale),
            figure("bare"),
            figure("fluss"),
            against("bare", row.bare),
            against("fluss", row.fluss),
        ]

    def table(self) -> str:
        header = ["Work", "Tarn", "Bare loop", "Fluss", "Tarn ÷ bare loop", "Tarn ÷ Fluss"]
        return f"{markdown(header, map(self.cells, self.rows()))}\n\n{self.caption(ROWS)}"

    def caption(self, rows: Sequence[Row]) -> str:
        runs = min(len(figures) for row in self.samples.values() for figures in row.values())
        size = self.conditions["size"]
        caption = f"The median and the range of {runs} runs, on {self.conditions['hardware']}"
        caption += "." if size == 1 else f", at {size} of the full size."
        if missing := [row.title for row in rows if row.key not in self.samples]:
            caption += f" Not measured: {'; '.join(missing)}."
        return caption
