"""Pools outside torch.compile. They skip the dispatcher, which costs more than a small pool."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arrays import Shape
from .._cache import CAPACITY
from . import _gradients, _kernels
from ._kernels import Indices, Kernel
from ._layouts import pools_channels_last
from ._tensors import Form, form_of, is_plain
from ._windows import Pool, fits


class TilepoolPool(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, input: Tensor, kernel: Kernel, pool: Pool, channels_last: bool
    ) -> tuple[Tensor, ...]:
        results = kernel(input)
        ctx.source = pool, input.shape, channels_last
        ctx.save_for_backward(*results[1:])
        ctx.set_materialize_grads(False)  # or each backward would zero a gradient for the indices
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        pool, shape, channels_last = ctx.source
        indices = ctx.saved_tensors[0] if pool.is_max else None
        if grad is None:
            result = None
        elif _is_for_kernel(grad, indices):
            result = _kernels.pool_backward(grad, indices, pool, shape, channels_last)
        else:
            result = _gradients.pool_backward(grad, indices, pool, shape)
        return result, None, None, None


def _is_for_kernel(grad: Tensor, indices: Tensor | None) -> bool:
    if torch.compiler.is_compiling() or _gradients.will_be_differentiated(grad):
        return False
    return is_plain(grad) and (indices is None or is_plain(indices))


class TilepoolUnpool(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, indices: Tensor, shape: Shape, axes: int, channels_last: bool
    ) -> Tensor:
        ctx.axes = axes
        ctx.save_for_backward(indices)
        return _kernels.unpool(values, indices, shape, axes, channels_last)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (indices,) = ctx.saved_tensors
        return _gradients.unpool_backward(grad, indices, ctx.axes), None, None, None, None


@functools.lru_cache(CAPACITY)
def _prepare(pool: Pool, form: Form, indices: Indices, threads: int) -> tuple[Kernel, bool] | None:
    """All that depends on the form of a call, so that a repeated one costs a single look-up."""
    _, shape, strides = form
    if not fits(pool, shape):
        return None
    channels_last = pools_channels_last(pool, shape, strides, indices != "none")
    return _kernels.pool_kernel(pool, form, indices, channels_last, threads), channels_last


def pool(input: Tensor, pool: Pool, indices: Indices, needs_grad: bool) -> Sequence[Tensor] | None:
    prepared = _prepare(pool, form_of(input), indices, torch.get_num_threads())
    if prepared is None:
        return None
    kernel, channels_last = prepared
    if not needs_grad:
        return kernel(input)
    results: Sequence[Tensor] = TilepoolPool.apply(input, kernel, pool, channels_last)  # type: ignore[no-untyped-call]
    return results


def unpool(values: Tensor, indices: Tensor, shape: Shape, axes: int, channels_last: bool) -> Tensor:
    needs_grad = values.requires_grad and torch.is_grad_enabled()
    run: Any = TilepoolUnpool.apply if needs_grad else _kernels.unpool
    result: Tensor = run(values, indices, shape, axes, channels_last)
    return result
