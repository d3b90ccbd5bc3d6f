"""DRTK's cameras: from the world to pixels, through its lens models."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from mipgrad._arguments import Check
from mipgrad.functional import grid_sample

_CHECK = Check("transform")
_TINY = 1e-8


def transform(
    v: Tensor,
    campos: Tensor | None = None,
    camrot: Tensor | None = None,
    focal: Tensor | None = None,
    princpt: Tensor | None = None,
    K: Tensor | None = None,
    Rt: Tensor | None = None,
    distortion_mode: Sequence[str | None] | str | None = None,
    distortion_coeff: Tensor | None = None,
    fov: Tensor | None = None,
) -> Tensor:
    """From (N, V, 3) in the world to (column, row, the camera's z).

    Args:
        v: The vertices.
        campos: (N, 3), with `camrot`, (N, 3, 3): camera = camrot · (v − campos).
        camrot: See `campos`.
        focal: (N, 2, 2), with `princpt`, (N, 2).
        princpt: See `focal`.
        K: (N, 3, 3), in place of `focal` and `princpt`.
        Rt: (N, 3, 4) or (N, 4, 4), in place of `campos` and `camrot`.
        distortion_mode: "pinhole", "radial-tangential", "fisheye", "fisheye62" or "fisheye62_lut";
            or one for each camera.
        distortion_coeff: (N, 4, 5 or 8), in OpenCV's order.
        fov: (N, 1): the tangent of the widest angle that the lens model holds for. Without it,
            a distorting lens waits for the device while that is worked out.
    """
    lens = (distortion_mode, distortion_coeff, fov)
    return transform_with_v_cam(v, campos, camrot, focal, princpt, K, Rt, *lens)[0]


def transform_with_v_cam(
    v: Tensor,
    campos: Tensor | None = None,
    camrot: Tensor | None = None,
    focal: Tensor | None = None,
    princpt: Tensor | None = None,
    K: Tensor | None = None,
    Rt: Tensor | None = None,
    distortion_mode: Sequence[str | None] | str | None = None,
    distortion_coeff: Tensor | None = None,
    fov: Tensor | None = None,
    lut_vector_field: Tensor | None = None,
    lut_spacing: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """As transform(), and then the vertices in the camera's space."""
    if Rt is not None and campos is None and camrot is None:
        camrot = Rt[:, :3, :3]
        campos = -(Rt[:, None, :3, 3] @ camrot)[:, 0]
    elif Rt is not None or campos is None or camrot is None:
        _CHECK.fail("Rt, campos, camrot", "either the first or the other two", "another choice")
    if K is not None and focal is None and princpt is None:
        focal, princpt = K[:, :2, :2], K[:, :2, 2]
    elif K is not None or focal is None or princpt is None:
        _CHECK.fail("K, focal, princpt", "either the first or the other two", "another choice")
    lens = (distortion_mode, distortion_coeff, fov, lut_vector_field, lut_spacing)
    return project_points(v, campos, camrot, focal, princpt, *lens)


def project_points(
    v: Tensor,
    campos: Tensor,
    camrot: Tensor,
    focal: Tensor,
    princpt: Tensor,
    distortion_mode: Sequence[str | None] | str | None = None,
    distortion_coeff: Tensor | None = None,
    fov: Tensor | None = None,
    lut_vector_field: Tensor | None = None,
    lut_spacing: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """As transform_with_v_cam(). The table, (N, 2, rows, columns), shifts a fisheye62's pixels."""
    seen = _applied(camrot, v - campos[:, None])
    depth = seen[..., 2:]
    ray = seen[..., :2] / torch.where(depth < 0, depth.clamp(max=-_TINY), depth.clamp(min=_TINY))

    def through(mode: str | None, cameras: slice) -> Tensor:
        if mode is None or mode == "pinhole":
            return torch.cat(
                [_applied(focal[cameras], ray[cameras]) + princpt[cameras, None], depth[cameras]],
                -1,
            )
        if mode not in _LENSES:
            _CHECK.fail("distortion_mode", "pinhole or one of " + ", ".join(_LENSES), repr(mode))
        distort, counts = _LENSES[mode]
        if (
            distortion_coeff is None
            or distortion_coeff.shape[-1] < counts[0]
            or (len(counts) > 1 and distortion_coeff.shape[-1] not in counts)
        ):
            given = None if distortion_coeff is None else tuple(distortion_coeff.shape)
            _CHECK.fail("distortion_coeff", f"{' or '.join(map(str, counts))} for {mode}", given)
        limit = None if fov is None else fov[cameras].reshape(-1, 1, 1)
        bent = distort(ray[cameras], distortion_coeff[cameras, None, :, None].unbind(2), limit)
        pixel, z = _applied(focal[cameras], bent) + princpt[cameras, None], depth[cameras]
        if distort is _fisheye62 and lut_vector_field is not None:
            if lut_spacing is None:
                _CHECK.fail("lut_spacing", "the table's spacing", None)
            pixel = pixel + _shift(pixel, lut_vector_field[cameras], lut_spacing[cameras])
        if distort is _fisheye62 and limit is not None:
            z = torch.where(ray[cameras].norm(dim=-1, keepdim=True) > limit, -1, z)  # Not drawn.
        return torch.cat([pixel, z], -1)

    if distortion_mode is None or isinstance(distortion_mode, str):
        return through(distortion_mode, slice(None)), seen
    if len(set(distortion_mode)) <= 1:
        return through(next(iter(distortion_mode), None), slice(None)), seen
    if len(distortion_mode) != len(seen):
        _CHECK.fail("distortion_mode", f"one, or one for each of {len(seen)}", len(distortion_mode))
    return torch.cat([through(m, slice(i, i + 1)) for i, m in enumerate(distortion_mode)]), seen


def _applied(matrices: Tensor, points: Tensor) -> Tensor:
    """Not a matrix product, which autocast and TF32 would round by a pixel or so."""
    return (matrices[:, None] * points[..., None, :]).sum(-1)


def _series(square: Tensor, coefficients: Sequence[Tensor]) -> Tensor:
    """1 + k1 x² + k2 x⁴ + …"""
    total = torch.zeros_like(square)
    for coefficient in reversed(coefficients):
        total = (total + coefficient) * square
    return total + 1


def _turning_point(coefficients: Sequence[Tensor]) -> Tensor:
    """The least positive x at which x · _series(x²) stops growing, or infinity."""
    rows = torch.cat(list(coefficients), -1).detach()[:, 0].double().cpu().numpy()
    least = []
    for row in rows:
        slope = np.polynomial.Polynomial([1, *((2 * i + 3) * k for i, k in enumerate(row))])
        roots = [complex(root) for root in slope.trim().roots()]
        squares = [root.real for root in roots if abs(root.imag) < 1e-9 and root.real > 0]
        least.append(math.sqrt(min(squares, default=math.inf)))
    return torch.tensor(least, dtype=torch.float64).reshape(-1, 1, 1)


def _tangential(point: Tensor, square: Tensor, along: Tensor) -> Tensor:
    return square * along + 2 * point * (point * along).sum(-1, keepdim=True)


def _radial_tangential(ray: Tensor, k: Sequence[Tensor], limit: Tensor | None) -> Tensor:
    if limit is None:
        limit = _turning_point(k[:2]).to(ray)
    square = ray.square().sum(-1, keepdim=True).clamp(max=limit.square())
    scale = _series(square, [*k[:2], *k[4:5]]) / _series(square, k[5:])
    return ray * scale + _tangential(ray.clamp(-limit, limit), square, torch.cat([k[3], k[2]], -1))


def _widest_fisheye(k: Sequence[Tensor], ray: Tensor) -> Tensor:
    return _turning_point(k[:4]).clamp(max=math.pi / 2).tan().to(ray)


def _equidistant(ray: Tensor, radial: Sequence[Tensor], limit: Tensor) -> Tensor:
    radius = ray.square().sum(-1, keepdim=True).clamp(min=_TINY**2).sqrt().clamp(max=limit)
    angle = radius.atan()
    return ray * (angle * _series(angle.square(), radial) / radius)


def _fisheye(ray: Tensor, k: Sequence[Tensor], limit: Tensor | None) -> Tensor:
    return _equidistant(ray, k[:4], _widest_fisheye(k, ray) if limit is None else limit)


def _fisheye62(ray: Tensor, k: Sequence[Tensor], limit: Tensor | None) -> Tensor:
    limit = _widest_fisheye(k, ray) if limit is None else limit
    bent = _equidistant(ray, k[:6], limit).clamp(-limit, limit)
    return bent + _tangential(
        bent, bent.square().sum(-1, keepdim=True), torch.cat([k[6], k[7]], -1)
    )


def _shift(pixel: Tensor, table: Tensor, spacing: Tensor) -> Tensor:
    """DRTK divides x by the table's third axis and y by its fourth, and so must we."""
    steps = pixel / spacing[:, None]
    grid = torch.stack([steps[..., i] * 2 / (table.shape[2 + i] - 1) - 1 for i in (0, 1)], -1)
    shift = grid_sample(table, grid[:, None], align_corners=True)[:, :, 0].mT
    return torch.where((grid.abs() <= 1).all(-1, keepdim=True), shift, 0)


_Lens = Callable[[Tensor, Sequence[Tensor], Tensor | None], Tensor]
# With the numbers of coefficients that each takes. A lone number is the least.
_LENSES: dict[str, tuple[_Lens, tuple[int, ...]]] = {
    "radial-tangential": (_radial_tangential, (4, 5, 8)),
    "fisheye": (_fisheye, (4,)),
    "fisheye62": (_fisheye62, (8,)),
    "fisheye62_lut": (_fisheye62, (8,)),
}
