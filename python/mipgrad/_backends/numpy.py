"""NumPy: forward passes on every core."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mipgrad._backends.base import Backend, cpu_context
from mipgrad._native import Context

if TYPE_CHECKING:
    from mipgrad._operations.base import Arrays, Operation, Options


class NumPy(Backend):
    array_type = np.ndarray
    array_name = "a NumPy array"

    def run(self, operation: Operation, inputs: Arrays, options: Options) -> Arrays:
        # Copies only what DLPack can't describe: foreign byte order and unaligned memory.
        inputs = [a if a is None else np.require(a, a.dtype.newbyteorder("="), "A") for a in inputs]
        outputs = operation.allocate(self, inputs, options)
        operation.compute(self.context(inputs[0]), inputs, outputs, *options)
        return outputs

    def context(self, array: Any) -> Context:
        return cpu_context(0)

    def empty(
        self, like: Any, shape: Sequence[int], channels_last: bool = False, indices: bool = False
    ) -> Any:
        dtype = np.int64 if indices else like.dtype
        if channels_last:
            return np.moveaxis(np.empty((shape[0], *shape[2:], shape[1]), dtype), -1, 1)
        return np.empty(shape, dtype)

    def empty_like(self, like: Any) -> Any:
        return np.empty_like(like)

    def scalar(self, like: Any, value: float) -> Any:
        return np.array(value, like.dtype)

    def broadcast_to(self, array: Any, shape: Sequence[int]) -> Any:
        return np.broadcast_to(array, shape)

    def is_channels_last(self, array: Any) -> bool:
        return bool(array.ndim >= 4 and array.shape[1] > 1 and array.strides[1] == array.itemsize)
