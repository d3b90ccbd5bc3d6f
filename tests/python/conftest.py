import os
from pathlib import Path

import pytest
import torch


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("GPU test skipped: no CUDA device")
    return request.param


@pytest.fixture
def shared():
    """The folder of reference data, which is not part of the project."""
    if "MIPGRAD_SHARED" not in os.environ:
        pytest.skip("skipped: MIPGRAD_SHARED doesn't name the folder of reference data")
    return Path(os.environ["MIPGRAD_SHARED"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
