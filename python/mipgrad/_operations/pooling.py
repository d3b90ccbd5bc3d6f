"""Pooling. Once its winners are known, max pooling is linear too: a gather."""

from __future__ import annotations

from typing import Any

from mipgrad._arguments import Check
from mipgrad._operations.linear import Linear
from mipgrad._operations.parameters import (
    Arrays,
    Floats,
    Options,
    Output,
    Outputs,
    Pair,
    channels_order,
)

_SHORT_INDICES = 2**16


def _pooled(
    check: Check, input: Any, window: list[Pair], ceil_mode: bool, channels_last: bool
) -> Output:
    """The core has this rule too, but torch.compile needs it on symbolic sizes."""
    check.axes("input", input, (3, 4))
    sides = []
    for side, kernel, stride, padding, dilation in zip(input.shape[-2:], *window, strict=True):
        check.whole("kernel_size", kernel, 1)
        check.whole("stride", stride, 1)
        check.whole("dilation", dilation, 1)
        if 2 * check.whole("padding", padding, 0) > kernel:
            check.fail("padding", f"at most half of kernel_size {kernel}", padding)
        room = side + 2 * padding - dilation * (kernel - 1) - 1
        count = (room + stride - 1 if ceil_mode else room) // stride + 1
        if ceil_mode and (count - 1) * stride >= side + padding:
            count -= 1
        if count < 1:
            check.fail("input", "room for one window", f"shape {tuple(input.shape)}")
        sides.append(count)
    return Output((*input.shape[:-2], *sides), input.dtype, channels_order(channels_last, 4))


@Linear.declare(outputs=["output"])
def avg_pool2d(
    input: Floats,
    *,
    kernel_size: Pair,
    stride: Pair,
    padding: Pair,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
    channels_last: bool,
) -> Outputs:
    window = [kernel_size, stride, padding, [1, 1]]
    return [_pooled(avg_pool2d.check, input, window, ceil_mode, channels_last)]


def _as_rows(planes: Any) -> Any:
    """flatten(-2), for which the older vmap has no rule."""
    *leading, height, width = planes.shape
    return planes.reshape(*leading, height * width)


class Gather(Linear):
    def push_forward(self, saved: Arrays, options: Options, tangents: Arrays) -> Arrays:
        """A window of only padding has index −1, and gets 0."""
        (indices,), (planes,) = saved, tangents
        if indices.dtype.itemsize == 2:
            rows = indices.new_ones((indices.shape[-2], 1), dtype=int).cumsum(0) - 1
            top = (rows * options["stride"][0] - options["padding"][0]) * planes.shape[-1]
            indices = top + (indices.long() - top) % _SHORT_INDICES
        values = _as_rows(planes).gather(-1, _as_rows(indices.clamp(min=0)))
        return values.reshape(indices.shape).masked_fill(indices < 0, 0), None


@Gather.declare(outputs=["output", "indices"], saved=["indices"])
def max_pool2d(
    input: Floats,
    *,
    kernel_size: Pair,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    ceil_mode: bool,
    return_indices: bool,
    channels_last: bool,
    differentiated: bool,
) -> Outputs:
    window = [kernel_size, stride, padding, dilation]
    output = _pooled(max_pool2d.check, input, window, ceil_mode, channels_last)
    height, width = input.shape[-2:]
    is_short = (  # The rule of pool.h, for indices that only the derivatives see.
        not return_indices
        and (kernel_size[0] * dilation[0] + 2) * width <= _SHORT_INDICES
        and dilation[0] <= height
        and dilation[1] <= width
    )
    indices = Output(output.shape, "uint16" if is_short else "int64", output.order)
    return output, indices if return_indices or differentiated else None
