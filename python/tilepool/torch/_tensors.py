"""Which tensors tilepool may read, and how it sees them."""

from typing import TypeAlias

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet, _dispatch_keys, _dispatch_tls_local_include_set
from torch.autograd import forward_ad
from torch.overrides import _get_current_function_mode_stack, has_torch_function_unary
from torch.utils._device import DeviceContext

from .._arrays import Shape
from . import _guards

Form: TypeAlias = tuple[torch.dtype, Shape, Shape]
"""A tensor's dtype, shape and strides."""

FLOATS = (torch.float32, torch.bfloat16, torch.float16)

_CLASSES = (Tensor, torch.nn.Parameter)
_ORDINARY_KEYS = (
    DispatchKeySet(DispatchKey.CPU)
    | DispatchKeySet(DispatchKey.AutogradCPU)
    | DispatchKeySet(DispatchKey.AutocastCPU)
    | DispatchKeySet(DispatchKey.ADInplaceOrView)
    | DispatchKeySet(DispatchKey.BackendSelect)
)
_OTHER_KEYS = ~_ORDINARY_KEYS.raw_repr()


def _has_function_mode() -> bool:
    """The mode behind set_default_device does not count: it changes only factory functions."""
    modes = _get_current_function_mode_stack()  # type: ignore[no-untyped-call]
    return any(type(mode) is not DeviceContext for mode in modes)


def _is_aligned(tensor: Tensor) -> bool:
    return tensor.data_ptr() % tensor.element_size() == 0


def aligned(tensor: Tensor) -> Tensor:
    """For the custom ops, whose graph was traced with no addresses."""
    return tensor if _is_aligned(tensor) else tensor.clone()


def is_plain(tensor: Tensor) -> bool:
    """Whether its values are the host memory at data_ptr, and nothing is watching its ops.

    Every exception has a dispatch key: devices, layouts, lazy negation and zeros, torch.func's
    wrappers, dispatch modes and tracers. So one that PyTorch adds later is refused too.
    """
    if type(tensor) not in _CLASSES or (has_torch_function_unary(tensor) and _has_function_mode()):
        return False
    keys = _dispatch_keys(tensor).raw_repr() | _dispatch_tls_local_include_set().raw_repr()
    return not keys & _OTHER_KEYS and forward_ad._current_level < 0 and _is_aligned(tensor)


def will_be_plain(tensor: Tensor) -> bool:
    """The same, for a tensor that is being traced. An exported program keeps PyTorch's own ops.

    So does a graph under saved-tensor hooks. A checkpoint may recompute it in another mode, and the
    compiler would not save the same tensors for PyTorch's ops as for tilepool's.
    """
    return (
        type(tensor) in _CLASSES
        and not _has_function_mode()  # first, or it would see the queries below
        and tensor.device.type == "cpu"
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and not _guards.is_exporting
        and not _guards.has_saved_tensors_hooks
        and not torch._C._are_functorch_transforms_active()
        and forward_ad._current_level < 0
    )


def form_of(tensor: Tensor) -> Form:
    return tensor.dtype, tensor.shape, tensor.stride()


def batched(shape: Shape, axes: int) -> Shape:
    return (1, *shape)[-axes - 2 :]
