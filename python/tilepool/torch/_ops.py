"""Pools as custom ops, which torch.compile keeps in its graphs.

The layout of a result is an argument, so it holds whatever strides the compiler gives the input.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey, _SetExcludeDispatchKeyGuard
from torch._library.custom_ops import CustomOpDef

from .._arrays import Shape
from . import _gradients, _kernels
from ._kernels import Indices
from ._layouts import dense_strides, pools_channels_last
from ._tensors import aligned, form_of
from ._windows import Pool, fits, index_dtype, pooled_shape

_POOL_FIELDS = (
    "bool is_max, int axes, SymInt[] kernel, SymInt[] stride, SymInt[] padding, SymInt[] dilation, "
    "bool ceil_mode, bool count_include_pad, SymInt? divisor, SymInt[] output_size"
)


def _to_pool(fields: Sequence[Any]) -> Pool:
    return Pool._make(tuple(field) if isinstance(field, list) else field for field in fields)


def _empty(like: Tensor, shape: Sequence[int], axes: int, channels_last: bool) -> Tensor:
    return like.new_empty_strided(shape, dense_strides(tuple(shape), axes, channels_last))


def _run_pool(input: Tensor, indices: Indices, channels_last: bool, *fields: Any) -> list[Tensor]:
    input = aligned(input)
    form, threads = form_of(input), torch.get_num_threads()
    return _kernels.pool_kernel(_to_pool(fields), form, indices, channels_last, threads)(input)


def _fake_pool(input: Tensor, indices: Indices, channels_last: bool, *fields: Any) -> list[Tensor]:
    pool = _to_pool(fields)
    values = _empty(input, pooled_shape(pool, input.shape), pool.axes, channels_last)
    if indices == "none":
        return [values]
    dtype = index_dtype(pool, input.shape, indices)
    return [values, values.new_empty_strided(values.shape, values.stride(), dtype=dtype)]


def _run_pool_backward(
    grad: Tensor, indices: Tensor | None, shape: list[int], channels_last: bool, *fields: Any
) -> Tensor:
    grad, indices = aligned(grad), None if indices is None else aligned(indices)
    return _kernels.pool_backward(grad, indices, _to_pool(fields), tuple(shape), channels_last)


def _fake_pool_backward(
    grad: Tensor, indices: Tensor | None, shape: list[int], channels_last: bool, *fields: Any
) -> Tensor:
    return _empty(grad, shape, _to_pool(fields).axes, channels_last)


def _save_for_pool(ctx: Any, inputs: Sequence[Any], output: list[Tensor]) -> None:
    input, _, channels_last, *fields = inputs
    ctx.source = _to_pool(fields), input.shape, channels_last
    # PyTorch calls this with autograd switched off, in two ways.
    with torch.enable_grad(), _SetExcludeDispatchKeyGuard(DispatchKey.AutogradFunctionality, False):
        ctx.input_slice = _gradients.empty_slice(input, ctx.source[0])
    ctx.save_for_backward(*output[1:])


def _differentiate_pool(ctx: Any, grads: list[Tensor]) -> tuple[Any, ...]:
    pool, shape, channels_last = ctx.source
    indices = ctx.saved_tensors[0] if pool.is_max else None
    if _gradients.will_be_differentiated(grads[0]):
        result = _gradients.pool_backward(grads[0], indices, pool, shape, channels_last)
    else:
        result = pool_backward_op(grads[0], indices, shape, channels_last, *pool)
    result = _gradients.depending_on(ctx.input_slice, result)
    # An empty list counts as a list of tensors, and takes a list of gradients.
    return result, None, None, *([] if field == () else None for field in pool)


def _run_unpool(
    values: Tensor, indices: Tensor, shape: list[int], axes: int, channels_last: bool
) -> Tensor:
    return _kernels.unpool(aligned(values), aligned(indices), tuple(shape), axes, channels_last)


def _fake_unpool(
    values: Tensor, indices: Tensor, shape: list[int], axes: int, channels_last: bool
) -> Tensor:
    return _empty(values, shape, axes, channels_last)


def _save_for_unpool(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    _, indices, _, ctx.axes, _ = inputs
    ctx.save_for_backward(indices)


def _differentiate_unpool(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (indices,) = ctx.saved_tensors
    return _gradients.unpool_backward(grad, indices, ctx.axes), None, None, None, None


def _define(name: str, schema: str, run: Any, fake: Any) -> CustomOpDef:
    op: CustomOpDef = torch.library.custom_op(
        f"tilepool::{name}", run, mutates_args=(), device_types="cpu", schema=schema
    )
    op.register_fake(fake)
    return op


pool_op = _define(
    "pool",
    f"(Tensor input, str indices, bool channels_last, {_POOL_FIELDS}) -> Tensor[]",
    _run_pool,
    _fake_pool,
)
pool_backward_op = _define(
    "pool_backward",
    f"(Tensor grad, Tensor? indices, SymInt[] shape, bool channels_last, {_POOL_FIELDS}) -> Tensor",
    _run_pool_backward,
    _fake_pool_backward,
)
unpool_op = _define(
    "unpool",
    "(Tensor values, Tensor indices, SymInt[] shape, int axes, bool channels_last) -> Tensor",
    _run_unpool,
    _fake_unpool,
)
pool_op.register_autograd(_differentiate_pool, setup_context=_save_for_pool)
unpool_op.register_autograd(_differentiate_unpool, setup_context=_save_for_unpool)


def pool(input: Tensor, pool: Pool, indices: Indices) -> Sequence[Tensor] | None:
    shape: Shape = tuple(input.shape)
    if not fits(pool, shape):
        return None
    if indices == "window" and pool.output_size:
        indices = "plane"  # the type of adaptive window indices would tie the graph to one shape
    channels_last = pools_channels_last(pool, shape, input.stride(), indices != "none")
    results: Sequence[Tensor] = pool_op(input, indices, channels_last, *pool)
    return results
