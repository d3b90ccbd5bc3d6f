"""Paddle's two further rules for interpolate, against Paddle."""

import random

import numpy as np
import pytest
import torch

import mipgrad.functional as ours

paddle = pytest.importorskip("paddle", reason="skipped: paddlepaddle is not installed")

FORMATS = {1: "NCW", 2: "NCHW", 3: "NCDHW"}


def paddle_interpolate(values, mode, sides, size, rule):
    if mode != "nearest":
        layout = FORMATS[len(sides)]
        return paddle.nn.functional.interpolate(
            values, mode=mode, data_format=layout, **size, **rule
        )
    # Paddle's Python function refuses aligned corners here, but its operator and models have them.
    sides = [-1] * (3 - len(sides)) + sides
    return paddle._C_ops.nearest_interp(values, None, None, None, "NCHW", *sides, [], mode, True, 0)


@pytest.mark.parametrize(
    ("mode", "axes", "rule"),
    [
        ("linear", 1, {"align_mode": 1, "align_corners": False}),
        ("bilinear", 2, {"align_mode": 1, "align_corners": False}),
        ("trilinear", 3, {"align_mode": 1, "align_corners": False}),
        ("bilinear", 2, {"align_mode": 1, "align_corners": True}),
        ("bicubic", 2, {"align_mode": 1, "align_corners": False}),
        ("nearest", 2, {"align_corners": True}),
        ("nearest", 3, {"align_corners": True}),
    ],
)
def test_interpolate(device, mode, axes, rule):
    rng = random.Random(f"{mode} {axes}")
    for _ in range(60):
        sides = [
            rng.choice([1, rng.randint(2, 60 // axes), rng.randint(2, 9)]) for _ in range(axes)
        ]
        if rng.random() < 0.5:
            size = {"size": [rng.randint(1, 90 // axes) for _ in sides]}
        else:
            factors = [0.5, 0.75, 1.5, 2.0, 2.375, 3.0]
            size = {"scale_factor": [rng.choice(factors[3 * (side < 3) :]) for side in sides]}
        x = torch.randn(2, 3, *sides, device=device, requires_grad=True)
        actual = ours.interpolate(x, mode=mode, **size, **rule)
        gradient = torch.randn_like(actual)
        actual.backward(gradient)

        values = paddle.to_tensor(x.numpy(force=True), stop_gradient=False)
        expected = paddle_interpolate(values, mode, list(actual.shape[2:]), size, rule)
        expected.backward(paddle.to_tensor(gradient.numpy(force=True)))
        for a, b in ((actual, expected), (x.grad, values.grad)):
            np.testing.assert_allclose(
                a.numpy(force=True), b.numpy(), rtol=1e-4, atol=1e-4, err_msg=f"{sides} {size}"
            )
