"""The array libraries whose arrays mipgrad takes."""

from mipgrad._backends.base import Backend
from mipgrad._backends.numpy import NumPy

BACKENDS: list[Backend] = [NumPy()]

try:
    import torch  # noqa: F401
except ImportError:
    pass
else:
    from mipgrad._backends.torch import PyTorch

    BACKENDS.insert(0, PyTorch())

__all__ = ["BACKENDS", "Backend"]
