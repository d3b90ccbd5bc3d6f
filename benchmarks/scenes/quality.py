"""How close a filter comes to a render with 16 × 16 bilinear samples in each pixel, in dB."""

import importlib.util
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from workloads import DEMO, Surface, centres, floor, points_on, wavy

WIDTH, HEIGHT, SUBSAMPLES = 480, 270, 16
PHOTOS = ["astronaut", "brick", "camera", "grass", "gravel", "page"]

Sampler = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Takes a texture, uv and the Jacobian, with a batch of one."""


def picture(path: Path, side: int) -> Tensor:
    image = Image.open(path).convert("RGB").resize((side, side), Image.Resampling.LANCZOS)
    return torch.tensor(np.array(image)) / 255


def textures() -> dict[str, Tensor]:
    """Each is (S, S, C). The photos are scikit-image's samples, if that is installed."""
    rows, columns = torch.meshgrid(*[torch.arange(1024)] * 2, indexing="ij")
    found = {
        "demo": picture(DEMO / "truth.jpg", 1024),
        "noise": torch.rand(1024, 1024, 1, generator=torch.Generator().manual_seed(0)),
        "checks": ((rows // 24 + columns // 24) % 2)[..., None].float(),
        "lines": ((rows % 20 == 0) | (columns % 20 == 0))[..., None].float(),
    }
    if (package := importlib.util.find_spec("skimage")) and package.origin:
        folder = Path(package.origin).parent / "data"
        found |= {name: picture(folder / f"{name}.png", 512) for name in PHOTOS}
    return found


def supersampled(texture: Tensor, surface: Surface) -> Tensor:
    columns, rows = (centres(n * SUBSAMPLES, str(texture.device)).float() for n in (WIDTH, HEIGHT))
    uv = torch.stack(surface(*torch.meshgrid(columns, rows, indexing="xy")), -1) % 1
    fine = F.grid_sample(texture.movedim(-1, 1), 2 * uv[None] - 1, "bilinear", "border", False)
    return F.avg_pool2d(fine, SUBSAMPLES).movedim(1, -1)


def score(sampler: Sampler, device: str, texture: Tensor | None = None) -> dict[str, float]:
    """On the demo's texture by default. Pixels near its edges, where wraps differ, don't count."""
    texture = (picture(DEMO / "truth.jpg", 1024) if texture is None else texture)[None].to(device)
    scores = {}
    for surface in (floor, wavy):
        uv, jacobian = points_on(surface, WIDTH, HEIGHT, device)
        errors = sampler(texture, uv[None], jacobian[None]) - supersampled(texture, surface)
        counted = (uv - 0.5).abs().amax(-1) < 0.47
        scores[surface.__name__] = -10 * float(errors[0, counted].square().mean().log10())
    return scores
