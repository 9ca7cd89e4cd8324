"""Plans that read and write torch tensors, compiled once for each form of their arguments."""

import functools
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from .._arrays import Shape
from .._cache import CAPACITY
from .._node import source
from .._plan import Plan
from .._pooling import IndexFormat
from .._value import Value
from ._layouts import dense_strides
from ._tensors import Form, batched, describe, form_of
from ._threads import device_with
from ._windows import Pool, index_dtype, pooled_shape, to_pooling

Indices: TypeAlias = Literal["none", "window", "plane"]


class Kernel:
    """A plan that makes a dense tensor of its first input's dtype, and perhaps indices like it."""

    def __init__(
        self,
        build: Callable[..., Value | Sequence[Value]],
        inputs: Sequence[Form],
        shape: Shape,
        axes: int,
        channels_last: bool,
        threads: int,
        index_dtype: torch.dtype | None = None,
    ) -> None:
        self._shape, self._index_dtype = tuple(shape), index_dtype
        self._strides = dense_strides(shape, axes, channels_last)
        sources = [Value(source(describe(form, axes, channels_last))) for form in inputs]
        dtypes = [inputs[0][0]] if index_dtype is None else [inputs[0][0], index_dtype]
        out = [describe((dtype, shape, self._strides), axes, channels_last) for dtype in dtypes]
        self._plan = Plan.__new__(Plan)
        self._plan._compile(sources, build(*sources), out, device_with(threads))

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        """The inputs must be plain, and have the forms that it was made for."""
        first = inputs[0]
        results = [first.new_empty_strided(self._shape, self._strides)]
        if self._index_dtype is not None:
            dtype = self._index_dtype
            results.append(first.new_empty_strided(self._shape, self._strides, dtype=dtype))
        addresses: tuple[int, ...] = ()
        for tensor in (*inputs, *results):  # quicker than map or a comprehension, for so few
            addresses += (tensor.data_ptr(),)
        self._plan._run_at(addresses)
        return results


@functools.lru_cache(CAPACITY)
def pool_kernel(
    pool: Pool, form: Form, indices: Indices, channels_last: bool, threads: int
) -> Kernel:
    _, shape, _ = form

    def build(x: Value) -> Value | Sequence[Value]:
        pooling = to_pooling(pool)
        return x.pool(pooling) if indices == "none" else x.pool_with_indices(pooling, indices)

    dtype = None if indices == "none" else index_dtype(pool, shape, indices)
    pooled = pooled_shape(pool, shape)
    return Kernel(build, [form], pooled, pool.axes, channels_last, threads, dtype)


@functools.lru_cache(CAPACITY)
def _backward_kernel(
    pool: Pool, forms: tuple[Form, ...], shape: Shape, channels_last: bool, threads: int
) -> Kernel:
    index_format: IndexFormat = "plane" if forms[-1][0] == torch.int64 else "window"

    def build(grad: Value, indices: Value | None = None) -> Value:
        source_shape = batched(shape, pool.axes)
        return grad.pool_backward(to_pooling(pool), source_shape, indices, index_format)

    return Kernel(build, forms, shape, pool.axes, channels_last, threads)


@functools.lru_cache(CAPACITY)
def _unpool_kernel(
    forms: tuple[Form, Form], shape: Shape, axes: int, channels_last: bool, threads: int
) -> Kernel:
    def build(values: Value, indices: Value) -> Value:
        return values.max_unpool(indices, batched(shape, axes))

    return Kernel(build, forms, shape, axes, channels_last, threads)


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
