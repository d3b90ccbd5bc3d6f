"""Max pooling. Once the winners are known it is a gather, and its gradient a scatter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mipgrad._backends import Backend
from mipgrad._operations.base import Arrays, Operation, Options
from mipgrad._operations.linear import PLANE_SCHEMA, WINDOW_SCHEMA, input_planes, output_planes

_SCHEMA = f"{PLANE_SCHEMA}, bool with_indices, {WINDOW_SCHEMA}, int[] dilation, bool ceil_mode"
_WITH_INDICES = 3


def _gather(planes: Any, indices: Any) -> Any:
    """A window of only padding has index −1, and gets 0."""
    values = planes.flatten(-2).gather(-1, indices.clamp(min=0).flatten(-2))
    return values.reshape(indices.shape).masked_fill(indices < 0, 0)


class MaxPool(Operation):
    def allocate(self, backend: Backend, inputs: Arrays, options: Options) -> Arrays:
        (output,) = output_planes(backend, inputs, options)
        if not options[_WITH_INDICES]:
            return (output,)
        return output, backend.empty(output, output.shape, options[2], indices=True)

    def saved(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        return outputs[1:] or inputs

    def _indices(self, backend: Backend, saved: Arrays, options: Options) -> Any:
        if options[_WITH_INDICES]:
            return saved[0]
        options = (*options[:_WITH_INDICES], True, *options[_WITH_INDICES + 1 :])
        return backend.run(self, (saved[0].detach(),), options)[1]

    def pull_back(
        self,
        backend: Backend,
        saved: Arrays,
        options: Options,
        gradients: Arrays,
        wanted: Sequence[bool],
    ) -> Arrays:
        indices = self._indices(backend, saved, options)
        return backend.run(MAX_POOL_BACKWARD, (gradients[0], indices), options)

    def push_forward(
        self, backend: Backend, saved: Arrays, options: Options, tangents: Arrays
    ) -> Arrays:
        tangent = _gather(tangents[0], self._indices(backend, saved, options))
        return (tangent, None) if options[_WITH_INDICES] else (tangent,)


class MaxPoolBackward(Operation):
    """Its inputs are the output's gradient and the indices."""

    def allocate(self, backend: Backend, inputs: Arrays, options: Options) -> Arrays:
        return input_planes(backend, inputs, options)

    def saved(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        return inputs[1:]

    def pull_back(
        self,
        backend: Backend,
        saved: Arrays,
        options: Options,
        gradients: Arrays,
        wanted: Sequence[bool],
    ) -> Arrays:
        return _gather(gradients[0], saved[0]), None

    def push_forward(
        self, backend: Backend, saved: Arrays, options: Options, tangents: Arrays
    ) -> Arrays:
        return backend.run(self, (tangents[0], saved[0]), options)


MAX_POOL = MaxPool("max_pool2d", _SCHEMA)
MAX_POOL_BACKWARD = MaxPoolBackward("max_pool2d_backward", _SCHEMA)
