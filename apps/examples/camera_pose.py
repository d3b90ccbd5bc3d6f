"""Recovers a camera's pose from one photo of a known model."""

import argparse
import math
from pathlib import Path

import torch
from demo_scene import FOLDER, load_views, read_image, shrunk, write_image
from torch import Tensor

import mipgrad
from mipgrad.fitting import load_mesh


def moved(pose: Tensor, change: Tensor) -> Tensor:
    """Turns the model about its origin by change[:3], and shifts it by change[3:] in the camera."""
    turn = torch.linalg.cross(torch.eye(3).to(change), change[:3].expand(3, 3)).matrix_exp()
    rows = torch.cat([turn @ pose[:3, :3], (pose[:3, 3] + change[3:])[:, None]], 1)
    return torch.cat([rows, pose[3:]])


def main(device: str = "cpu", picture: Path | None = None) -> tuple[float, float]:
    """Returns the error that is left: in degrees, and in the model's units."""
    mesh = load_mesh(FOLDER / "truth.obj")
    vertices, uv = (torch.tensor(a).float().to(device) for a in (mesh.positions, mesh.uvs))
    triangles, uv_triangles = (
        torch.tensor(a).to(device) for a in (mesh.triangles, mesh.triangle_uvs)
    )
    levels = mipgrad.pyramid(
        read_image(FOLDER / "truth.jpg")[None, ..., :3].contiguous().to(device)
    )
    topology = mipgrad.topology(triangles)

    views = load_views("test", 1, device)
    photo, true_pose = views.images[:1], views.poses[0]
    lens = mipgrad.cameras.projection(views.intrinsics, photo.shape[1:3], near=0.5)
    guess = moved(true_pose, torch.tensor([0.15, -0.3, 0.1, 0.15, -0.1, 0.4], device=device))

    def draw(pose: Tensor, size: torch.Size) -> Tensor:
        image: Tensor = mipgrad.render(
            vertices,
            triangles,
            size,
            cameras=lens @ pose,
            texture=levels,
            uv=uv,
            attribute_triangles=uv_triangles,
            alpha=True,
            topology=topology,
        ).image
        return image

    change = torch.zeros(6, device=device, requires_grad=True)
    # Small images first: they can't mistake one stripe of a pattern for the next.
    for shrink, rate, steps in ((8, 0.03, 80), (4, 0.005, 50), (2, 0.001, 40)):
        target, optimizer = shrunk(photo, shrink), torch.optim.Adam([change], rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        for _ in range(steps):
            optimizer.zero_grad()
            (draw(moved(guess, change), target.shape[1:3]) - target).square().mean().backward()
            optimizer.step()
            schedule.step()

    def error_of(pose: Tensor) -> tuple[float, float]:
        chord = (pose[:3, :3] - true_pose[:3, :3]).norm().item() / math.sqrt(8)
        return math.degrees(2 * math.asin(chord)), (pose[:3, 3] - true_pose[:3, 3]).norm().item()

    found = moved(guess, change).detach()
    for name, pose in (("The guess", guess), ("The result", found)):
        print("{} is off by {:.2f}° and {:.4f} units.".format(name, *error_of(pose)))
    if picture:
        write_image(picture, [[*(draw(p, photo.shape[1:3])[0] for p in (guess, found)), photo[0]]])
    return error_of(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--picture", type=Path, help="saves the guess, the result and the photo")
    main(**vars(parser.parse_args()))
