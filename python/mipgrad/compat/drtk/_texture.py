"""DRTK's mipmap_grid_sample."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from mipgrad import sample
from mipgrad._arguments import Check

_CHECK = Check("mipmap_grid_sample")


def mipmap_grid_sample(
    input: Sequence[Tensor],
    grid: Tensor,
    vt_dxdy_img: Tensor,
    max_aniso: int,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
    force_max_aniso: bool = False,
    clip_grad: bool = False,
) -> Tensor:
    """DRTK's forward values, and their true gradients in every tensor.

    Args:
        input: The levels, each (N, C, H, W), finest first.
        grid: (N, h, w, 2), where −1 to 1 spans the texture.
        vt_dxdy_img: (N, h, w, 2, 2): the Jacobian of uv, which runs 0 to 1.
        max_aniso: The most taps.
        mode: "bilinear" or "bicubic".
        padding_mode: "zeros", "border" or "reflection".
        align_corners: Has no effect, as in DRTK's forward.
        force_max_aniso: Always takes `max_aniso` taps.
        clip_grad: Shortens footprints that ask for a level coarser than the last.

    Returns:
        (N, C, h, w), contiguous.
    """
    backend = _CHECK.backend("grid", grid)
    _CHECK.array(backend, "grid", grid, (4,))
    _CHECK.array(backend, "vt_dxdy_img", vt_dxdy_img, (5,))
    input = _CHECK.levels("input", input)
    for level in input:
        _CHECK.array(backend, "input", level, (4,))
    if backend.autocast_device(grid):
        input = [backend.widened(level) for level in input]
    options: dict[str, Any] = {"filter": mode, "wrap": padding_mode}
    levels: list[Tensor] = [level.permute(0, 2, 3, 1) for level in input]
    uv: Tensor = (backend.widened(grid) + 1) * 0.5
    output = sample(
        levels,
        uv,
        vt_dxdy_img,
        footprint="opengl",
        max_anisotropy=max_aniso,
        force_max_taps=force_max_aniso,
        clip_footprint=clip_grad,
        **options,
    ).permute(0, 3, 1, 2)
    return output.contiguous()
