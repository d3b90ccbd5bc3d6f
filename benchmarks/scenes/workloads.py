"""What compare.py times. docs/performance.md describes each workload."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import mipgrad
from mipgrad import cameras, fitting

DEMO = Path(__file__).resolve().parents[2] / "assets" / "demo"
MOST_LEVELS = 11  # DRTK takes no more.

Surface = Callable[[Tensor, Tensor], list[Tensor]]
"""From a place in the image, 0 to 1 both ways, to uv or a direction."""
Points = tuple[Tensor, Tensor]
"""uv, (H, W, 2), and its Jacobian, (H, W, 2, 2). For a cube map the last axis of both has 3."""


def turned(a: Tensor, b: Tensor, degrees: float) -> list[Tensor]:
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return [a * cosine - b * sine, a * sine + b * cosine]


def floor(x: Tensor, y: Tensor) -> list[Tensor]:
    right, down = turned((x - 0.5) * 16 / 9, y - 0.5, 20)
    distance = 0.5 / (down + 0.8)
    return turned(right * distance, distance, 30)


def wavy(x: Tensor, y: Tensor) -> list[Tensor]:
    ripples = 0.12 * (11 * x + 3 * y).sin(), 0.08 * (9 * y - 5 * x).sin()
    return [2 * x + 0.6 * y + ripples[0], 1.2 * y - 0.5 * x + ripples[1]]


def poster(x: Tensor, y: Tensor) -> list[Tensor]:
    return [0.9 * x + 0.05 * y, 0.05 * x + 0.9 * y]


def mirror(x: Tensor, y: Tensor) -> list[Tensor]:
    """What a rippled, curved mirror shows of its surroundings: most of them."""
    tilt = [2.4 * x - 1.2 + 0.2 * (23 * y + 9 * x).sin(), 2 * y - 1 + 0.2 * (31 * x).sin()]
    twice_cosine = 2 / (1 + tilt[0] ** 2 + tilt[1] ** 2)
    return [twice_cosine * tilt[0], twice_cosine * tilt[1], twice_cosine - 1]


def centres(count: int, device: str) -> Tensor:
    return (torch.arange(count, dtype=torch.float64, device=device) + 0.5) / count


def points_on(surface: Surface, width: int, height: int, device: str) -> Points:
    x, y = torch.meshgrid(centres(width, device), centres(height, device), indexing="xy")

    def at(right: float, down: float) -> Tensor:
        return torch.stack(surface(x + right / width, y + down / height), -1)

    nudge = 1e-4  # In pixels.
    slopes = [at(nudge, 0) - at(-nudge, 0), at(0, nudge) - at(0, -nudge)]
    points = at(0, 0)
    points = points % 1 if points.shape[-1] == 2 else points
    return points.float(), (torch.stack(slopes, -2) / (2 * nudge)).float()


def scattered(width: int, height: int, device: str) -> Points:
    uv = torch.rand(height, width, 2, device=device)
    texels = 16 ** torch.rand(height, width, 1, 1, device=device)
    return uv, torch.randn(height, width, 2, 2, device=device) * texels / 2048


def rendered(width: int, height: int, device: str) -> Points:
    """The demo's object, through the rasterizer. Around it, uv and its Jacobian are 0."""
    mesh = fitting.load_mesh(DEMO / "truth.obj")
    positions, uvs = (torch.tensor(values).float() for values in (mesh.positions, mesh.uvs))
    positions -= (positions.amin(0) + positions.amax(0)) / 2
    positions /= positions.norm(dim=1).max()
    lens = torch.tensor([[1.1 * width, 0, width / 2], [0, 1.1 * width, height / 2], [0, 0, 1]])
    pose = cameras.look_at(torch.tensor([0.9, 1.0, 1.8]))
    camera = cameras.projection(lens, (height, width), 0.5, 5) @ pose
    clip = torch.nn.functional.pad(positions, (0, 1), value=1) @ camera.T
    triangles, corners = (
        torch.tensor(t, device=device) for t in (mesh.triangles, mesh.triangle_uvs)
    )
    found = mipgrad.rasterize(clip.to(device), triangles, (height, width), derivatives=True)
    uv, jacobian = mipgrad.interpolate(uvs.to(device), corners, found, derivatives=True)
    return uv[0], jacobian[0]


# The samples, their width and height, and the texture's side and channels.
SAMPLER: dict[str, tuple[Callable[[int, int, str], Points], int, int, int, int]] = {
    "floor": (partial(points_on, floor), 3840, 2160, 4096, 4),
    "wavy": (partial(points_on, wavy), 3840, 2160, 2048, 3),
    "magnify": (partial(points_on, poster), 3840, 2160, 256, 4),
    "neural": (partial(points_on, wavy), 1920, 1080, 2048, 16),
    "scattered": (scattered, 2048, 2048, 2048, 4),
    "rendered": (rendered, 3840, 2160, 4096, 3),
    "cube": (partial(points_on, mirror), 3840, 2160, 1024, 3),
}


def sampler_inputs(name: str, device: str) -> tuple[list[Tensor], Tensor, Tensor]:
    """Levels of noise, each (S, S, C) or (6, S, S, C), and the points."""
    make, width, height, side, channels = SAMPLER[name]
    torch.manual_seed(0)
    uv, jacobian = make(width, height, device)
    faces = (6,) if uv.shape[-1] == 3 else ()
    sides = [side >> level for level in range(min(side.bit_length(), MOST_LEVELS))]
    return [torch.rand(*faces, s, s, channels, device=device) for s in sides], uv, jacobian


Operator = tuple[str, tuple[int, ...], dict[str, Any]]
"""A function of torch.nn.functional, its input's shape, and its other arguments."""


def resize(shape: tuple[int, ...], mode: str, **arguments: Any) -> Operator:
    return "interpolate", shape, {"mode": mode, **arguments}


def warp(shape: tuple[int, ...], mode: str = "bilinear") -> Operator:
    return "grid_sample", shape, {"mode": mode, "size": shape[2:]}


def largest_of_nine(shape: tuple[int, ...], **arguments: int) -> Operator:
    return "max_pool2d", shape, {"kernel_size": 3, "padding": 1, **arguments}


FEATURES, FRAMES = (8, 64, 256, 256), (8, 3, 1080, 1920)
OPERATORS: dict[str, Operator] = {
    "nearest_x2": resize(FEATURES, "nearest", scale_factor=2),
    "bilinear_x2": resize(FEATURES, "bilinear", scale_factor=2),
    "bilinear_rgb": resize((1, 3, 2048, 2048), "bilinear", size=(4096, 4096)),
    "bilinear_x128": resize((8, 2, 16, 16), "bilinear", size=(2048, 2048)),
    "bicubic_x2": resize((8, 3, 1024, 1024), "bicubic", scale_factor=2),
    "antialias_down": resize((8, 3, 2160, 3840), "bicubic", size=(540, 960), antialias=True),
    "trilinear_x2": resize((2, 16, 64, 64, 64), "trilinear", scale_factor=2),
    "warp_rgb": warp(FRAMES),
    "warp_features": warp(FEATURES),
    "warp_bicubic": warp(FRAMES, "bicubic"),
    "warp_volume": warp((2, 8, 128, 128, 128)),
    "max_3x3": largest_of_nine((32, 64, 224, 224), stride=2),
    "max_dilated": largest_of_nine((8, 4, 2048, 2048), stride=1, dilation=2),
    "avg_2x2": ("avg_pool2d", (1, 4, 8192, 8192), {"kernel_size": 2}),
}


def warp_grid(batch: int, size: tuple[int, ...], device: str) -> Tensor:
    """A smooth flow, of up to a twentieth of each side."""
    axes = torch.meshgrid(*(2 * centres(count, device) - 1 for count in size), indexing="ij")[::-1]
    moved = [own + (2 * own + 4 * axes[a - 1]).sin() / 10 for a, own in enumerate(axes)]
    return torch.stack(moved, -1).float().repeat(batch, *[1] * (len(size) + 1))
