"""Recovers the length and angle of a motion blur, through the gradient of the Jacobian."""

import torch
from torch import Tensor

import mipgrad

SIZE = 64


def blurred(levels: list[Tensor], length: Tensor, angle: Tensor) -> Tensor:
    """Each pixel's footprint is `length` texels along `angle`, and one texel across."""
    centres = (torch.arange(SIZE) + 0.5) / SIZE
    uv = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1)[None]
    cos, sin = angle.cos(), angle.sin()
    jacobian = torch.stack([length * cos, length * sin, -sin, cos]).view(2, 2) / SIZE
    return mipgrad.sample(levels, uv, jacobian.expand(1, SIZE, SIZE, 2, 2))


def main() -> tuple[float, float]:
    noise = torch.rand(1, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    texture = mipgrad.functional.interpolate(noise, SIZE, mode="bicubic").permute(0, 2, 3, 1)
    levels = mipgrad.pyramid(texture)
    photo = blurred(levels, torch.tensor(7.0), torch.tensor(0.6))

    length, angle = torch.tensor(2.5, requires_grad=True), torch.tensor(0.1, requires_grad=True)
    optimizer = torch.optim.Rprop([length, angle], lr=0.1)
    for _ in range(50):
        optimizer.zero_grad()
        (blurred(levels, length, angle) - photo).square().mean().backward()
        optimizer.step()

    print(f"A blur of 7 texels at 0.6 radians is recovered as {length:.3f} at {angle:.3f}.")
    return length.item(), angle.item()


if __name__ == "__main__":
    main()
