import numpy as np
import pytest
from PIL import Image

import mipgrad
from mipgrad import fitting
from test_examples import main_of
from wall_capture import CAMERAS, FOCAL, HEIGHT, WIDTH, wall_colour, wall_uv, write_wall_capture


@pytest.fixture
def folder(tmp_path):
    return write_wall_capture(tmp_path)


def test_a_capture_has_its_mesh_cameras_and_pixels(folder):
    capture = fitting.load_capture(folder)
    assert [(p.name, p.held_out) for p in capture.photos] == [
        (f"{i}.png", i == 3) for i in range(4)
    ]
    assert capture.mesh.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert fitting.load_mesh(folder / "mesh.obj").positions[2].tolist() == [1, 1, 0]
    camera = capture.photos[1].camera
    np.testing.assert_allclose(-camera.rotation.T @ camera.translation, CAMERAS[1])
    colour, weight = fitting.load_photo(capture.photos[1])
    np.testing.assert_allclose(colour[0], wall_colour(wall_uv(CAMERAS[1]).clip(0, 1)), atol=0.005)
    assert weight.shape == (1, HEIGHT, WIDTH) and weight.all()


def test_the_rasterizer_gives_uv_jacobian_and_mask(folder, device):
    capture = fitting.load_capture(folder)
    buffer = fitting.Rasterizer(capture.mesh, device).rasterize(capture.photos[1].camera)
    uv, jacobian, mask = (tensor[0].cpu().numpy() for tensor in buffer)
    expected = wall_uv(CAMERAS[1])
    inside = (np.abs(expected - 0.5) < 0.4).all(-1)
    np.testing.assert_array_equal(mask, inside)
    np.testing.assert_allclose(uv[inside], expected[inside], atol=1e-4)
    assert np.abs(jacobian[inside] - np.eye(2) * CAMERAS[1][2] / FOCAL * 0.4).max() < 1e-5


def test_a_pinhole_camera_takes_its_rotation_by_rows(folder):
    rotation = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    camera = fitting.Camera.pinhole(4, 4, (8, 8), (2, 2), rotation, (0, 0, 4))
    np.testing.assert_array_equal(camera.rotation, rotation)
    uv = fitting.Rasterizer(fitting.load_mesh(folder / "mesh.obj")).rasterize(camera).uv
    np.testing.assert_allclose(uv[0, 0, 3], (0.8, 0.2), atol=1e-5)


def test_a_stepped_fit_recovers_the_wall(folder, device):
    optimizer = fitting.Optimizer(fitting.load_capture(folder), size=32, device=device)
    while not optimizer.done:
        assert np.isfinite(optimizer.step())
    assert optimizer.held_out_score().psnr > 45
    assert optimizer.photo_state(0).gain == pytest.approx((1, 1, 1), abs=0.02)
    uv = np.random.default_rng(0).uniform(0.15, 0.85, (1, 50, 2))
    np.testing.assert_allclose(mipgrad.sample(optimizer.texture(), uv), wall_colour(uv), atol=0.02)

    optimizer.save(folder / "a.obj")
    fitting.save_model(folder / "b.obj", optimizer.mesh, optimizer.texture(device))
    a, b = (np.asarray(Image.open(folder / name), int) for name in ("a.png", "b.png"))
    assert np.abs(a - b).max() <= 1


def test_the_example_fits_with_its_own_loss(folder):
    assert main_of("own_loss.py")(str(folder), str(folder / "out.glb"), 32, 25) < 0.01
    assert len(fitting.load_mesh(folder / "out.glb").triangles) == 2


def test_errors_name_the_cause(folder):
    with pytest.raises(mipgrad.Error, match=r"missing\.ply"):
        fitting.load_capture(folder, folder / "missing.ply")
    with pytest.raises(ValueError, match="without: expected some of blur"):
        fitting.fit(folder, without=["exposure"])
    with pytest.raises(ValueError, match="device: expected auto"):
        fitting.fit(folder, device="gpu")
    (folder / "mesh.obj").unlink()
    with pytest.raises(ValueError, match="capture: expected a mesh"):
        fitting.fit(folder)
