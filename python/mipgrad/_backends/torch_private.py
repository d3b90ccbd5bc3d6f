"""Every private part of PyTorch that mipgrad uses. None has a public equal that is as cheap."""

from __future__ import annotations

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


def bare_apply(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """Function.apply without its own Python, which only serves torch.func."""
    return super(torch.autograd.Function, function).apply  # type: ignore[no-any-return]
