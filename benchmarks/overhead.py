"""The time of one eager call on a tiny input, which is all Python's and autograd's."""

import functools
import timeit
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import mipgrad


class Nothing(torch.autograd.Function):
    """The least that any operation written in Python can cost."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return torch.empty_like(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient


def microseconds(action: Callable[[], object]) -> float:
    return min(timeit.repeat(action, number=200, repeat=25)) / 200 * 1e6


def report(name: str, forward: Callable[[], Tensor], *inputs: Tensor) -> None:
    gradient = torch.rand_like(forward())
    both = microseconds(lambda: torch.autograd.grad(forward(), inputs, gradient))
    print(f"{name:32}{microseconds(forward):8.1f}{both:15.1f}")


def main() -> None:
    texture, image, uv = (
        torch.rand(shape, requires_grad=True)
        for shape in ((1, 8, 8, 3), (1, 3, 8, 8), (1, 4, 4, 2))
    )
    jacobian = torch.randn(1, 4, 4, 2, 2) * 0.1
    print(f"{'µs':32}{'forward':>8}{'with backward':>15}")
    report("an empty autograd.Function", lambda: Nothing.apply(image), image)
    report("sample", lambda: mipgrad.sample(texture, uv), texture, uv)
    report(
        "sample, pyramid and Jacobian", lambda: mipgrad.sample(texture, uv, jacobian), texture, uv
    )
    calls: dict[str, tuple[tuple[Any, ...], dict[str, Any]]] = {
        "grid_sample": ((image, uv), {"align_corners": False}),
        "interpolate": ((image,), {"scale_factor": 2, "mode": "bilinear"}),
        "max_pool2d": ((image,), {"kernel_size": 2}),
        "avg_pool2d": ((image,), {"kernel_size": 2}),
    }
    for name, (inputs, options) in calls.items():
        for library, module in (("mipgrad", mipgrad.functional), ("PyTorch", F)):
            call = functools.partial(getattr(module, name), *inputs, **options)
            report(f"{name}, {library}", call, *inputs)


if __name__ == "__main__":
    main()
