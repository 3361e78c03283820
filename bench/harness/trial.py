"""One work's runs: their order and size, and the figures that they give."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.sides import Setup, Side

type Samples = dict[str, dict[str, list[float]]]
"""By row, and then by who was measured: a figure for each run."""


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Trial:
    directory: Path
    size: float
    run_count: int
    setup: Setup
    kinds: Sequence[type[Side]] = ()
    sides: Sequence[Side] = ()
    samples: Samples = field(default_factory=dict)
    warm_ups_left: int = 0

    def sized(self, count: int) -> int:
        return max(1, round(count * self.size))

    def runs(self, warm_ups: int) -> Iterator[int]:
        """Counts from 1. The figures of the first `warm_ups` are dropped."""
        for number in range(1, warm_ups + self.run_count + 1):
            self.warm_ups_left = max(warm_ups - number + 1, 0)
            yield number

    def in_sequence(self, run: int) -> Sequence[Side]:
        """Neither side always goes first. Only a JVM needs more than one warm-up."""
        if self.warm_ups_left > 1:
            return [side for side in self.sides if side.name != "tarn"]
        return self.sides if run % 2 else self.sides[::-1]

    @property
    def warming(self) -> bool:
        return self.warm_ups_left > 0

    @property
    def durability(self) -> str:
        return "synced" if self.setup.synced else "unsynced"

    def record(self, row: str, who: str, value: float) -> None:
        progress(f"  {row:<24}{who:<7}{value:>12.4g}{'  (warm-up)' if self.warming else ''}")
        if not self.warming:
            self.samples.setdefault(row, {}).setdefault(who, []).append(value)
