"""The mipgrad program as users run it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from program import DEMO, copy_demo, first_photo, mipgrad


@pytest.fixture
def capture(tmp_path):
    """A few of the demo's photos, in a folder with an awkward name."""
    return copy_demo(tmp_path / "ma théière (1)", 3)


def numbers(path, key):
    rows = [line.split()[1:] for line in path.read_text().splitlines() if line.startswith(key)]
    return np.array(rows, float)


def test_the_demo_is_fitted_reported_and_rendered(tmp_path):
    model, report = tmp_path / "my model é.obj", tmp_path / "report.json"
    result = mipgrad("fit", DEMO, "-o", model, "--size", 1024, "--report", report)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("Device: ")
    assert "s left" in result.stdout
    assert result.stdout.splitlines()[-1].startswith("Held-out PSNR")
    found = json.loads(report.read_text())
    assert found["held_out"]["psnr_aligned"] > 34.5
    assert all(photo["pixels"] > 0 for photo in found["photos"] if not photo["held_out"])
    for key in ("v ", "vt "):
        np.testing.assert_allclose(numbers(model, key), numbers(DEMO / "mesh.obj", key), atol=1e-12)

    assert mipgrad("render", model, DEMO, "-o", tmp_path / "renders").returncode == 0
    for photo in found["photos"]:
        if photo["held_out"]:
            render = np.asarray(Image.open(tmp_path / "renders" / photo["name"]), float)
            truth = np.asarray(Image.open(DEMO / photo["name"]), float)
            assert np.abs(render - truth)[truth[..., 3] == 255].mean() < 4


@pytest.mark.parametrize(
    ("output", "flags", "files"),
    [
        ("a.GLB", ["--unwrap"], ["a.GLB"]),
        ("a.obj", ["--texture-format", "png16"], ["a.mtl", "a.obj", "a.png"]),
        ("a.obj", ["--texture-format", "EXR", "--threads", 1], ["a.exr", "a.mtl", "a.obj"]),
    ],
)
def test_each_kind_of_output_is_written_and_read_back(capture, tmp_path, output, flags, files):
    (folder := tmp_path / "out").mkdir()
    assert mipgrad("fit", capture, "-o", folder / output, "--size", 256, *flags).returncode == 0
    assert sorted(path.name for path in folder.iterdir()) == files
    assert mipgrad("render", folder / output, capture, "-o", tmp_path / "renders").returncode == 0
    assert len(list((tmp_path / "renders").rglob("*.png"))) == 4


def truncate_photo(capture):
    photo = first_photo(capture)
    photo.write_bytes(photo.read_bytes()[:5000])
    return photo.name


def remove_photos(capture):
    shutil.rmtree(capture / "train")
    return first_photo(capture).stem


def remove_mesh(capture):
    for name in ("mesh.obj", "truth.obj"):
        (capture / name).unlink()
    return "--mesh"


def break_mesh(capture):
    (capture / "mesh.obj").write_text("v 0 0 0\nf 1 2 3\n")
    return "mesh.obj"


def move_mesh(capture):
    (capture / "mesh.obj").write_text("v 0 0 1e6\nv 1 0 1e6\nv 0 1 1e6\nf 1 2 3\n")
    return "not in the same coordinates"


@pytest.mark.parametrize(
    "spoil", [truncate_photo, remove_photos, remove_mesh, break_mesh, move_mesh]
)
def test_bad_input_gives_one_line_and_touches_no_output(capture, tmp_path, spoil):
    cause = spoil(capture)
    (folder := tmp_path / "out").mkdir()
    (folder / "a.obj").write_text("before")
    result = mipgrad("fit", capture, "-o", folder / "a.obj", "--report", folder / "a.json")
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert cause in result.stderr
    assert [path.read_text() for path in folder.iterdir()] == ["before"]


def test_a_flag_skips_bad_photos(capture, tmp_path):
    name, report = truncate_photo(capture), tmp_path / "a.json"
    words = ["fit", capture, "-o", tmp_path / "a.glb", "--size", 128, "--report", report]
    assert "--skip-bad-photos" in mipgrad(*words).stderr
    result = mipgrad(*words, "--skip-bad-photos")
    assert result.returncode == 0
    assert name in result.stderr
    found = json.loads(report.read_text())
    assert len(found["photos"]) == 3
    assert [name in reason for reason in found["skipped"]] == [True]


@pytest.mark.parametrize(("flags", "names"), [([], "a_{}.png"), (["--udim"], "a.100{}.png")])
def test_new_uvs_spread_over_pages_that_keep_theirs_when_fitted_again(
    capture, tmp_path, flags, names
):
    def fit(folder, *more):
        folder.mkdir()
        words = ["-o", folder / "a.obj", "--size", 256, "--report", tmp_path / "report.json"]
        assert mipgrad("fit", capture, *words, *more).returncode == 0
        pages = [names.format(page + len(flags)) for page in range(3)]
        assert sorted(path.name for path in folder.glob("*.png")) == pages
        return json.loads((tmp_path / "report.json").read_text())["held_out"]["psnr"]

    assert "unwrap" in mipgrad("fit", capture, "-o", tmp_path / "a.obj", "--pages", 3).stderr
    unwrapped = fit(tmp_path / "new", "--unwrap", "--pages", 3, *flags)
    assert unwrapped > 20
    own = fit(tmp_path / "own", "--mesh", tmp_path / "new" / "a.obj")
    assert own == pytest.approx(unwrapped, abs=0.05)


def test_inputs_are_never_overwritten(capture):
    before = first_photo(capture).read_bytes()
    result = mipgrad("render", capture / "truth.obj", capture, "-o", capture)
    assert (result.returncode, first_photo(capture).read_bytes()) == (1, before)
    before = (capture / "mesh.obj").read_bytes()
    result = mipgrad("fit", capture, "-o", capture / "a.glb", "--checkpoint", capture / "mesh.obj")
    assert (result.returncode, (capture / "mesh.obj").read_bytes()) == (1, before)


def test_an_unwritable_output_is_reported_before_any_work(capture):
    result = mipgrad("fit", capture, "-o", capture / "mesh.obj" / "a.obj")
    assert (result.returncode, result.stdout) == (1, "")


@pytest.mark.parametrize("words", [[], ["fit", "x"], ["fit", "x", "-o", "a.obj", "--size", "0"]])
def test_bad_usage_has_status_2(words):
    assert mipgrad(*words).returncode == 2


def registered(psnr, ssim, match, detail):
    return {"psnr_registered": psnr, "ssim_registered": ssim, "match": match, "detail": detail}


@pytest.mark.parametrize(
    ("name", "flags", "least"),
    [
        ("spot", ["--size", 1024], {"psnr": 49.55}),
        ("spot", ["--size", 2048, "--unwrap"], {"psnr_aligned": 50.25}),
        ("rough", ["--size", 1024], {"psnr_aligned": 49.05}),
        ("buddha", ["--size", 2048, "--mesh", "mesh_uv.ply"], {"psnr_aligned": 24.73}),
        ("buddha", [], {"psnr_aligned": 24.73, "ssim_aligned": 0.885, "detail": 0.95}),
        ("sceaux", [], {"psnr_aligned": 21.5, "ssim_aligned": 0.84, "detail": 0.99}),
        ("chair", [], registered(16.8, 0.51, 0.5, 0.85)),
        ("charuco", [], registered(24, 0.8, 0.79, 0.84)),
        ("brighton", [], registered(20.8, 0.69, 0.46, 0.85)),
    ],
)
def test_reference_captures_reach_their_scores(tmp_path, name, flags, least):
    if "MIPGRAD_SHARED" not in os.environ:
        pytest.skip("skipped: MIPGRAD_SHARED doesn't name the folder of reference data")
    shared = Path(os.environ["MIPGRAD_SHARED"])
    capture = shared / "data" / name
    if name == "rough":
        capture = tmp_path / name
        roughen = [sys.executable, shared / "tools/roughen.py", shared / "data/spot", capture]
        subprocess.run([*roughen, "--seed", "5"], check=True)
    flags = [capture / flag if flag == "mesh_uv.ply" else flag for flag in flags]
    result = mipgrad("fit", capture, "-o", tmp_path / "a.obj", *flags)
    assert result.returncode == 0, result.stderr
    score = [sys.executable, shared / "tools/score.py", tmp_path / "a.obj", capture]
    score += ["--register"] * ("match" in least)
    scores = json.loads(subprocess.check_output(score).splitlines()[-1])
    print(scores)
    assert all(scores[key] >= value for key, value in least.items()), scores


@pytest.mark.parametrize("all_variables", [False, True])
def test_a_child_of_a_torchrun_job_prints_the_version(all_variables):
    job = {"LOCAL_WORLD_SIZE": "2"}
    if all_variables:
        job |= {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
    line = [sys.executable, "-m", "mipgrad", "--version"]
    output = subprocess.check_output(line, env=os.environ | job, text=True, timeout=120)
    assert output == mipgrad("--version").stdout


def test_the_automatic_device_says_why_it_is_the_cpu(capture, tmp_path):
    words = ["render", capture / "truth.obj", capture, "-o", tmp_path / "renders"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    device, note = mipgrad(*words, env=hidden).stdout.splitlines()[:2]
    assert device.startswith("Device: CPU")
    reason = note.removeprefix("Note: no GPU is used: ")
    assert reason in mipgrad(*words, "--device", "cuda", env=hidden).stderr
