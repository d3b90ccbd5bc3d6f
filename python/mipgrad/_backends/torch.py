"""PyTorch: autograd, torch.func and torch.compile around the core's operations.

Each operation is registered as torch.ops.mipgrad.<name>, which is what tracers and tensor
subclasses see. That route costs several times a small operation's work, so eager calls on plain
tensors go straight to the core.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils import dlpack

from mipgrad._backends.base import Backend, cpu_context, cuda_context
from mipgrad._native import Context, InvalidArgument, OutOfDeviceMemory

if TYPE_CHECKING:
    from mipgrad._operations.base import Arrays, Operation, Options

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}

to_dlpack = dlpack.to_dlpack  # type: ignore[attr-defined]
_is_compiling = torch.compiler.is_compiling
_is_transformed = torch._C._are_functorch_transforms_active
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_deterministic = torch.are_deterministic_algorithms_enabled
_is_tracing = torch._C._is_tracing
_is_grad_enabled = torch.is_grad_enabled
_thread_count = torch.get_num_threads


class PyTorch(Backend):
    array_type = Tensor
    array_name = "a PyTorch tensor"

    def __init__(self) -> None:
        self._library = torch.library.Library("mipgrad", "DEF")

    def register(self, operation: Operation) -> None:
        def compute(inputs: Arrays, *options: Any) -> list[Tensor]:
            return list(self._compute(operation, inputs, options))

        def allocate(inputs: Arrays, *options: Any) -> list[Tensor]:
            devices = {str(tensor.device) for tensor in inputs if tensor is not None}
            if len(devices) > 1:
                raise InvalidArgument(f"{name}: expected one device, got {sorted(devices)}")
            return list(operation.allocate(self, inputs, options))

        def differentiate(inputs: Arrays, *options: Any) -> list[Tensor]:
            if not _is_differentiated(inputs):
                return list(_below_autograd(operation, inputs, options))
            return list(_Node.apply((self, operation, options, _below_autograd), *inputs))

        name = operation.name
        schema = f"{name}(Tensor?[] inputs, {operation.schema}) -> Tensor[]"
        self._library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        self._library.impl(name, compute, "CPU")
        self._library.impl(name, compute, "CUDA")
        self._library.impl(name, differentiate, "Autograd")
        torch.library.register_fake(f"mipgrad::{name}", allocate, lib=self._library)

    def run(self, operation: Operation, inputs: Arrays, options: Options) -> Arrays:
        if _is_compiling():
            return _dispatch(operation, inputs, options)
        if _is_transformed():
            return _TransformedNode.apply(_Call(self, operation, options), *inputs)  # type: ignore[no-any-return]
        if _dispatch_modes() or _is_tracing():
            return _dispatch(operation, inputs, options)
        for tensor in inputs:
            if tensor is not None and (type(tensor) not in _PLAIN_TYPES or tensor.is_meta):
                return _dispatch(operation, inputs, options)
        if _is_differentiated(inputs):
            return _apply_node((self, operation, options, self._compute), *inputs)
        return self._compute(operation, inputs, options)

    def _compute(self, operation: Operation, inputs: Arrays, options: Options) -> Arrays:
        outputs = operation.allocate(self, inputs, options)
        arguments = (operation, self.context(outputs[0]), inputs, outputs, options)
        try:
            _fill(*arguments)
        except OutOfDeviceMemory:
            torch.cuda.empty_cache()  # PyTorch may be holding on to what our scratch memory needs.
            _fill(*arguments)
        return outputs

    def context(self, array: Any) -> Context:
        if not array.is_cuda:
            return cpu_context(_thread_count())
        index = array.get_device()
        context = cuda_context(index).on_stream(torch._C._cuda_getCurrentRawStream(index))
        return context.with_deterministic() if _is_deterministic() else context

    def empty(
        self, like: Any, shape: Sequence[int], channels_last: bool = False, indices: bool = False
    ) -> Any:
        if not channels_last and not indices:
            return like.new_empty(*shape)
        layout = _CHANNELS_LAST[len(shape)] if channels_last else torch.contiguous_format
        dtype = torch.int64 if indices else like.dtype
        return torch.empty(shape, dtype=dtype, device=like.device, memory_format=layout)

    empty_like = staticmethod(torch.empty_like)  # type: ignore[assignment]

    def scalar(self, like: Any, value: float) -> Any:
        return like.new_full((), value)

    def broadcast_to(self, array: Any, shape: Sequence[int]) -> Any:
        return array.expand(shape)

    def is_channels_last(self, array: Any) -> bool:
        return bool(array.ndim >= 4 and not array.is_contiguous() and array.stride(1) == 1)

    def truncate(self, size: float) -> int:
        return torch.sym_int(size)  # type: ignore[no-any-return]

    def records_gradient(self, array: Any) -> bool:
        return bool(array.requires_grad and torch.is_grad_enabled())

    def autocast_device(self, array: Any) -> str | None:
        device = "cuda" if array.is_cuda else "cpu"
        return device if torch.is_autocast_enabled(device) else None

    def widened(self, array: Any) -> Any:
        return array.float() if array.dtype in (torch.float16, torch.bfloat16) else array


def _export(tensors: Arrays) -> list[Any]:
    """DLPack knows nothing of PyTorch's lazy negation and zeros, so those are written out."""
    capsules: list[Any] = []
    for tensor in tensors:
        if tensor is not None:
            lazy = tensor.is_neg() or tensor._is_zerotensor()
            tensor = to_dlpack(tensor.clone() if lazy else tensor)
        capsules.append(tensor)
    return capsules


def _fill(
    operation: Operation, context: Context, inputs: Arrays, outputs: Arrays, options: Options
) -> None:
    operation.compute(context, _export(inputs), [*map(to_dlpack, outputs)], *options)


def _is_differentiated(tensors: Arrays) -> bool:
    if _is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return forward_ad._current_level >= 0


def _dispatch(operation: Operation, inputs: Arrays, options: Options) -> Arrays:
    return getattr(torch.ops.mipgrad, operation.name).default(list(inputs), *options)  # type: ignore[no-any-return]


def _below_autograd(operation: Operation, inputs: Arrays, options: Options) -> Arrays:
    with torch._C._AutoDispatchBelowAutograd():
        return _dispatch(operation, inputs, options)


def _is_reached(node: Any) -> bool:
    """Whether the running backward pass needs what flows to this node."""
    try:
        return node is not None and torch._C._will_engine_execute_node(node)
    except RuntimeError:  # Its answer for a leaf that autograd.grad() was asked about.
        return True


def _remember(ctx: Any, call: Any, inputs: Arrays, outputs: Arrays) -> None:
    ctx.call = call
    ctx.set_materialize_grads(False)
    saved = call[1].saved(inputs, outputs)
    ctx.has_saved = bool(saved)
    if saved:
        ctx.save_for_backward(*saved)
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(*saved)


class _Node(torch.autograd.Function):
    """Any operation in autograd's graph. `call` is (backend, operation, options, compute)."""

    @staticmethod
    def forward(ctx: Any, call: Any, *inputs: Tensor | None) -> tuple[Tensor, ...]:
        _, operation, options, compute = call
        outputs = tuple(compute(operation, inputs, options))
        _remember(ctx, call, inputs, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        backend, operation, options, _ = ctx.call
        wanted = ctx.needs_input_grad[1:]
        if gradients[0] is None and all(gradient is None for gradient in gradients):
            return (None,) * (1 + len(wanted))
        # A node that saved nothing, such as a pyramid's, can serve any number of backward passes.
        saved = ctx.saved_tensors if ctx.has_saved else ()
        try:
            return None, *operation.pull_back(backend, saved, options, gradients, wanted)
        except NotImplementedError:
            # The missing derivative may be one that this pass has no use for, as in hvp().
            nodes = (node for node, _ in ctx.next_functions)
            wanted = [t is not None and _is_reached(next(nodes)) for t in saved]
            return None, *operation.pull_back(backend, saved, options, gradients, wanted)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        backend, operation, options, _ = ctx.call
        saved = ctx.saved_tensors if ctx.has_saved else ()
        # PyTorch turns forward mode off here, which would lose an outer jvp's tangents.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [t if t is None else forward_ad.unpack_dual(t).primal for t in saved]
            return tuple(operation.push_forward(backend, primals, options, tangents))


# Function.apply's own Python only serves torch.func, which run() has already ruled out.
_apply_node: Callable[..., Arrays] = super(torch.autograd.Function, _Node).apply


class _Call:
    """A call as one opaque argument: torch.func would take a tuple apart."""

    def __init__(self, backend: Backend, operation: Operation, options: Options) -> None:
        self.parts = (backend, operation, options, None)
        self.run = functools.partial(backend.run, operation, options=options)


class _TransformedNode(_Node):
    """The same under torch.func, whose form of a Function is slower to call."""

    @staticmethod
    def forward(call: _Call, *inputs: Tensor | None) -> tuple[Tensor, ...]:  # type: ignore[override]
        return tuple(call.run(inputs))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _remember(ctx, inputs[0].parts, inputs[1:], output)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *arguments: Any) -> tuple[tuple[Tensor, ...], int]:
        call, *inputs = arguments
        mapped = list(zip(inputs, in_dims[1:], strict=True))
        results = [
            call.run([t if axis is None else t.select(axis, i) for t, axis in mapped])
            for i in range(info.batch_size)
        ]
        return tuple(torch.stack(outputs) for outputs in zip(*results, strict=True)), 0
