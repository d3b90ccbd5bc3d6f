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
from torch.nn.functional import interpolate

import mipgrad


class Sphere(NamedTuple):
    vertices: Tensor
    triangles: Tensor
    uv: Tensor
    uv_triangles: Tensor
    grid: Tensor  # The vertex at each point of the texture's square grid.


class Stage(NamedTuple):
    shrink: int  # Divides the photos' sides.
    cells: int
    texels: int
    stiffness: float
    rate: float


# Coarse to fine, since a sharp texture on a wrong shape imitates the photos and holds it back.
STAGES = [
    Stage(4, 32, 32, 5, 0.1),
    Stage(4, 32, 64, 1, 0.04),
    Stage(2, 64, 128, 3, 0.04),
    Stage(1, 96, 512, 2, 0.008),
]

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
    uv = 0.5 + 0.98 * grid / cells
    parts = (vertices, welded[corners].int(), uv, corners.int(), welded.view(cells + 1, -1))
    return Sphere(*(part.to(device) for part in parts))


def resized(image: Tensor, side: int, align_corners: bool) -> Tensor:
    planes = interpolate(image.permute(2, 0, 1)[None], side, None, "bilinear", align_corners)
    return planes[0].permute(1, 2, 0).contiguous()


def subdivided(shape: Sphere, cells: int) -> Sphere:
    finer = make_sphere(cells, str(shape.grid.device))
    finer.vertices[finer.grid] = resized(shape.vertices[shape.grid], cells + 1, align_corners=True)
    return finer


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


def fit_stage(
    draw: Renderer, sphere: Sphere, texture: Tensor, views: Views, stage: Stage, steps: int
) -> tuple[Sphere, Tensor]:
    texture = resized(texture[0], stage.texels, align_corners=False)[None].requires_grad_()
    optimizer = torch.optim.Adam([texture])
    smooth, cameras = smoothing(sphere, stage.stiffness), cameras_of(views)
    push = torch.zeros_like(sphere.vertices, requires_grad=True)
    momentum, scale = torch.zeros_like(push), push.new_zeros(())
    batches = torch.rand(steps, len(cameras)).argsort()[:, :4].to(cameras.device)
    for step, batch in enumerate(batches):
        pace = min(1, 2 - 2 * step / steps)
        optimizer.param_groups[0]["lr"] = 0.02 * pace
        photos = views.images[batch]
        image = draw(sphere.vertices + smooth @ push, texture, cameras[batch], photos.shape[1:3])
        (image - photos).abs().mean().backward()
        optimizer.step()
        assert push.grad is not None
        with torch.no_grad():  # Adam with one scale for all vertices, which keeps the steps smooth.
            momentum.lerp_(push.grad, 0.1)
            scale.lerp_(push.grad.square().max(), max(0.02, 1 / (step + 1)))
            push -= stage.rate * pace * momentum / (scale.sqrt() + 1e-12)
        push.grad = texture.grad = None
    return sphere._replace(vertices=sphere.vertices + smooth @ push.detach()), texture.detach()


def main(
    renderer: str = "mipgrad",
    device: str = "cpu",
    stages: int = len(STAGES),
    steps: int = 500,
    picture: Path | None = None,
) -> float:
    """Returns the PSNR of the held-out photos at the last stage's size, in linear light."""
    torch.manual_seed(0)
    shape = make_sphere(STAGES[0].cells, device)
    texture = torch.full((1, 4, 4, 3), 0.2, device=device)
    photos = [load_views("train", stage.shrink, device) for stage in STAGES[:stages]]
    test = load_views("test", STAGES[stages - 1].shrink, device)
    cameras, size = cameras_of(test), test.images.shape[1:3]
    start = RENDERERS[renderer](shape)(shape.vertices, texture, cameras, size)

    started = time.perf_counter()
    for stage, views in zip(STAGES, photos, strict=False):
        shape = subdivided(shape, stage.cells)
        draw = RENDERERS[renderer](shape)
        shape, texture = fit_stage(draw, shape, texture, views, stage, steps)
    result = draw(shape.vertices, texture, cameras, size)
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
    add("--stages", type=int, choices=range(1, len(STAGES) + 1), default=len(STAGES))
    add("--steps", type=int, default=500, help="for each stage")
    add("--picture", type=Path, help="saves the sphere, the result and held-out photos")
    main(**vars(parser.parse_args()))
