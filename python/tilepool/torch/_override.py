"""Takes the calls of ATen's pools in PyTorch's dispatcher, as autocast takes its ops.

The kernels sit on a dispatch key that a thread switches on for itself. Every other op falls through
that key at no cost. A function mode would run Python for each op, and turn off the fused paths of
attention; and patches would miss the names that a module has already imported.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, _ops
from torch._C import (
    DispatchKeySet,
    _dispatch_tls_is_dispatch_key_included,
    _dispatch_tls_set_dispatch_key_included,
    _ExcludeDispatchKeyGuard,
)
from torch.library import Library, fallthrough_kernel
from torch.utils._contextlib import _DecoratorContextManager

from ._routing import pool, takes, unpool_to, untraced
from ._tensors import OVERRIDE_KEY, OVERRIDE_KEY_NAME
from ._windows import adaptive, sliding

_KEYS = DispatchKeySet(OVERRIDE_KEY)

# These take the arguments of ATen's ops, of which the dispatcher drops the last that are defaults.


def _max_pool(
    axes: int,
    return_indices: bool,
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] | int = 0,
    dilation: Sequence[int] | int = 1,
    ceil_mode: bool = False,
) -> Any:
    windows = sliding(True, axes, kernel_size, stride, padding, dilation, ceil_mode)
    return pool(input, windows, return_indices)


def _avg_pool(
    axes: int,
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] | int = 0,
    ceil_mode: bool = False,
    *counting: Any,
) -> Any:
    return pool(input, sliding(False, axes, kernel_size, stride, padding, 1, ceil_mode, *counting))


def _adaptive_pool(axes: int, is_max: bool, input: Tensor, output_size: Sequence[int]) -> Any:
    return pool(input, adaptive(is_max, axes, output_size, input.shape), is_max)


def _unpool(
    axes: int, input: Tensor, indices: Tensor, output_size: Sequence[int], *windows: Sequence[int]
) -> Tensor | None:
    """The 3d op also takes a stride and a padding, which it only checks."""
    if windows:
        stride, padding = windows
        if not (len(stride) == len(padding) == axes and min(stride) > 0):
            return None
    return unpool_to(input, indices, axes, output_size)


def _routes() -> Iterator[tuple[str, Callable[..., Any]]]:
    for axes in (1, 2, 3):
        yield f"max_pool{axes}d", functools.partial(_max_pool, axes, False)
        yield f"max_pool{axes}d_with_indices", functools.partial(_max_pool, axes, True)
        yield f"avg_pool{axes}d", functools.partial(_avg_pool, axes)
        yield f"adaptive_max_pool{axes}d", functools.partial(_adaptive_pool, axes, True)
        yield f"adaptive_avg_pool{axes}d", functools.partial(_adaptive_pool, axes, False)
    yield "max_unpool2d", functools.partial(_unpool, 2)  # PyTorch's max_unpool1d calls it too
    yield "max_unpool3d", functools.partial(_unpool, 3)


def _kernel(op: Callable[..., Any], route: Callable[..., Any]) -> Callable[..., Any]:
    @untraced
    def kernel(input: Tensor, *arguments: Any) -> Any:
        result = route(input, *arguments) if takes(input) else None
        if result is not None:
            return result
        with _ExcludeDispatchKeyGuard(_KEYS):
            return op(input, *arguments)

    return kernel


def _register() -> list[Library]:
    library: Any = Library  # whose methods have no types
    others, pools = library("_", "IMPL"), library("aten", "IMPL")
    others.fallback(fallthrough_kernel, OVERRIDE_KEY_NAME)
    for name, route in _routes():
        pools.impl(name, _kernel(getattr(torch.ops.aten, name).default, route), OVERRIDE_KEY_NAME)
    # Operators such as torch.cond dispatch in Python, each by a table of its own.
    _ops._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(OVERRIDE_KEY)
    for operator in _ops._higher_order_ops.values():
        operator.fallthrough(OVERRIDE_KEY)  # type: ignore[no-untyped-call]
    return [others, pools]


# The dispatcher's tables must not change while other threads run ops, as they may at a first use.
# After a reload or a second import, the first one's kernels still serve.
if not torch._C._dispatch_has_backend_fallback(OVERRIDE_KEY):
    _libraries = _register()


class override_pooling(_DecoratorContextManager):
    """Sends this thread's eager calls of PyTorch's pools to tilepool, whoever makes them.

    It nests, and `@override_pooling()` decorates a function or a generator.
    """

    # PyTorch's guard for a key points into the thread that entered it, which a generator that is
    # suspended inside the block may outlive.

    def __init__(self) -> None:
        self._is_outermost: list[bool] = []

    def __enter__(self) -> None:
        if not torch.compiler.is_dynamo_compiling():
            self._is_outermost.append(not _dispatch_tls_is_dispatch_key_included(OVERRIDE_KEY))
            _dispatch_tls_set_dispatch_key_included(OVERRIDE_KEY, True)

    def __exit__(self, *exception: object) -> None:
        if self._is_outermost and self._is_outermost.pop():
            _dispatch_tls_set_dispatch_key_included(OVERRIDE_KEY, False)
