"""Every way to filter a texture that the benchmark knows: ours, and each peer's."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import mipgrad


@dataclass(frozen=True)
class Call:
    """A sampler whose inputs are already in the form that it takes."""

    forward: Callable[[], Tensor]  # Returns (1, h, w, C), of any strides.
    differentiated: list[Tensor]


# Takes levels (1, H, W, C), uv (1, h, w, 2) and the Jacobian (1, h, w, 2, 2), or a cube map's.
# With `builds`, the call makes the other levels from the first.
Prepare = Callable[..., Call]


def ours(
    levels: list[Tensor],
    uv: Tensor,
    jacobian: Tensor,
    dtype: torch.dtype = torch.float32,
    by_jacobian: bool = False,
    wrap: Any = "border",
    builds: bool = False,
    **options: Any,
) -> Call:
    levels = [level.to(dtype) for level in (levels[:1] if builds else levels)]
    texture, wrap = levels[0] if builds else levels, "cube" if uv.shape[-1] == 3 else wrap
    jacobian = jacobian.detach().requires_grad_(by_jacobian)
    return Call(
        lambda: mipgrad.sample(texture, uv, jacobian, wrap=wrap, **options),
        [uv, *levels, jacobian] if by_jacobian else [uv, *levels],
    )


def unfiltered(levels: list[Tensor], uv: Tensor, _: Tensor, wrap: Any = "border") -> Call:
    return Call(lambda: mipgrad.sample(levels[0], uv, wrap=wrap), [uv, levels[0]])


def planes(level: Tensor, layout: torch.memory_format) -> Tensor:
    return level.permute(0, 3, 1, 2).contiguous(memory_format=layout)


def pytorch(levels: list[Tensor], uv: Tensor, _: Tensor, layout: torch.memory_format) -> Call:
    image, grid = planes(levels[0], layout), uv * 2 - 1
    return Call(
        lambda: F.grid_sample(image, grid, "bilinear", "border", False).permute(0, 2, 3, 1),
        [grid, image],
    )


def drtk(
    levels: list[Tensor],
    uv: Tensor,
    jacobian: Tensor,
    layout: torch.memory_format,
    builds: bool = False,
) -> Call:
    sample = importlib.import_module("drtk").mipmap_grid_sample
    given, grid = (
        [planes(level, layout) for level in (levels[:1] if builds else levels)],
        uv * 2 - 1,
    )

    def forward() -> Any:
        images = list(given)
        while len(images) < len(levels):
            images.append(F.avg_pool2d(images[-1], 2))
        return sample(images, grid, jacobian, 16, "bilinear", "border").permute(0, 2, 3, 1)

    return Call(forward, [grid, *given])


def nvdiffrast(levels: list[Tensor], uv: Tensor, jacobian: Tensor, builds: bool = False) -> Call:
    texture = importlib.import_module("nvdiffrast.torch").texture
    uv_da, boundary = jacobian.mT.flatten(-2).contiguous(), "cube" if uv.shape[-1] == 3 else "clamp"
    mip = None if builds else levels[1:]
    return Call(
        lambda: texture(levels[0], uv, uv_da, mip=mip, boundary_mode=boundary),
        [uv, levels[0], *(mip or [])],
    )


class OpenImageIO:
    """Its anisotropic lookup, through openimageio.cpp. It makes its own levels from the finest."""

    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.last_error.restype = ctypes.c_char_p
        self.folder = tempfile.TemporaryDirectory()

    def call(self, function: str, *arguments: Tensor | bytes | int) -> None:
        values = [ctypes.c_void_p(a.data_ptr()) if isinstance(a, Tensor) else a for a in arguments]
        if getattr(self.library, function)(*values) != 0:
            raise RuntimeError(f"OpenImageIO: {self.library.last_error().decode()}")

    def __call__(
        self, levels: list[Tensor], uv: Tensor, jacobian: Tensor, as_codes: bool = False
    ) -> Call:
        return self._reading(self._write("texture", levels[0], as_codes), levels[0], uv, jacobian)

    def of_tiles(self, tiles: dict[int, Tensor], uv: Tensor, jacobian: Tensor) -> Call:
        for number, tile in tiles.items():
            self._write(f"tile.{number}", tile, False)
        return self._reading(self._path("tile.<UDIM>"), tile, uv, jacobian)

    def _path(self, name: str) -> bytes:
        return bytes(Path(self.folder.name) / f"{name}.tx")

    def _write(self, name: str, texels: Tensor, as_codes: bool) -> bytes:
        self.call(
            "write_texture", self._path(name), texels.contiguous(), *texels.shape[1:], as_codes
        )
        return self._path(name)

    def _reading(self, path: bytes, texels: Tensor, uv: Tensor, jacobian: Tensor) -> Call:
        uv, jacobian, channels = uv.contiguous(), jacobian.contiguous(), texels.shape[-1]

        def forward() -> Tensor:
            output = uv.new_empty((*uv.shape[:-1], channels))
            self.call("look_up", path, uv, jacobian, uv.numel() // 2, channels, output)
            return output

        return Call(forward, [])


@dataclass(frozen=True)
class Filter:
    """A row of the table. A peer has one way to prepare for each layout, and its fastest counts."""

    ways: list[Prepare]
    agrees_with: str | None = None
    is_peer: bool = False
    deterministic: bool = False
    takes_cubes: bool = True
    builds: bool = False


def installed(device: str) -> dict[str, Filter]:
    """Each filter comes after the one that it is to agree with."""
    layouts = (torch.contiguous_format, torch.channels_last)
    filters = {
        "ellipse": Filter([ours]),
        "with-jacobian": Filter([partial(ours, by_jacobian=True)], "ellipse"),
        "float16": Filter([partial(ours, dtype=torch.float16)], "ellipse"),
        "deterministic": Filter([ours], "ellipse", deterministic=True),
        "bicubic": Filter([partial(ours, filter="bicubic")]),
        "box": Filter([partial(ours, footprint="box")]),
        "opengl": Filter([partial(ours, footprint="opengl")]),
        "DRTK": Filter(
            [partial(drtk, layout=layout) for layout in layouts], "opengl", True, takes_cubes=False
        ),
        "trilinear": Filter([partial(ours, max_anisotropy=1)]),
        "nvdiffrast": Filter([nvdiffrast], "trilinear", True),
        "unfiltered": Filter([unfiltered], takes_cubes=False),
        "PyTorch": Filter(
            [partial(pytorch, layout=x) for x in layouts], "unfiltered", True, takes_cubes=False
        ),
    }
    for peer in ("DRTK", "nvdiffrast"):
        if device != "cuda" or importlib.util.find_spec(peer.lower()) is None:
            del filters[peer]
    if device != "cuda":
        del filters["deterministic"]  # A CPU always is.
    for name in ("ellipse", "opengl", "DRTK", "trilinear", "nvdiffrast"):
        if given := filters.get(name):
            filters[f"{name}+pyramid"] = replace(
                given,
                ways=[partial(way, builds=True) for way in given.ways],
                agrees_with=given.agrees_with and f"{given.agrees_with}+pyramid",
                builds=True,
            )
    return filters
