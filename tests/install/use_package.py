"""Runs a fit with an installed package that has no PyTorch, and with the programs given."""

import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import mipgrad
from mipgrad import fitting

sys.path.append(str(Path(__file__).parents[1] / "python"))
from wall_capture import write_wall_capture

package = Path(mipgrad.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists() and (package / "_native.pyi").exists()
assert importlib.util.find_spec("torch") is None
assert mipgrad.sample(np.array([[[[0.0], [1.0]]]]), np.array([[0.5, 0.5]])) == 0.5

with tempfile.TemporaryDirectory() as name:
    folder = write_wall_capture(Path(name))
    score = fitting.fit(folder, size=32).held_out_score()
    assert score.psnr > 57.9, score.psnr
    print(f"{package}: {score.psnr:.1f} dB")
    for number, program in enumerate(sys.argv[1:]):
        model = folder / f"{number}.glb"
        subprocess.run([program, "fit", folder, "--size", "32", "-o", model], check=True)
        assert len(fitting.load_mesh(model).triangles) == 2
