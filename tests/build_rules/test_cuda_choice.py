"""What configuring does with an nvcc that it can't use."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOO_OLD = "echo 'Cuda compilation tools, release 11.8, V11.8.89'"
REFUSES_THE_GPU = """case "$*" in
  --version) echo 'Cuda compilation tools, release 13.0, V13.0.88' ;;
  *-arch=native*) echo "nvcc fatal   : Unsupported gpu architecture 'compute_61'" >&2; exit 1 ;;
esac"""


def configure(folder, nvcc_script, cuda):
    nvcc = folder / "nvcc"
    nvcc.write_text(f"#!/bin/sh\n{nvcc_script}\n")
    nvcc.chmod(0o755)
    command = ["cmake", "-S", ROOT, "-B", folder / "build", "-DMIPGRAD_BUILD_FIT=OFF"]
    command += [f"-DMIPGRAD_CUDA={cuda}", "-DCMAKE_CUDA_ARCHITECTURES=native"]
    environment = {**os.environ, "CUDACXX": str(nvcc)}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("script", "reason"),
    [(TOO_OLD, "nvcc is version 11.8"), (REFUSES_THE_GPU, "Unsupported gpu architecture")],
    ids=["too_old", "refuses_the_gpu"],
)
def test_auto_builds_for_the_cpu_and_says_why(tmp_path, script, reason):
    result = configure(tmp_path, script, "AUTO")
    assert result.returncode == 0, result.stderr
    (line,) = [line for line in result.stdout.splitlines() if "CUDA is" in line]
    assert "CUDA is OFF" in line
    assert reason in line
    assert "-DMIPGRAD_WITH_CUDA=0" in (tmp_path / "build/compile_commands.json").read_text()


def test_on_stops_and_says_why(tmp_path):
    result = configure(tmp_path, TOO_OLD, "ON")
    assert result.returncode != 0
    assert "nvcc is version 11.8" in result.stderr
