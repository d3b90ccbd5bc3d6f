"""nvdiffrast's rasterize, interpolate and antialias."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mipgrad._arguments import Check
from mipgrad._native import Error
from mipgrad._operations import rasterizer, rasterizer_layouts

_RASTERIZE = Check("rasterize")
_INTERPOLATE = Check("interpolate")
_ANTIALIAS = Check("antialias")

_log_level = 1


def get_log_level() -> int:
    """What set_log_level() was given. mipgrad logs nothing at any level."""
    return _log_level


def set_log_level(level: int) -> None:
    global _log_level
    _log_level = Check("set_log_level").whole("level", level)


class RasterizeCudaContext:
    """It holds no memory: work runs where the tensors are, whatever `device` says."""

    def __init__(self, device: torch.device | str | int | None = None) -> None:
        self.active_depth_peeler: DepthPeeler | None = None


class RasterizeGLContext(RasterizeCudaContext):
    def __init__(
        self,
        output_db: bool = True,
        mode: str = "automatic",
        device: torch.device | str | int | None = None,
    ) -> None:
        super().__init__(device)

    def set_context(self) -> None:
        """There is no OpenGL context to set."""

    def release_context(self) -> None:
        """Nor one to release."""


def rasterize(
    glctx: RasterizeCudaContext,
    pos: Tensor,
    tri: Tensor,
    resolution: Sequence[int],
    ranges: Tensor | None = None,
    grad_db: bool = True,
) -> tuple[Tensor, Tensor]:
    """Draws triangles as nvdiffrast does.

    Args:
        glctx: Either kind of context.
        pos: In clip space: (N, V, 4), or with `ranges` (V, 4).
        tri: (T, 3).
        resolution: (H, W).
        ranges: (N, 2), on the CPU: each image's first triangle, and how many it has.
        grad_db: Whether gradients reach `pos` from the second result too.

    Returns:
        (N, H, W, 4) twice: (u, v, z / w, the triangle + 1), and (du/dx, du/dy, dv/dx, dv/dy).
    """
    _check_free(glctx)
    return _layer(pos, tri, resolution, ranges, grad_db, None)


class DepthPeeler:
    """Inside a `with` block, draws one layer after another. It takes rasterize()'s arguments."""

    def __init__(
        self,
        glctx: RasterizeCudaContext,
        pos: Tensor,
        tri: Tensor,
        resolution: Sequence[int],
        ranges: Tensor | None = None,
        grad_db: bool = True,
    ) -> None:
        self._context = glctx
        self._arguments = (pos, tri, resolution, ranges, grad_db)
        self._last: Tensor | None = None

    def __enter__(self) -> DepthPeeler:
        _check_free(self._context)
        self._context.active_depth_peeler = self
        return self

    def __exit__(self, *exception: object) -> None:
        self._context.active_depth_peeler = self._last = None

    def rasterize_next_layer(self) -> tuple[Tensor, Tensor]:
        if self._context.active_depth_peeler is not self:
            raise Error("rasterize_next_layer: the DepthPeeler is outside its `with` block")
        rast, rast_db = _layer(*self._arguments, self._last)
        self._last = rast.detach().clone()  # Callers change theirs in place.
        return rast, rast_db


def _check_free(glctx: object) -> None:
    if not isinstance(glctx, RasterizeCudaContext):
        _RASTERIZE.wrong_type("glctx", "a RasterizeCudaContext or RasterizeGLContext", glctx)
    if glctx.active_depth_peeler is not None:
        raise Error("rasterize: glctx: a DepthPeeler is open on it")


def _layer(
    pos: Tensor, tri: Tensor, resolution: Any, ranges: Tensor | None, grad_db: bool, behind: Any
) -> tuple[Tensor, Tensor]:
    backend = _RASTERIZE.backend("pos", pos)
    if pos.ndim != 2:
        ranges = None
    elif ranges is None:
        _RASTERIZE.fail("pos", "shape (N, V, 4), or ranges", tuple(pos.shape))
    if not isinstance(resolution, (list, tuple)) and hasattr(resolution, "tolist"):
        resolution = resolution.tolist()
    options = {"size": resolution, "grad_db": grad_db}
    rast, rast_db = backend.run(
        rasterizer_layouts.rasterize_packed, (pos, tri, ranges, behind), options
    )
    return rast, rast_db


def interpolate(
    attr: Tensor,
    rast: Tensor,
    tri: Tensor,
    rast_db: Tensor | None = None,
    diff_attrs: Sequence[int] | str | None = None,
) -> tuple[Tensor, Tensor]:
    """Mixes the vertices' attributes at each pixel.

    Args:
        attr: (N, V, C), where N may be 1, or (V, C).
        rast: From rasterize().
        tri: (T, 3): the attributes' indices.
        rast_db: From rasterize(), for `diff_attrs`.
        diff_attrs: The channels whose changes per pixel are wanted, or "all".

    Returns:
        (N, H, W, C), and (N, H, W, 2 D) with d/dx and d/dy of each of the D channels in turn.
    """
    run, operation = _INTERPOLATE.backend("attr", attr).run, rasterizer_layouts.interpolate_packed
    channels = None if rast_db is None else _channels(diff_attrs, attr.shape[-1])
    together = channels is not None and channels == list(range(attr.shape[-1]))
    out, out_da = run(operation, (attr, tri, rast, rast_db if together else None), {"values": True})
    if channels and not together:
        chosen = torch.stack([attr[..., channel] for channel in channels], -1)
        out_da = run(operation, (chosen, tri, rast, rast_db), {"values": False})[1]
    return out, out_da


def _channels(diff_attrs: Any, count: int) -> list[int] | None:
    if diff_attrs is None:
        return None
    if isinstance(diff_attrs, str):
        if diff_attrs != "all":
            _INTERPOLATE.fail("diff_attrs", "a list of channels or 'all'", repr(diff_attrs))
        return list(range(count))
    channels = [_INTERPOLATE.whole("diff_attrs", channel) for channel in diff_attrs]
    if any(not -count <= channel < count for channel in channels):
        _INTERPOLATE.fail("diff_attrs", f"channels below {count}", channels)
    return channels


def antialias(
    color: Tensor,
    rast: Tensor,
    pos: Tensor,
    tri: Tensor,
    topology_hash: Tensor | None = None,
    pos_gradient_boost: float = 1.0,
) -> Tensor:
    """Blends pixels across silhouettes, occlusions and intersections, and gives `pos` its gradient.

    Args:
        color: (N, H, W, C).
        rast: From rasterize().
        pos: As given to rasterize().
        tri: Likewise.
        topology_hash: From antialias_construct_topology_hash(). It saves time.
        pos_gradient_boost: A factor on the gradient of `pos`.
    """
    inputs, options = (color, pos, tri, rast, topology_hash), {"position_boost": pos_gradient_boost}
    backend = _ANTIALIAS.backend("color", color)
    output: Tensor = backend.run(rasterizer.antialias, inputs, options)[0]
    return output


def antialias_construct_topology_hash(tri: Tensor) -> Tensor:
    """For antialias(), for as long as `tri` stays the same."""
    topology: Tensor = rasterizer.find_topology(tri)[0]
    return topology
