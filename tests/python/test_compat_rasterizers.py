"""The rasterizers' drop-ins: their libraries' recorded results, and what callers rely on."""

import json
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

import mipgrad
import raster_reference as reference
from mipgrad.compat import drtk
from mipgrad.compat import nvdiffrast as dr
from raster_reference import ball, flat, soup

CONTEXT = dr.RasterizeCudaContext()
INTEGERS = ("tri", "vi", "ranges", "index_img")


def recorded(shared, name, device):
    golden = json.loads((shared / "golden" / "raster.json").read_text())
    case = {
        key: torch.tensor(item["values"], dtype=torch.int32 if key in INTEGERS else torch.float32)
        .view(item["shape"])
        .to("cpu" if key == "ranges" else device)
        for key, item in golden["cases"][name].items()
    }
    return case, golden["resolution"]


def wave(like, function, frequency):
    return function(frequency * torch.arange(like.numel()).double()).view(like.shape).to(like)


def assert_near(actual, expected, tolerance):
    assert (actual - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize("name", ["instanced", "clipped", "ranges"])
def test_nvdiffrasts_recorded_results(device, shared, name):
    case, size = recorded(shared, f"nvdiffrast_{name}", device)
    pos, attr, tri = case["pos"].requires_grad_(), case["attr"].requires_grad_(), case["tri"]
    rast, rast_db = dr.rasterize(CONTEXT, pos, tri, size, ranges=case.get("ranges"))
    out, out_da = dr.interpolate(attr, rast, tri, rast_db, diff_attrs=[2, 0])
    # nvdiffrast snaps vertices to sixteenths of a pixel, which changes a few pixels at edges.
    agree = rast[..., 3] == case["rast"][..., 3]
    assert (~agree).sum() <= 4
    for key, ours in {"rast": rast, "rast_db": rast_db, "out": out, "out_da": out_da}.items():
        assert_close(ours[agree], case[key][agree], atol=5e-5, rtol=5e-5)
    incoming = [wave(out, torch.sin, 0.7), wave(out_da, torch.cos, 0.3)]
    assert_near(torch.autograd.grad([out, out_da], pos, incoming)[0], case["grad_pos"], 0.02)
    theirs = dr.interpolate(attr, case["rast"], tri, case["rast_db"], diff_attrs=[2, 0])
    assert_near(torch.autograd.grad(theirs, attr, incoming)[0], case["grad_attr"], 1e-5)

    if "second_layer" in case:
        with dr.DepthPeeler(CONTEXT, pos, tri, size) as peeler:
            first, second = (peeler.rasterize_next_layer()[0] for _ in range(2))
        assert torch.equal(first, rast)
        agree = second[..., 3] == case["second_layer"][..., 3]
        assert (~agree).sum() <= 4
        assert_close(second[agree], case["second_layer"][agree], atol=5e-5, rtol=0)


def test_drtks_recorded_results(device, shared):
    case, size = recorded(shared, "drtk", device)
    v, attr, vi = case["v"].requires_grad_(), case["attr"].requires_grad_(), case["vi"]
    rasterized_depth, index_img = drtk.rasterize_with_depth(v, vi, *size)
    depth, bary_img = drtk.render(v, vi, index_img)
    out = drtk.interpolate(attr, vi, index_img, bary_img)
    assert torch.equal(index_img, case["index_img"])
    assert_close(rasterized_depth, case["depth"], atol=2e-5, rtol=0)
    for key, ours in {"depth": depth, "bary_img": bary_img, "out": out}.items():
        assert ours.is_contiguous()
        assert_close(ours, case[key], atol=2e-5, rtol=2e-5)
    covered = index_img >= 0
    incoming = [wave(out, torch.sin, 0.7) * covered[:, None], wave(depth, torch.cos, 0.3) * covered]
    grad_v, grad_attr = torch.autograd.grad([out, depth], (v, attr), incoming)
    assert_near(grad_v, case["grad_v"], 1e-4)
    assert_near(grad_attr, case["grad_attr"], 1e-5)


@pytest.mark.parametrize("diff_attrs", ["all", [2, 0, -1], [], None])
@pytest.mark.parametrize("grad_db", [True, False])
def test_nvdiffrasts_layout_holds_our_results(device, diff_attrs, grad_db):
    pos, tri = (t.to(device) for t in soup(12))
    inputs = (pos.float().requires_grad_(), torch.rand(36, 5, device=device, requires_grad=True))
    rast, rast_db = dr.rasterize(CONTEXT, inputs[0], tri, [17, 19], grad_db=grad_db)
    out, out_da = dr.interpolate(inputs[1], rast, tri, rast_db, diff_attrs)
    theirs = [dr.antialias(out, rast, inputs[0], tri), out_da]

    found = mipgrad.rasterize(inputs[0], tri, (17, 19), derivatives=True)
    found = found if grad_db else found._replace(derivatives=found.derivatives.detach())
    values, slopes = mipgrad.interpolate(inputs[1], tri, found, derivatives=True)
    slopes = slopes if diff_attrs == "all" else slopes[..., diff_attrs or []]
    ours = [mipgrad.antialias(values, inputs[0], tri, found), slopes.mT.flatten(-2)]
    assert torch.equal(rast[..., 3], found.triangle + 1.0)
    assert_close(theirs, ours)
    incoming = [torch.randn_like(t) for t in ours]
    for a, b in zip(
        *(torch.autograd.grad(o, inputs, incoming) for o in (theirs, ours)), strict=True
    ):
        assert_near(a, b, 1e-5)


def test_rast_is_an_ordinary_tensor(device):
    pos, tri = (t.to(device) for t in soup(12, batch=1))
    pos, attr = pos.float().requires_grad_(), torch.rand(1, 36, 3, device=device)
    rast = dr.rasterize(dr.RasterizeGLContext(), pos, tri, (16, 16))[0]
    out, out_da = dr.interpolate(attr, rast, tri)
    assert out_da.flip(1).shape == (1, 16, 16, 0)
    assert torch.equal(dr.interpolate(attr, rast.flip(1), tri)[0], out.flip(1))
    assert torch.equal(dr.interpolate(attr[0], rast[:, ::2, ::2], tri)[0], out[:, ::2, ::2])
    assert not torch.autograd.grad(rast[..., 2:].clamp(0, 1).sum(), pos)[0].any()

    merged = torch.zeros_like(rast)
    for first in (0, 6):
        chunk = dr.rasterize(CONTEXT, pos.detach(), tri[first : first + 6], (16, 16))[0]
        nearer = (chunk[..., 3] > 0) & ((merged[..., 3] == 0) | (chunk[..., 2] < merged[..., 2]))
        chunk[..., 3] += first
        merged = torch.where(nearer[..., None], chunk, merged)
    assert torch.equal(dr.interpolate(attr, merged, tri)[0], out)

    for junk in (torch.nan, torch.inf, -5.0, 13.0, 1e30):
        broken = rast.detach().clone()
        broken[..., ::2, 3] = junk
        assert not dr.interpolate(attr, broken, tri)[0][:, :, ::2].any()
        assert dr.antialias(out, broken, pos, tri).isfinite().all()


def test_a_mask_without_a_gradient_still_moves_the_positions(device):
    points, tri = (t.to(device) for t in ball(10))
    pos = flat(points.float()).requires_grad_()
    rast = dr.rasterize(CONTEXT, pos, tri, (32, 32))[0]
    mask, topology = (rast[..., 3:] > 0).float(), dr.antialias_construct_topology_hash(tri)
    plain, boosted = (
        torch.autograd.grad(dr.antialias(mask, rast, pos, tri, *options).sum(), pos)[0]
        for options in ((), (topology, 3))
    )
    assert plain.any()
    assert_close(boosted, 3 * plain)


def test_a_face_whose_w_is_negative_is_hidden(device):
    pos = flat([[-1.0, -1, 0], [3, -1, 0], [-1, 3, 0]]).to(device) * torch.tensor(
        [1, 1, 1, -1], device=device
    )
    assert not dr.rasterize(CONTEXT, pos, torch.tensor([[0, 1, 2]], device=device).int(), (8, 8))[
        0
    ].any()


def test_a_peeler_bars_its_context_and_ends_with_an_empty_layer(device):
    points, tri = (t.to(device) for t in ball(6))
    pos, context = flat(points.float() + 0.013), dr.RasterizeCudaContext()
    with dr.DepthPeeler(context, pos, tri, (16, 16)) as peeler:
        layers = [peeler.rasterize_next_layer()[0] for _ in range(3)]
        with pytest.raises(RuntimeError, match="DepthPeeler is open"):
            dr.rasterize(context, pos, tri, (16, 16))
    with pytest.raises(RuntimeError, match="outside its `with` block"):
        peeler.rasterize_next_layer()
    assert not layers[2].any()
    front, back = (dr.antialias((r[..., 3:] > 0).float(), r, pos, tri) for r in layers[:2])
    assert_close(front, back)
    assert torch.equal(dr.rasterize(context, pos, tri, (16, 16))[0], layers[0])


def test_more_triangles_than_a_float_counts(device):
    corners = torch.tensor([[0.0, -0.8, 0], [0.55, -0.8, 0], [0.2, 0.9, 0]])
    pos = flat(torch.cat([corners + torch.tensor([x, 0, 0]) for x in (-0.9, -0.3, 0.3)])).to(device)
    visible = torch.arange(9, dtype=torch.int32, device=device).view(3, 3)
    colours = torch.eye(3, device=device).repeat_interleave(3, 0)
    images = []
    for tri in (visible, torch.cat([visible.new_zeros(2**24, 3), visible])):
        rast = dr.rasterize(CONTEXT, pos, tri, (32, 32))[0]
        assert rast.isfinite().all()
        assert (rast[..., 3].unique() > 0).sum() == 3
        images.append(dr.antialias(dr.interpolate(colours, rast, tri)[0], rast, pos, tri))
    assert torch.equal(*images)


@pytest.mark.parametrize(
    "faces", [[[0, 1, 2], [3, 2, 1]], [[2, 1, 0], [3, 2, 1]], [[0, 1, 2], [1, 2, 3]]]
)
def test_drtks_fill_rule(device, faces):
    e = 2**-14
    v = torch.tensor([[[0.5, 0.5 - e, 1], [0.5, 6.5, 1], [6.5 + e, 0.5 - e, 1], [6.5 + e, 6.5, 1]]])
    index_img = drtk.rasterize(v.to(device), torch.tensor(faces, device=device).int(), 8, 8)[
        0
    ].cpu()
    expected = torch.full((8, 8), -1, dtype=torch.int32)
    expected[1:7, 1:7] = torch.arange(1, 7) + torch.arange(1, 7)[:, None] >= 7
    assert torch.equal(index_img, expected)


def test_drtk_drops_a_face_that_reaches_behind_the_camera(device):
    v = torch.tensor(
        [[[-9.0, -9, 1], [30, -9, 1], [-9, 30, z]] for z in (1e-7, 1e-9, -1)], device=device
    )
    covered = drtk.rasterize(v, torch.tensor([[0, 1, 2]], device=device).int(), 8, 8) == 0
    assert covered.sum((1, 2)).tolist() == [64, 0, 0]


def pixel_scene(device, dtype=torch.float64, count=6):
    positions, vi = soup(count)
    v = torch.cat([(positions[..., :2] / positions[..., 3:] + 1) * 8 - 0.5, positions[..., 3:]], -1)
    return v.to(device, dtype).requires_grad_(), vi.to(device)


def test_drtks_gradients_match_finite_differences(device):
    v, vi = pixel_scene(device, count=3)
    attributes = torch.rand(1, 9, 3, dtype=torch.float64, device=device, requires_grad=True)
    index_img = drtk.rasterize(v, vi, 16, 16)

    def shaded(v, attributes):
        depth, bary_img = drtk.render(v, vi, index_img)
        return depth, drtk.interpolate(
            attributes.expand(2, -1, -1), vi, index_img, bary_img.square()
        )

    assert torch.autograd.gradcheck(shaded, (v, attributes), nondet_tol=1e-9, fast_mode=True)


def with_edges(v, vi, colours, size, **options):
    index_img = drtk.rasterize(v, vi, size, size)
    bary_img = drtk.render(v, vi, index_img)[1]
    image = drtk.interpolate(colours, vi, index_img, bary_img) * (index_img >= 0)[:, None]
    result = drtk.edge_grad_estimator(v, vi, bary_img, image, index_img, **options)
    assert torch.equal(result, image)
    return result


@pytest.mark.parametrize(("cap", "share"), [(1e4, 1), (0, 1), (32, 0.25)])
def test_drtks_edge_gradient_at_an_intersection(device, cap, share):
    t = torch.tensor(0.01, dtype=torch.float64, device=device, requires_grad=True)
    x, y = torch.tensor([[-1.0, 3, -1], [-1, -1, 3]], dtype=torch.float64, device=device)
    # The reciprocal of the camera's z is what is linear across the image.
    faces = [
        torch.stack([32 * x + 31.5, 32 * y + 31.5, 1 / (1 - z)], -1) for z in (x / 4 + t, 0 * x)
    ]
    white = (torch.arange(6, device=device) < 3).double()[None, :, None]
    vi = torch.arange(6, dtype=torch.int32, device=device).view(2, 3)
    area = with_edges(torch.cat(faces)[None], vi, white, 64, max_dp_dr=cap).sum()
    assert torch.autograd.grad(area, t)[0].item() == pytest.approx(-8192 * share, rel=1e-4)


def test_drtks_hook_sees_the_edge_gradient_as_an_image(device):
    v, vi = pixel_scene(device)
    colours, seen = torch.rand(2, 18, 3, dtype=torch.float64, device=device), []
    flat_colours = colours[:, ::3].repeat_interleave(3, 1)
    plain, hooked, silenced = (
        torch.autograd.grad(with_edges(v, vi, flat_colours, 16, v_pix_img_hook=hook).sum(), v)[0]
        for hook in (None, seen.append, torch.zeros_like)
    )
    assert seen[0].shape == (2, 3, 16, 16)
    assert_close(seen[0].sum((2, 3)), plain.sum(1))
    assert_close(hooked.view(2, 6, 3, 3).sum(2), plain.view(2, 6, 3, 3).sum(2))
    assert silenced.abs().max() < 1e-9 < plain.abs().max()


def test_drtk_takes_triangles_for_each_image(device):
    v, vi = pixel_scene(device)
    lists, colours = torch.stack([vi, vi.roll(1)]), torch.rand(2, 18, 3).to(v)
    together = with_edges(v, lists, colours, 16)
    apart = torch.cat([with_edges(v[i : i + 1], lists[i], colours[i : i + 1], 16) for i in (0, 1)])
    assert_close(together, apart)
    assert_close(*(torch.autograd.grad(image.square().sum(), v) for image in (together, apart)))


def test_drtks_pipeline_compiles(device):
    v, vi = pixel_scene(device, torch.float32)
    colours = torch.rand(2, 18, 3, device=device)

    def loss(v):
        index_img = drtk.rasterize(v, vi, 16, 16)
        bary_img = drtk.render(v, vi, index_img)[1]
        image = drtk.interpolate(colours, vi, index_img, bary_img)
        return drtk.edge_grad_estimator(v, vi, bary_img, image, index_img).sin().sum()

    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    assert_near(*(torch.autograd.grad(f(v), v)[0] for f in (compiled, loss)), 1e-5)


def test_drtks_wireframe(device):
    v = torch.tensor(
        [[[-3.0, 2.1, 2], [20, 2.1, 2], [-3, 25, 2], [5.2, -9, 3], [5.2, 30, 3], [40, 9, 3]]]
    )
    vi = torch.tensor([[1 << 28, 1, 2], [3 | 1 << 28, 4, 5]], dtype=torch.int32)
    depth, index_img = (
        t[0].cpu() for t in drtk.rasterize_with_depth(v.to(device), vi.to(device), 10, 10, True)
    )
    expected = torch.full((10, 10), -1, dtype=torch.int32)
    expected[2, 1:9], expected[1, 5] = 0, 1
    assert torch.equal(index_img, expected)
    assert (depth[2:9, 1:9] == 2).all()
    assert not depth[[0, 9]].any()


def test_a_wire_beside_its_triangle_has_the_depth_of_clamped_barycentrics(device):
    v = torch.tensor([[[1.0, 2.25, 1], [9, 2.25, 2], [1, 4.25, 4]]], device=device)
    vi = torch.tensor([[1 << 28, 1, 2]], dtype=torch.int32, device=device)
    depth, index_img = drtk.rasterize_with_depth(v, vi, 10, 10, True)
    assert index_img[0, 2, 5] == 0
    weights = torch.tensor([0.625, 0.5, 0.0])  # The last is -0.125 before it is clamped.
    expected = weights.sum() / (weights / torch.tensor([1, 2, 4])).sum()
    assert_close(depth[0, 2, 5].cpu(), expected)


def camera(count=2):
    turn = torch.linalg.matrix_exp(0.1 * torch.randn(count, 3, 3).double().triu(1))
    camrot = torch.linalg.qr(turn).Q * torch.linalg.qr(turn).R.diagonal(0, 1, 2).sign()[:, None]
    campos = torch.tensor([0.1, -0.1, -3.0]).double().expand(count, 3)
    focal = torch.tensor([[30.0, 0.4], [0, 27]]).double().expand(count, 2, 2)
    return campos, camrot, focal, torch.tensor([11.0, 12.0]).double().expand(count, 2)


@pytest.mark.parametrize(
    ("mode", "model", "count"),
    [
        (None, "PINHOLE", 0),
        ("radial-tangential", "OPENCV", 4),
        ("radial-tangential", "FULL_OPENCV", 5),
        ("radial-tangential", "FULL_OPENCV", 8),
        ("fisheye", "OPENCV_FISHEYE", 4),
        ("fisheye62", "RAD_TAN_THIN_PRISM_FISHEYE", 8),
    ],
)
def test_drtks_lenses_match_colmaps(mode, model, count):
    pycolmap = pytest.importorskip("pycolmap")
    campos, camrot, focal, princpt = camera(1)
    focal, v = focal * torch.eye(2), torch.randn(1, 50, 3).double() * 0.5
    coefficients = 0.03 * torch.rand(1, count).double()
    lens = pycolmap.Camera.create_from_model_id(1, getattr(pycolmap.CameraModelId, model), 1, 1, 1)
    lens.params = [30, 27, 11, 12, *coefficients[0].tolist(), *[0] * 12][: len(lens.params)]
    seen = (v - campos) @ camrot.mT
    expected = torch.cat(
        [torch.from_numpy(lens.img_from_cam(seen[0].numpy()))[None], seen[..., 2:]], -1
    )
    options = {"distortion_mode": mode, "distortion_coeff": coefficients}
    assert_close(drtk.transform(v, campos, camrot, focal, princpt, **options), expected)
    K = torch.cat([torch.cat([focal, princpt[..., None]], 2), torch.eye(3)[None, 2:]], 1)
    Rt = torch.cat([camrot, -camrot @ campos[..., None]], 2)
    assert_close(drtk.transform(v, K=K, Rt=Rt, **options), expected)


def test_drtks_lenses_mix_and_its_cameras_are_checked():
    v, modes, coefficients = (
        torch.randn(3, 5, 3).double(),
        [None, "fisheye", "radial-tangential"],
        torch.rand(3, 4) / 9,
    )
    cameras = camera(3)
    mixed = drtk.transform(v, *cameras, distortion_mode=modes, distortion_coeff=coefficients)
    for i, mode in enumerate(modes):
        assert_close(
            mixed[i],
            drtk.transform(v, *cameras, distortion_mode=mode, distortion_coeff=coefficients)[i],
        )
    with pytest.raises(ValueError, match="Rt, campos, camrot"):
        drtk.transform(v, focal=cameras[2], princpt=cameras[3])
    with pytest.raises(ValueError, match="distortion_mode"):
        drtk.transform(v, *cameras, distortion_mode="barrel", distortion_coeff=coefficients)


def test_drtks_uv_derivative_matches_the_reference(device):
    points, vi = ball(5)
    v, vt = (
        points.expand(2, -1, -1).clone().requires_grad_(),
        torch.rand(2, len(points), 2).double(),
    )
    vt[1], cameras = vt[0], camera()
    v_pix = drtk.transform(v, *cameras)
    moved = [t.to(device) for t in (v, vt, vi, v_pix, *cameras[:3])]
    index_img = drtk.rasterize(moved[3], moved[2], 24, 24)
    bary_img = drtk.render(moved[3], moved[2], index_img)[1]
    jacobian = drtk.screen_space_uv_derivative(
        *moved[:3], moved[2], index_img, bary_img, index_img >= 0, *moved[4:]
    ).cpu()

    z = v_pix[..., 2:]
    clip = torch.cat([((v_pix[..., :2] + 0.5) / 12 - 1) * z, 0 * z, z], -1)
    slopes = reference.fragments(clip, vi, index_img.cpu())[2]
    expected = reference.mixed(vt[0], vi, index_img.cpu(), slopes)
    assert_close(jacobian, expected)
    incoming = torch.randn_like(expected)
    assert_close(
        *(torch.autograd.grad(j, v, incoming, retain_graph=True) for j in (jacobian, expected))
    )


def test_what_drtks_drop_in_leaves_out_says_so():
    for use in (
        lambda: drtk.msi(),
        lambda: drtk.FilterType.Kaiser,
        lambda: drtk.utils.vert_normals(),
    ):
        with pytest.raises(NotImplementedError, match="not part of mipgrad's drop-in"):
            use()
    assert not hasattr(drtk, "no_such_name")


def test_a_program_runs_unedited(tmp_path):
    (tmp_path / "beside.py").write_text("import nvdiffrast.torch as dr\n")
    (tmp_path / "my program.py").write_text(
        "import importlib.util, sys, drtk, drtk.utils, nvdiffrast\n"
        "from beside import dr\n"
        "from drtk import msi\n"
        "from drtk.rasterize import rasterize\n"
        "from drtk.screen_space_uv_derivative import screen_space_uv_derivative\n"
        "assert importlib.util.find_spec('nvdiffrast') and nvdiffrast.torch is dr\n"
        "assert drtk.rasterize is rasterize and __name__ == '__main__'\n"
        "print(dr.antialias.__module__, rasterize.__module__, sys.argv[1:])\n"
        "sys.exit(7)\n"
    )
    command = [sys.executable, "-m", "mipgrad.compat", tmp_path / "my program.py", "-h", "a b"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 7, result.stderr
    modules = "mipgrad.compat.nvdiffrast._rasterizer mipgrad.compat.drtk._rasterizer"
    assert result.stdout == f"{modules} ['-h', 'a b']\n"
