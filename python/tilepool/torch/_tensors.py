"""Which tensors tilepool may read, and how it sees them."""

from typing import TypeAlias

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet, _dispatch_keys, _dispatch_tls_local_include_set
from torch.autograd import forward_ad
from torch.overrides import _get_current_function_mode_stack, has_torch_function_unary
from torch.utils._device import DeviceContext

from .._arrays import Shape

Form: TypeAlias = tuple[torch.dtype, Shape, Shape]
"""A tensor's dtype, shape and strides."""

FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)

# The key of override_pooling. Nobody can add a key, and this is the one for a mode that PyTorch
# leaves without kernels. It comes before autograd, autocast and torch.func.
OVERRIDE_KEY_NAME = "TESTING_ONLY_GenericMode"
OVERRIDE_KEY = torch._C._dispatch_key_parse(OVERRIDE_KEY_NAME)

_CLASSES = (Tensor, torch.nn.Parameter)
_ORDINARY_KEYS = (
    DispatchKeySet(DispatchKey.CPU)
    | DispatchKeySet(DispatchKey.AutogradCPU)
    | DispatchKeySet(DispatchKey.AutocastCPU)
    | DispatchKeySet(DispatchKey.ADInplaceOrView)
    | DispatchKeySet(DispatchKey.BackendSelect)
    | DispatchKeySet(OVERRIDE_KEY)
)
_OTHER_KEYS = ~_ORDINARY_KEYS.raw_repr()


def _has_function_mode() -> bool:
    """The mode behind set_default_device does not count: it changes only factory functions."""
    modes = _get_current_function_mode_stack()  # type: ignore[no-untyped-call]
    return any(type(mode) is not DeviceContext for mode in modes)


def _is_aligned(tensor: Tensor) -> bool:
    return tensor.data_ptr() % tensor.element_size() == 0


def aligned(tensor: Tensor) -> Tensor:
    """A compiled graph must copy a misaligned tensor, since it was traced with no addresses."""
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


def needs_gradient(tensor: Tensor) -> bool:
    """Inference mode turns autograd off by its key, even inside torch.enable_grad."""
    if not (tensor.requires_grad and torch.is_grad_enabled()):
        return False
    return not torch._C._dispatch_tls_is_dispatch_key_excluded(DispatchKey.AutogradFunctionality)


def has_saved_tensors_hooks() -> bool:
    return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def form_of(tensor: Tensor) -> Form:
    return tensor.dtype, tensor.shape, tensor.stride()


def batched(shape: Shape, axes: int) -> Shape:
    return (1, *shape)[-axes - 2 :]
