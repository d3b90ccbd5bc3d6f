"""Deforms a sphere into the demo's tea set while fitting its texture, from 20 photos.

With `--renderer nvdiffrast` or `drtk` it is a program for that library, and
`python -m mipgrad.compat` runs it on the drop-in instead.
"""

import argparse
import importlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from demo_scene import Views, load_views, write_image
from torch import Tensor

import mipgrad


class Sphere(NamedTuple):
    vertices: Tensor
    triangles: Tensor
    uv: Tensor
    uv_triangles: Tensor


# From vertices, a texture, cameras and a size to colours and coverage, (N, H, W, 4).
Renderer = Callable[[Tensor, Tensor, Tensor, torch.Size], Tensor]


def make_sphere(cells: int, device: str) -> Sphere:
    """A square grid folded into an octahedron, with the top in the middle of the texture."""
    steps = torch.arange(cells + 1) - cells // 2
    grid = torch.cartesian_prod(steps, steps)
    height = cells // 2 - grid.abs().sum(1, keepdim=True)
    across = torch.where(height >= 0, grid, grid.sign() * (cells // 2 - grid.abs().flip(1)))
    points, welded = torch.cat([across[:, :1], height, across[:, 1:]], 1).unique(
        dim=0, return_inverse=True
    )

    first = (torch.arange(cells)[:, None] * (cells + 1) + torch.arange(cells)).flatten()
    quads = first[:, None] + torch.tensor([0, 1, cells + 2, cells + 1])
    # Each quadrant's diagonals run along the equator.
    quads = torch.where((grid[first] + 0.5).prod(1, keepdim=True) > 0, quads.roll(1, 1), quads)
    corners = quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)
    vertices = 0.75 * torch.nn.functional.normalize(points.float()) + torch.tensor([0, 0.2, 0])
    parts = (vertices, welded[corners].int(), 0.5 + 0.98 * grid / cells, corners.int())
    return Sphere(*(part.to(device) for part in parts))


def with_mipgrad(sphere: Sphere) -> Renderer:
    topology = mipgrad.topology(sphere.triangles)
    return lambda vertices, texture, cameras, size: (
        mipgrad.render(
            vertices,
            sphere.triangles,
            size,
            cameras=cameras,
            texture=texture,
            uv=sphere.uv,
            attribute_triangles=sphere.uv_triangles,
            alpha=True,
            topology=topology,
        ).image
    )


def in_clip_space(vertices: Tensor, cameras: Tensor) -> Tensor:
    return (torch.nn.functional.pad(vertices, (0, 1), value=1) @ cameras.mT).contiguous()


def with_nvdiffrast(sphere: Sphere) -> Renderer:
    dr = importlib.import_module("nvdiffrast.torch")
    context, topology = (
        dr.RasterizeCudaContext(),
        dr.antialias_construct_topology_hash(sphere.triangles),
    )

    def draw(vertices: Tensor, texture: Tensor, cameras: Tensor, size: torch.Size) -> Tensor:
        pos = in_clip_space(vertices, cameras)
        rast, rast_db = dr.rasterize(context, pos, sphere.triangles, size)
        uv, uv_da = dr.interpolate(sphere.uv[None], rast, sphere.uv_triangles, rast_db, "all")
        mask = (rast[..., 3:] > 0).float()
        colour = torch.cat([dr.texture(texture, uv, uv_da) * mask, mask], -1)
        image: Tensor = dr.antialias(colour, rast, pos, sphere.triangles, topology)
        return image

    return draw


def with_drtk(sphere: Sphere) -> Renderer:
    drtk, faces = importlib.import_module("drtk"), sphere.triangles

    def draw(vertices: Tensor, texture: Tensor, cameras: Tensor, size: torch.Size) -> Tensor:
        x, y, _, w = in_clip_space(vertices, cameras).unbind(-1)
        v = torch.stack([(x / w + 1) * size[1] / 2 - 0.5, (y / w + 1) * size[0] / 2 - 0.5, w], -1)
        index = drtk.rasterize(v, faces, *size)
        weights = drtk.render(v, faces, index)[1]
        grid = (2 * sphere.uv - 1).expand(len(v), -1, -1)
        grid = drtk.interpolate(grid, sphere.uv_triangles, index, weights).permute(0, 2, 3, 1)
        planes = texture.permute(0, 3, 1, 2).expand(len(v), -1, -1, -1)
        mask = (index >= 0)[:, None].float()
        colour = torch.nn.functional.grid_sample(planes, grid, align_corners=False) * mask
        image: Tensor = drtk.edge_grad_estimator(
            v, faces, weights, torch.cat([colour, mask], 1), index
        )
        return image.permute(0, 2, 3, 1)

    return draw


RENDERERS = {"mipgrad": with_mipgrad, "nvdiffrast": with_nvdiffrast, "drtk": with_drtk}


def smoothing(sphere: Sphere, stiffness: float) -> Tensor:
    """(I + stiffness · Laplacian)⁻¹. Steps taken through it keep a mesh from tangling: B. Nicolet
    et al., "Large steps in inverse rendering of geometry", 2021."""
    count, faces = len(sphere.vertices), sphere.triangles.long()
    joined = sphere.vertices.new_zeros(count, count)
    joined[faces, faces.roll(1, 1)] = joined[faces.roll(1, 1), faces] = 1
    return (torch.diag(1 + stiffness * joined.sum(1)) - stiffness * joined).inverse()


def cameras_of(views: Views) -> Tensor:
    return (
        mipgrad.cameras.projection(views.intrinsics, views.images.shape[1:3], near=0.5)
        @ views.poses
    )


def main(
    renderer: str = "mipgrad",
    device: str = "cpu",
    steps: int = 1500,
    shrink: int = 2,
    picture: Path | None = None,
) -> float:
    """Returns the PSNR of the held-out photos, in linear light."""
    torch.manual_seed(0)
    train, test = (load_views(split, shrink, device) for split in ("train", "test"))
    cameras, size = cameras_of(train), train.images.shape[1:3]
    sphere = make_sphere(96 // shrink, device)
    draw, smooth = RENDERERS[renderer](sphere), smoothing(sphere, 60 / shrink**2)

    push = torch.zeros_like(sphere.vertices, requires_grad=True)
    texture = torch.full(
        (1, 512 // shrink, 512 // shrink, 3), 0.2, device=device, requires_grad=True
    )
    start = draw(sphere.vertices, texture, cameras_of(test), size).detach()
    optimizer = torch.optim.Adam([texture], 0.02)
    momentum, scale = torch.zeros_like(push), torch.zeros((), device=device)
    batches = torch.rand(steps, len(cameras)).argsort()[:, :4].to(device)

    started = time.perf_counter()
    for step, batch in enumerate(batches):
        pace = 0.03 ** (step / steps)
        optimizer.param_groups[0]["lr"] = 0.03 * pace
        image = draw(sphere.vertices + smooth @ push, texture, cameras[batch], size)
        (image - train.images[batch]).abs().mean().backward()
        optimizer.step()
        assert push.grad is not None
        with torch.no_grad():  # Adam with one scale for all vertices, which keeps the steps smooth.
            momentum.lerp_(push.grad, 0.1)
            scale.lerp_(push.grad.square().max(), max(0.02, 1 / (step + 1)))
            push -= 0.1 * pace * momentum / (scale.sqrt() + 1e-12)
        push.grad = texture.grad = None

    result = draw(sphere.vertices + smooth @ push, texture, cameras_of(test), size)
    psnr = -10 * (result - test.images).square().mean().log10().item()
    print(f"{renderer}: {psnr:.2f} dB on held-out photos, in {time.perf_counter() - started:.1f} s")
    if picture:
        write_image(picture, [[start[i], result[i], test.images[i]] for i in (0, 1)])
    return psnr


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--renderer", choices=list(RENDERERS), default="mipgrad")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--steps", type=int, default=1500)
    add("--shrink", type=int, choices=[1, 2, 4], default=2, help="divides the photos' sides")
    add("--picture", type=Path, help="saves the sphere, the result and held-out photos")
    main(**vars(parser.parse_args()))
