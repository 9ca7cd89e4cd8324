"""One call for each op: arrays in, NumPy arrays out. Dask's arrays give lazy ones.

A window spans `axes`: by default those after N and C, or all of a row or a plane.
"""

import copy
import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arithmetic import elements_of
from ._arrays import Array, Shape, as_array, copy_out, is_dask, is_ready, readable
from ._axes import apply_along
from ._cache import Outputs, call
from ._chunks import refuse_out
from ._device import Device
from ._errors import InvalidArgumentError, names_errors
from ._folding import window_axes
from ._fuse import run_lazily
from ._literals import literal_key
from ._node import MAX_RANK
from ._pooling import Border, Padding, Pooling, Sizes, pool_settings
from ._types import DTYPES, type_of
from ._value import Value
from ._views import Axes, Reduction, check_axes, integers


def _key(options: tuple[Any, ...]) -> Hashable:
    """It is None if an option might hide a mutable state."""
    literals = literal_key(options)
    if literals is not None:
        return literals
    parts = [
        (each.dtype, each.shape, each.tobytes()) if is_ready(each) else literal_key((each,))
        for each in options
    ]
    return None if None in parts else tuple(parts)


def _dtype_name(dtype: DTypeLike | None) -> str | None:
    return None if dtype is None else str(DTYPES[type_of(dtype)].name)


def _in_order(
    method: Callable[..., Outputs], options: tuple[Any, ...], order: Shape, *values: Value
) -> Outputs:
    axes = tuple(2 + order.index(axis) for axis in range(len(order)))
    return method(*values, axes if len(axes) > 1 else None, *options)


def _window(
    method: Callable[..., Outputs],
    arrays: tuple[Array, ...],
    axes: Axes | None,
    options: tuple[Any, ...],
    out: Array | None,
    device: Device | None,
    ordered: bool = False,
) -> Any:
    """Runs `method(*values, axes, *options)`."""
    x = arrays[0]
    if axes is None and is_ready(x) and 3 <= x.ndim <= MAX_RANK and len(arrays) == 1:
        return call(method, arrays, (None, *options), out, device)
    arrays = tuple(map(readable, arrays))
    is_symbolic = any(isinstance(each, Value) or is_dask(each) for each in arrays)
    if axes is None and not is_symbolic and 3 <= getattr(arrays[0], "ndim", 3) <= MAX_RANK:
        return call(method, arrays, (None, *options), out, device)
    arrays = tuple(map(as_array, arrays))
    if any(map(is_dask, arrays)):  # the caller may change its weights before the chunks run
        options = copy.deepcopy(options)
    key = _key(options)
    return apply_along(
        functools.partial(_in_order, method, options),
        arrays,
        window_axes(arrays[0].ndim, axes),
        key=key and (method, key),
        out=out,
        device=device,
        ordered=ordered,
    )


def _pool(
    x: Array,
    settings: tuple[Any, ...],
    return_indices: bool,
    axes: Axes | None,
    out: Array | None,
    device: Device | None,
) -> Any:
    if not return_indices:
        return _window(Value._pool, (x,), axes, settings, out, device)
    return _window(Value._pool_with_indices, (x,), axes, ("plane", *settings), out, device, True)


@names_errors
def max_pool(
    x: Array,
    kernel: Sizes | None = None,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    border: Border | None = None,
    border_value: float = 0,
    footprint: ArrayLike | None = None,
    return_indices: bool = False,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """With `return_indices`, a pair: the maxima, and their int64 places in their planes."""
    settings = "max", kernel, stride, padding, dilation, ceil_mode, border, border_value, footprint
    return _pool(x, settings, return_indices, axes, out, device)


@names_errors
def min_pool(
    x: Array,
    kernel: Sizes | None = None,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    border: Border | None = None,
    border_value: float = 0,
    footprint: ArrayLike | None = None,
    return_indices: bool = False,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """With `return_indices`, a pair: the minima, and their int64 places in their planes."""
    settings = "min", kernel, stride, padding, dilation, ceil_mode, border, border_value, footprint
    return _pool(x, settings, return_indices, axes, out, device)


@names_errors
def sum_pool(
    x: Array,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    border: Border | None = None,
    border_value: float = 0,
    dtype: DTypeLike | None = None,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Integers give int32 by default, or int64 where a window could overflow that."""
    windows = kernel, stride, padding, dilation, ceil_mode, border, border_value
    return _pool(x, pool_settings("sum", *windows, dtype=dtype), False, axes, out, device)


@names_errors
def avg_pool(
    x: Array,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    border: Border | None = None,
    border_value: float = 0,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    windows = kernel, stride, padding, dilation, ceil_mode, border, border_value
    settings = pool_settings("avg", *windows, count_include_pad=count_include_pad)
    return _pool(x, settings, False, axes, out, device)


@names_errors
def lp_pool(
    x: Array,
    p: float,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    border: Border | None = None,
    border_value: float = 0,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The p-norm of each window. An infinite p gives the largest magnitude."""
    windows = kernel, stride, padding, dilation, ceil_mode, border, border_value
    return _pool(x, pool_settings("lp", *windows, p=p), False, axes, out, device)


@names_errors
def pool(
    x: Array,
    pooling: Pooling,
    *,
    return_indices: bool = False,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Any pool, with the settings that the other functions lack too."""
    return _pool(x, pooling._settings, return_indices, axes, out, device)


@names_errors
def adaptive_max_pool(
    x: Array,
    output_size: Sizes,
    *,
    return_indices: bool = False,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """An output size of 1 makes a global pool."""
    return _pool(
        x, pool_settings("max", output_size=output_size), return_indices, axes, out, device
    )


@names_errors
def adaptive_avg_pool(
    x: Array,
    output_size: Sizes,
    *,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """An output size of 1 makes a global pool."""
    return _pool(x, pool_settings("avg", output_size=output_size), False, axes, out, device)


def _unpool(x: Value, indices: Value, axes: Axes | None, sizes: Shape) -> Value:
    return x.max_unpool(indices, x.shape[:2] + sizes, axes=axes)


@names_errors
def max_unpool(
    x: Array,
    indices: Array,
    shape: Sequence[int],
    *,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Zeros of this shape, with each element of `x` at its index, which must be in its plane."""
    x, dims = readable(x), integers("shape", shape)
    given = tuple((x if hasattr(x, "shape") else as_array(x)).shape)
    spatial = window_axes(len(given), axes)
    others = (axis for axis in range(len(given)) if axis not in spatial)
    if len(dims) != len(given) or any(dims[axis] != given[axis] for axis in others):
        raise InvalidArgumentError(f"shape is {dims}; but for axes {spatial}, it must be {given}")
    sizes = tuple(dims[axis] for axis in spatial)
    return _window(_unpool, (x, indices), axes, (sizes,), out, device, True)


@names_errors
def pad(
    x: Array,
    widths: Padding,
    mode: Border | Sequence[Border] = "constant",
    value: float = 0,
    *,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """`widths` is one number, or (before, after) for each axis. Each may have its own mode."""
    return _window(Value._pad, (x,), axes, (widths, mode, value), out, device)


@names_errors
def correlate(
    x: Array,
    weights: ArrayLike,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    *,
    border: Border | None = None,
    border_value: float = 0,
    dtype: DTypeLike | None = None,
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The sum of each window's taps times `weights`, which have the window's axes.

    For an array of N, C and space, an axis before those gives each channel its own weights.
    """
    x, taps = readable(x), weights if isinstance(weights, Value) else elements_of(weights)
    options = taps, stride, padding, dilation, border, border_value, _dtype_name(dtype)
    ndim = len((x if hasattr(x, "shape") else as_array(x)).shape)
    if isinstance(taps, Value) or taps.ndim > len(window_axes(ndim, axes)):  # C must stay itself
        return _unfolded(Value._correlate, x, (axes, *options), out, device)
    return _window(Value._correlate, (x,), axes, options, out, device)


@names_errors
def blur_pool(
    x: Array,
    size: int = 3,
    stride: Sizes = 2,
    *,
    border: Border = "reflect",
    axes: Axes | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """BlurPool: it subsamples under a binomial window, against aliasing."""
    return _window(Value._blur_pool, (x,), axes, (size, stride, border), out, device)


def _with_options(method: Callable[..., Value], options: tuple[Any, ...], x: Value) -> Value:
    return method(x, *options)


def _unfolded(
    method: Callable[..., Value],
    x: Array,
    options: tuple[Any, ...],
    out: Array | None,
    device: Device | None,
) -> Any:
    """Runs `method(value, *options)` on a value with the array's own axes."""
    x = readable(x)
    if isinstance(x, Value):
        if out is not None:
            raise TypeError("a call on values computes nothing, so it cannot take out")
        return method(x, *options)
    if not is_dask(x):
        return call(method, (x,), options, out, device)
    refuse_out(out)
    return run_lazily(functools.partial(_with_options, method, copy.deepcopy(options)), [x], device)


def _reduce(
    x: Array,
    axis: Axes | None,
    reduction: Reduction,
    keepdims: bool,
    dtype: DTypeLike | None,
    out: Array | None,
    device: Device | None,
) -> Any:
    x, name = readable(x), _dtype_name(dtype)
    if not isinstance(x, np.ndarray) or (x.ndim <= MAX_RANK and x.size):
        return _unfolded(Value._reduce, x, (axis, reduction, keepdims, name), out, device)
    axes = tuple(range(x.ndim)) if axis is None else check_axes(axis, x.ndim)
    kept = [each for each in range(x.ndim) if each not in axes]
    rows, length = (math.prod(x.shape[each] for each in part) for part in (kept, axes))
    table = x.transpose(*kept, *sorted(axes)).reshape(rows, length, 1)
    made = call(Value._reduce, (table,), (1, reduction, True, name), None, device)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    return made.reshape(shape) if out is None else copy_out(made.reshape(shape), out)


@names_errors
def reduce_sum(
    x: Array,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Integers give int64 by default, or uint64 if they are unsigned, as in NumPy."""
    return _reduce(x, axis, "sum", keepdims, dtype, out, device)


@names_errors
def reduce_mean(
    x: Array,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Integers give a float by default, as they do when divided."""
    return _reduce(x, axis, "mean", keepdims, dtype, out, device)


@names_errors
def reduce_max(
    x: Array,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    return _reduce(x, axis, "max", keepdims, None, out, device)


@names_errors
def reduce_min(
    x: Array,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    return _reduce(x, axis, "min", keepdims, None, out, device)
