#!/usr/bin/env python3
"""Makes assets/demo: a tea set, its true texture, and photos of it. Needs NumPy and Pillow.

It shares no code with mipgrad. Photos average 4 x 4 bilinear samples a pixel, in linear light.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import demo_glazes as glazes
import numpy as np
from demo_glazes import Array
from numpy.typing import NDArray
from PIL import Image

TEXTURE_SIZE, GUTTER, LIGHT_STRIDE = 2048, 8, 4
PHOTO_WIDTH, PHOTO_HEIGHT, SUPERSAMPLING, FIELD_OF_VIEW = 416, 312, 4, 0.62
UP = np.array([0.0, 1.0, 0.0])

# Positions, from the turn around the axis and the share of the profile, both 0 to 1.
Surface = Callable[[Array, Array], Array]
Points = Sequence[Sequence[float]]


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def curve(points: Points) -> Callable[[Array], Array]:
    """A smooth curve near `points`, evenly paced in its first two coordinates."""
    knots = np.array(points, float)
    for _ in range(7):  # Chaikin's corner cutting.
        cuts = np.stack([3 * knots[:-1] + knots[1:], knots[:-1] + 3 * knots[1:]], 1) / 4
        knots = np.concatenate([knots[:1], cuts.reshape(-1, knots.shape[1]), knots[-1:]])
    pace = np.cumsum(np.hypot(*np.diff(knots[:, :2], axis=0, prepend=knots[:1, :2]).T))
    return lambda share: np.stack([np.interp(share, pace / pace[-1], k) for k in knots.T], -1)


def lathe(profile: Points, x: float = 0, z: float = 0) -> Surface:
    """Turns (radius, height) points about the vertical through (x, z)."""
    outline = curve(profile)

    def surface(turn: Array, share: Array) -> Array:
        radius, height = np.moveaxis(outline(share), -1, 0)
        angle = 2 * np.pi * turn
        return np.stack([x + radius * np.cos(angle), height, z - radius * np.sin(angle)], -1)

    return surface


def tube(path: Points, z: float) -> Surface:
    """Sweeps a circle along (x, y, radius) points."""
    spine = curve(path)

    def surface(turn: Array, share: Array) -> Array:
        x, y, radius = np.moveaxis(spine(share), -1, 0)
        dx, dy = np.moveaxis(unit((spine(share + 0.01) - spine(share - 0.01))[..., :2]), -1, 0)
        out, side = radius * np.cos(2 * np.pi * turn), radius * np.sin(2 * np.pi * turn)
        return np.stack([x + dy * out, y - dx * out, z - side], -1)

    return surface


@dataclass
class Part:
    surface: Surface
    paint: Callable[[glazes.Canvas], None]
    chart: tuple[int, int, int, int]  # Left, top, width and height in texels, gutter included.
    divisions: tuple[int, int]  # Around and along.
    disc: bool = False  # The profile runs from the chart's centre outwards, not from its bottom.
    gloss: float = 1
    rings: tuple[float, ...] = ()  # The mesh's shares, if they are uneven.

    def to_texels(self, turn: Array, share: Array) -> Array:
        left, top, width, height = self.chart
        if self.disc:
            x, y = share * np.cos(2 * np.pi * turn), -share * np.sin(2 * np.pi * turn)
        else:
            x, y = 2 * turn - 1, 1 - 2 * share
        half = np.array([width, height]) / 2
        return (left, top) + half + np.stack([x, y], -1) * (half - GUTTER)

    def from_texels(self, stride: int) -> tuple[Array, Array]:
        """The turn and share at the centre of each block of stride x stride texels."""
        x, y = np.meshgrid(
            *[(np.arange(stride / 2, n, stride) - n / 2) / (n / 2 - GUTTER) for n in self.chart[2:]]
        )
        if self.disc:
            return np.arctan2(-y, x) / (2 * np.pi), np.hypot(x, y).clip(0, 1)
        return (x + 1) / 2, ((1 - y) / 2).clip(0, 1)

    def normals(self, turn: Array, share: Array) -> Array:
        share = share.clip(0.005, 0.995)
        around = self.surface(turn + 0.001, share) - self.surface(turn - 0.001, share)
        along = self.surface(turn, share + 0.005) - self.surface(turn, share - 0.005)
        return unit(np.cross(along, around) if self.disc else np.cross(around, along))


def tea_set() -> list[Part]:
    z = -0.14
    # fmt: off
    tray = [(0, 0), (0.8, 0), (0.85, 0), (0.87, 0.008), (0.97, 0.04), (0.99, 0.045), (1, 0.035)]
    side = [(0.95, -0.06), (0.99, -0.03), (1.005, 0.01), (1, 0.035)]
    pot = [(0.23, -0.002), (0.23, 0.03), (0.22, 0.045), (0.39, 0.13), (0.46, 0.35), (0.37, 0.56),
           (0.21, 0.615), (0.205, 0.63), (0.215, 0.65), (0.19, 0.65)]
    lid = [(0, 0.83), (0.04, 0.825), (0.055, 0.785), (0.018, 0.755), (0.025, 0.73), (0.1, 0.72),
           (0.18, 0.68), (0.2, 0.645)]
    spout = [(-0.33, 0.22, 0.115), (-0.5, 0.25, 0.085), (-0.58, 0.39, 0.052), (-0.62, 0.53, 0.038),
             (-0.72, 0.6, 0.031)]
    handle = [(0.36, 0.17, 0.028), (0.54, 0.2, 0.024), (0.73, 0.38, 0.028), (0.69, 0.58, 0.033),
              (0.48, 0.58, 0.03), (0.35, 0.47, 0.038)]
    outside = [(0.07, -0.002), (0.07, 0.02), (0.075, 0.028), (0.14, 0.06), (0.158, 0.15),
               (0.168, 0.18)]
    inside = [(0, 0.135), (0.12, 0.135), (0.143, 0.135), (0.146, 0.14), (0.156, 0.183),
              (0.168, 0.18)]
    # fmt: on
    rings = (0, 0.4, 0.8, 0.84, 0.87, 0.92, 0.96, 0.985, 1)
    parts = [
        Part(lathe(tray), glazes.tray, (0, 0, 1280, 1280), (72, 8), True, 0.1, rings),
        Part(lathe(side), glazes.tray_side, (0, 1968, 2048, 80), (72, 3)),
        Part(lathe(pot, 0, z), glazes.pot, (0, 1280, 2048, 688), (48, 28)),
        Part(lathe(lid, 0, z), glazes.lid, (1280, 0, 448, 448), (32, 18), disc=True),
        Part(tube(spout, z), glazes.spout, (1728, 0, 320, 448), (14, 14)),
        Part(tube(handle, z), glazes.handle, (1888, 448, 160, 832), (10, 26)),
    ]
    for i, place in enumerate([(-0.42, 0.46), (0.5, 0.4)]):
        outer, inner = (1280, 448 + 256 * i, 608, 256), (1280 + 304 * i, 960, 304, 304)
        parts.append(Part(lathe(outside, *place), glazes.cup_outside, outer, (28, 8)))
        parts.append(Part(lathe(inside, *place), glazes.cup_inside, inner, (28, 12), disc=True))
    return parts


def to_srgb8(linear: Array) -> NDArray[np.uint8]:
    linear = linear.clip(0, 1)
    srgb = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.round(srgb * 255).astype(np.uint8)


def frame(back: Array) -> Array:
    """Rows that point right, up and along `back`."""
    right = unit(np.cross(UP, back))
    return np.stack([right, np.cross(back, right), back])


def light(points: Array, normals: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Diffuse light and highlights from a warm window and a cool sky, through shadow maps."""
    window, viewer = unit(np.array([-0.62, 0.75, 0.4])), np.array([0, 0.45, 0.9])
    count, cells = 96, 180

    def irradiance(directions: Array) -> Array:
        total = np.zeros(len(points))
        for direction in directions:
            axes = frame(direction).T
            local = np.stack([points, points + 0.014 * normals]) @ axes
            column, row = np.moveaxis((local[..., :2] / 2.4 + 0.5) * cells + rng.random(2), -1, 0)
            cell = row.astype(int) * cells + column.astype(int)
            nearest = np.full(cells * cells, -9.0)
            np.maximum.at(nearest, cell[0], local[0, :, 2])
            total += (local[1, :, 2] > nearest[cell[1]] - 0.012) * (normals @ direction).clip(0)
        return total / len(directions)

    height, angle = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    level = np.sqrt(1 - height**2)
    sky = irradiance(np.stack([level * np.cos(angle), height, level * np.sin(angle)], -1))
    direct = irradiance(unit(window + rng.normal(0, 0.14, (count, 3))))
    bounce = 0.06 + 0.1 * (1 - normals[:, 1:2])
    diffuse = np.outer(direct, [0.72, 0.64, 0.52]) + np.outer(sky, [0.78, 0.84, 0.96]) + bounce
    mirrored = 2 * (normals @ viewer)[:, None] * normals - viewer
    alignment = (unit(mirrored) @ window).clip(0)
    glint = 0.5 / (1 + np.exp((0.975 - alignment) * 170)) + 0.07 * alignment**8
    return diffuse, (glint * (direct * 1.3).clip(0, 1))[:, None]


def bake(parts: list[Part], rng: np.random.Generator) -> Image.Image:
    coarse = [part.from_texels(LIGHT_STRIDE) for part in parts]
    points = [p.surface(*at).reshape(-1, 3) for p, at in zip(parts, coarse, strict=True)]
    normals = [p.normals(*at).reshape(-1, 3) for p, at in zip(parts, coarse, strict=True)]
    lighting = np.hstack(light(np.concatenate(points), np.concatenate(normals), rng))
    pieces = np.split(lighting.astype(np.float32), np.cumsum([len(p) for p in points[:-1]]))
    texture = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE, 3), np.float32)
    for part, piece in zip(parts, pieces, strict=True):
        left, top, width, height = part.chart
        planes = [Image.fromarray(plane.reshape(-1, width // LIGHT_STRIDE)) for plane in piece.T]
        lit = np.dstack([np.asarray(plane.resize((width, height))) for plane in planes])
        profile = part.surface(np.zeros(200), np.linspace(0, 1, 200))
        length = float(np.linalg.norm(np.diff(profile, axis=0), axis=1).sum())
        turn, share = (a.astype(np.float32) for a in part.from_texels(1))
        blank = np.tile(glazes.PORCELAIN, (height, width, 1))
        canvas = glazes.Canvas(turn, share * length, 0.0019, blank)
        part.paint(canvas)
        shaded = canvas.rgb * lit[..., :3] + part.gloss * lit[..., 3:]
        texture[top : top + height, left : left + width] = shaded
    return Image.fromarray(to_srgb8(texture))


def tessellate(parts: list[Part]) -> tuple[Array, Array]:
    """The positions and uvs of every triangle's corners, rounded as they will be written."""
    corners = []
    for part in parts:
        around, along = part.divisions
        shares = np.array(part.rings) if part.rings else np.linspace(0, 1, along + 1)
        at = np.meshgrid(np.linspace(0, 1, around + 1), shares)
        grid = np.dstack(
            [part.surface(*at).round(4), (part.to_texels(*at) / TEXTURE_SIZE).round(5)]
        )
        a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
        halves = [(a[1:], c[1:], b[1:]), (a, d, c)] if part.disc else [(a, b, c), (a, c, d)]
        corners += [np.stack(half, 2).reshape(-1, 3, 5) for half in halves]
    joined = np.concatenate(corners) + 0.0  # No negative zeros.
    return joined[..., :3], joined[..., 3:]


def obj_text(positions: Array, uvs: Array) -> str:
    points, point_of = np.unique(positions.reshape(-1, 3), axis=0, return_inverse=True)
    places, place_of = np.unique(uvs.reshape(-1, 2), axis=0, return_inverse=True)
    lines = [f"v {x:g} {y:g} {z:g}" for x, y, z in points]
    lines += [f"vt {u:g} {1 - v:g}" for u, v in places]
    corners = np.stack([point_of.ravel(), place_of.ravel()], -1).reshape(-1, 6) + 1
    return "\n".join(lines + ["f {}/{} {}/{} {}/{}".format(*face) for face in corners]) + "\n"


def photograph(
    positions: Array, uvs: Array, texture: Array, pose: Array, gain: Array
) -> Image.Image:
    width, height = PHOTO_WIDTH * SUPERSAMPLING, PHOTO_HEIGHT * SUPERSAMPLING
    local = (positions - pose[:3, 3]) @ pose[:3, :3]
    closeness = -1 / local[..., 2:]
    focal = width / 2 / np.tan(FIELD_OF_VIEW / 2)
    screen = local[..., :2] * closeness * (focal, -focal) + (width / 2 - 0.5, height / 2 - 0.5)
    # Three barycentrics, 1/depth and uv/depth are all affine on the screen.
    values = np.dstack([np.tile(np.eye(3), (len(uvs), 1, 1)), closeness, uvs * closeness])
    planes = np.linalg.solve(np.dstack([screen, np.ones_like(closeness)]), values)
    lows = np.ceil(screen.min(1)).clip(0, (width, height)).astype(int)
    highs = (np.floor(screen.max(1)) + 1).clip(0, (width, height)).astype(int)
    nearest, owner = np.zeros((height, width)), np.full((height, width), -1)
    for face, ((x0, y0), (x1, y1), plane) in enumerate(zip(lows, highs, planes, strict=True)):
        a, b, c = plane[:, :4, None, None]
        at = a * np.arange(x0, x1) + (b * np.arange(y0, y1)[:, None] + c)
        wins = (at[:3].min(0) >= -1e-9) & (at[3] > nearest[y0:y1, x0:x1])
        np.copyto(nearest[y0:y1, x0:x1], at[3], where=wins)
        owner[y0:y1, x0:x1][wins] = face

    y, x = np.nonzero(owner >= 0)
    a, b, c = np.moveaxis(planes[..., 4:][owner[y, x]], 1, 0)
    texel = (a * x[:, None] + b * y[:, None] + c) / nearest[y, x, None] * TEXTURE_SIZE - 0.5
    (column, row), (right, down) = texel.astype(int).T, (texel % 1).astype(np.float32).T[..., None]
    upper = texture[row, column] * (1 - right) + texture[row, column + 1] * right
    lower = texture[row + 1, column] * (1 - right) + texture[row + 1, column + 1] * right
    pixel = y // SUPERSAMPLING * PHOTO_WIDTH + x // SUPERSAMPLING
    channels = [*(upper * (1 - down) + lower * down).T, None]
    sums = np.stack([np.bincount(pixel, c, PHOTO_WIDTH * PHOTO_HEIGHT) for c in channels], -1)
    rgb, covered = np.split(sums.reshape(PHOTO_HEIGHT, PHOTO_WIDTH, 4), [3], -1)
    alpha = np.round(covered * 255 / SUPERSAMPLING**2).astype(np.uint8)
    # Six bits a channel save a third of the bytes, for noise at 47 dB.
    levels = np.round(to_srgb8(rgb / covered.clip(1) * gain) / 4).clip(0, 63) * 4
    return Image.fromarray(np.dstack([levels.astype(np.uint8), alpha]))


def camera(azimuth: float, elevation: float) -> Array:
    """Camera to world, looking along -z. Angles are in degrees."""
    a, e = np.radians([azimuth, elevation])
    back = np.array([np.sin(a) * np.cos(e), np.sin(e), np.cos(a) * np.cos(e)])
    pose = np.eye(4)
    pose[:3] = np.c_[frame(back).T, (0.24 - 0.24 * back[1]) * UP + (3.2 + back[1] ** 2) * back]
    return pose.round(7)


def main() -> None:
    folder, rng = Path(__file__).parent / "demo", np.random.default_rng(1)
    folder.mkdir(exist_ok=True)
    parts = tea_set()
    positions, uvs = tessellate(parts)
    mesh = obj_text(positions, uvs)
    (folder / "mesh.obj").write_text(mesh)
    (folder / "truth.obj").write_text("mtllib truth.mtl\nusemtl glaze\n" + mesh)
    (folder / "truth.mtl").write_text("newmtl glaze\nKd 1 1 1\nmap_Kd truth.jpg\n")
    bake(parts, rng).save(folder / "truth.jpg", quality=72, optimize=True)
    texture = glazes.to_linear(np.asarray(Image.open(folder / "truth.jpg"), np.float32) / 255)

    rings = [(10, 8, 0), (31, 8, 22.5), (56, 4, 0)]  # Elevation, count, first azimuth.
    train = [(first + 360 * i / count, up) for up, count, first in rings for i in range(count)]
    test = [(8, 24), (115, 42), (205, 18), (305, 33)]
    exposure = rng.normal(0, 0.07, (len(train), 1)) + rng.normal(0, 0.015, (len(train), 3))
    gains = {"train": np.exp(exposure - exposure.mean(0)), "test": np.ones((len(test), 3))}
    for split, views in (("train", train), ("test", test)):
        (folder / split).mkdir(exist_ok=True)
        frames = []
        for i, (view, gain) in enumerate(zip(views, gains[split], strict=True)):
            name, pose = f"{split}/{i:02}", camera(*view)
            photo = photograph(positions, uvs, texture, pose, gain)
            photo.save(folder / f"{name}.png", optimize=True)
            frames.append({"file_path": f"./{name}", "transform_matrix": pose.tolist()})
        document = {"camera_angle_x": FIELD_OF_VIEW, "frames": frames}
        (folder / f"transforms_{split}.json").write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
