"""antialias and render: images, and gradients where visibility changes."""

import importlib
import json
import math

import pytest
import torch
from torch.nn.functional import avg_pool2d, max_pool2d
from torch.testing import assert_close

import mipgrad
from raster_reference import ball, flat, grid_triangles, soup


def in_steps(positions, triangles, size, attributes, topology=None):
    found = mipgrad.rasterize(positions, triangles, size)
    image = mipgrad.interpolate(attributes, triangles, found).values
    return mipgrad.antialias(image, positions, triangles, found, topology=topology)


def fused(positions, triangles, size, attributes, topology=None):
    return mipgrad.render(
        positions, triangles, size, attributes=attributes, topology=topology
    ).image


@pytest.fixture(params=[in_steps, fused])
def draw(request, device):
    def on_device(positions, triangles, size, attributes, **options):
        attributes = attributes.to(device, positions.dtype)
        image = request.param(
            positions.to(device), triangles.to(device), size, attributes, **options
        )
        return image.cpu()

    return on_device


def supersampled(positions, triangles, side, attributes, factor=16):
    found = mipgrad.rasterize(positions, triangles, (side * factor,) * 2)
    image = mipgrad.interpolate(attributes, triangles, found).values
    return avg_pool2d(image.permute(0, 3, 1, 2), factor).permute(0, 2, 3, 1)


def ribbon(x, width, slant=0.05, depth=0.0, rows=2):
    """From the bottom of the image to its top."""
    y = torch.linspace(-1.2, 1.2, rows, dtype=torch.float64).repeat_interleave(2)
    across = x + slant * y + width * torch.tensor([-0.5, 0.5], dtype=torch.float64).repeat(rows)
    return flat(torch.stack([across, y, 0 * y + depth], -1)), grid_triangles(rows, 2)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("edge", [-0.3, 0.01, 0.125, 0.2])
def test_a_straight_edge_covers_its_exact_area(draw, axis, edge):
    """At 0.125 it runs through the pixels' centres."""
    edge = torch.tensor(edge, dtype=torch.float64, requires_grad=True)
    positions, triangles = ribbon(edge - 1, 2, slant=0)
    positions = positions[..., [axis, 1 - axis, 2, 3]]
    image = draw(positions, triangles, (8, 8), torch.ones(4, 1))[0, ..., 0]
    expected = ((edge + 1) * 4 - torch.arange(8)).clamp(0, 1).expand(8, 8)
    assert_close(image.T if axis else image, expected)
    assert torch.autograd.grad(image.sum(), edge)[0].item() == pytest.approx(32)


@pytest.mark.parametrize("rings", [12, 400])
@pytest.mark.parametrize("arrangement", ["shared", "unshared", "doubled", "mixed winding"])
def test_a_spheres_area_grows_as_it_should(draw, rings, arrangement):
    points, triangles = ball(rings)
    if arrangement == "unshared":
        points, triangles = (
            points[triangles.long()].flatten(0, 1),
            torch.arange(triangles.numel()).view(-1, 3),
        )
    elif arrangement == "doubled":
        triangles = torch.stack([triangles, triangles.flip(1)], 1).flatten(0, 1)
    elif arrangement == "mixed winding":
        triangles = torch.where(torch.rand(len(triangles), 1) < 0.5, triangles, triangles.flip(1))
    turn = torch.linalg.qr(torch.randn(3, 3, dtype=torch.float64)).Q
    scale = torch.ones((), requires_grad=True)
    area = draw(
        flat((points @ turn).float() * scale), triangles, (64, 64), torch.ones(len(points), 1)
    ).sum()
    assert area.item() == pytest.approx(
        math.pi * (0.7 * 32) ** 2, rel=0.03 if rings == 12 else 0.001
    )
    assert torch.autograd.grad(area, scale)[0].item() == pytest.approx(2 * area.item(), rel=0.02)


@pytest.mark.parametrize("rings", [8, 60])
def test_seams_inside_a_surface_are_no_boundaries(draw, rings):
    points, triangles = ball(rings)
    points = points[:, [0, 2, 1]]  # A pole faces the camera, and the seam runs out from it.
    colours = points.float() + 1
    shared = draw(flat(points.float()), triangles, (48, 48), colours)
    corners = triangles.long().flatten()
    apart = torch.arange(len(corners)).view(-1, 3)
    assert_close(draw(flat(points.float()[corners]), apart, (48, 48), colours[corners]), shared)


def test_two_triangles_that_pass_through_each_other(draw):
    t = torch.tensor(0.01, requires_grad=True)
    x, y = torch.tensor([[-1.0, 3, -1], [-1, -1, 3]])
    positions = flat(torch.cat([torch.stack([x, y, z], -1) for z in (x / 4 + t, 0 * x)]))
    white = torch.tensor([1.0, 1, 1, 0, 0, 0])[:, None]
    area = draw(positions, torch.arange(6).view(2, 3), (64, 64), white).sum()
    assert area.item() == pytest.approx(64 * 32 * 0.96, rel=1e-5)
    assert torch.autograd.grad(area, t)[0].item() == pytest.approx(-8192, rel=1e-4)


def test_in_one_plane_the_lower_index_is_on_top(draw):
    x = torch.tensor(0.03, dtype=torch.float64, requires_grad=True)
    (top, quad), (below, _) = ribbon(x - 1, 2, depth=0.3), ribbon(0, 3, depth=0.3)
    colours = torch.tensor([1.0] * 4 + [0.25] * 4)[:, None]
    image = draw(torch.cat([top, below], 1), torch.cat([quad, quad + 4]), (16, 16), colours)
    assert image.mean().item() == pytest.approx(0.25 + 0.75 * 1.03 / 2, abs=1e-4)
    assert torch.autograd.grad(image.mean(), x)[0].item() == pytest.approx(0.75 / 2, rel=1e-3)


def test_an_edge_that_reaches_behind_the_camera_is_antialiased(draw):
    x = torch.tensor(0.1, dtype=torch.float64, requires_grad=True)
    corners = [[1.0, -1, -5, -4], [1, -1, 49, 50], [-90, -1, 49, 50], [-90, -1, -5, -4]]
    floor = torch.tensor([corners], dtype=torch.float64)
    floor = torch.cat([torch.where(floor[..., :1] > 0, x, floor[..., :1]), floor[..., 1:]], -1)
    area = draw(floor, torch.tensor([[0, 1, 2], [0, 2, 3]]), (32, 32), torch.ones(4, 1))[
        0, :12
    ].sum()
    # The floor's right edge is at x · |y|, in the rows from y = −1 to −1/4.
    assert torch.autograd.grad(area, x)[0].item() == pytest.approx(16 * 12 * 0.625, rel=0.01)


@pytest.mark.parametrize("extent", [0.01, 0.05, 0.3])
def test_each_channel_stays_within_its_neighbours_range(device, extent):
    positions, triangles = (t.to(device) for t in soup(2000, size=extent))
    found = mipgrad.rasterize(positions.float(), triangles, (40, 40))
    image = (torch.rand(2, 40, 40, 3, device=device) < 0.3).float()
    blended = mipgrad.antialias(image, positions.float(), triangles, found).permute(0, 3, 1, 2)

    def most(planes):
        return torch.maximum(
            max_pool2d(planes, (3, 1), 1, (1, 0)), max_pool2d(planes, (1, 3), 1, (0, 1))
        )

    planes = image.permute(0, 3, 1, 2)
    assert (blended != planes).float().mean() > 0.01
    assert ((blended <= most(planes)) & (blended >= -most(-planes))).all()


def test_a_speck_on_a_pixels_centre_darkens_nothing(draw):
    speck = flat(torch.tensor([[-1.0, -0.6, 0], [1, -0.7, 0], [0.1, 1, 0]]) * 0.004)
    image = draw(speck, torch.tensor([[0, 1, 2]]), (9, 9), torch.ones(3, 1))
    assert image.min() == 0
    assert image.max() < 0.1


@pytest.mark.parametrize("channels", [1, 3, 8, 10])
def test_the_colours_gradient_is_the_adjoint(draw, channels):
    positions, triangles = soup(150, size=0.15)
    colours = torch.randn(450, channels, dtype=torch.float64, requires_grad=True)
    image = draw(positions, triangles, (24, 31), colours)
    incoming, direction = torch.randn_like(image), torch.randn_like(colours)
    forward = (draw(positions, triangles, (24, 31), direction) * incoming).sum()
    assert_close((torch.autograd.grad(image, colours, incoming)[0] * direction).sum(), forward)


def test_the_positions_gradient_matches_finite_differences(draw):
    """Bands that occlude and cross each other."""
    bands = [ribbon(-0.3, 0.73, 0.11), ribbon(0.1, 0.8, -0.07), ribbon(0.41, 0.5, 0.13, -0.6)]
    positions = torch.cat([band for band, _ in bands], 1)
    positions[0, :4, 2] = 0.9 * positions[0, :4, 0] + 0.11
    positions[0, 8:] = positions[0, 8:, [1, 0, 2, 3]]
    positions = positions * (1 + torch.rand(1, 12, 1))
    triangles = torch.cat([quad + 4 * i for i, (_, quad) in enumerate(bands)])
    colours = torch.rand(12, 3, dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda p: draw(p, triangles, (14, 17), colours), positions.requires_grad_(), nondet_tol=1e-9
    )


def test_a_given_topology_changes_nothing_and_a_wrong_one_is_safe(draw, device):
    points, triangles = ball(20)
    arguments = (flat(points.float()), triangles, (32, 32), points + 1)
    topology = mipgrad.topology(triangles.to(device))
    assert torch.equal(draw(*arguments, topology=topology), draw(*arguments))
    for scale in (10, topology.numel(), 2**31 - 1):
        assert (
            draw(*arguments, topology=torch.randint_like(topology, -scale, scale)).isfinite().all()
        )


def test_an_image_in_a_batch_is_as_it_is_alone(draw):
    positions, triangles = soup(300, batch=3, size=0.1)
    colours = torch.rand(900, 3)
    together = draw(positions.float(), triangles, (30, 30), colours)
    alone = [draw(one[None].float(), triangles, (30, 30), colours) for one in positions]
    assert torch.equal(together, torch.cat(alone))


@pytest.mark.parametrize("pixels", [0.15, 0.5, 0.9])
@pytest.mark.parametrize("rows", [2, 200])
def test_a_thin_wire_is_unbroken_and_its_width_has_a_gradient(device, pixels, rows):
    width = torch.tensor(pixels / 32, dtype=torch.float64, requires_grad=True)
    (wire, strip), (wall, quad) = ribbon(0.1, width, 0.21, rows=rows), ribbon(0, 3, depth=0.5)
    positions, triangles = torch.cat([wall, wire], 1), torch.cat([quad, strip + 4])
    colours = torch.tensor([0.25] * 4 + [1.25] * 2 * rows, dtype=torch.float64)[:, None]
    image = fused(positions.to(device), triangles.to(device), (64, 64), colours.to(device)).cpu()
    light = (image - 0.25).sum((0, 2, 3))
    assert_close(light[1:-1], torch.full_like(light[1:-1], pixels), rtol=0.1, atol=0)
    assert torch.autograd.grad(light.mean(), width)[0].item() == pytest.approx(32, rel=0.02)
    truth = supersampled(positions.detach(), triangles, 64, colours)
    assert (image - truth).abs().max() < 0.06


@pytest.mark.parametrize("side", [300, 700, 1200])
def test_fur_everywhere_keeps_its_brightness(device, side):
    """More and more of it, until there is no room to cut any segment into steps."""
    pixel = 2 / side
    strands = [
        ribbon(-1.5 + (i + 0.5 * math.sin(i)) * pixel, 0.5 * pixel, 0.2)
        for i in range(3 * side // 2)
    ]
    positions = torch.cat([strand for strand, _ in strands], 1).float()
    triangles = torch.cat([quad + 4 * i for i, (_, quad) in enumerate(strands)])
    colours = torch.ones(positions.shape[1], 1)
    image = fused(*(t.to(device) for t in (positions, triangles)), (side, side), colours.to(device))
    assert image.min() >= 0
    assert image.max() <= 1 + 1e-6
    assert image.mean().item() == pytest.approx(0.5, abs=0.02 if side == 300 else 0.15)


def test_gradients_are_near_the_true_ones(device, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "bench")
    edges = importlib.import_module("edges")
    most = dict.fromkeys(["coarse", "fine", "dense", "unshared"], 0.07) | {
        "crossing": 0.14,
        "soup": 0.22,
    }
    for function, strands in ((in_steps, 1.0), (fused, 0.5)):
        errors = edges.score(
            lambda s, f=function: f(s.positions, s.triangles, (s.side, s.side), s.attributes),
            device,
        )
        assert {
            name: e for name, e in errors.items() if e > (most | {"strands": strands})[name]
        } == {}


def test_images_are_nearer_a_supersampled_one_than_nvdiffrasts(draw, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "bench")
    edges = importlib.import_module("edges")
    seed = json.loads((shared / "golden" / "edges.json").read_text())["seed"]
    for name, theirs in zip(edges.SCENES, [35.9, 31.8, 30.4, 30.0, 33.9, 33.2], strict=False):
        scene = edges.setting(name, seed, "cpu")[0]
        mesh = (scene.positions, scene.triangles)
        error = draw(*mesh, (128, 128), scene.attributes) - supersampled(
            *mesh, 128, scene.attributes
        )
        assert -10 * error.square().mean().log10() > theirs, name
