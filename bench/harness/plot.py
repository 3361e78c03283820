"""Draws the comparison's ratios as an SVG."""

import math
import statistics
from collections.abc import Iterator
from html import escape

from harness.results import Results, number
from harness.rows import Row

WIDTH, TOP, LINE = 980, 58, 22
MET, MISSED, NEUTRAL, GRID = "#1f6fb4", "#d9541e", "#59636e", "#e3e6ea"


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{style}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1) -> str:
    ends = f'x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"'
    return f'<line {ends} stroke="{colour}" stroke-width="{width}"/>'


def dot(x: float, y: float, colour: str) -> str:
    """A miss is hollow too, for those who cannot tell the colours apart."""
    paint = f'fill="{"white" if colour == MISSED else colour}" stroke="{colour}" stroke-width="2"'
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" {paint}/>'


def advantage(row: Row, ratio: float) -> float:
    return 1 / ratio if row.unit.less_is_better else ratio


def panel(results: Results, other: str, title: str, left: float, right: float) -> Iterator[str]:
    """One column of ratios, on a scale of powers of two that takes them all in."""
    rows = results.rows()
    ratios = {row: results.ratios(row, other) for row in rows}
    targets = {row: row.bare if other == "bare" else row.fluss for row in rows}
    values = [advantage(row, each) for row in rows for each in [*ratios[row], targets[row] or 1]]
    low = min(math.floor(math.log2(min(values))), -1)
    high = max(math.ceil(math.log2(max(values))), 1)
    bottom = TOP + LINE * len(rows)

    def x(value: float) -> float:
        return left + (math.log2(value) - low) / (high - low) * (right - left)

    yield text((left + right) / 2, 22, title, "middle", ' font-weight="bold"')
    for power in range(low, high + 1):
        place = x(2.0**power)
        yield line(place, TOP - 6, place, bottom, GRID if power else NEUTRAL)
        if power % math.ceil((high - low) / 9) == 0:
            yield text(place, TOP - 12, f"{2**power}" if power >= 0 else f"1/{2**-power}", "middle")
    for index, row in enumerate(rows):
        if not ratios[row]:
            continue
        y, middle, colour = TOP + LINE * (index + 0.5), statistics.median(ratios[row]), NEUTRAL
        if (target := targets[row]) is not None:
            colour = MET if row.meets(middle, target) else MISSED
            place = x(advantage(row, target))
            yield line(place, y - 7, place, y + 7, "black", 2)
        ends = [x(advantage(row, f(ratios[row]))) for f in (min, max)]
        yield line(ends[0], y, ends[1], y, colour, 2)
        yield dot(x(advantage(row, middle)), y, colour)
        yield text(right + 46, y + 4, number(advantage(row, middle)), "end", f' fill="{colour}"')


def legend(y: float) -> Iterator[str]:
    for x, colour, words in (
        (20, MET, "Meets its target"),
        (150, MISSED, "Misses it"),
        (245, NEUTRAL, "Has none"),
    ):
        yield dot(x, y - 4, colour)
        yield text(x + 10, y, words)
    yield line(340, y - 11, 340, y + 3, "black", 2)
    yield text(350, y, "The target")
    yield text(WIDTH - 14, y, "Medians and ranges. Further right is better for Tarn.", "end")


def plot(results: Results) -> str:
    rows = results.rows()
    height = TOP + LINE * len(rows) + 40
    shapes = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>']
    for index, row in enumerate(rows):
        y = TOP + LINE * index
        if index % 2 == 0:
            shapes.append(f'<rect y="{y}" width="{WIDTH}" height="{LINE}" fill="#f6f8fa"/>')
        shapes.append(text(14, y + LINE / 2 + 4, row.title))
    shapes += panel(results, "fluss", "Times as good as Fluss", 280, 600)
    shapes += panel(results, "bare", "Times as good as the bare loop", 690, 920)
    shapes += legend(height - 14)
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    font = 'font-family="sans-serif" font-size="12" fill="#1f2328"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *shapes, "</svg>\n"]
    )
