"""rasterize and interpolate, against a float64 reference and on inputs that broke others."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import mipgrad
import raster_reference as reference
from raster_reference import flat, grid_triangles, soup

QUAD = torch.tensor([[0, 1, 2], [3, 2, 1]], dtype=torch.int32)


def draw(positions, triangles, size, device, **options):
    return mipgrad.rasterize(positions.to(device), triangles.to(device), size, **options)


def seen_by(points, turn=None, near=0.1, far=100):
    """From a camera at the origin with a view of 90°, which looks along −z."""
    x, y, z = (points if turn is None else points @ turn).unbind(-1)
    return torch.stack([x, y, (-z * (far + near) - 2 * far * near) / (far - near), -z], -1)


@pytest.mark.parametrize("clipped", [False, True])
@pytest.mark.parametrize(("size", "extent"), [((19, 23), 0.5), ((90, 70), 0.06), ((1, 130), 2.0)])
def test_triangles_and_layers_match_the_reference(device, size, extent, clipped):
    positions, triangles = soup(40, size=extent, clipped=clipped)
    layer = None
    for index in range(3):
        layer = draw(positions.float(), triangles, size, device, behind=layer)
        ids, safe = reference.visible(positions, triangles, size, index)
        assert safe.float().mean() > 0.9
        assert torch.equal(layer.triangle.cpu()[safe], ids[safe])
        assert index > 0 or (ids >= 0).sum() > 50


@pytest.mark.parametrize("clipped", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 2e-3)])
@pytest.mark.parametrize("channels", [1, 4, 8, 11])
def test_values_and_gradients_match_the_reference(device, dtype, tolerance, channels, clipped):
    positions, triangles = soup(12, clipped=clipped)
    attributes = torch.randn(positions.shape[1], channels, dtype=torch.float64)
    ours = [t.to(device, dtype).requires_grad_() for t in (positions.clone(), attributes.clone())]
    found = draw(ours[0], triangles, (21, 37), device, derivatives=True)
    values, slopes = mipgrad.interpolate(ours[1], triangles.to(device), found, derivatives=True)
    actual = [found.barycentrics, found.derivatives, values, slopes, found.depth]

    ids, theirs = found.triangle.cpu(), [t.requires_grad_() for t in (positions, attributes)]
    weights, depth, changes = reference.fragments(positions, triangles, ids)
    mixes = [reference.mixed(attributes, triangles, ids, w) for w in (weights, changes)]
    expected = [weights, changes[..., :2], *mixes, depth]

    def error(a, b):
        return (a.cpu() - b).norm() / b.norm()

    for a, b in zip(actual, expected, strict=True):
        # The depth that decides what is seen is float32.
        assert error(a, b) < (max(tolerance, 1e-5) if b is depth else tolerance)
        incoming = torch.randn_like(b)
        options = {"retain_graph": True, "allow_unused": True}
        gradients = torch.autograd.grad(a, ours, incoming.to(a), **options)
        for g, true in zip(
            gradients, torch.autograd.grad(b, theirs, incoming, **options), strict=True
        ):
            assert (g is None and true is None) or error(g, true) < tolerance


def test_gradients_match_finite_differences(device):
    positions, triangles = (t.to(device) for t in soup(3, batch=1))
    attributes = torch.rand(9, 2, dtype=torch.float64, device=device)

    def shaded(positions, attributes):
        found = mipgrad.rasterize(positions, triangles, (7, 9), derivatives=True)
        return tuple(mipgrad.interpolate(attributes, triangles, found, derivatives=True))

    inputs = (positions.requires_grad_(), attributes.requires_grad_())
    assert torch.autograd.gradcheck(shaded, inputs, nondet_tol=1e-12, fast_mode=True)


def test_ranges_choose_each_images_triangles(device):
    positions, triangles = soup(20, batch=1)
    ranges = torch.tensor([[first % 15, first % 6] for first in range(140)])
    found = draw(positions[0].float(), triangles, (9, 11), device, ranges=ranges)
    for image, (first, count) in zip(found.triangle, ranges.tolist(), strict=True):
        alone = draw(positions.float(), triangles[first : first + count], (9, 11), device)
        assert torch.equal(image, torch.where(alone.mask, alone.triangle + first, -1)[0])


def test_a_rectangle_that_fills_the_view_covers_each_pixel_once(device):
    positions = flat([[-1.0, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 1, 0]])
    first = draw(positions, QUAD, (128, 128), device)
    assert first.mask.all()
    assert not draw(positions, QUAD, (128, 128), device, behind=first).mask.any()
    # Both halves lie at one depth, so peeling alone wouldn't show a pixel that each covers.
    halves = [draw(positions, QUAD[i : i + 1], (128, 128), device).mask for i in (0, 1)]
    assert (halves[0] ^ halves[1]).all()


def test_an_edge_on_triangle_has_no_pixel_and_no_gradient(device):
    points = [[0.7922, -0.1992, 0.6885], [0.8408, -0.1622, 0.68568], [0.7922, -0.1992, 0.689]]
    positions, triangle = flat(points).to(device).requires_grad_(), QUAD[:1].to(device)
    assert not mipgrad.rasterize(positions, triangle, (256, 256)).mask.any()
    colours = torch.ones(3, 3, device=device)
    mipgrad.render(positions, triangle, (256, 256), attributes=colours).image.sum().backward()
    assert (positions.grad == 0).all()


def test_a_floor_that_reaches_behind_the_camera(device):
    floor = torch.tensor([[x, -1.0, z] for z in (-10, 10) for x in (-10, 10)])
    positions = seen_by(floor)[None]
    found = draw(positions, QUAD, (64, 64), device)
    assert found.mask[0, :29].all()
    assert not found.mask[0, 29:].any()
    weights = reference.fragments(positions.double(), QUAD, found.triangle.cpu())[0]
    assert_close(found.barycentrics.cpu().double(), weights, atol=1e-5, rtol=0)


def test_a_cube_seen_from_inside_has_no_holes_or_overlaps(device):
    corners = torch.cartesian_prod(*[torch.tensor([-1.0, 1.0])] * 3)
    faces = [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 4, 5], [2, 3, 6, 7], [0, 2, 4, 6], [1, 3, 5, 7]]
    triangles = torch.tensor(faces)[:, QUAD.long()].reshape(-1, 3)
    turns = torch.cat([torch.eye(3)[None], torch.linalg.qr(torch.randn(200, 3, 3)).Q])
    offsets = torch.cat([torch.zeros(1, 1, 3), torch.rand(200, 1, 3) - 0.5])
    positions = seen_by(corners + offsets, turns)
    covering = sum(draw(positions, one[None], (65, 64), device).mask.int() for one in triangles)
    assert (covering == 1).all()


def test_many_tiny_triangles_leave_no_holes(device):
    steps = torch.linspace(-1.01, 1.01, 257)
    points = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).view(-1, 2)
    points = points + (torch.rand_like(points) - 0.5) * 0.003
    positions = flat(torch.cat([points, 0 * points[:, :1]], -1)) * (1 + torch.rand(1, 257**2, 1))
    found = draw(positions, grid_triangles(257, 257), (64, 64), device)
    u, v, w = found.barycentrics.unbind(-1)
    assert found.mask.all()
    assert ((u >= 0) & (v >= 0) & (w >= 0) & (u + v <= 1)).all()


@pytest.mark.parametrize(
    ("count", "side", "spread", "extent"),
    [(500_000, 4096, 1, 0.001), (50_000, 512, 1 / 32, 0.1), (600, 300, 1, 0.7)],
)
def test_heavy_loads_equal_chunks_merged_by_depth(device, count, side, spread, extent):
    positions, triangles = soup(count, batch=1, size=extent)
    positions = (positions * torch.tensor([spread, spread, 1, 1])).float()
    whole = draw(positions, triangles, (side, side), device)
    first, second = (
        draw(
            positions[0],
            triangles,
            (side, side),
            device,
            ranges=torch.tensor([[start, count // 2]]),
        )
        for start in (0, count // 2)
    )
    takes_second = second.mask & (~first.mask | (second.depth < first.depth))
    assert whole.mask.sum() > 100
    assert torch.equal(whole.triangle, torch.where(takes_second, second.triangle, first.triangle))


def test_winding_and_corner_order_change_nothing(device):
    positions, triangles = soup(200, size=0.2)
    first = draw(positions.float(), triangles, (60, 50), device)
    for order in ([2, 1, 0], [1, 2, 0]):
        other = draw(positions.float(), triangles[:, order], (60, 50), device)
        assert torch.equal(other.triangle, first.triangle)
        assert torch.equal(other.depth, first.depth)
    doubled = torch.cat([triangles, triangles.flip(1)])
    assert torch.equal(draw(positions.float(), doubled, (60, 50), device).triangle, first.triangle)


@pytest.mark.parametrize("clipped", [False, True])
@pytest.mark.parametrize("extent", [0.003, 0.03, 0.4])
def test_cuda_gives_the_cpus_triangles_and_depths(extent, clipped):
    if not torch.cuda.is_available():
        pytest.skip("GPU test skipped: no CUDA device")
    positions, triangles = soup(3000, size=extent, clipped=clipped)
    ours, theirs = (draw(positions.float(), triangles, (333, 517), d) for d in ("cuda", "cpu"))
    assert torch.equal(ours.triangle.cpu(), theirs.triangle)
    assert torch.equal(ours.depth.cpu(), theirs.depth)


@pytest.mark.parametrize("index", [-1, 12, 2**31 - 1, 2**32 + 1])
def test_a_triangle_with_an_index_out_of_range_is_left_out(device, index):
    positions, triangles = soup(4, size=1.0)
    broken = triangles.long()
    broken[0, 1] = index
    found, rest = (draw(positions, t, (16, 16), device) for t in (broken, triangles[1:]))
    assert torch.equal(found.triangle, torch.where(rest.mask, rest.triangle + 1, -1))
    whole = draw(positions, triangles, (16, 16), device)
    ones = torch.ones(12, 1, dtype=torch.float64, device=device)
    values = mipgrad.interpolate(ones, broken.to(device), whole).values[..., 0]
    assert (whole.triangle == 0).any()
    assert torch.equal(values > 0, whole.triangle > 0)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 1e38])
@pytest.mark.parametrize("coordinate", range(4))
def test_a_triangle_with_an_odd_position_is_left_out(device, value, coordinate):
    positions, triangles = (t.to(device) for t in soup(6, size=0.6))
    colours = torch.rand(18, 3, device=device)
    positions = positions.float()
    positions[:, 1, coordinate] = value
    results = []
    for used in (triangles, triangles[1:]):
        leaf = positions.clone().requires_grad_()
        image = mipgrad.render(leaf, used, (16, 16), attributes=colours).image
        results.append((image, *torch.autograd.grad(image.square().sum(), leaf)))
    assert_close(*results)


@pytest.mark.parametrize(
    ("images", "vertices", "faces", "size"),
    [(0, 3, 1, (4, 4)), (1, 0, 0, (4, 4)), (2, 3, 0, (4, 4)), (1, 3, 1, (0, 4)), (1, 0, 1, (4, 4))],
)
def test_empty_inputs_give_empty_images(device, images, vertices, faces, size):
    positions = torch.rand(images, vertices, 4, device=device, requires_grad=True)
    colours = torch.rand(vertices, 3, device=device, requires_grad=True)
    triangles = QUAD[:faces].to(device)
    found = mipgrad.rasterize(positions, triangles, size)
    shaded = mipgrad.interpolate(colours, triangles, found).values
    image = mipgrad.antialias(shaded, positions, triangles, found)
    image = image + mipgrad.render(positions, triangles, size, attributes=colours).image
    assert image.shape == (images, *size, 3)
    assert not image.any()
    assert not any(g.any() for g in torch.autograd.grad(image.sum(), (positions, colours)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"positions": torch.zeros(1, 3, 3)}, r"positions: expected shape \(V, 4\)"),
        ({"positions": torch.zeros(1, 3, 4).int()}, "positions: expected a floating-point type"),
        ({"triangles": torch.zeros(1, 3)}, "triangles: expected int32 or int64"),
        ({"triangles": torch.zeros(1, 4).int()}, r"triangles: expected shape \(T, 3\)"),
        ({"size": (4, -1)}, "size: expected 0 or more"),
        ({"size": (2**20, 2**20)}, "size: expected sides of at most"),
        ({"ranges": torch.tensor([[0, 3]])}, "ranges: a count: expected 0 to 2"),
        ({"ranges": torch.tensor([[-1, 1]])}, "ranges: a first triangle"),
    ],
)
def test_wrong_arguments_are_named(change, message):
    arguments = {"positions": torch.zeros(1, 4, 4), "triangles": QUAD, "size": (4, 4)} | change
    with pytest.raises(mipgrad.InvalidArgument, match=message):
        mipgrad.rasterize(**arguments)


def test_numpy_arrays_and_any_strides_give_the_same():
    positions, triangles = soup(10)
    colours = torch.rand(30, 5, dtype=torch.float64)
    expected = mipgrad.render(positions, triangles, (20, 30), attributes=colours).image
    a, b, c = (np.asfortranarray(t.numpy()) for t in (positions, triangles.long(), colours))
    assert_close(torch.from_numpy(mipgrad.render(a, b, (20, 30), attributes=c).image), expected)
