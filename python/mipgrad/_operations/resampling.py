"""sample and grid_sample: linear in their images, and not in their coordinates.

With coordinates p, images T and directions V = (v1, …) in the space of p, the forward is
D[V](T, p), the derivative of the output along each direction in turn. The backward is the
gradient of g · D[V](T, p) in p and T. All is linear in T, g and each v, so differentiating either
gives sums of the same two operations, with at most one more direction.

Inputs are laid out as (*p, *T, *v1, …), and for the backward g follows. The first option is the
number of directions, and the backward has a mask of the gradients wanted before it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

from mipgrad._backends import Backend
from mipgrad._operations.base import Arrays, Operation, Options

_MAX_ORDER = 2


class Point(NamedTuple):
    """Where a derivative is taken."""

    coordinates: Arrays
    images: Arrays
    directions: tuple[Arrays, ...]

    def flat(self) -> Arrays:
        return (*self.coordinates, *self.images, *(a for v in self.directions for a in v))

    def along(self, direction: Arrays) -> Point:
        return self._replace(directions=(*self.directions, direction))

    def with_direction(self, index: int, *direction: Arrays) -> Point:
        """One direction replaced, or left out."""
        before, after = self.directions[:index], self.directions[index + 1 :]
        return self._replace(directions=(*before, *direction, *after))

    def with_images(self, images: Arrays) -> Point:
        pairs = zip(images, self.images, strict=True)
        return self._replace(images=[b.new_zeros(b.shape) if a is None else a for a, b in pairs])

    def variations(self, tangents: Point) -> Iterable[Point]:
        """The terms of the product rule, apart from the images'."""
        if _present(tangents.coordinates):
            yield self.along(tangents.coordinates)
        for index, direction in enumerate(tangents.directions):
            if _present(direction):
                yield self.with_direction(index, direction)


def _present(arrays: Arrays) -> bool:
    return any(array is not None for array in arrays)


def _add(terms: Iterable[Arrays]) -> Arrays:
    """Sums lists element by element."""
    sums = []
    for column in zip(*terms, strict=True):
        arrays = [array for array in column if array is not None]
        sums.append(sum(arrays[1:], arrays[0]) if arrays else None)
    return sums


def _spread(arrays: Arrays, wanted: Sequence[bool]) -> list[Any]:
    remaining = iter(arrays)
    return [next(remaining) if want else None for want in wanted]


class Resampling(Operation):
    coordinate_count: int

    def __init__(self, name: str, schema: str) -> None:
        super().__init__(name, f"int directions, {schema}")
        self.backward = ResamplingBackward(self)

    def split(self, flat: Arrays, directions: int) -> Point:
        n = self.coordinate_count
        end = len(flat) - n * directions
        return Point(
            flat[:n], flat[n:end], tuple(flat[i : i + n] for i in range(end, len(flat), n))
        )

    def _check_order(self, order: int) -> None:
        if order > _MAX_ORDER:
            raise NotImplementedError(f"{self.name}: no third derivatives in the coordinates")

    def output_at(self, backend: Backend, point: Point, options: Options) -> Arrays:
        self._check_order(len(point.directions))
        return backend.run(self, point.flat(), (len(point.directions), *options[1:]))

    def gradients_at(
        self, backend: Backend, point: Point, options: Options, g: Any, wanted: Sequence[bool]
    ) -> list[Any]:
        """The gradients of the coordinates and images."""
        if not any(wanted):
            return [None] * len(wanted)
        self._check_order(len(point.directions) + any(wanted[: self.coordinate_count]))
        options = (wanted, len(point.directions), *options[1:])
        return _spread(backend.run(self.backward, (*point.flat(), g), options), wanted)

    def pull_back(
        self,
        backend: Backend,
        saved: Arrays,
        options: Options,
        gradients: Arrays,
        wanted: Sequence[bool],
    ) -> Arrays:
        if options[0] == 0:  # The ordinary backward, without the cost of the general case.
            outputs = backend.run(self.backward, (*saved, *gradients), (wanted, *options))
            return _spread(outputs, wanted)
        (g,), point, want = gradients, self.split(saved, options[0]), self.split(wanted, options[0])
        results = self.gradients_at(backend, point, options, g, (*want.coordinates, *want.images))
        for index, want_direction in enumerate(want.directions):
            mask = (*want_direction, *(False for _ in point.images))
            others = point.with_direction(index)
            results += self.gradients_at(backend, others, options, g, mask)[: len(want_direction)]
        return results

    def push_forward(
        self, backend: Backend, saved: Arrays, options: Options, tangents: Arrays
    ) -> Arrays:
        point, moved = self.split(saved, options[0]), self.split(tangents, options[0])
        terms = list(point.variations(moved))
        if _present(moved.images):
            terms.append(point.with_images(moved.images))
        return _add(self.output_at(backend, term, options) for term in terms)


class ResamplingBackward(Operation):
    def __init__(self, forward: Resampling) -> None:
        super().__init__(f"{forward.name}_backward", f"bool[] wanted, {forward.schema}")
        self.forward = forward

    def allocate(self, backend: Backend, inputs: Arrays, options: Options) -> Arrays:
        return [*map(backend.empty_like, compress(inputs, options[0]))]

    def pull_back(
        self,
        backend: Backend,
        saved: Arrays,
        options: Options,
        gradients: Arrays,
        wanted: Sequence[bool],
    ) -> Arrays:
        forward, n, mask, options = (
            self.forward,
            self.forward.coordinate_count,
            options[0],
            options[1:],
        )
        point, g = forward.split(saved[:-1], options[0]), saved[-1]
        weights = forward.split(_spread(gradients, mask), 0)

        def term(at: Point, want: Sequence[bool]) -> Arrays:
            results: Arrays = [None] * len(want)
            if any(want):
                at_options = (len(at.directions), *options[1:])
                results = forward.pull_back(backend, at.flat(), at_options, (g,), want)
            output = forward.output_at(backend, at, options)[0] if wanted[-1] else None
            return (*results[: len(wanted) - 1], output)

        terms = []
        if _present(weights.coordinates):
            terms.append(term(point.along(weights.coordinates), (*wanted[:-1], *[False] * n)))
        if _present(weights.images):
            want = (*wanted[:n], *[False] * len(point.images), *wanted[len(mask) : -1])
            terms.append(term(point.with_images(weights.images), want))
        return _add(terms)

    def push_forward(
        self, backend: Backend, saved: Arrays, options: Options, tangents: Arrays
    ) -> Arrays:
        forward, n, mask, options = (
            self.forward,
            self.forward.coordinate_count,
            options[0],
            options[1:],
        )
        point, g = forward.split(saved[:-1], options[0]), saved[-1]
        moved, moved_g = forward.split(tangents[:-1], options[0]), tangents[-1]
        terms = [
            forward.gradients_at(backend, p, options, g, mask) for p in point.variations(moved)
        ]
        if moved_g is not None:
            terms.append(forward.gradients_at(backend, point, options, moved_g, mask))
        if _present(moved.images):
            want = (*mask[:n], *[False] * len(point.images))
            at = point.with_images(moved.images)
            terms.append(forward.gradients_at(backend, at, options, g, want))
        triples = zip(_add(terms), saved, mask, strict=False)
        return [b.new_zeros(b.shape) if a is None else a for a, b, want in triples if want]


class Sample(Resampling):
    """The coordinates are uv, jacobian and lod_bias, and the images are the levels."""

    coordinate_count = 3

    def allocate(self, backend: Backend, inputs: Arrays, options: Options) -> Arrays:
        uv, texture = inputs[0], inputs[3]
        return (backend.empty(texture, (*uv.shape[:-1], texture.shape[-1])),)


class GridSample(Resampling):
    coordinate_count = 1

    def allocate(self, backend: Backend, inputs: Arrays, options: Options) -> Arrays:
        grid, image = inputs[0], inputs[1]
        return (backend.empty(image, (*image.shape[:2], *grid.shape[1:-1]), options[1]),)


SAMPLE = Sample(
    "sample",
    "bool build_levels, str footprint, str filter, str wrap, int max_anisotropy, "
    "bool force_max_taps, bool clip_footprint",
)
GRID_SAMPLE = GridSample(
    "grid_sample", "bool channels_last, str mode, str padding_mode, bool align_corners"
)
