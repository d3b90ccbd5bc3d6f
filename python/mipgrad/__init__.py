"""Differentiable anisotropic texture sampling, for PyTorch tensors and NumPy arrays."""

from mipgrad import functional
from mipgrad._native import Error, InvalidArgument, OutOfDeviceMemory, version
from mipgrad._sampler import pyramid, sample

__all__ = ["Error", "InvalidArgument", "OutOfDeviceMemory", "functional", "pyramid", "sample"]
__version__ = version
