"""Samples, renders, bakes and fits with an installed wheel and PyTorch: use_wheel.py DEVICE"""

import importlib.metadata
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

import mipgrad
from mipgrad import fitting
from mipgrad.cameras import look_at, projection

sys.path.append(str(Path(__file__).parents[1] / "python"))
from wall_capture import write_wall_capture

device = sys.argv[1]
assert Path(mipgrad.__file__).is_relative_to(sys.prefix), mipgrad.__file__
files = {file.name: file for file in importlib.metadata.files("mipgrad")}
for bundled in ("cuda-runtime", "gcc-runtime", "highway", "libexif", "nanobind", "onetbb", "zlib"):
    assert len(files[f"{bundled}.txt"].read_text()) > 500, bundled
mipgrad.show_config()


def tensor(values):
    return torch.tensor(values, device=device)


ramp = torch.linspace(0.2, 0.8, 32, device=device)
texture = torch.stack([*torch.meshgrid(ramp, ramp, indexing="xy"), ramp.expand(32, 32) / 2], -1)
texture = texture[None].requires_grad_()
colour = mipgrad.sample(texture, tensor([[[0.5, 0.5]]]), tensor([[[[0.2, 0], [0, 0.05]]]]))
torch.testing.assert_close(colour, tensor([[[0.5, 0.5, 0.25]]]))
torch.testing.assert_close(torch.autograd.grad(colour.sum(), texture)[0].sum(), tensor(3.0))

vertices = tensor([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]).requires_grad_()
faces, uv = tensor([[0, 1, 2], [0, 2, 3]]).int(), vertices.detach()[:, :2] / 2 + 0.5
eyes = tensor([[0.0, 0, 3], [0.6, 0.3, 3], [-0.5, 0.2, 3]])
cameras = projection(tensor([[100.0, 0, 48], [0, 100, 48], [0, 0, 1]]), (96, 96)) @ look_at(eyes)
images = mipgrad.render(vertices, faces, (96, 96), cameras=cameras, texture=texture, uv=uv).image
images.sum().backward()
assert (vertices.grad[:, :2] * vertices[:, :2] > 0).all()  # A larger square is a brighter image.

model = mipgrad.bake(
    vertices.detach(), faces, images.detach(), cameras, uvs=uv, size=32, exact=True
)
assert model.texture.device.type == device
assert (model.texture - texture)[:, 2:-2, 2:-2].abs().max() < 0.02

with tempfile.TemporaryDirectory() as name:
    folder = write_wall_capture(Path(name))
    assert fitting.fit(folder, size=32, device=device).held_out_score().psnr > 57.9
    program = Path(sys.executable).with_name("mipgrad")
    flags = ["--size", "32", "--device", device, "-o", folder / "wall.glb"]
    listing_imports = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    run = subprocess.run([program, "fit", folder, *flags], env=listing_imports, capture_output=True)
    assert run.returncode == 0, run.stderr
    assert b"signal" in run.stderr and b"numpy" not in run.stderr and b"torch" not in run.stderr
    assert len(fitting.load_mesh(folder / "wall.glb").triangles) == 2
print(f"Passed on {device}, with Python {sys.version.split()[0]} and PyTorch {torch.__version__}")
