from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NoReturn, TypeVar, get_type_hints

from mipgrad import _native
from mipgrad._arguments import Check
from mipgrad._backends import BACKENDS, Backend
from mipgrad._operations.parameters import (
    FLOAT_TYPES,
    Arrays,
    InputKind,
    OptionKind,
    Options,
    Output,
    Outputs,
    expanded,
    input_kind,
    option_kind,
)

_Self = TypeVar("_Self", bound="Operation")


class Function:
    """A function of the core, from named arrays and options to new arrays: see Operation."""

    def __init__(
        self,
        name: str,
        check: Check,
        inputs: dict[str, InputKind],
        options: dict[str, OptionKind],
        outputs: Sequence[str],
        saved: Sequence[str],
        constant: Sequence[str],
    ) -> None:
        self.name, self.check = name, check
        self.kernel: _native.Kernel = getattr(_native, name)
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        self.input_kinds = {key.lstrip("*"): kind for key, kind in inputs.items()}
        self.option_kinds = options
        self.saved = tuple(key.lstrip("*") for key in saved)
        self.constant = tuple(key.lstrip("*") for key in constant)
        for backend in BACKENDS:
            backend.register(self)

    def __call__(self, *inputs: Any, **options: Any) -> Arrays:
        """All the outputs, with None for those left out. Every option must be named."""
        for backend in BACKENDS:
            for array in inputs:
                if isinstance(array, backend.array_type):
                    return backend.run(self, inputs, options)
        self.check.wrong_type(self.inputs[0], "a PyTorch tensor or a NumPy array", inputs[0])

    def names(self, inputs: int, outputs: int) -> tuple[list[str], list[str]]:
        """A name for each of so many inputs and outputs."""
        return expanded(self.inputs, inputs), expanded(self.outputs, outputs)

    def checked(
        self, backend: Backend, inputs: Arrays, options: Options, differentiated: bool
    ) -> Options:
        """Checks the inputs' kinds, and returns the options in their declared order and form."""
        for name, array in zip(expanded(self.inputs, len(inputs)), inputs, strict=True):
            self.input_kinds[name].check(self.check, backend, name, array)
        if "differentiated" in self.option_kinds:
            differentiated = differentiated or options.get("differentiated", False)
            options = {**options, "differentiated": differentiated}
        if len(options) != len(self.option_kinds):
            self.check.fail("options", ", ".join(self.option_kinds), ", ".join(options))
        kinds = self.option_kinds.items()
        return {name: kind.checked(self.check, name, options[name]) for name, kind in kinds}

    def describe(self, inputs: Arrays, options: Options) -> Outputs:
        raise NotImplementedError

    def describe_gradients(self, backend: Backend, inputs: Arrays, outputs: Outputs) -> Outputs:
        """What each input's gradient would be, or None if it has none."""
        gradients: list[Output | None] = [None] * len(inputs)
        for i, name in enumerate(expanded(self.inputs, len(inputs))):
            if inputs[i] is not None and name not in self.constant:
                dtype = backend.dtype_name(inputs[i].dtype)
                if dtype in FLOAT_TYPES:
                    order = self.gradient_order(inputs[i], outputs)
                    gradients[i] = Output(inputs[i].shape, dtype, order)
        return gradients

    def gradient_order(self, input: Any, outputs: Outputs) -> Sequence[int]:
        """The `Output.order` of an input's gradient."""
        return ()

    def direct_backward(self, options: Options) -> Backward | None:
        """The backward, where pull_back() does nothing but call it."""
        return None

    def pull_back(
        self, saved: Arrays, options: Options, gradients: Arrays, wanted: Outputs
    ) -> Arrays:
        """The inputs' gradients, as `wanted` describes them, from the outputs'."""
        raise NotImplementedError

    def push_forward(self, saved: Arrays, options: Options, tangents: Arrays) -> Arrays:
        """The outputs' tangents, from the inputs'."""
        raise NotImplementedError(f"{self.name}: no forward-mode derivatives")


class Operation(Function):
    """A function and its backward. A subclass may add forward mode and second derivatives, in terms
    of other operations, so that they can be differentiated in turn."""

    second_derivatives_read_gradients = False

    @classmethod
    def declare(
        cls: type[_Self],
        outputs: Sequence[str],
        saved: Sequence[str] = (),
        constant: Sequence[str] = (),
    ) -> Callable[[Callable[..., Outputs]], _Self]:
        """Makes an operation of a function that checks shapes and describes the outputs.

        The function has the name that the C++ side passes to define(). Its positional parameters
        are the inputs and its keyword-only ones the options, annotated with the kinds in
        `parameters`. It returns an Output or None for each output. It runs once for each
        combination of shapes and options, so it must not read values.

        An option named `differentiated` is not passed by callers: it says whether derivatives may
        be taken, for outputs that only they need.

        Args:
            outputs: Their names. Like the inputs, they may end in a list, whose name is starred.
            saved: The inputs and outputs that the backward gets.
            constant: Floating-point inputs and outputs that have no derivative.
        """
        return lambda describe: cls(describe, outputs, saved, constant)

    def __init__(
        self,
        describe: Callable[..., Outputs],
        outputs: Sequence[str],
        saved: Sequence[str],
        constant: Sequence[str],
    ) -> None:
        hints = get_type_hints(describe, include_extras=True)
        inputs, options = {}, {}
        for name, parameter in inspect.signature(describe).parameters.items():
            if parameter.kind == parameter.KEYWORD_ONLY:
                options[name] = option_kind(hints[name])
            else:
                star = "*" if parameter.kind == parameter.VAR_POSITIONAL else ""
                inputs[star + name] = input_kind(hints[name])
        name, names = describe.__name__, [key.lstrip("*") for key in (*inputs, *outputs)]
        check = Check(name)
        for listed in (*saved, *constant):
            if listed.lstrip("*") not in names:
                check.fail("saved, constant", "names among " + ", ".join(names), listed)
        self._describe = describe
        super().__init__(name, check, inputs, options, outputs, saved, constant)
        self.backward = Backward(self)

    def describe(self, inputs: Arrays, options: Options) -> Outputs:
        return self._describe(*inputs, **options)

    def direct_backward(self, options: Options) -> Backward | None:
        return self.backward

    def pull_back(
        self, saved: Arrays, options: Options, gradients: Arrays, wanted: Outputs
    ) -> Arrays:
        return self.backward(*saved, *gradients, **self.backward.options_for(options, wanted))

    def pull_back_backward(
        self, inputs: Arrays, options: Options, gradients: Arrays, wanted: Outputs, made: Outputs
    ) -> Arrays:
        """pull_back() of the backward, which `made` those gradients. `inputs` are what the forward
        saved, and then if `second_derivatives_read_gradients` the outputs' gradients."""
        self._first_order_only()

    def push_forward_backward(
        self, inputs: Arrays, options: Options, tangents: Arrays, made: Outputs
    ) -> Arrays:
        """push_forward() of the backward."""
        self._first_order_only()

    def _first_order_only(self) -> NoReturn:
        raise NotImplementedError(f"{self.name}: no second derivatives")


def _gradient_name(name: str) -> str:
    return f"*grad_{name[1:]}" if name[0] == "*" else f"grad_{name}"


class Backward(Function):
    """From what an operation saved and its outputs' gradients to its inputs' gradients.

    It may not see the inputs, so their shapes are in one more option, `wanted`. That is a flat list
    of integers, since PyTorch's schemas have no nested ones.
    """

    def __init__(self, forward: Operation) -> None:
        self.forward = forward
        produced = InputKind((*FLOAT_TYPES, "uint16", "int32", "int64"), optional=True)
        inputs = {
            name: forward.input_kinds.get(name.lstrip("*"), produced)
            for name in (*forward.inputs, *forward.outputs)
            if name.lstrip("*") in forward.saved
        }
        gradients = [_gradient_name(name) for name in forward.outputs]
        inputs |= dict.fromkeys(gradients, produced)
        if sum(name[0] == "*" for name in inputs) > 1:
            forward.check.fail("saved", "no list beside a list of outputs", ", ".join(inputs))
        wanted = OptionKind("SymInt[]", lambda check, name, value: value)
        super().__init__(
            f"{forward.name}_backward",
            forward.check,
            inputs,
            {**forward.option_kinds, "wanted": wanted},
            [_gradient_name(name) for name in forward.inputs],
            (*forward.saved, *(gradients if forward.second_derivatives_read_gradients else ())),
            constant=(),
        )

    def options_for(self, forward_options: Options, wanted: Outputs) -> Options:
        numbers: list[int] = []
        for output in wanted:
            if output is None:
                numbers.append(-1)
            else:
                shape, dtype, order = output
                numbers += (FLOAT_TYPES.index(dtype), len(shape), *shape, len(order), *order)
        return {**forward_options, "wanted": numbers}

    def describe(self, inputs: Arrays, options: Options) -> Outputs:
        numbers = iter(options["wanted"])
        outputs: list[Output | None] = []
        for dtype in numbers:
            if dtype < 0:
                outputs.append(None)
            else:
                shape = tuple(islice(numbers, int(next(numbers))))
                order = tuple(map(int, islice(numbers, int(next(numbers)))))
                outputs.append(Output(shape, FLOAT_TYPES[dtype], order))
        return outputs

    def gradient_order(self, input: Any, outputs: Outputs) -> Sequence[int]:
        return self.forward.gradient_order(input, outputs)

    def pull_back(
        self, saved: Arrays, options: Options, gradients: Arrays, wanted: Outputs
    ) -> Arrays:
        made, options = self.describe(saved, options), self._forward_options(options)
        return self.forward.pull_back_backward(saved, options, gradients, wanted, made)

    def push_forward(self, saved: Arrays, options: Options, tangents: Arrays) -> Arrays:
        made, options = self.describe(saved, options), self._forward_options(options)
        return self.forward.push_forward_backward(saved, options, tangents, made)

    def _forward_options(self, options: Options) -> Options:
        return {name: options[name] for name in self.forward.option_kinds}
