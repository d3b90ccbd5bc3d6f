"""render with cameras and textures, and the rasterizer inside PyTorch's machinery."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import mipgrad
from mipgrad.cameras import look_at, projection
from raster_reference import ball, grid_triangles, soup

SIZE = (26, 30)
INTRINSICS = torch.tensor([[31.0, 0, 14], [0, 29, 12.5], [0, 0, 1]], dtype=torch.float64)


def cameras_at(eyes):
    return projection(INTRINSICS.to(eyes), SIZE, near=0.5) @ look_at(eyes)


def leaves(device, dtype=torch.float64, **tensors):
    return {name: t.to(device, dtype).clone().requires_grad_() for name, t in tensors.items()}


def test_cameras_follow_opencv():
    eye, point = torch.tensor([0, 0, 4.0]).double(), torch.tensor([0.5, 0.25, 0, 1]).double()
    x, y, z, w = cameras_at(eye) @ point
    assert w == 4
    assert (x / w + 1) / 2 * SIZE[1] == pytest.approx(14 + 31 * 0.5 / 4)
    assert (y / w + 1) / 2 * SIZE[0] == pytest.approx(12.5 - 29 * 0.25 / 4)
    assert -w < z < w
    from_numpy = projection(INTRINSICS.numpy(), SIZE, near=0.5) @ look_at(np.array([[0, 0, 4.0]]))
    assert_close(torch.from_numpy(from_numpy)[0], cameras_at(eye))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-8), (torch.float32, 2e-3)])
@pytest.mark.parametrize("alpha", [False, True])
@pytest.mark.parametrize("colours", ["attributes", "texture", "levels", "textures"])
@pytest.mark.parametrize("channels", [3, 8])
def test_one_call_equals_the_separate_steps(device, dtype, tolerance, alpha, colours, channels):
    points = torch.tensor([[x, y, 0.1 * x * y] for y in (-0.7, 0.1, 0.8) for x in (-0.9, 0, 0.7)])
    points, triangles = torch.cat([points, 0.5 * points + 0.4]), grid_triangles(3, 3)
    triangles = torch.cat([triangles, triangles + 9]).to(device)
    own_triangles = torch.arange(48, device=device).view(-1, 3)
    given = leaves(
        device,
        dtype,
        vertices=points,
        cameras=cameras_at(torch.tensor([[0.3, 0.2, 2.5], [-0.5, 0.4, -2.2]])),
        values=torch.rand(48, channels if colours == "attributes" else 2),
        texture=torch.rand(2 if colours == "textures" else 1, 16, 32, channels),
    )
    vertices, cameras, values, texture = given.values()
    texture = mipgrad.pyramid(texture, 3) if colours == "levels" else texture
    source = (
        {"attributes": values} if colours == "attributes" else {"uv": values, "texture": texture}
    )
    result = mipgrad.render(
        vertices,
        triangles,
        SIZE,
        cameras=cameras,
        attribute_triangles=own_triangles,
        alpha=alpha,
        **source,
    )

    positions = torch.nn.functional.pad(vertices, (0, 1), value=1) @ cameras.mT
    found = mipgrad.rasterize(positions, triangles, SIZE, derivatives=True)
    shaded, jacobian = mipgrad.interpolate(values, own_triangles, found, derivatives=True)
    if colours != "attributes":
        shaded = mipgrad.sample(texture, shaded, jacobian) * found.mask[..., None]
    if alpha:
        shaded = torch.cat([shaded, found.mask[..., None]], -1)
    expected = mipgrad.antialias(shaded, positions, triangles, found)

    assert torch.equal(result.triangle, found.triangle)
    assert_close(result.depth, found.depth, atol=1e-6, rtol=0)
    incoming = torch.randn_like(expected)
    wanted = [*given.values()][: 3 if colours == "attributes" else 4]
    ours, theirs = (
        [image, *torch.autograd.grad(image, wanted, incoming, retain_graph=True)]
        for image in (result.image, expected)
    )
    for a, b in zip(ours, theirs, strict=True):
        assert (a - b).norm() < tolerance * b.norm()


def test_a_textured_wire_has_every_gradient(device):
    """No diagonal runs through a sample, where the Jacobian would jump."""
    wall = [[x, y, 0.5] for y in (-2, 2.3) for x in (-2.1, 1.7)]
    wire = [[x, y, 0] for y in (-1.37, 1.5) for x in (0.01, 0.09)]
    triangles = torch.cat([grid_triangles(2, 2), grid_triangles(2, 2) + 4]).to(device)
    given = leaves(
        device,
        vertices=torch.tensor(wall + wire),
        cameras=torch.eye(4),
        uv=torch.rand(8, 2) * 0.2,
        texture=torch.rand(1, 4, 4, 3),
    )

    def image(vertices, cameras, uv, texture):
        return mipgrad.render(
            vertices, triangles, (9, 11), cameras=cameras, uv=uv, texture=texture
        ).image

    assert torch.autograd.gradcheck(image, tuple(given.values()), nondet_tol=1e-9)


def test_alpha_alone_is_a_silhouette(device):
    points, triangles = (t.to(device) for t in ball(10))
    arguments = (points.requires_grad_(), triangles, SIZE)
    cameras = cameras_at(torch.tensor([0, 0.5, 3.0], dtype=torch.float64, device=device))
    silhouette = mipgrad.render(*arguments, cameras=cameras, alpha=True).image
    white = mipgrad.render(
        *arguments, cameras=cameras, attributes=points.new_ones(len(points), 1)
    ).image
    assert_close(silhouette, white)
    assert_close(
        *(torch.autograd.grad(image.square().sum(), points) for image in (silhouette, white))
    )


def test_it_is_one_node():
    positions, triangles = soup(3)
    given = leaves("cpu", uv=torch.rand(9, 2), texture=torch.rand(1, 8, 8, 3))
    image = mipgrad.render(positions.requires_grad_(), triangles, SIZE, **given).image
    inputs = [node for node, _ in image.grad_fn.next_functions if node is not None]
    assert [node.name() for node in inputs] == ["torch::autograd::AccumulateGrad"] * 3


def pipelines(triangles, size=(70, 90)):
    def loss(positions, values, texture):
        found = mipgrad.rasterize(positions, triangles, size, derivatives=True)
        uv, jacobian = mipgrad.interpolate(values, triangles, found, derivatives=True)
        images = [
            mipgrad.antialias(mipgrad.sample(texture, uv, jacobian), positions, triangles, found),
            mipgrad.render(positions, triangles, size, attributes=values).image,
            mipgrad.render(positions, triangles, size, uv=values, texture=texture).image,
        ]
        return sum(image.sin().sum() for image in images)

    return loss


def scene(device, count=500):
    positions, triangles = soup(count, size=0.1)
    given = leaves(
        device, torch.float32, a=positions, b=torch.rand(3 * count, 2), c=torch.rand(1, 32, 32, 3)
    )
    return pipelines(triangles.to(device)), tuple(given.values())


def assert_near(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        assert (a - b).norm() < 1e-4 * b.norm()


def test_deterministic_mode_repeats_every_bit(device):
    loss, inputs = scene(device)
    usual, threads = torch.autograd.grad(loss(*inputs), inputs), torch.get_num_threads()
    torch.use_deterministic_algorithms(True)
    try:
        first = torch.autograd.grad(loss(*inputs), inputs)
        for count in (1, 2, 3):
            torch.set_num_threads(count)
            assert_close(torch.autograd.grad(loss(*inputs), inputs), first, atol=0, rtol=0)
    finally:
        torch.use_deterministic_algorithms(False)
        torch.set_num_threads(threads)
    assert_near(first, usual)


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_compiles_into_one_graph(device, dynamic):
    loss, inputs = scene(device, 30)
    compiled = torch.compile(loss, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    assert_near(*(torch.autograd.grad(f(*inputs), inputs) for f in (compiled, loss)))


def test_a_cuda_graph_replays_it_on_new_positions():
    if not torch.cuda.is_available():
        pytest.skip("GPU test skipped: no CUDA device")
    loss, inputs = scene("cuda")
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        torch.autograd.grad(loss(*inputs), inputs)
    with torch.cuda.graph(graph, stream=stream):
        replayed = torch.autograd.grad(loss(*inputs), inputs)
    for _ in range(2):
        with torch.no_grad():
            inputs[0].copy_(soup(500, size=0.2)[0])
        graph.replay()
        assert_near(replayed, torch.autograd.grad(loss(*inputs), inputs))


def test_scratch_memory_comes_from_pytorch_and_goes_back():
    if not (torch.cuda.is_available() and hasattr(torch.Tensor, "__dlpack_c_exchange_api__")):
        pytest.skip("GPU test skipped: no CUDA device, or a PyTorch that lends no memory")
    positions, triangles = (t.cuda() for t in soup(10))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    found = mipgrad.rasterize(positions.float(), triangles, (1024, 1024))
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() >= 8 << 20
    del found
    assert torch.cuda.memory_allocated() == before


def test_a_second_derivative_is_refused():
    loss, inputs = scene("cpu", 10)
    (gradient,) = torch.autograd.grad(loss(*inputs), inputs[0], create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        gradient.sum().backward()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attributes": None}, "attributes, texture, alpha: expected one of them"),
        ({"uv": torch.zeros(3, 2)}, "texture, uv: expected both"),
        ({"attributes": torch.zeros(4, 3)}, "attributes: expected a row for each of 3 vertices"),
        ({"attributes": torch.zeros(3, 3).double()}, "attributes: expected float32, got float64"),
        ({"cameras": None}, r"vertices: expected shape \(V, 4\)"),
        ({"cameras": torch.zeros(3, 4)}, "cameras: rows"),
        (
            {"cameras": torch.zeros(2, 4, 4), "vertices": torch.zeros(3, 3, 3)},
            "cameras: expected a batch",
        ),
        ({"topology": torch.zeros(2, 3).int()}, r"topology: expected shape \(4"),
        ({"size": (2**17, 2**17)}, "size: expected under"),
    ],
)
def test_wrong_arguments_are_named(change, message):
    arguments = {
        "vertices": torch.zeros(3, 3),
        "triangles": torch.tensor([[0, 1, 2]]),
        "size": SIZE,
        "cameras": torch.eye(4),
        "attributes": torch.zeros(3, 3),
    }
    with pytest.raises(mipgrad.InvalidArgument, match=message):
        mipgrad.render(**arguments | change)
