"""The error of a rasterizer's gradients where visibility changes.

A scene's parts move in several smooth ways, and its image is summed under several waves. The truth
for each of those derivatives is a central difference of heavily supersampled renders, which use
neither antialiasing nor any gradient.
"""

import functools
import math
from collections.abc import Callable

import torch
from raster import DISTANCE, ZOOM, Mesh, Scene, in_view, knot, loose, on_device, quilt, soup
from torch import Tensor

import mipgrad

SIDE, MOTIONS, WAVES = 128, 8, 16
SUBSAMPLES = 48  # Along each side of a pixel.
NUDGE = 0.125  # In pixels.


def hair(number: int) -> Mesh:
    """Half a pixel wide."""
    y = torch.linspace(-0.8, 0.8, 24, dtype=torch.float64)
    x = 0.7 * math.sin(2.4 * number) + (3 * y + number).sin() / 5
    middle = torch.stack([x, y, torch.full_like(y, 0.6 * math.cos(1.3 * number))], -1)
    half = middle.new_tensor([0.005, 0, 0])
    return quilt(torch.stack([middle - half, middle + half], 1))


def corners(mesh: Mesh) -> Tensor:
    return mesh.points[mesh.triangles]


def crossing(mesh: Mesh) -> list[Mesh]:
    return [mesh, mesh._replace(points=mesh.points[:, [2, 0, 1]])]


SCENES: dict[str, Callable[[], list[Mesh]]] = {
    "coarse": lambda: [knot(600)],
    "fine": lambda: [knot(10_000)],
    "dense": lambda: [knot(300_000)],
    "unshared": lambda: [loose(corners(knot(10_000)))],
    "crossing": lambda: crossing(knot(3000)),
    "soup": lambda: [loose(triangle) for triangle in corners(soup(100, 0.25)).split(1)],
    "strands": lambda: [hair(number) for number in range(40)],
}


def setting(name: str, seed: int, device: str) -> tuple[Scene, Tensor]:
    """The scene, and its motions in clip space, each of about a pixel."""
    parts = SCENES[name]()
    sizes = torch.tensor([len(part.points) for part in parts])
    points, firsts = torch.cat([part.points for part in parts]), sizes.cumsum(0) - sizes
    triangles = torch.cat([p.triangles + first for p, first in zip(parts, firsts, strict=True)])
    random = torch.Generator().manual_seed(seed)

    def ripple(frequency: float) -> Tensor:
        directions = frequency * torch.randn(3, 3, generator=random, dtype=torch.float64)
        phases = math.tau * torch.rand(len(parts), 3, generator=random, dtype=torch.float64)
        return (points @ directions + phases.repeat_interleave(sizes, 0)).sin()

    colours, pixel = 0.55 + 0.4 * ripple(2.5), 2 * DISTANCE / (ZOOM * SIDE)
    still = in_view(points, seed)
    moved = torch.stack([in_view(points + pixel * ripple(4), seed) for _ in range(MOTIONS)])
    scene = on_device(Mesh(still[None], triangles), colours, SIDE, device)
    return scene, (moved - still).to(device, torch.float32)


def waves(device: str) -> Tensor:
    """(WAVES, SIDE, SIDE, 3), with lengths of 12 to 60 pixels."""
    random = torch.Generator().manual_seed(1000)
    octaves, turns, phases = torch.rand(3, WAVES, 1, 1, 3, generator=random, dtype=torch.float64)
    x, y = torch.arange(SIDE)[:, None], torch.arange(SIDE)[:, None, None]
    heading = math.pi * turns
    cycles = (x * heading.cos() + y * heading.sin()) / (12 * 5**octaves) + phases
    return torch.sin(math.tau * cycles).to(device)


@functools.cache
def true_derivatives(name: str, device: str) -> Tensor:
    scene, motions = setting(name, 0, device)

    def sums(positions: Tensor) -> Tensor:
        found = mipgrad.rasterize(positions, scene.triangles, (SIDE * SUBSAMPLES,) * 2)
        fine = mipgrad.interpolate(scene.attributes, scene.triangles, found).values
        image = mipgrad.functional.avg_pool2d(fine.movedim(-1, 1), SUBSAMPLES).movedim(1, -1)
        return torch.sum(waves(device) * image, (1, 2, 3))

    changes = [sums(scene.positions + m) - sums(scene.positions - m) for m in NUDGE * motions]
    return torch.stack(changes, 1) / (2 * NUDGE)


def score(draw: Callable[[Scene], Tensor], device: str) -> dict[str, float]:
    """Relative errors. `draw` gives (1, SIDE, SIDE, 3), on black."""
    errors = {}
    for name in SCENES:
        scene, motions = setting(name, 0, device)
        positions = scene.positions.requires_grad_()
        image, truth = draw(scene), true_derivatives(name, device)
        found = [
            (
                torch.autograd.grad(image, positions, wave[None].float(), retain_graph=True)[
                    0
                ].double()
                * motions
            ).sum((1, 2))
            for wave in waves(device)
        ]
        errors[name] = float((torch.stack(found) - truth).norm() / truth.norm())
    return errors
