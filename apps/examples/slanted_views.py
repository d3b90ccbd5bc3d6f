"""Recovers a texture from views of a slanted plane."""

import math

import torch
from torch import Tensor

import mipgrad

VIEWS, IMAGE_SIZE, TEXTURE_SIZE = 8, 96, 64


def plane_uv(pixel: Tensor) -> Tensor:
    """Where pixels meet a plane that recedes upwards, and turns from view to view."""
    x, y = (pixel / IMAGE_SIZE - 0.5).unbind(-1)
    across, away = x / (0.9 + y), -y / (0.9 + y) * 1.6
    turn = torch.arange(VIEWS)[:, None, None] * (2 * math.pi / VIEWS)
    cos, sin = turn.cos(), turn.sin()
    return torch.stack([across * cos - away * sin, across * sin + away * cos], -1) + 0.5


def main() -> float:
    centres = torch.arange(IMAGE_SIZE) + 0.5
    pixel = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1)[None]
    uv = plane_uv(pixel)
    jacobian = torch.stack(
        [plane_uv(pixel + h) - plane_uv(pixel - h) for h in torch.eye(2) / 2], -2
    )

    noise = torch.rand(1, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    truth = mipgrad.functional.interpolate(noise, TEXTURE_SIZE, mode="bicubic").permute(0, 2, 3, 1)
    photos = mipgrad.sample(truth, uv, jacobian, footprint="box")

    texture = torch.full_like(truth, 0.5, requires_grad=True)
    optimizer = torch.optim.Adam([texture], lr=0.05, betas=(0.7, 0.99))
    for _ in range(40):
        optimizer.zero_grad()
        (mipgrad.sample(texture, uv, jacobian) - photos).square().mean().backward()
        optimizer.step()

    psnr = -10 * math.log10((texture - truth).square().mean().item())
    print(f"The texture is recovered to {psnr:.1f} dB.")
    return psnr


if __name__ == "__main__":
    main()
