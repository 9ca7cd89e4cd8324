"""Pools of tensors: their plans, each compiled once for a form of call, and their autograd nodes.

They are not custom ops, whose dispatch costs more than a small pool.
"""

import functools
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor

from .._arrays import Shape
from .._cache import CAPACITY
from .._pooling import IndexFormat
from .._value import Value
from . import _costs, _gradients
from ._layouts import pools_channels_last
from ._plan import TensorPlan, pool_plan
from ._tensors import Form, batched, form_of, has_saved_tensors_hooks, is_plain, needs_gradient
from ._windows import Pool, fits, pooled_shape, to_pooling

_Indices: TypeAlias = Literal["none", "window", "plane"]

_Source: TypeAlias = tuple[Pool, Shape, bool, Tensor | None]
"""A pool, its input's shape, whether its gradient is channels-last, and an empty slice."""


def _forward_plan(
    pool: Pool, form: Form, indices: _Indices, channels_last: bool, threads: int
) -> TensorPlan:
    _, shape, _ = form

    def build(x: Value) -> Value | Sequence[Value]:
        pooling = to_pooling(pool)
        return x.pool(pooling) if indices == "none" else x.pool_with_indices(pooling, indices)

    pooled = pooled_shape(pool, shape)
    return pool_plan(pool.name, build, [form], pooled, pool.axes, channels_last, threads)


@functools.lru_cache(CAPACITY)
def _backward_plan(
    pool: Pool, forms: tuple[Form, ...], shape: Shape, channels_last: bool, threads: int
) -> TensorPlan:
    index_format: IndexFormat = "plane" if forms[-1][0] == torch.int64 else "window"

    def build(grad: Value, indices: Value | None = None) -> Value:
        source_shape = batched(shape, pool.axes)
        return grad.pool_backward(to_pooling(pool), source_shape, indices, index_format)

    name = f"{pool.name}_backward"
    return pool_plan(name, build, forms, shape, pool.axes, channels_last, threads)


@functools.lru_cache(CAPACITY)
def _unpool_plan(
    forms: tuple[Form, Form], shape: Shape, axes: int, channels_last: bool, threads: int
) -> TensorPlan:
    def build(values: Value, indices: Value) -> Value:
        return values.max_unpool(indices, batched(shape, axes))

    return pool_plan(f"max_unpool{axes}d", build, forms, shape, axes, channels_last, threads)


def _run_backward(
    grad: Tensor, indices: Tensor | None, pool: Pool, shape: Shape, channels_last: bool
) -> Tensor:
    """The gradient of a source of this shape."""
    inputs = (grad,) if indices is None else (grad, indices)
    forms = tuple(map(form_of, inputs))
    return _backward_plan(pool, forms, shape, channels_last, torch.get_num_threads())(*inputs)[0]


def _run_unpool(
    values: Tensor, indices: Tensor, shape: Shape, axes: int, channels_last: bool
) -> Tensor:
    # The library skips an index that is out of range, where PyTorch raises.
    in_memory_order = indices if indices.is_contiguous() else indices.movedim(-axes - 1, -1)
    least, greatest = map(int, torch.aminmax(in_memory_order))  # which copies any other order
    sizes = shape[-axes:]
    if least < 0 or greatest >= torch.Size(sizes).numel():
        raise RuntimeError(
            f"Found an invalid max index: {least if least < 0 else greatest} "
            f"(output volumes are of size {'x'.join(map(str, sizes))})"
        )
    forms = form_of(values), form_of(indices)
    plan = _unpool_plan(forms, shape, axes, channels_last, torch.get_num_threads())
    return plan(values, indices)[0]


def _saved_by_pytorch(pool: Pool, input: Tensor, indices: Sequence[Tensor]) -> list[Tensor]:
    """What PyTorch's own op saves for its backward, in its order.

    A checkpoint hands the tensors that its recomputation saves to the nodes of the first pass, by
    position. Modes and transforms may send only one of the two passes to PyTorch. So under
    saved-tensor hooks, which checkpoints are made of, tilepool saves the same.
    """
    if pool.is_mean:
        return []
    return [each.unsqueeze(-2) if pool.axes == 1 else each for each in (input, *indices)]


class TilepoolPool(torch.autograd.Function):
    """Adopts a pool's results. The indices are no output, or hooks would see their gradient."""

    @staticmethod
    def forward(
        ctx: Any, input: Tensor, results: list[Tensor], source: _Source, has_hooks: bool
    ) -> Tensor:
        ctx.source, ctx.has_hooks = source, has_hooks
        saved = _saved_by_pytorch(source[0], input, results[1:]) if has_hooks else results[1:]
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)  # PyTorch passes an undefined gradient on, too
        return results[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return None, None, None, None
        pool, shape, channels_last, input_slice = ctx.source
        indices = ctx.saved_tensors[-1] if pool.is_max else None
        if indices is not None and ctx.has_hooks and pool.axes == 1:
            indices = indices.squeeze(-2)
        run = _run_backward if _is_for_plan(grad, indices) else _gradients.pool_backward
        result = run(grad, indices, pool, shape, channels_last)
        return _gradients.depending_on(input_slice, result), None, None, None


def _is_for_plan(grad: Tensor, indices: Tensor | None) -> bool:
    if torch.compiler.is_compiling() or _gradients.will_be_differentiated(grad):
        return False
    return is_plain(grad) and (indices is None or is_plain(indices))


class TilepoolUnpool(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, indices: Tensor, shape: Shape, axes: int, channels_last: bool
    ) -> Tensor:
        ctx.axes = axes
        # It saves what PyTorch does, which unpools a row as a plane of one column.
        ctx.save_for_backward(indices.unsqueeze(-1) if axes == 1 else indices)
        return _run_unpool(values, indices, shape, axes, channels_last)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (saved,) = ctx.saved_tensors
        indices = saved.squeeze(-1) if ctx.axes == 1 else saved
        return _gradients.unpool_backward(grad, indices, ctx.axes), None, None, None, None


@functools.lru_cache(CAPACITY)
def _prepare(
    pool: Pool, form: Form, indices: _Indices, needs_grad: bool, threads: int
) -> tuple[TensorPlan, bool] | None:
    """All that depends on the form of a call, so that a repeated one costs a single look-up."""
    _, shape, strides = form
    if not fits(pool, shape):
        return None
    channels_last = pools_channels_last(pool, shape, strides, indices != "none")
    if not _costs.pool_gains(pool, form, channels_last, indices != "none", needs_grad):
        return None
    return _forward_plan(pool, form, indices, channels_last, threads), channels_last


def pool(input: Tensor, pool: Pool, return_indices: bool) -> Any:
    needs_grad = needs_gradient(input)
    has_hooks = needs_grad and has_saved_tensors_hooks()
    indices: _Indices = "plane" if return_indices else "none"
    if needs_grad and pool.is_max and not return_indices:
        indices = "plane" if has_hooks else "window"  # hooks see what PyTorch saves
    prepared = _prepare(pool, form_of(input), indices, needs_grad, torch.get_num_threads())
    if prepared is None:
        return None
    plan, channels_last = prepared
    results = plan(input)
    result = results[0]
    if needs_grad:
        source = pool, input.shape, channels_last, _gradients.empty_slice(input, pool)
        result = TilepoolPool.apply(input, results, source, has_hooks)  # type: ignore[no-untyped-call]
    return (result, results[1]) if return_indices else result


def unpool(values: Tensor, indices: Tensor, shape: Shape, axes: int, channels_last: bool) -> Tensor:
    run: Any = TilepoolUnpool.apply if needs_gradient(values) else _run_unpool
    result: Tensor = run(values, indices, shape, axes, channels_last)
    return result
