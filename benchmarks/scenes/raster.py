"""What rasterizers.py times. docs/performance.md describes each workload."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

DISTANCE, ZOOM, NEAR, FAR = 3, 2.6, 0.1, 10


class Mesh(NamedTuple):
    points: Tensor
    triangles: Tensor


class Scene(NamedTuple):
    positions: Tensor
    """(N, V, 4), in clip space."""
    triangles: Tensor
    attributes: Tensor
    side: int


def steps(count: int) -> Tensor:
    return torch.arange(count, dtype=torch.float64)


def quilt(points: Tensor, closed: bool = False) -> Mesh:
    """Over a grid of points, (rows, columns, D)."""
    here = torch.arange(points[..., 0].numel()).view(points.shape[:2])
    right, below, across = here.roll(-1, 1), here.roll(-1, 0), here.roll((-1, -1), (0, 1))
    cells = torch.stack([here, right, below, right, across, below], -1)
    return Mesh(points.flatten(0, 1), (cells if closed else cells[:-1, :-1]).reshape(-1, 3))


def loose(corners: Tensor) -> Mesh:
    """Triangles, (F, 3, 3), that share no vertex."""
    return Mesh(corners.flatten(0, 1), torch.arange(3 * len(corners)).view(-1, 3))


def knot(faces: int) -> Mesh:
    """A bumpy tube along a trefoil."""
    ring = max(round(math.sqrt(faces / 12)), 3)
    t, around = (steps(n) * math.tau / n for n in (faces // (2 * ring), ring))
    curve = [t.sin() + 2 * (2 * t).sin(), t.cos() - 2 * (2 * t).cos(), -1.3 * (3 * t).sin()]
    slope = [t.cos() + 4 * (2 * t).cos(), 4 * (2 * t).sin() - t.sin(), -3.9 * (3 * t).cos()]
    normal = normalize(torch.stack([slope[1], -slope[0], 0 * t], -1))
    binormal = torch.linalg.cross(normal, normalize(torch.stack(slope, -1)))
    outward = normal[:, None] * around.cos()[:, None] + binormal[:, None] * around.sin()[:, None]
    radii = 0.17 + 0.0255 * torch.outer((11 * t).sin(), (3 * around).sin())
    return quilt(torch.stack(curve, -1)[:, None] / 3.8 + radii[..., None] * outward, closed=True)


def soup(faces: int, spread: float, seed: int = 0) -> Mesh:
    random = torch.Generator().manual_seed(seed)
    middles = torch.empty(faces, 1, 3).double().uniform_(-0.75, 0.75, generator=random)
    return loose(middles + torch.empty(faces, 3, 3).double().normal_(0, spread, generator=random))


def in_view(points: Tensor, view: int) -> Tensor:
    """Clip space for one of a spiral of cameras around the origin."""
    yaw = 0.4 + 2.4 * view
    pitch = 0.7 * math.sin(1.7 * yaw)
    (cy, sy), (cp, sp) = ((math.cos(angle), math.sin(angle)) for angle in (yaw, pitch))
    axes = points.new_tensor([[cy, 0, sy], [sp * sy, cp, -sp * cy], [-cp * sy, sp, cp * cy]])
    x, y, towards = axes @ points.T
    w = DISTANCE - towards
    return torch.stack(
        [ZOOM * x, ZOOM * y, ((FAR + NEAR) * w - 2 * FAR * NEAR) / (FAR - NEAR), w], -1
    )


def circled(mesh: Mesh, views: int) -> Mesh:
    return Mesh(torch.stack([in_view(mesh.points, view) for view in range(views)]), mesh.triangles)


def sheet(side: int) -> Mesh:
    axis = torch.linspace(-0.97, 0.97, side, dtype=torch.float64)
    x, y = torch.meshgrid(axis, axis, indexing="xy")
    flat = quilt(torch.stack([x + (9 * y).sin() / 50, y + (7 * x).sin() / 50, 0 * x], -1))
    return Mesh(pad(flat.points, (0, 1), value=1)[None], flat.triangles)


# The image's side, and the mesh in clip space.
RASTER: dict[str, tuple[int, Callable[[], Mesh]]] = {
    "face": (512, lambda: circled(knot(10_000), 1)),
    "object": (1024, lambda: circled(knot(50_000), 8)),
    "poses": (160, lambda: circled(knot(20_000), 252)),
    "dense": (1024, lambda: circled(knot(4_000_000), 2)),
    "large": (4096, lambda: circled(soup(300, 0.3), 1)),
    "soup": (2048, lambda: circled(soup(500_000, 0.01), 1)),
    "bake": (4096, lambda: sheet(320)),
}


def on_device(mesh: Mesh, attributes: Tensor, side: int, device: str) -> Scene:
    positions, values = (array.to(device, torch.float32) for array in (mesh.points, attributes))
    return Scene(positions, mesh.triangles.to(device, torch.int32), values, side)


def raster_inputs(name: str, device: str) -> Scene:
    side, make = RASTER[name]
    mesh, random = make(), torch.Generator().manual_seed(0)
    return on_device(mesh, torch.rand(mesh.points.shape[1], 8, generator=random), side, device)
