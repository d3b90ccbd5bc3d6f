from collections.abc import Sequence

import torch
from torch import Tensor
from torch.linalg import cross, vecdot

from mipgrad.compat.drtk._rasterizer import interpolate


def screen_space_uv_derivative(
    v: Tensor,
    vt: Tensor,
    vi: Tensor,
    vti: Tensor,
    index_img: Tensor,
    bary_img: Tensor,
    mask: Tensor,
    campos: Tensor,
    camrot: Tensor,
    focal: Tensor,
    dist_mode: Sequence[str] | None = None,
    dist_coeff: Tensor | None = None,
) -> Tensor:
    """The Jacobian that mipmap_grid_sample() takes, (N, H, W, 2, 2), for pinhole cameras.

    Args:
        v: (N, V, 3), in the world.
        vt: (N, Vt, 2) or (Vt, 2).
        vi: (T, 3).
        vti: (T, 3): the indices of `vt`.
        index_img: From rasterize().
        bary_img: From render().
        mask: (N, H, W). The result is 0 outside it, and at empty pixels.
        campos: (N, 3).
        camrot: (N, 3, 3).
        focal: (N, 2, 2).
        dist_mode: Must be None.
        dist_coeff: Goes with `dist_mode`.
    """
    if dist_mode is not None:
        raise NotImplementedError("screen_space_uv_derivative: dist_mode: only pinhole cameras")
    seen = (v - campos[:, None]) @ camrot.mT
    corners, uv = seen[:, vi.long()], vt[..., vti.long(), :]
    first, second = corners[:, :, 1] - corners[:, :, 0], corners[:, :, 2] - corners[:, :, 0]
    normal = cross(first, second)
    # Each face's change of (u, v) per unit of the camera's x, y and z, within its plane.
    duals = torch.stack([cross(second, normal), cross(normal, first)], -1)
    per_length = (
        duals
        @ (uv[..., 1:, :] - uv[..., :1, :])
        / _nonzero(vecdot(normal, normal))[..., None, None]
    )

    batch = torch.arange(len(v), device=v.device)[:, None, None]
    face = index_img.clamp(min=0).long()
    point = interpolate(seen, vi, index_img, bary_img).permute(0, 2, 3, 1)
    normal, per_length = normal[batch, face], per_length[batch, face]
    # The point slides along its face as the ray's x / z and y / z change.
    along_ray = (point[..., None] * per_length).sum(-2) / _nonzero(vecdot(normal, point))[..., None]
    per_ray = per_length[..., :2, :] - normal[..., :2, None] * along_ray[..., None, :]
    ray_per_pixel = torch.linalg.inv_ex(focal).inverse.mT[:, None, None]
    per_pixel = (ray_per_pixel[..., None] * per_ray[..., None, :, :]).sum(-2) * point[..., 2:, None]
    return torch.where((mask.bool() & (index_img >= 0))[..., None, None], per_pixel, 0)


def _nonzero(divisor: Tensor) -> Tensor:
    return torch.where(divisor == 0, 1, divisor)
