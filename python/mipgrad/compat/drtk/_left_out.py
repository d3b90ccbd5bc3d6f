"""DRTK's names that mipgrad lacks. A program may import one, and fails only if it uses it."""

from collections.abc import Callable
from typing import NoReturn


class _LeftOut:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError(f"{self._name} is not part of mipgrad's drop-in for DRTK")

    def __getattr__(self, attribute: str) -> NoReturn:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        self()


def left_out(module: str, names: str) -> Callable[[str], object]:
    """A module's __getattr__."""

    def find(name: str) -> object:
        if name not in names.split():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return _LeftOut(f"{module}.{name}")

    return find
