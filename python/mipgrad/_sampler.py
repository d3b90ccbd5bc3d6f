from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

from mipgrad._arguments import Array, Check
from mipgrad._operations.linear import PYRAMID, level_count
from mipgrad._operations.resampling import SAMPLE

_PYRAMID = Check("pyramid")
_SAMPLE = Check("sample")
_CUBE_FACES = 6
_UV_RANKS = range(2, 8)


def pyramid(texture: Array, levels: int | None = None) -> list[Array]:
    """The mipmap levels of a texture, finest first. Differentiable.

    Each level is half the one before, rounded down, and each texel averages exactly the area that
    it covers. Level 0 is `texture` itself.

    Args:
        texture: (N, H, W, C), or a cube map, (N, 6, S, S, C).
        levels: The most levels to return. By default they go down to 1 × 1.
    """
    return _pyramid(texture, levels)


def _pyramid(texture: Any, levels: int | None) -> list[Any]:
    backend = _PYRAMID.backend("texture", texture)
    _PYRAMID.array(backend, "texture", texture, (4, 5))
    shape = texture.shape
    count = level_count(shape[-3], shape[-2])
    if levels is not None:
        count = min(count, _PYRAMID.whole("levels", levels, 1))
    if count == 1:
        return [texture]
    if len(shape) == 4:
        return [texture, *backend.run(PYRAMID, (texture,), (shape[1:3], count))]
    faces = _pyramid(_stack_faces(_PYRAMID, texture), count)[1:]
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
    check = _SAMPLE
    backend = check.backend("uv", uv)
    check.array(backend, "uv", uv, _UV_RANKS)
    if jacobian is not None:
        check.array(backend, "jacobian", jacobian, (uv.ndim + 1,))
    bias: Any = lod_bias
    if bias is not None:
        if not isinstance(bias, backend.array_type):
            if not isinstance(bias, (int, float, Real)):
                check.wrong_type("lod_bias", f"a number or {backend.array_name}", bias)
            bias = backend.scalar(uv, float(bias))
        points = uv.shape[:-1]
        if bias.shape != points:
            shape, axes = bias.shape, range(-bias.ndim, 0)
            if len(shape) > len(points) or any(
                shape[i] != 1 and shape[i] != points[i] for i in axes
            ):
                check.fail("lod_bias", f"shape {tuple(points)}", tuple(bias.shape))
            bias = backend.broadcast_to(bias, points)

    listed = not isinstance(texture, backend.array_type)
    levels: list[Any] = [texture]
    if listed:
        levels = check.levels("texture", texture, f"{backend.array_name}, or a list of them")
    if len(levels) == 0:
        check.fail("texture", "at least one level", "none")
    for level in levels:
        check.array(backend, "texture", level, (5,) if wrap == "cube" else (4,))
    if wrap == "cube":
        levels = [_stack_faces(check, level) for level in levels]

    build_levels = not listed and (jacobian is not None or bias is not None)
    options = (
        0,
        build_levels,
        check.text("footprint", footprint),
        check.text("filter", filter),
        check.text("wrap", wrap),
        check.whole("max_anisotropy", max_anisotropy),
        bool(force_max_taps),
        bool(clip_footprint),
    )
    output: Array = backend.run(SAMPLE, (uv, jacobian, bias, *levels), options)[0]
    return output


def _stack_faces(check: Check, cube: Any) -> Any:
    """The core keeps a cube's faces along the batch axis."""
    batch, faces, *rest = cube.shape
    if faces != _CUBE_FACES or rest[0] != rest[1]:
        check.fail("texture", "a cube map, (N, 6, S, S, C)", tuple(cube.shape))
    return cube.reshape((batch * faces, *rest))
