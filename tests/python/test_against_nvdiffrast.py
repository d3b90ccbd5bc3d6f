"""Every mode of the drop-in against nvdiffrast itself, where that is installed."""

import pytest
import torch

from mipgrad.compat import nvdiffrast as ours

theirs = pytest.importorskip(
    "nvdiffrast.torch", reason="GPU test skipped: nvdiffrast is not installed"
)

FILTERS = ["nearest", "linear", "linear-mipmap-nearest", "linear-mipmap-linear"]


def scene(boundary_mode, level_from):
    cube = boundary_mode == "cube"
    points, dimensions = (2, 100, 100), 3 if cube else 2
    inputs = {
        "tex": torch.rand((2, 6, 32, 32, 3) if cube else (2, 32, 64, 3)),
        "uv": torch.randn(*points, 3) if cube else torch.rand(*points, 2) * 2 - 0.5,
    }
    if cube:  # Within half a texel of an edge, we blend the two faces' footprints.
        second, first = inputs["uv"].abs().sort().values[..., 1:].unbind(-1)
        inputs["uv"][second > first * (1 - 1 / 32)] = torch.tensor([0.1, -0.4, 1.0])
    if "uv_da" in level_from:
        size = 2 ** (torch.rand(*points, 1) * 7 - 8)
        inputs["uv_da"] = torch.randn(*points, 2 * dimensions) * size
    if "bias" in level_from:
        inputs["mip_level_bias"] = torch.rand(points) * 6 - 2
    return {name: tensor.cuda().requires_grad_() for name, tensor in inputs.items()}


def differences(inputs, mip_of=lambda library: None, **options):
    """Relative mean errors, as a few points fall on the other side of a texel's or level's edge."""
    results, weights = [], None
    for library in (ours, theirs):
        output = library.texture(**inputs, mip=mip_of(library), **options)
        weights = torch.rand_like(output) if weights is None else weights
        gradients = torch.autograd.grad(output, [*inputs.values()], weights, materialize_grads=True)
        results.append([output.detach(), *gradients])
    return {
        name: float((a - b).abs().sum() / b.abs().sum().clamp(min=1))
        for name, a, b in zip(["output", *inputs], *results, strict=True)
    }


@pytest.mark.parametrize("level_from", ["uv_da", "bias", "uv_da and bias"])
@pytest.mark.parametrize("boundary_mode", ["wrap", "clamp", "zero", "cube"])
@pytest.mark.parametrize("filter_mode", FILTERS)
def test_modes(filter_mode, boundary_mode, level_from):
    inputs = scene(boundary_mode, level_from)
    errors = differences(inputs, filter_mode=filter_mode, boundary_mode=boundary_mode)
    if "mipmap" in filter_mode and boundary_mode in ("zero", "cube"):
        del errors["tex"]  # See the next test.
    assert max(errors.values()) < 1e-3, errors


def theirs_one_by_one(options, **inputs):
    """In a batch, their cubes after the first read other values at the corners than when alone."""
    images = ({name: tensor[i : i + 1] for name, tensor in inputs.items()} for i in range(2))
    return torch.cat([theirs.texture(**image, **options) for image in images])


@pytest.mark.parametrize("boundary_mode", ["wrap", "zero", "cube"])
@pytest.mark.parametrize("filter_mode", FILTERS[2:])
def test_the_texture_gradient_is_that_of_their_forward(filter_mode, boundary_mode):
    """Their own is not always, with mipmaps under `zero` and `cube`. Its error is printed."""
    inputs = scene(boundary_mode, "uv_da and bias")
    options = {"filter_mode": filter_mode, "boundary_mode": boundary_mode}
    tex, weights = inputs.pop("tex"), torch.rand(2, 100, 100, 3, device="cuda")
    # The output is linear in the texture, so a forward pass gives the slope in any direction.
    directions = [torch.ones_like(tex), *(torch.randn_like(tex) for _ in range(8))]
    slopes = torch.stack(
        [(theirs_one_by_one(options, tex=d, **inputs) * weights).sum() for d in directions]
    )
    errors = {}
    for library in (ours, theirs):
        (gradient,) = torch.autograd.grad(library.texture(tex, **inputs, **options), tex, weights)
        claimed = torch.stack([(gradient * direction).sum() for direction in directions])
        errors[library] = ((claimed - slopes).norm() / slopes.norm()).item()
    print(f"{filter_mode}, {boundary_mode}: ours {errors[ours]:.0e}, theirs {errors[theirs]:.0e}")
    assert errors[ours] < 1e-4


@pytest.mark.parametrize("max_mip_level", [0, 2, None])
@pytest.mark.parametrize("constructed", [False, True])
def test_levels(max_mip_level, constructed):
    inputs = scene("wrap", "uv_da")

    def mip_of(library):
        return library.texture_construct_mip(inputs["tex"], max_mip_level) if constructed else None

    errors = differences(inputs, mip_of, max_mip_level=max_mip_level)
    assert max(errors.values()) < 1e-3, errors
