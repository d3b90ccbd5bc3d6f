from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mipgrad._native import Context

if TYPE_CHECKING:
    from mipgrad._operations.base import Arrays, Operation, Options

cpu_context = functools.cache(Context.cpu)
cuda_context = functools.cache(Context.cuda)


class Backend(ABC):
    """What mipgrad needs from an array library. The defaults suit one without derivatives."""

    array_type: type[Any]
    array_name: str

    @abstractmethod
    def run(self, operation: Operation, inputs: Arrays, options: Options) -> Arrays:
        """The operation's outputs. The first input is never None."""

    @abstractmethod
    def context(self, array: Any) -> Context:
        """Where work on the array runs now."""

    @abstractmethod
    def empty(
        self, like: Any, shape: Sequence[int], channels_last: bool = False, indices: bool = False
    ) -> Any:
        """Uninitialized, on the device of `like`, and of its type or for `indices` int64."""

    @abstractmethod
    def empty_like(self, like: Any) -> Any: ...

    @abstractmethod
    def scalar(self, like: Any, value: float) -> Any: ...

    @abstractmethod
    def broadcast_to(self, array: Any, shape: Sequence[int]) -> Any: ...

    @abstractmethod
    def is_channels_last(self, array: Any) -> bool: ...

    def register(self, operation: Operation) -> None:
        """Called once for each operation."""
        return

    def truncate(self, size: float) -> int:
        return int(size)

    def records_gradient(self, array: Any) -> bool:
        return False

    def autocast_device(self, array: Any) -> str | None:
        """The type of the array's device, if autocast is on there."""
        return None

    def widened(self, array: Any) -> Any:
        """A 16-bit array as float32, for where autocast asks for it."""
        return array
