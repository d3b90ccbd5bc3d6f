"""All that a call works out from shapes and options, kept for the next call with the same."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mipgrad._native import Launcher

if TYPE_CHECKING:
    from mipgrad._backends.base import Backend
    from mipgrad._operations.base import Function
    from mipgrad._operations.parameters import Arrays, Options

_MOST_PLANS = 1024


class Plan:
    """A function with checked options, for plain arrays of certain shapes, types and devices."""

    def __init__(
        self, backend: Backend, function: Function, inputs: Arrays, options: Options
    ) -> None:
        self.function, self.options = function, options
        self.outputs = function.describe(inputs, options)
        input_names, output_names = function.names(len(inputs), len(self.outputs))
        device = backend.device(inputs)
        self.compute = Launcher(
            function.kernel,
            function.check.operation,
            input_names + output_names,
            [function.input_kinds[name].on_host for name in input_names],
            options,
            backend.exporter,
            [output and backend.allocator(output, device) for output in self.outputs],
            backend.context_source(device),
            backend.free_memory,
        ).launch


class Plans(dict[tuple["Function", bytes | None], Any]):
    """By function and Exporter.signature()."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def keep(self, function: Function, signature: bytes | None, plan: object) -> None:
        if len(self) >= _MOST_PLANS:
            self.clear()
        if signature is not None:
            self[function, signature] = plan

    def require(self, function: Function, inputs: tuple[Any, ...], options: Options) -> Plan:
        """The plan for a call that records no derivatives."""
        signature = self._backend.exporter.signature(inputs, options, False)
        plan: Plan | None = self.get((function, signature))
        if plan is None:
            options = function.checked(self._backend, inputs, options, False)
            plan = Plan(self._backend, function, inputs, options)
            self.keep(function, signature, plan)
        return plan
