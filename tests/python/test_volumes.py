"""Volumes, against a float64 reference that shares no code with the library."""

import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import mipgrad
from mipgrad import Texture
from test_texture import halved, linear_values, points, random_codes, relative, with_gradients


def axis_weights(position, size, wrap, filter):
    weights = np.zeros(size)
    for i in range(math.floor(position) - 2, math.floor(position) + 4):
        d = abs(position - i)
        cubic = 1.25 * d**3 - 2.25 * d**2 + 1 if d < 1 else -0.75 * (d - 1) * (d - 2) ** 2 * (d < 2)
        weight = {"nearest": d < 0.5, "bilinear": max(0, 1 - d), "bicubic": cubic}[filter]
        mirrored = min(i % (2 * size), (-1 - i) % (2 * size))
        place = {"repeat": i % size, "reflection": mirrored}.get(wrap, min(max(i, 0), size - 1))
        weights[place] += weight * (wrap != "zeros" or place == i)
    return weights


def ellipse_taps(rows, most):
    """Offsets in texels with their weights, and the taps' width."""
    _, (major, minor), (axis, *_) = np.linalg.svd(rows)
    width = max(math.sqrt((0.64 * minor) ** 2 + 0.58), major / most, 1)
    step = 1.1 * width
    excess = max(0, major**2 - max(minor, width) ** 2) / step**2
    span = min(most, math.sqrt(1 + min(2.5 * excess, 0.85 + 0.9 * excess)))
    lefts = [span - 2 * pair for pair in range(math.ceil(span / 2))]
    return [
        (sign * max(0, (left - 1) / 2) * step * axis, min(left, 2) / 2 / span)
        for left, sign in itertools.product(lefts, (-1, 1))
    ], width


def taps_of(rows, footprint, most):
    if footprint == "ellipse":
        return ellipse_taps(rows, most)
    if footprint == "box":
        taps, width = ellipse_taps(rows / 2, most)
        quarters = itertools.product((-0.25, 0.25), repeat=2)
        return [(o + np.dot(q, rows), w / 4) for q in quarters for o, w in taps], width
    short, long = sorted(rows, key=np.linalg.norm)
    count = min(math.ceil(np.linalg.norm(long) / np.linalg.norm(short)), most)
    taps = [(long * ((i + 1) / (count + 1) - 0.5), 1 / count) for i in range(count)]
    return taps, np.linalg.norm(long) / count


def reference(levels, point, jacobian, bias, wrap, footprint, filter):
    size = np.array(levels[0].shape[2::-1])
    taps, width = taps_of(jacobian * size, footprint, 6)
    lod, total = np.clip(math.log2(width) + bias, 0, len(levels) - 1), 0
    for number, level in enumerate(levels):
        for offset, weight in taps if abs(lod - number) < 1 else []:
            sides = level.shape[2::-1]
            positions = (point + offset / size) * sides - 0.5
            x, y, z = map(axis_weights, positions, sides, wrap, [filter] * 3)
            total += weight * (1 - abs(lod - number)) * np.einsum("zyxc,z,y,x", level, z, y, x)
    return total


@pytest.mark.parametrize("footprint", ["ellipse", "opengl", "box"])
@pytest.mark.parametrize(
    ("filter", "wrap"),
    [
        ("bilinear", ("repeat", "border", "zeros")),
        ("bicubic", ("zeros", "reflection", "repeat")),
        ("nearest", ("border", "repeat", "reflection")),
    ],
)
def test_samples_and_their_gradients(device, footprint, filter, wrap):
    volume = torch.rand(1, 9, 6, 13, 2, dtype=torch.float64).to(device).requires_grad_()
    uv, jacobian = points(device, 24, (1, 25), 3, torch.float64)
    bias = (torch.rand(1, 25, dtype=torch.float64) - 0.4).to(device).requires_grad_()
    options = {"wrap": wrap, "footprint": footprint, "filter": filter}

    def sampled(volume, uv, jacobian, bias):
        return mipgrad.sample(volume, uv, jacobian, lod_bias=bias, max_anisotropy=6, **options)

    inputs = (volume, uv, jacobian, bias)
    levels = [volume.detach().cpu()[0]]
    while levels[-1].numel() > 2:
        levels.append(halved(levels[-1], range(3)))
    each = zip(*(t.detach().cpu()[0].numpy() for t in inputs[1:]), strict=True)
    expected = [reference([level.numpy() for level in levels], *at, **options) for at in each]
    np.testing.assert_allclose(sampled(*inputs).detach().cpu()[0], expected, atol=1e-6)
    assert torch.autograd.gradcheck(sampled, inputs, eps=1e-8, fast_mode=True, nondet_tol=1e-12)
    if filter != "nearest":
        narrow = [t.detach().float().requires_grad_() for t in inputs]
        pairs = with_gradients(sampled(*narrow), narrow), with_gradients(sampled(*inputs), inputs)
        assert max(map(relative, *pairs)) < 1e-3


@pytest.mark.parametrize("wrap", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("batch", "shape"), [(2, (2, 3, 5, 7)), (1, (3, 11, 4)), (2, (2, 50))])
def test_one_tap_is_grid_sample(device, wrap, batch, shape):
    volume = torch.rand(batch, 5, 8, 7, 3, device=device, requires_grad=True)
    uv, _ = points(device, 8, shape, 3)
    grid = (2 * uv - 1).reshape(batch, 1, 1, -1, 3)
    expected = F.grid_sample(volume.movedim(-1, 1), grid, padding_mode=wrap, align_corners=False)
    expected = with_gradients(expected.movedim(1, -1).reshape(*shape, 3), (volume, uv))
    for extra in ({}, {"mask": torch.ones(1, device=device)}):
        actual = with_gradients(mipgrad.sample(volume, uv, wrap=wrap, **extra), (volume, uv))
        assert max(map(relative, actual, expected)) < 1e-5


def test_degenerate_footprints_are_finite(device):
    volume = torch.rand(1, 8, 8, 8, 1, device=device, requires_grad=True)
    row, zero = [0.3, -0.2, 0.1], [0, 0, 0]
    rows = [[zero, zero], [row, zero], [zero, row], [row, row], [[math.inf, 0, -math.inf], row]]
    jacobian = torch.tensor([rows], device=device, requires_grad=True)
    uv = torch.rand(1, 5, 3, device=device, requires_grad=True)
    for footprint in ("ellipse", "opengl", "box"):
        output = mipgrad.sample(volume, uv, jacobian, footprint=footprint)
        assert all(t.isfinite().all() for t in with_gradients(output, (volume, uv, jacobian)))


def test_codes_and_halves(device):
    codes = Texture(random_codes(torch.uint8, (1, 7, 8, 5, 1), device), srgb=False)
    floats = [linear_values(level, False).float() for level in codes.levels()]
    assert [level.shape[1:4] for level in floats] == [(7, 8, 5), (3, 4, 2), (1, 2, 1), (1, 1, 1)]
    uv, jacobian = points(device, 8, dimensions=3)
    actual, expected = (
        with_gradients(mipgrad.sample(t, uv, jacobian), uv) for t in (codes, floats)
    )
    assert max(map(relative, actual, expected)) < 1e-5
    for extra in ((), (jacobian,)):
        half = mipgrad.sample(floats[0].half(), uv, *extra)
        assert_close(half.float(), mipgrad.sample(floats[0], uv, *extra), atol=2e-3, rtol=0)
