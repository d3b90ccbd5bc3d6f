"""Differentiable rendering and texture sampling, for PyTorch tensors and NumPy arrays."""

from mipgrad import cameras, functional
from mipgrad._native import Error, InvalidArgument, OutOfDeviceMemory, version
from mipgrad._rasterizer import Fragments, Interpolated, antialias, interpolate, rasterize, topology
from mipgrad._render import Rendering, render
from mipgrad._sampler import pyramid, sample

__all__ = [
    "Error",
    "Fragments",
    "Interpolated",
    "InvalidArgument",
    "OutOfDeviceMemory",
    "Rendering",
    "antialias",
    "cameras",
    "functional",
    "interpolate",
    "pyramid",
    "rasterize",
    "render",
    "sample",
    "topology",
]
__version__ = version
