"""Linear operations. Each is its own tangent, and its gradient is its adjoint."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mipgrad._backends import Backend
from mipgrad._operations.base import Arrays, Operation, Options

Allocate = Callable[[Backend, Arrays, Options], Arrays]

PLANE_SCHEMA = "SymInt[] input_size, SymInt[] output_size, bool channels_last"
WINDOW_SCHEMA = "int[] kernel_size, int[] stride, int[] padding"


class Linear(Operation):
    adjoint: Linear

    def __init__(self, name: str, schema: str, allocate: Allocate) -> None:
        super().__init__(name, schema)
        self._allocate = allocate

    def allocate(self, backend: Backend, inputs: Arrays, options: Options) -> Arrays:
        return self._allocate(backend, inputs, options)

    def saved(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        return ()

    def pull_back(
        self,
        backend: Backend,
        saved: Arrays,
        options: Options,
        gradients: Arrays,
        wanted: Sequence[bool],
    ) -> Arrays:
        results = backend.run(self.adjoint, gradients, options)
        return [result if want else None for result, want in zip(results, wanted, strict=True)]

    def push_forward(
        self, backend: Backend, saved: Arrays, options: Options, tangents: Arrays
    ) -> Arrays:
        return backend.run(self, tangents, options)


def _with_adjoint(name: str, schema: str, outputs: Allocate, inputs: Allocate) -> Linear:
    forward, backward = Linear(name, schema, outputs), Linear(f"{name}_backward", schema, inputs)
    forward.adjoint, backward.adjoint = backward, forward
    return forward


def output_planes(backend: Backend, inputs: Arrays, options: Options) -> Arrays:
    """For options that begin with PLANE_SCHEMA."""
    like, size = inputs[0], options[1]
    return (backend.empty(like, (*like.shape[: -len(size)], *size), options[2]),)


def input_planes(backend: Backend, inputs: Arrays, options: Options) -> Arrays:
    return output_planes(backend, inputs, (options[1], options[0], options[2]))


def level_count(height: int, width: int) -> int:
    count = 1
    while height > 1 or width > 1:
        height, width, count = height // 2, width // 2, count + 1
    return count


def _coarser_levels(backend: Backend, inputs: Arrays, options: Options) -> Arrays:
    (texture,), ((height, width), count) = inputs, options
    batch, channels = texture.shape[0], texture.shape[3]
    sizes = [(max(height // 2**i, 1), max(width // 2**i, 1)) for i in range(1, count)]
    return [backend.empty(texture, (batch, *size, channels)) for size in sizes]


def _finest_level(backend: Backend, inputs: Arrays, options: Options) -> Arrays:
    like = next(level for level in inputs if level is not None)
    return (backend.empty(like, (like.shape[0], *options[0], like.shape[3])),)


PYRAMID: Linear = _with_adjoint(
    "pyramid", "SymInt[] size, int levels", _coarser_levels, _finest_level
)
INTERPOLATE: Linear = _with_adjoint(
    "interpolate",
    f"{PLANE_SCHEMA}, str mode, bool align_corners, bool antialias, int align_mode, "
    "float[] scale_factors",
    output_planes,
    input_planes,
)
AVG_POOL: Linear = _with_adjoint(
    "avg_pool2d",
    f"{PLANE_SCHEMA}, {WINDOW_SCHEMA}, bool ceil_mode, bool count_include_pad, "
    "int? divisor_override",
    output_planes,
    input_planes,
)
