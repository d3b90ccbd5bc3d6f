"""The photos in assets/demo, for the examples that render."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d

FOLDER = Path(__file__).resolve().parents[2] / "assets" / "demo"


class Views(NamedTuple):
    images: Tensor  # (N, H, W, 4): linear light on black, and coverage.
    intrinsics: Tensor  # (3, 3)
    poses: Tensor  # (N, 4, 4)


def read_image(path: Path) -> Tensor:
    values = torch.from_numpy(np.array(Image.open(path).convert("RGBA"))) / 255
    colour, alpha = values[..., :3], values[..., 3:]
    linear = torch.where(colour < 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)
    return torch.cat([linear * alpha, alpha], -1)


def write_image(path: Path, rows: list[list[Tensor]]) -> None:
    """Puts images on a grey ground, side by side."""
    sheet = torch.cat([torch.cat(row, 1) for row in rows]).detach().cpu()
    linear = (sheet[..., :3] + 0.012 * (1 - sheet[..., 3:])).clamp(0, 1)
    colour = torch.where(linear < 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    Image.fromarray((colour * 255).round().byte().numpy()).save(path, quality=90)


def shrunk(images: Tensor, factor: int) -> Tensor:
    return avg_pool2d(images.permute(0, 3, 1, 2), factor).permute(0, 2, 3, 1).contiguous()


def load_views(split: str, shrink: int, device: str) -> Views:
    listing = json.loads((FOLDER / f"transforms_{split}.json").read_text())
    frames = listing["frames"]
    images = shrunk(
        torch.stack([read_image(FOLDER / f"{f['file_path']}.png") for f in frames]), shrink
    )
    height, width = images.shape[1:3]
    focal = width / 2 / math.tan(listing["camera_angle_x"] / 2)
    intrinsics = torch.tensor([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    # The file's cameras have y up and look along −z.
    to_world = torch.tensor([f["transform_matrix"] for f in frames]) * torch.tensor([1, -1, -1, 1])
    return Views(images.to(device), intrinsics.to(device), to_world.inverse().to(device))
