"""The time of one eager call on a tiny input, which is all Python's and autograd's."""

import argparse
import functools
import timeit
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import mipgrad

ROUNDS, CALLS = 100, 30
YARDSTICK = "grid_sample, PyTorch"


class Nothing(torch.autograd.Function):
    """The least that any operation written in Python can cost."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return torch.empty_like(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient


def microseconds(actions: list[Callable[[], object]], device: str) -> list[float]:
    """Each one's best round. They take turns, so that a busy machine slows them alike."""
    timers = [timeit.Timer(action) for action in actions]
    best = [float("inf")] * len(actions)
    for _ in range(ROUNDS):
        for i, timer in enumerate(timers):
            best[i] = min(best[i], timer.timeit(CALLS) / CALLS * 1e6)
            torch.get_device_module(device).synchronize()
    return best


def with_backward(
    forward: Callable[[], Tensor], inputs: tuple[Tensor, ...]
) -> Callable[[], object]:
    gradient = torch.rand_like(forward())
    return lambda: torch.autograd.grad(forward(), inputs, gradient)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    texture, image, uv = (
        torch.rand(shape, device=device, requires_grad=True)
        for shape in ((1, 8, 8, 3), (1, 3, 8, 8), (1, 4, 4, 2))
    )
    jacobian = torch.randn(1, 4, 4, 2, 2, device=device) * 0.1
    rows: dict[str, tuple[Callable[[], Tensor], tuple[Tensor, ...]]] = {
        "an empty autograd.Function": (functools.partial(Nothing.apply, image), (image,)),
        "sample": (functools.partial(mipgrad.sample, texture, uv), (texture, uv)),
        "sample, pyramid and Jacobian": (
            functools.partial(mipgrad.sample, texture, uv, jacobian),
            (texture, uv),
        ),
    }
    calls: dict[str, tuple[tuple[Any, ...], dict[str, Any]]] = {
        "grid_sample": ((image, uv), {"align_corners": False}),
        "interpolate": ((image,), {"scale_factor": 2, "mode": "bilinear"}),
        "max_pool2d": ((image,), {"kernel_size": 2}),
        "avg_pool2d": ((image,), {"kernel_size": 2}),
    }
    for name, (inputs, options) in calls.items():
        for library, module in (("mipgrad", mipgrad.functional), ("PyTorch", F)):
            call = functools.partial(getattr(module, name), *inputs, **options)
            rows[f"{name}, {library}"] = call, inputs

    actions = [action for row in rows.values() for action in (row[0], with_backward(*row))]
    times = microseconds(actions, device)
    forwards, boths = times[::2], dict(zip(rows, times[1::2], strict=True))
    print(f"{'µs':32}{'forward':>8}{'with backward':>15}{'× grid_sample':>15}")
    for forward, (name, both) in zip(forwards, boths.items(), strict=True):
        print(f"{name:32}{forward:8.1f}{both:15.1f}{both / boths[YARDSTICK]:15.2f}")


if __name__ == "__main__":
    main()
