"""Seeded random comparisons of values and gradients with PyTorch on the CPU."""

import math
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as theirs
from PIL import Image

import mipgrad.functional as ours

CASES = 150
TOLERANCE = {torch.float64: 1e-10, torch.float32: 2e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}

needs_lanczos = pytest.mark.skipif(
    not hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"),
    reason="skipped: this PyTorch has no mode 'lanczos'",
)


def random_input(rng, shape, device):
    """Of any type, with its channels first or last, or a slice of something larger."""
    values = torch.randn(shape).to(device, rng.choice([torch.float64, *TOLERANCE]))
    layout = rng.choice(["first", "last", "sliced"])
    if layout == "last":
        return values.movedim(1, -1).contiguous().movedim(-1, 1)
    return torch.stack([values, values], -1)[..., 1] if layout == "sliced" else values


def random_sides(rng, axes, longest):
    return [rng.choice([1, 2, *(rng.randint(1, longest) for _ in range(5))]) for _ in range(axes)]


def for_torch(tensor):
    """The same values, in the type that we compute in."""
    return tensor.detach().to("cpu", torch.promote_types(tensor.dtype, torch.float32)).contiguous()


def assert_close(actual, expected, case):
    assert actual.shape == expected.shape, case
    error = (for_torch(actual) - expected).norm() / max(expected.norm(), 1)
    assert error < TOLERANCE[actual.dtype], case


def compare(name, inputs, options, reference=None):
    case = (name, [(t.shape, t.stride(), t.dtype) for t in inputs], options)
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    wide = [for_torch(tensor).requires_grad_() for tensor in inputs]
    actual = getattr(ours, name)(*inputs, **options)
    expected = (reference or getattr(theirs, name))(*wide, **options)
    assert_close(actual, expected, case)
    gradient = torch.randn_like(actual)
    for a, b in zip(
        torch.autograd.grad(actual, inputs, gradient),
        torch.autograd.grad(expected, wide, for_torch(gradient)),
        strict=True,
    ):
        assert_close(a, b, case)


def torch_interpolate(values, **options):
    """PyTorch's CPU forward repeats a row when it antialiases to a width of 1, but not a height."""
    output = theirs.interpolate(values, **options)
    if not options.get("antialias") or output.shape[-1] > 1:
        return output
    turned = {name: v[::-1] if isinstance(v, list) else v for name, v in options.items()}
    return theirs.interpolate(values.mT.contiguous(), **turned).mT


def is_contradictory(sides, options):
    """Whether PyTorch's own kernels differ: each has its shortcuts for sizes kept or doubled."""
    factors = options.get("scale_factor")
    if factors is None or options["recompute_scale_factor"] or options["mode"] == "area":
        return False
    shortcuts = (1, 2) if options["mode"] == "nearest" else (1,)
    return any(
        int(side * factor) == k * side and factor != k
        for side, factor in zip(sides, factors, strict=True)
        for k in shortcuts
    )


@pytest.mark.parametrize(
    ("mode", "axes"),
    [
        *((mode, axes) for mode in ("nearest", "nearest-exact", "area") for axes in (1, 2, 3)),
        *[("linear", 1), ("bilinear", 2), ("trilinear", 3), ("bicubic", 2)],
        pytest.param("lanczos", 2, marks=needs_lanczos),
    ],
)
def test_interpolate(device, mode, axes):
    rng = random.Random(f"{mode} {axes}")
    for _ in range(CASES):
        sides = random_sides(rng, axes, [200, 40, 12][axes - 1])
        options = {"mode": mode}
        if rng.random() < 0.5:
            options["size"] = random_sides(rng, axes, [400, 70, 20][axes - 1])
        else:
            choices = [0.25, 0.5, 1.0, 1.5, 2.0, 3.0, *(rng.uniform(0.1, 3) for _ in range(6))]
            options["scale_factor"] = [
                rng.choice([f for f in choices if side * f >= 1]) for side in sides
            ]
            options["recompute_scale_factor"] = rng.choice([None, False, True])
        if mode.endswith(("linear", "cubic")):
            options["align_corners"] = rng.choice([None, False, True])
            options["antialias"] = axes == 2 and rng.random() < 0.5
        if mode == "lanczos":
            options["antialias"] = True
        if not is_contradictory(sides, options):
            shape = (rng.randint(1, 2), rng.randint(1, 9), *sides)
            compare("interpolate", [random_input(rng, shape, device)], options, torch_interpolate)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
def test_a_kept_size_follows_pytorchs_cpu_forward_and_has_the_true_gradient(
    device, mode, antialias
):
    antialias = antialias and mode.startswith("bi")
    options = {"scale_factor": (1.1, 2.1), "mode": mode, "antialias": antialias}
    x = torch.randn(1, 1, 8, 9, dtype=torch.float64, device=device, requires_grad=True)
    assert_close(ours.interpolate(x, **options), theirs.interpolate(x.cpu(), **options), options)
    assert torch.autograd.gradcheck(lambda x: ours.interpolate(x, **options), x, fast_mode=True)


def lanczos_by_matrices(values, scale_factor, recompute_scale_factor, **_):
    for axis, factor in zip((2, 3), scale_factor, strict=True):
        inputs = values.shape[axis]
        outputs = int(inputs * factor)
        if outputs != inputs:
            ratio = inputs / outputs if recompute_scale_factor else 1 / factor
            sources, targets = (torch.arange(n).double() + 0.5 for n in (inputs, outputs))
            distances = (sources[:, None] - targets * ratio) / max(ratio, 1)
            weights = distances.sinc() * (distances / 3).sinc() * (distances.abs() < 3)
            values = (values.double().movedim(axis, -1) @ (weights / weights.sum(0))).movedim(
                -1, axis
            )
    return values


def test_lanczos_is_a_windowed_sinc(device):
    rng = random.Random(3)
    for _ in range(CASES):
        sides = random_sides(rng, 2, 40)
        options = {
            "scale_factor": [rng.uniform(1.01 / side, 3) for side in sides],
            "recompute_scale_factor": rng.random() < 0.5,
            "mode": "lanczos",
            "antialias": True,
        }
        values = random_input(rng, (rng.randint(1, 2), rng.randint(1, 9), *sides), device)
        compare("interpolate", [values], options, lanczos_by_matrices)


def test_lanczos_is_pillows(device):
    rng = random.Random(4)
    for _ in range(CASES):
        image, size = torch.randn(random_sides(rng, 2, 40)), random_sides(rng, 2, 70)
        expected = Image.fromarray(image.numpy()).resize(size[::-1], Image.Resampling.LANCZOS)
        actual = ours.interpolate(
            image[None, None].to(device), size, mode="lanczos", antialias=True
        )
        assert_close(actual[0, 0], torch.tensor(np.array(expected)), (image.shape, size))


@pytest.mark.parametrize(
    ("rank", "options", "words"),
    [
        (4, {}, "antialias: expected True in mode 'lanczos'"),
        (4, {"antialias": True, "align_corners": True}, "align_corners: expected None or False"),
        (3, {"antialias": True}, "in mode 'lanczos': expected 4 axes"),
    ],
)
def test_lanczos_refuses_what_pytorch_refuses(rank, options, words):
    with pytest.raises(ValueError, match=words):
        ours.interpolate(torch.zeros([2] * rank), 3, mode="lanczos", **options)


def torch_grid_sample(values, grid, padding_mode, align_corners, mode):
    """`repeat` is sampling from the middle of a large tiling."""
    if padding_mode == "repeat":
        tiles, sides = 7, grid.new_tensor(values.shape[:1:-1])
        values = values.repeat(1, 1, *[tiles] * len(sides))
        shrink = (sides - 1) / (tiles * sides - 1).clamp(min=1) if align_corners else 1 / tiles
        grid, padding_mode = grid * shrink, "border"
    return theirs.grid_sample(values, grid, mode, padding_mode, align_corners)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection", "repeat"])
@pytest.mark.parametrize(
    ("mode", "axes"),
    [("nearest", 2), ("bilinear", 2), ("bicubic", 2), ("nearest", 3), ("bilinear", 3)],
)
def test_grid_sample(device, mode, axes, padding_mode):
    rng = random.Random(f"{mode} {axes} {padding_mode}")
    for _ in range(CASES // 3):
        batch, channels = rng.randint(1, 3), rng.choice([1, 2, 3, 4, 8, 17])
        values = random_input(rng, (batch, channels, *random_sides(rng, axes, 30 // axes)), device)
        if padding_mode == "repeat":
            values = values[:, :2].double()  # The tiling's coordinates round differently.
        grid = 5 * torch.rand(batch, *random_sides(rng, axes, 30 // axes), axes) - 2.5
        options = {"mode": mode, "padding_mode": padding_mode, "align_corners": rng.random() < 0.5}
        compare("grid_sample", [values, grid.to(values)], options, torch_grid_sample)


def random_pooling(rng, device, dilations):
    kernel, dilation = [rng.randint(1, 5) for _ in "yx"], [rng.choice(dilations) for _ in "yx"]
    padding = [rng.randint(0, k // 2) for k in kernel]
    sides = [
        max((k - 1) * d + 1 - 2 * p, d) + rng.choice([0, 1, rng.randint(0, 30)])
        for k, d, p in zip(kernel, dilation, padding, strict=True)
    ]
    values = random_input(rng, (rng.randint(1, 2), rng.randint(1, 9), *sides), device)
    options = {
        "kernel_size": kernel,
        "stride": rng.choice([None, 1, 2, (rng.randint(1, 4), rng.randint(1, 4))]),
        "padding": padding,
        "ceil_mode": rng.random() < 0.5,
    }
    return values[0] if rng.random() < 0.2 else values, options, dilation


def test_avg_pool2d(device):
    rng = random.Random(1)
    for _ in range(3 * CASES):
        values, options, _ = random_pooling(rng, device, [1])
        options["count_include_pad"] = rng.random() < 0.5
        options["divisor_override"] = rng.choice([None, None, 1, 7, -2])
        compare("avg_pool2d", [values], options)


def test_max_pool2d(device):
    rng = random.Random(2)
    for _ in range(3 * CASES):
        values, options, options["dilation"] = random_pooling(rng, device, [1, 1, 2, 3])
        values.round_()  # For ties.
        compare("max_pool2d", [values], options)
        values[values == 2], values[values < 0] = math.nan, -math.inf
        actual, indices = ours.max_pool2d(values, **options, return_indices=True)
        expected, winners = theirs.max_pool2d(for_torch(values), **options, return_indices=True)
        torch.testing.assert_close(for_torch(actual), expected, rtol=0, atol=0, equal_nan=True)
        assert torch.equal(indices.cpu(), winners), options


def test_max_pooling_a_large_image_has_forward_mode(device):
    """Its indices pass the 16 bits that autograd keeps of them."""
    values = torch.rand(1, 2, 300, 400, device=device)
    tangent = torch.rand_like(values)
    actual, expected = (
        torch.func.jvp(lambda x, f=f: f.max_pool2d(x, 3, 2, 1, (2, 1)), (values,), (tangent,))[1]
        for f in (ours, theirs)
    )
    assert torch.equal(actual, expected)


def test_empty_tensors(device):
    empty, some = torch.zeros(0, 3, 4, 6, device=device), torch.randn(2, 3, 4, 6, device=device)
    compare("interpolate", [empty], {"scale_factor": 2, "mode": "bicubic"})
    compare("max_pool2d", [empty], {"kernel_size": 2})
    compare("avg_pool2d", [empty], {"kernel_size": 2})
    compare("grid_sample", [empty, empty.new_zeros(0, 5, 5, 2)], {"align_corners": False})
    compare("grid_sample", [some, some.new_zeros(2, 0, 5, 2)], {"align_corners": False})
