"""A slow rasterizer in float64 and plain PyTorch, which shares nothing with the library's.

Each pixel's ray meets each triangle where a 3 × 3 system says, and autograd gives every derivative.
"""

import math

import torch


def ray_points(size, dtype=torch.float64):
    height, width = size
    y, x = ((2 * torch.arange(n, dtype=dtype) + 1) / n - 1 for n in (height, width))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)


def weights_at(corners, points):
    """Corners (..., 3, 4) and points (..., 2) to unnormalized weights, which are 1 / w in sum."""
    rays = torch.cat([points, torch.ones_like(points[..., :1])], -1)
    inverse, singular = torch.linalg.inv_ex(corners[..., [0, 1, 3]].mT)
    return torch.where(singular[..., None] > 0, -1, (inverse @ rays[..., None])[..., 0])


def visible(positions, triangles, size, layer=0):
    """Each pixel's triangle, and whether it is safely so: far from edges, clip planes and ties."""
    corners = positions.detach().double()[:, triangles.long()][:, None, None]
    weights = weights_at(corners, ray_points(size)[:, :, None])
    depth = (weights * corners[..., 2]).sum(-1)
    margin = torch.minimum(
        (weights / weights.abs().sum(-1, keepdim=True)).amin(-1), 1 - depth.abs()
    )
    depths, order = torch.where(margin >= 0, depth, math.inf).sort(dim=-1, stable=True)
    ids = torch.where(depths[..., layer].isfinite(), order[..., layer], -1)
    tied = (depths.diff(dim=-1) < 1e-5).any(-1)
    return ids.int(), (margin.abs().amin(-1) > 1e-5) & ~tied


def fragments(positions, triangles, ids):
    """Weights (N, H, W, 3), depth, and the weights' changes per pixel (N, H, W, 2, 3)."""
    size = ids.shape[1:]
    batch = torch.arange(len(ids))[:, None, None, None]
    corners = positions[batch, triangles.long()[ids.clamp(min=0).long()]]
    # An empty pixel's triangle must be one whose gradients are finite.
    stand_in = torch.tensor([[1.0, 0, 0, 1], [0, 1, 0, 1], [0, 0, 0, 1]], dtype=corners.dtype)
    corners = torch.where(ids[..., None, None] >= 0, corners, stand_in)
    points = ray_points(size).expand(*ids.shape, 2)

    def normalized(at):
        weights = weights_at(corners, at)
        return weights / weights.sum(-1, keepdim=True)

    steps = torch.diag(2 / torch.tensor(size[::-1], dtype=torch.float64))
    slopes = [
        torch.func.jvp(normalized, (points.clone(),), (step.expand_as(points).clone(),))[1]
        for step in steps
    ]
    weights = normalized(points)
    depth = (weights * corners[..., 2]).sum(-1) / (weights * corners[..., 3]).sum(-1)
    covered = ids >= 0
    return (
        torch.where(covered[..., None], weights, 0),
        torch.where(covered, depth, 0),
        torch.where(covered[..., None, None], torch.stack(slopes, -2), 0),
    )


def mixed(attributes, triangles, ids, weights):
    """Attributes (V, C) under weights (N, H, W, ..., 3)."""
    corners = attributes[triangles.long()[ids.clamp(min=0).long()]]
    return weights @ corners if weights.ndim == 5 else (weights[..., None, :] @ corners)[..., 0, :]


def soup(count, batch=2, size=0.5, clipped=False):
    """Separate triangles in clip space, which overlap and cut through each other."""
    centres = torch.rand(batch, count, 1, 3, dtype=torch.float64) * 1.6 - 0.8
    points = (centres + size * torch.randn(batch, count, 3, 3, dtype=torch.float64)).flatten(1, 2)
    w = 0.5 + 2 * torch.rand(batch, 3 * count, 1, dtype=torch.float64)
    positions = torch.cat([points[..., :2] * w, points[..., 2:] * w * 0.3, w], -1)
    if clipped:
        positions[..., 2:] += torch.randn(batch, 3 * count, 2, dtype=torch.float64)
    return positions.float().double(), torch.arange(3 * count, dtype=torch.int32).view(-1, 3)


def grid_triangles(rows, columns):
    first = (torch.arange(rows - 1)[:, None] * columns + torch.arange(columns - 1)).flatten()
    offsets = torch.tensor([[0, 1, columns], [1, columns + 1, columns]])
    return (first[:, None, None] + offsets).view(-1, 3).int()


def ball(rings, radius=0.7):
    """A sphere about the origin. Its seam and poles are joined by position only."""
    turn = torch.arange(2 * rings + 1, dtype=torch.float64) % (2 * rings) * math.pi / rings
    tilt = torch.linspace(0, math.pi, rings + 1, dtype=torch.float64)[:, None]
    across = tilt.sin().round(decimals=12)
    points = torch.stack([across * turn.cos(), tilt.cos() + 0 * turn, across * turn.sin()], -1)
    return radius * points.view(-1, 3), grid_triangles(rings + 1, 2 * rings + 1)


def flat(points):
    """(V, 3) as one image's clip positions, with w = 1."""
    points = torch.as_tensor(points)
    return torch.cat([points, torch.ones_like(points[:, :1])], -1)[None]
