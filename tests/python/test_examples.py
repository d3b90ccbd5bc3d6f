import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "apps" / "examples"


def main_of(name):
    return runpy.run_path(str(EXAMPLES / name))["main"]


def test_a_texture_is_recovered_from_slanted_views():
    assert main_of("slanted_views.py")() > 35


def test_a_blur_is_recovered_through_the_jacobian():
    assert main_of("blur_width.py")() == pytest.approx((7, 0.6), abs=0.01)
