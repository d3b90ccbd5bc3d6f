"""No run harms a user's file, a finished fit or a checkpoint."""

import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from program import DEMO, command, copy_demo, mipgrad

QUICK = ["--size", 32, "--device", "cpu"]


@pytest.fixture
def capture(tmp_path, monkeypatch):
    """The working folder holds it, and the empty folders `out` and `spare`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "spare"))
    for name in ("out", "spare"):
        (tmp_path / name).mkdir()
    return copy_demo(Path("c"), 3)


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def assert_refused(cause, *words):
    before = contents()
    result = mipgrad(*words)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert contents() == before


def fit_while(mishap, *words, **options):
    """Calls `mishap` with the process once its steps have begun."""
    line = command("fit", "c", "--threads", 1, *QUICK, *words)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(line, **pipes, **options) as process:
        next(line for line in process.stdout if line.startswith("Texture"))
        mishap(process)
        output = "" if process.stdout.closed else process.stdout.read()
        return subprocess.CompletedProcess(line, process.wait(), output, process.stderr.read())


def stop_at_the_last_write(*words):
    """Runs a fit with room for its checkpoint, and none for its model."""
    room = 3_000_000
    # The model keeps the names of groups, and the checkpoint doesn't.
    Path("c/mesh.obj").write_text(f"g {'x' * room}\n" + (DEMO / "mesh.obj").read_text())

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = mipgrad("fit", "c", "-o", "out/a.obj", *QUICK, *words, preexec_fn=fill_disk)
    assert result.returncode == 1
    assert "the finished fit is kept" in result.stderr
    return result


def resumed_step(result):
    assert result.returncode == 0, result.stderr
    return int(re.search(r"Resuming after step (\d+)", result.stdout)[1])


@pytest.mark.parametrize(
    ("option", "name", "cause"),
    [
        ("--report", "c/transforms_train.json", "is the capture's list of cameras"),
        ("--report", "c/test/../train/00.png", "is one of the capture's photos"),
        ("--report", "list", "is the list of held-out photos"),
        ("--report", "out/a.obj", "is also the model"),
        ("--report", "out/a.obj.checkpoint", "is also the report"),
        ("--coverage", "c/train/00.png", "is one of the capture's photos"),
        ("--coverage", "out/a.png", "is also the model's file"),
        ("--coverage", "out/map.jpg", "must end in .png"),
        ("--coverage", "nowhere/map.png", "nowhere"),
        ("--checkpoint", "c/truth.obj", "is not a checkpoint"),
        ("-o", "c/train/01.obj", "01.png: is one of the capture's photos"),
        ("-o", "c/mesh.obj", "is the input mesh"),
    ],
)
def test_no_output_lands_on_an_input_or_another_output(capture, option, name, cause):
    Path("list").write_text("02\n")
    options = {"-o": "out/a.obj", "--holdout": "list", option: name}
    assert_refused(cause, "fit", capture, *(word for pair in options.items() for word in pair))


def test_a_model_replaces_only_its_own_files(capture):
    shutil.copy("c/truth.obj", "c/copy.obj")
    words = ["fit", capture, *QUICK]
    assert_refused("input mesh", *words, "--mesh", "c/copy.obj", "-o", "c/truth.obj")
    Path("out/scan.png").write_text("unrelated")
    assert_refused("scan.png: exists", *words, "-o", "out/scan.obj")
    for _ in range(2):
        assert mipgrad(*words, "-o", "out/m_0.obj", "--report", "out/m.json").returncode == 0
    assert_refused("m_0.png: exists", *words, "-o", "out/m.obj", "--unwrap", "--pages", 2)


def test_renders_land_neither_where_the_capture_looks_nor_on_other_pictures(capture):
    shutil.copytree("c/train", "backup/train")
    Path("c/test").rename("c/test_2")
    for photo in Path("c/train").iterdir():
        Image.open(photo).convert("RGB").save(photo.with_suffix(".jpg"))
        photo.unlink()
    words = ["render", "c/truth.obj", capture, "-o"]
    assert_refused("could later be read as one of the capture's photos", *words, capture)
    assert_refused("could later be read as one of the capture's masks", *words, "c/masks")
    assert_refused("is not an earlier render", *words, "backup")
    assert [mipgrad(*words, "c/renders").returncode for _ in range(2)] == [0, 0]


def test_an_output_is_written_through_a_link_to_nothing(capture):
    Path("a.glb").symlink_to("out/real.glb")
    assert mipgrad("fit", capture, "-o", "a.glb", *QUICK).returncode == 0
    assert Path("a.glb").is_symlink()
    assert Path("out/real.glb").read_bytes().startswith(b"glTF")
    Path("renders").symlink_to("out/new")
    assert mipgrad("render", "a.glb", capture, "-o", "renders/").returncode == 0
    assert Path("out/new/test/00.png").exists()


def test_a_held_out_photo_that_vanishes_costs_only_its_score(capture):
    Path("c/holdout.txt").write_text("train/02\n")
    outputs = ["-o", "out/a.glb", "--report", "out/a.json", "--checkpoint-every", 0]
    result = fit_while(lambda _: Path("c/test/00.png").unlink(), *outputs)
    assert result.returncode == 0
    assert "(1 photo; 1 missing)" in result.stdout
    assert re.fullmatch(r"mipgrad: not scored: c/test/00.png: .*\n", result.stderr)
    assert sorted(os.listdir("out")) == ["a.glb", "a.json"]
    report = json.loads(Path("out/a.json").read_text())
    assert report["held_out"]["photos"] == 1
    assert ["00.png" in line for line in report["unscored"]] == [True]


def test_a_fit_whose_last_write_fails_is_written_later_without_a_step(capture):
    advice = stop_at_the_last_write("--checkpoint", "out/it's here").stderr
    assert os.listdir("out") == ["it's here"]
    Path("c/test/00.png").unlink()
    option = shlex.split(advice[advice.index("--checkpoint") :])
    result = mipgrad("fit", capture, "-o", "b.obj", *QUICK, *option)
    assert resumed_step(result) > 8
    assert re.findall(r"Fitting\D*(\d+)%", result.stdout) == ["100"]
    assert "Held-out PSNR: none (0 photos; 1 missing)" in result.stdout
    assert Path("b.png").exists() and os.listdir("out") == []


def test_with_no_room_for_a_checkpoint_the_model_goes_to_a_temporary_folder(capture):
    result = fit_while(lambda _: Path("out").rename("gone"), "-o", "out/a.obj")
    assert result.returncode == 1
    (model,) = Path("spare").resolve().glob("*/a.obj")
    assert result.stderr.endswith(f"{model}\n")
    assert mipgrad("render", model, capture, "-o", "renders").returncode == 0


def test_a_file_that_appears_during_the_fit_is_kept_and_so_is_the_fit(capture):
    result = fit_while(lambda _: Path("out/a.png").write_text("mine"), "-o", "out/a.obj")
    assert "the finished fit is kept" in result.stderr
    assert Path("out/a.png").read_text() == "mine"


def test_a_report_that_cannot_be_written_does_not_cost_the_model(capture):
    result = fit_while(lambda _: Path("out").rename("gone"), "-o", "a.glb", "--report", "out/r")
    assert (result.returncode, Path("a.glb").exists()) == (1, True)
    assert json.loads(Path(result.stderr.split()[-1]).read_text())["version"] == 1


def test_a_coverage_map_that_cannot_be_written_costs_nothing(capture):
    outputs = ["-o", "a.glb", "--report", "a.json", "--coverage", "out/map.png"]
    result = fit_while(lambda _: Path("out").rename("gone"), *outputs)
    assert (result.returncode, Path("a.glb").exists(), Path("a.json").exists()) == (1, True, True)
    assert Image.open(result.stderr.split()[-1]).size == (32, 32)


def test_a_fit_outlives_the_reader_of_its_output(capture):
    assert fit_while(lambda process: process.stdout.close(), "-o", "a.glb").returncode == 0


def close_the_terminal_of_a_fit(disposition):
    # A child would inherit the disposition of the tests, which may run under nohup themselves.
    return fit_while(
        lambda process: process.send_signal(signal.SIGHUP),
        "-o",
        "a.glb",
        preexec_fn=lambda: signal.signal(signal.SIGHUP, disposition),
    )


def test_a_closed_terminal_is_a_request_to_stop(capture):
    result = close_the_terminal_of_a_fit(signal.SIG_DFL)
    assert (result.returncode, "interrupted" in result.stderr) == (1, True)


def test_a_fit_under_nohup_outlives_its_terminal(capture):
    result = close_the_terminal_of_a_fit(signal.SIG_IGN)
    assert (result.returncode, Path("a.glb").exists()) == (0, True)


def test_each_fit_resumes_its_own_checkpoint_and_keeps_the_others(capture):
    stop_at_the_last_write()
    first = contents("out")
    assert "it is kept" in stop_at_the_last_write("--no-warp").stdout
    assert sorted(os.listdir("out")) == ["a.obj.checkpoint", "a.obj.checkpoint.2"]
    words = ["fit", capture, "-o", "out/a.obj", *QUICK]
    assert_refused("another fit", *words, "--no-pose", "--resume")
    assert resumed_step(mipgrad(*words, "--no-warp")) > 8
    assert first.items() <= contents("out").items()
    assert resumed_step(mipgrad(*words)) > 8
    assert sorted(os.listdir("out")) == ["a.mtl", "a.obj", "a.png"]
