from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

from mipgrad._arguments import Array, Check
from mipgrad._backends import Backend
from mipgrad._operations import linear, resampling

_PYRAMID = Check("pyramid")
_SAMPLE = Check("sample")
_CUBE_FACES = 6


def pyramid(texture: Array, levels: int | None = None) -> list[Array]:
    """The mipmap levels of a texture, finest first. Differentiable.

    Each level is half the one before, rounded down, and each texel averages exactly the area that
    it covers. Level 0 is `texture` itself.

    Args:
        texture: (N, H, W, C), or a cube map, (N, 6, S, S, C).
        levels: The most levels to return. By default they go down to 1 × 1.
    """
    return _pyramid(texture, levels)


def _level_count(height: int, width: int) -> int:
    count = 1
    while height > 1 or width > 1:
        height, width, count = height // 2, width // 2, count + 1
    return count


def _pyramid(texture: Any, levels: int | None) -> list[Any]:
    backend = _PYRAMID.backend("texture", texture)
    _PYRAMID.array(backend, "texture", texture, (4, 5))
    shape = texture.shape
    count = _level_count(shape[-3], shape[-2])
    if levels is not None:
        count = min(count, _PYRAMID.whole("levels", levels, 1))
    if count == 1:
        return [texture]
    if len(shape) == 4:
        return [texture, *linear.pyramid(texture, levels=count)]
    faces = _pyramid(_stack_faces(_PYRAMID, backend, texture), count)[1:]
    return [texture, *(level.reshape((*shape[:2], *level.shape[1:])) for level in faces)]


def sample(
    texture: Array | Sequence[Array],
    uv: Array,
    jacobian: Array | None = None,
    *,
    footprint: Literal["ellipse", "opengl", "box"] = "ellipse",
    filter: Literal["nearest", "bilinear", "bicubic"] = "bilinear",
    wrap: Literal["repeat", "border", "reflection", "zeros", "cube"] = "repeat",
    max_anisotropy: int = 16,
    lod_bias: Array | float | None = None,
    force_max_taps: bool = False,
    clip_footprint: bool = False,
) -> Array:
    """Averages a texture over each pixel's footprint. Differentiable in every array.

    Args:
        texture: (N, H, W, C), whose pyramid is then built if it is needed; or its levels, finest
            first, of any sizes. N may be 1 to serve the whole batch. A cube map is (N, 6, S, S, C).
        uv: (N, ..., 2). Texel (x, y) has its centre at ((x + ½) / W, (y + ½) / H). For a cube map,
            directions of any length, (N, ..., 3).
        jacobian: (N, ..., 2, 2), where [..., i, j] is d uv[j] / d pixel[i]; for a cube map
            (N, ..., 2, 3). Without it there is one tap, at level `lod_bias`.
        footprint: The area that a sample averages.
        filter: How a tap reads between texel centres.
        wrap: What lies outside the texture. "cube" makes it a cube map.
        max_anisotropy: The most taps along the footprint's long axis, 1 to 1024.
        lod_bias: Added to the level that the footprint chooses. A number, or an array that
            broadcasts to (N, ...).
        force_max_taps: Spreads `max_anisotropy` taps over every footprint.
        clip_footprint: Shortens footprints that ask for a level coarser than the last.

    Returns:
        (N, ..., C), of the texture's type.
    """
    backend = _SAMPLE.backend("uv", uv)
    bias = None if lod_bias is None else _bias_of_each(backend, uv, lod_bias)
    listed = not isinstance(texture, backend.array_type)
    levels: Sequence[Any] = (texture,)
    if listed:
        levels = _SAMPLE.levels("texture", texture, f"{backend.array_name}, or a list of them")
    if wrap == "cube":
        levels = [_stack_faces(_SAMPLE, backend, level) for level in levels]
    options = {
        "directions": 0,
        "build_levels": not listed and (jacobian is not None or bias is not None),
        "footprint": footprint,
        "filter": filter,
        "wrap": wrap,
        "max_anisotropy": max_anisotropy,
        "force_max_taps": force_max_taps,
        "clip_footprint": clip_footprint,
    }
    output: Array = backend.run(resampling.sample, (uv, jacobian, bias, *levels), options)[0]
    return output


def _bias_of_each(backend: Backend, uv: Any, bias: Any) -> Any:
    if not isinstance(bias, backend.array_type):
        if not isinstance(bias, (int, float, Real)):
            _SAMPLE.wrong_type("lod_bias", f"a number or {backend.array_name}", bias)
        bias = backend.scalar(uv, float(bias))
    shape, points = bias.shape, uv.shape[:-1]
    if shape == points:
        return bias
    axes = range(-bias.ndim, 0)
    if len(shape) > len(points) or any(shape[i] != 1 and shape[i] != points[i] for i in axes):
        _SAMPLE.fail("lod_bias", f"shape {tuple(points)}", tuple(shape))
    return backend.broadcast_to(bias, points)


def _stack_faces(check: Check, backend: Backend, cube: Any) -> Any:
    """The core keeps a cube's faces along the batch axis."""
    check.array(backend, "texture", cube, (5,))
    batch, faces, *rest = cube.shape
    if faces != _CUBE_FACES or rest[0] != rest[1]:
        check.fail("texture", "a cube map, (N, 6, S, S, C)", tuple(cube.shape))
    return cube.reshape((batch * faces, *rest))
