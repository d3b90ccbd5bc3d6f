"""The rasterizer's operations in the drop-ins' layouts, so that no view comes between their nodes.

Packed is nvdiffrast's. Planar is DRTK's: positions in pixel space, and channels first.
"""

from __future__ import annotations

from typing import Any

from mipgrad._arguments import Check
from mipgrad._operations.base import Operation
from mipgrad._operations.parameters import (
    Floats,
    HostIndices,
    Indices,
    Int32,
    Output,
    Outputs,
    Size,
)
from mipgrad._operations.rasterizer import images_of


def _check_packed(check: Check, name: str, image: Any) -> None:
    if image is not None and (image.ndim != 4 or image.shape[3] != 4):
        check.fail(name, "shape (N, H, W, 4)", tuple(image.shape))


@Operation.declare(
    outputs=["rast", "rast_db"], saved=["positions", "triangles", "rast"], constant=["behind"]
)
def rasterize_packed(
    positions: Floats,
    triangles: Indices,
    ranges: HostIndices | None,
    behind: Floats | None,
    *,
    size: Size,
    grad_db: bool,
) -> Outputs:
    _check_packed(rasterize_packed.check, "behind", behind)
    images = images_of(rasterize_packed.check, positions, triangles, ranges, size)
    return [Output((*images, 4), positions.dtype)] * 2


@Operation.declare(outputs=["out", "out_da"], saved=["attributes", "triangles", "rast", "rast_db"])
def interpolate_packed(
    attributes: Floats, triangles: Indices, rast: Floats, rast_db: Floats | None, *, values: bool
) -> Outputs:
    check = interpolate_packed.check
    check.axes("attr", attributes, (2, 3))
    _check_packed(check, "rast", rast)
    _check_packed(check, "rast_db", rast_db)
    images, channels = rast.shape[:3], attributes.shape[-1]
    return (
        Output((*images, channels), attributes.dtype) if values else None,
        Output((*images, 0 if rast_db is None else 2 * channels), attributes.dtype),
    )


@Operation.declare(outputs=["triangle", "depth"], constant=["positions", "depth"])
def rasterize_planar(
    positions: Floats, triangles: Indices, edges: Int32 | None, *, size: Size, with_depth: bool
) -> Outputs:
    images = images_of(rasterize_planar.check, positions, triangles, None, size)
    return Output(images, "int32"), Output(images, positions.dtype) if with_depth else None


def _planes(check: Check, triangle: Any, channels: int, like: Any) -> Output:
    check.axes("index_img", triangle, (3,))
    return Output((triangle.shape[0], channels, *triangle.shape[1:]), like.dtype)


@Operation.declare(outputs=["depth", "barycentrics"], saved=["positions", "triangles", "triangle"])
def locate_planar(positions: Floats, triangles: Indices, triangle: Int32) -> Outputs:
    barycentrics = _planes(locate_planar.check, triangle, 3, positions)
    return Output(triangle.shape, positions.dtype), barycentrics


@Operation.declare(
    outputs=["values"], saved=["attributes", "triangles", "triangle", "barycentrics"]
)
def interpolate_planar(
    attributes: Floats, triangles: Indices, triangle: Int32, barycentrics: Floats
) -> Outputs:
    check = interpolate_planar.check
    check.axes("vert_attributes", attributes, (2, 3))
    check.axes("bary_img", barycentrics, (4,))
    return [_planes(check, triangle, attributes.shape[-1], attributes)]


@Operation.declare(outputs=["of_positions", "of_pixels"])
def boundary_gradient_planar(
    positions: Floats,
    triangles: Indices,
    triangle: Int32,
    colour: Floats,
    incoming: Floats,
    *,
    as_image: bool,
    most_leverage: float,
) -> Outputs:
    """The positions' gradient where visibility changes, from that of an image."""
    check = boundary_gradient_planar.check
    check.axes("img", colour, (4,))
    check.axes("img", incoming, (4,))
    if as_image:
        return None, _planes(check, triangle, 3, positions)
    return Output(positions.shape, positions.dtype), None
