from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from mipgrad import _native
from mipgrad._backends import BACKENDS, Backend

Arrays = Sequence[Any]
"""Arrays of one library. None is an absent input, or a derivative that is zero."""
Options = tuple[Any, ...]


class Operation(ABC):
    """A function of the core, from arrays and options to new arrays.

    Derivatives are written in terms of other operations, so they can be differentiated in turn.
    """

    def __init__(self, name: str, schema: str) -> None:
        """`schema` declares the options, in torch.library's notation."""
        self.name = name
        self.schema = schema
        self.compute: Callable[..., None] = getattr(_native, name)
        for backend in BACKENDS:
            backend.register(self)

    @abstractmethod
    def allocate(self, backend: Backend, inputs: Arrays, options: Options) -> Arrays:
        """Uninitialized outputs. Sizes may be symbolic."""

    def saved(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        """What the derivatives need."""
        return inputs

    @abstractmethod
    def pull_back(
        self,
        backend: Backend,
        saved: Arrays,
        options: Options,
        gradients: Arrays,
        wanted: Sequence[bool],
    ) -> Arrays:
        """Each input's gradient, from the outputs'."""

    @abstractmethod
    def push_forward(
        self, backend: Backend, saved: Arrays, options: Options, tangents: Arrays
    ) -> Arrays:
        """Each output's tangent, from the inputs'."""
