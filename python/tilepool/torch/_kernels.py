"""Plans that read and write torch tensors, compiled once for each form of their arguments."""

import functools
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from .._arrays import Shape, as_tuple
from .._cache import CAPACITY
from .._pooling import IndexFormat
from .._value import Value
from ._layouts import dense_strides
from ._plan import TORCH_DTYPES, TensorPlan, placeholder
from ._tensors import Form, batched, form_of
from ._windows import Pool, pooled_shape, to_pooling

Indices: TypeAlias = Literal["none", "window", "plane"]


def make_kernel(
    name: str,
    build: Callable[..., Value | Sequence[Value]],
    inputs: Sequence[Form],
    shape: Shape,
    axes: int,
    channels_last: bool,
    threads: int,
) -> TensorPlan:
    """`build` takes and gives batched values. The results are dense, and all have this shape."""
    sources = [placeholder(form, axes + 2, channels_last) for form in inputs]
    results = as_tuple(build(*sources))
    strides = dense_strides(shape, axes, channels_last)
    forms = [(TORCH_DTYPES[each._node.traits.type], shape, strides) for each in results]
    return TensorPlan(sources, results, forms, threads, name)


def pool_kernel(
    pool: Pool, form: Form, indices: Indices, channels_last: bool, threads: int
) -> TensorPlan:
    _, shape, _ = form

    def build(x: Value) -> Value | Sequence[Value]:
        pooling = to_pooling(pool)
        return x.pool(pooling) if indices == "none" else x.pool_with_indices(pooling, indices)

    pooled = pooled_shape(pool, shape)
    return make_kernel(pool.name, build, [form], pooled, pool.axes, channels_last, threads)


@functools.lru_cache(CAPACITY)
def _backward_kernel(
    pool: Pool, forms: tuple[Form, ...], shape: Shape, channels_last: bool, threads: int
) -> TensorPlan:
    index_format: IndexFormat = "plane" if forms[-1][0] == torch.int64 else "window"

    def build(grad: Value, indices: Value | None = None) -> Value:
        source_shape = batched(shape, pool.axes)
        return grad.pool_backward(to_pooling(pool), source_shape, indices, index_format)

    name = f"{pool.name}_backward"
    return make_kernel(name, build, forms, shape, pool.axes, channels_last, threads)


@functools.lru_cache(CAPACITY)
def _unpool_kernel(
    forms: tuple[Form, Form], shape: Shape, axes: int, channels_last: bool, threads: int
) -> TensorPlan:
    def build(values: Value, indices: Value) -> Value:
        return values.max_unpool(indices, batched(shape, axes))

    return make_kernel(f"max_unpool{axes}d", build, forms, shape, axes, channels_last, threads)


def pool_backward(
    grad: Tensor, indices: Tensor | None, pool: Pool, shape: Shape, channels_last: bool
) -> Tensor:
    """The gradient of a source of this shape."""
    inputs = (grad,) if indices is None else (grad, indices)
    forms = tuple(map(form_of, inputs))
    return _backward_kernel(pool, forms, shape, channels_last, torch.get_num_threads())(*inputs)[0]


def unpool(values: Tensor, indices: Tensor, shape: Shape, axes: int, channels_last: bool) -> Tensor:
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
    kernel = _unpool_kernel(forms, shape, axes, channels_last, torch.get_num_threads())
    return kernel(values, indices)[0]
