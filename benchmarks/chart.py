"""Draws each filter's quality against its time, from what compare.py --json wrote."""

from __future__ import annotations

import argparse
import html
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OURS, PEERS, INK, FAINT = "#1f62b5", "#c4500f", "#222", "#e3e3e3"
WIDTH, HEIGHT, LEFT, TOP, GAP = 380, 300, 56, 64, 70
LABELS = {"bicubic": "ellipse, bicubic", "PyTorch": "grid_sample"}
LINE_HEIGHT, LETTER_WIDTH = 14, 6.5


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = INK) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{html.escape(words)}</text>'


def grid_line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{FAINT}"/>'


@dataclass(frozen=True)
class Point:
    name: str
    is_peer: bool
    milliseconds: float
    decibels: float


class Panel:
    """Time is on a logarithmic axis."""

    def __init__(self, left: float, everything: list[Point]) -> None:
        self.left = left
        times = [point.milliseconds for point in everything]
        self.fastest, self.slowest = min(times) / 2.5, max(times) * 2.5
        self.worst = 5 * math.floor(min(point.decibels for point in everything) / 5 - 0.2)
        self.best = 5 * math.ceil(max(point.decibels for point in everything) / 5)

    def x(self, milliseconds: float) -> float:
        share = math.log(milliseconds / self.fastest) / math.log(self.slowest / self.fastest)
        return self.left + WIDTH * share

    def y(self, decibels: float) -> float:
        return TOP + HEIGHT * (self.best - decibels) / (self.best - self.worst)

    def axes(self, title: str) -> list[str]:
        middle, bottom = self.left + WIDTH / 2, TOP + HEIGHT
        shapes = [
            text(middle, TOP - 10, title),
            text(middle, bottom + 36, "forward + backward, ms"),
        ]
        shapes.append(text(self.left - 8, TOP - 16, "dB", "end"))
        for decibels in range(self.worst, self.best + 1, 5):
            y = self.y(decibels)
            shapes.append(grid_line(self.left, y, self.left + WIDTH, y))
            shapes.append(text(self.left - 8, y + 4, str(decibels), "end"))
        for tick in (digit * 10.0**power for power in range(-2, 6) for digit in (1, 2, 5)):
            if self.fastest <= tick <= self.slowest:
                x = self.x(tick)
                shapes += [grid_line(x, TOP, x, bottom), text(x, bottom + 16, f"{tick:g}")]
        return shapes

    def marks(self, points: list[Point]) -> list[str]:
        """Each label takes the first place around its mark that nothing else has."""
        centres = [(self.x(point.milliseconds), self.y(point.decibels)) for point in points]
        taken, shapes = [(x - 5, x + 5, y) for x, y in centres], []

        def is_free(left: float, right: float, y: float) -> bool:
            return all(b < left or right < a or abs(y - c) > LINE_HEIGHT - 3 for a, b, c in taken)

        for point, (x, y) in zip(points, centres, strict=True):
            label, colour = LABELS.get(point.name, point.name), PEERS if point.is_peer else OURS
            width = LETTER_WIDTH * len(label)
            beside = [(x + 8, y, "start"), (x - 8 - width, y, "end")]
            stacked = [(x - width / 2, y + side * LINE_HEIGHT, "middle") for side in (-1, 1)]
            places = [*(beside if point.is_peer else beside[::-1]), *stacked]
            left, row, anchor = next(
                (p for p in places if is_free(p[0], p[0] + width, p[1])), places[0]
            )
            taken.append((left, left + width, row))
            at = left + width * {"start": 0, "middle": 0.5, "end": 1}[anchor]
            corners = f'x="{x - 4.5:.1f}" y="{y - 4.5:.1f}" rx="{0 if point.is_peer else 4.5}"'
            shapes.append(f'<rect {corners} width="9" height="9" fill="{colour}"/>')
            shapes.append(text(at, row + 4, label, anchor, colour))
        return shapes


def draw(record: dict[str, Any]) -> str:
    scenes: dict[str, list[Point]] = {}
    for name, scores in record.get("quality", {}).items():
        for scene, decibels in scores.items():
            if cost := record.get("costs", {}).get(name, {}).get(scene):
                time = cost["forward"] + cost["backward"]
                point = Point(name, name in record["peers"], time, decibels)
                scenes.setdefault(scene, []).append(point)
    if not scenes:
        raise ValueError("it needs the parts sampler and quality, on floor or wavy")
    width, height = LEFT + len(scenes) * (WIDTH + GAP) - GAP + 20, TOP + HEIGHT + 50
    shapes = [
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        text(LEFT, 20, f"Quality against time on {record['machine'].split(',')[0]}", "start"),
        text(width - 90, 20, "● mipgrad", "end", OURS),
        text(width - 20, 20, "■ peers", "end", PEERS),
    ]
    everything = [point for points in scenes.values() for point in points]
    for index, (scene, points) in enumerate(scenes.items()):
        panel = Panel(LEFT + index * (WIDTH + GAP), everything)
        shapes += panel.axes(scene) + panel.marks(points)
    frame = f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path, help="an SVG file")
    flags = parser.parse_args()
    try:
        picture = draw(json.loads(flags.results.read_bytes()))
    except (OSError, ValueError) as error:
        parser.error(f"{flags.results}: {error}")
    draft = flags.chart.with_name(flags.chart.name + ".part")
    draft.write_text(picture, encoding="utf-8")
    draft.replace(flags.chart)


if __name__ == "__main__":
    main()
