"""Every private part of PyTorch that mipgrad uses. None has a public equal that is as cheap."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

is_transformed = torch._C._are_functorch_transforms_active
dispatch_mode_count = torch._C._len_torch_dispatch_stack
is_tracing = torch._C._is_tracing
below_autograd = torch._C._AutoDispatchBelowAutograd
set_forward_mode = forward_ad._set_fwd_grad_enabled


def in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def is_functionalized() -> bool:
    """Whether the innermost transform is torch.func.functionalize. There must be a transform."""
    functorch = torch._C._functorch
    return functorch.peek_interpreter_stack().key() == functorch.TransformType.Functionalize


def current_stream(device_index: int) -> int:
    """A cudaStream_t. torch.cuda.current_stream() takes as long as the rest of a call."""
    return torch._C._cuda_getCurrentRawStream(device_index)


def is_reached(node: Any) -> bool:
    """Whether the running backward pass needs what flows to this node."""
    try:
        return node is not None and torch._C._will_engine_execute_node(node)
    except RuntimeError:  # Its answer for a leaf that autograd.grad() was asked about.
        return True


def bare_allocator(
    shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype, device: torch.device
) -> Callable[[], torch.Tensor]:
    """torch.empty_strided without the dispatcher, as compiled code allocates."""
    guards: Any = torch._C._dynamo.guards
    if device.type == "cpu":
        return functools.partial(guards._empty_strided_cpu, shape, strides, dtype)
    if torch.cuda.device_count() == 1:  # It allocates on the current device.
        return functools.partial(guards._empty_strided_cuda, shape, strides, dtype)
    return functools.partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)


def bare_apply(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """Function.apply without the Python that PyTorch wraps around both directions, which serves
    only torch.func and the name `vjp`."""
    function._backward_cls.apply = function.backward  # type: ignore[attr-defined]
    return super(torch.autograd.Function, function).apply  # type: ignore[misc, no-any-return]
