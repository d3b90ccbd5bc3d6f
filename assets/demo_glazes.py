"""The patterns on the demo scene's tea set. Each gives linear RGB at points of one surface."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


def to_linear(srgb: Array) -> Array:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def colour(code: str) -> Array:
    return to_linear(np.array(list(bytes.fromhex(code)), np.float32) / 255)


PORCELAIN, COBALT, SKY = colour("f6f3ea"), colour("17348f"), colour("7fa6dd")
GOLD, CREAM, NIGHT = colour("e6b655"), colour("f3e6c8"), colour("0f2233")
TEAL, JADE, CORAL, TEA = colour("0c6b73"), colour("43aca0"), colour("cf5334"), colour("9c4a12")


@dataclass
class Canvas:
    """Points of a surface of revolution or a tube, and the paint on them so far."""

    turn: Array  # Around the axis, 0 to 1.
    along: Array  # Distance along the profile.
    texel: float  # The width over which edges are softened.
    rgb: Array

    def fill(self, distance: Array, paint: Array) -> None:
        """Paints where a signed distance is negative."""
        self.rgb += np.clip(0.5 - distance / self.texel, 0, 1)[..., None] * (paint - self.rgb)

    def band(self, low: float, high: float) -> Array:
        return np.maximum(low - self.along, self.along - high)

    def rings(self, places: list[float], width: float, paint: Array) -> None:
        for place in places:
            self.fill(abs(self.along - place) - width / 2, paint)

    def sectors(self, count: int, radius: float | Array, phase: float = 0) -> Array:
        """The signed distance around the axis from the nearest of `count` meridians."""
        return repeat(self.turn + phase / count, 1 / count) * 2 * np.pi * radius


def repeat(x: Array, period: float) -> Array:
    return x - period * np.round(x / period)


def wordmark(x: Array, y: Array) -> Array:
    """The distance to the strokes of "mipgrad", centred on x = 0, with an x-height of ±1."""

    def stem(at: float, low: float, high: float) -> Array:
        return np.hypot(x - at, y - y.clip(low, high))

    def arc(cx: float, cy: float, radius: float, middle: float, half: float) -> Array:
        angle = middle + repeat(np.arctan2(y - cy, x - cx) - middle, 2 * np.pi).clip(-half, half)
        return np.hypot(x - cx - radius * np.cos(angle), y - cy - radius * np.sin(angle))

    def bowl(cx: float) -> Array:
        return abs(np.hypot(x - cx, y) - 1)

    x = x + 8.1
    up = np.pi / 2
    m = [stem(0, -1, 1), stem(1.4, -1, 0.3), stem(2.8, -1, 0.3)]
    m += [arc(0.7, 0.3, 0.7, up, up), arc(2.1, 0.3, 0.7, up, up)]
    i = [stem(3.7, -1, 1), stem(3.7, 1.75, 1.8)]
    p = [stem(4.6, -2, 1), bowl(5.6)]
    g = [bowl(8.25), stem(9.25, -1.1, 1), arc(8.25, -1.1, 1, -1.25, 1.25)]
    r = [stem(10.15, -1, 1), arc(11.15, 0, 1, 1.5 * up, up / 2)]
    a = [bowl(12.55), stem(13.55, -1, 1)]
    d = [bowl(15.3), stem(16.3, -1, 2)]
    return np.min(m + i + p + g + r + a + d, 0)


def waves(canvas: Canvas, inside: Array, count: int, radius: float) -> None:
    """Overlapping fans of concentric arcs, `count` of them around."""
    size = np.pi * radius / count
    x, y = canvas.turn * 2 * count, canvas.along / size
    fan = np.ones_like(x)
    for ahead in (0, 1, 2):
        row = np.floor(y * 2) - ahead
        reach = np.hypot(repeat(x + row, 2), y - row / 2)
        fan = np.where(reach < 1, reach, fan)
    canvas.fill(np.maximum(inside, (fan - 0.42) * size), SKY)
    canvas.fill(np.maximum(inside, (abs(repeat(fan + 0.07, 0.25)) - 0.06) * size), COBALT)


def petals(canvas: Canvas, base: float, tip: float, count: int, radius: float | Array) -> None:
    """Two rows of pointed, veined petals."""
    rise = (canvas.along - base) / (tip - base)
    inside = canvas.band(min(base, tip), max(base, tip))
    half_width = np.pi * radius / count * (1 - rise.clip(0, 1) ** 2.6)
    for phase, paint in ((0.5, SKY), (0.0, COBALT)):
        across = abs(canvas.sectors(count, radius, phase))
        edge = np.maximum(across - half_width, inside)
        canvas.fill(edge, paint)
        canvas.fill(np.maximum(abs(across - half_width + 0.009) - 0.0014, inside), PORCELAIN)
    canvas.fill(np.maximum(across - half_width * 0.5 + 0.008, inside), GOLD)


def pot(canvas: Canvas) -> None:
    waves(canvas, canvas.band(0.05, 0.36), 26, 0.42)
    canvas.fill(canvas.band(0.36, 0.55), COBALT)
    canvas.rings([0.36, 0.55], 0.012, GOLD)
    canvas.rings([0.376, 0.534], 0.003, GOLD)
    height = canvas.along - 0.455
    letters = wordmark(canvas.sectors(2, 0.43, 0.5) / 0.03, height / 0.03)
    canvas.fill((letters - 0.17) * 0.03, CREAM)
    for phase in (0.23, 0.77, 0.13, 0.87):
        across = canvas.sectors(2, 0.43, phase)
        reach, angle = np.hypot(across, height), np.arctan2(height, across)
        canvas.fill(reach - 0.03 - 0.022 * abs(np.cos(4 * angle)), GOLD)
        canvas.fill(abs(reach - 0.019) - 0.005, COBALT)
    dots = np.hypot(canvas.sectors(96, 0.41), canvas.along - 0.575)
    canvas.fill(dots - 0.006, COBALT)
    petals(canvas, 0.80, 0.595, 24, 0.32)
    canvas.fill(0.80 - canvas.along, GOLD)
    canvas.fill(canvas.along - 0.05, GOLD)


def lid(canvas: Canvas) -> None:
    petals(canvas, 0.14, 0.30, 14, (canvas.along - 0.09).clip(0.01))
    canvas.rings([0.315], 0.005, COBALT)
    canvas.fill(0.33 - canvas.along, COBALT)
    canvas.fill(canvas.along - 0.14, GOLD)


def spout(canvas: Canvas) -> None:
    waves(canvas, canvas.band(0, 0.33), 7, 0.08)
    canvas.fill(canvas.band(0.33, 0.37), COBALT)
    canvas.rings([0.33, 0.37], 0.007, GOLD)
    canvas.rings([0.39, 0.405], 0.003, COBALT)
    canvas.fill(canvas.along.max() - 0.035 - canvas.along, GOLD)


def handle(canvas: Canvas) -> None:
    canvas.rgb[:] = COBALT
    canvas.fill(abs(repeat(canvas.along + canvas.turn * 0.16, 0.04)) - 0.003, GOLD)


def cup_outside(canvas: Canvas) -> None:
    waves(canvas, canvas.band(0.025, 0.17), 14, 0.15)
    canvas.fill(0.17 - canvas.along, COBALT)
    canvas.rings([0.01, 0.17, 0.235], 0.012, GOLD)


def cup_inside(canvas: Canvas) -> None:
    canvas.fill(canvas.along - 0.128, TEA * (0.55 + 9 * canvas.along**1.5)[..., None])
    canvas.rings([0.158, 0.167], 0.003, COBALT)
    canvas.fill(0.178 - canvas.along, GOLD)


def tray(canvas: Canvas) -> None:
    """Star-and-cross tiles, inside rings of rays and of lettering."""
    reach, size = canvas.along, 0.235
    angle = 2 * np.pi * canvas.turn + 0.3
    x, y = reach * np.cos(angle), reach * np.sin(angle)
    a, b = abs(repeat(x, size)), abs(repeat(y, size))
    star = np.minimum(np.maximum(a, b), (a + b) / np.sqrt(2)) - size / np.sqrt(8)
    firing = np.random.default_rng(7).uniform(0.7, 1.25, (16, 16)).astype(np.float32)
    canvas.rgb[:] = TEAL * firing[(x // size).astype(int), (y // size).astype(int), None]
    canvas.fill(abs(star - 0.017) - 0.0016, JADE)
    canvas.fill(size - a - b - 0.022, GOLD)
    canvas.fill(star - 0.005, NIGHT)
    canvas.fill(star, CREAM)
    canvas.fill(star + 0.011, CORAL)
    canvas.fill(star + 0.022, CREAM)
    canvas.fill(star + 0.027, NIGHT)
    middle, spoke = np.hypot(a, b), abs(repeat(np.arctan2(b, a), np.pi / 8))
    canvas.fill(np.maximum(middle * spoke - 0.0045 + abs(middle - 0.034) ** 2 * 14, star), GOLD)
    canvas.fill(middle - 0.011, JADE)

    canvas.fill(0.76 - reach, CREAM)
    canvas.fill(np.maximum(canvas.band(0.775, 0.835), abs(canvas.sectors(300, 0.8)) - 0.004), NIGHT)
    canvas.fill(0.85 - reach, NIGHT)
    letters = wordmark(canvas.sectors(12, 0.91) / 0.019, (0.91 - reach) / 0.019)
    canvas.fill((letters - 0.16) * 0.019, GOLD)
    canvas.fill(abs(canvas.sectors(12, 0.91, 0.5)) + abs(reach - 0.91) - 0.024, CORAL)
    canvas.rings([0.76, 0.85], 0.012, GOLD)
    canvas.fill(0.972 - reach, GOLD)


def tray_side(canvas: Canvas) -> None:
    canvas.rgb[:] = NIGHT
    across = abs(canvas.sectors(90, 1))
    canvas.fill(abs(across + abs(canvas.along - 0.045) - 0.022) - 0.003, GOLD)
    canvas.fill(0.085 - canvas.along, GOLD)
