"""One call for each pool: arrays in, NumPy arrays out.

The axes are N, C and one to three spatial ones. For an array whose shape is NHWC, pass
`x.transpose(0, 3, 1, 2)`: that is a view, and the result is channels-last too.
"""

from collections.abc import Sequence
from typing import Any

from ._arrays import Array
from ._cache import call
from ._device import Device
from ._pooling import Padding, Pooling, Sizes
from ._value import Value


def _max_pool_with_indices(x: Value, *windows: Any) -> tuple[Value, Value]:
    return x.pool_with_indices(Pooling("max", *windows))


def _min_pool_with_indices(x: Value, *windows: Any) -> tuple[Value, Value]:
    return x.pool_with_indices(Pooling("min", *windows))


def _adaptive_max_pool_with_indices(x: Value, output_size: Sizes) -> tuple[Value, Value]:
    return x.pool_with_indices(Pooling("max", output_size=output_size))


def max_pool(
    x: Array,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    return_indices: bool = False,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """With `return_indices`, a pair: the maxima, and their int64 places in their planes."""
    build = _max_pool_with_indices if return_indices else Value.max_pool
    return call(build, (x,), (kernel, stride, padding, dilation, ceil_mode), out, device)


def min_pool(
    x: Array,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    return_indices: bool = False,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """With `return_indices`, a pair: the minima, and their int64 places in their planes."""
    build = _min_pool_with_indices if return_indices else Value.min_pool
    return call(build, (x,), (kernel, stride, padding, dilation, ceil_mode), out, device)


def sum_pool(
    x: Array,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The result has the dtype of `x`, so integers saturate. `Pooling` can ask for a wider one."""
    return call(Value.sum_pool, (x,), (kernel, stride, padding, dilation, ceil_mode), out, device)


def avg_pool(
    x: Array,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    options = kernel, stride, padding, dilation, ceil_mode, count_include_pad
    return call(Value.avg_pool, (x,), options, out, device)


def lp_pool(
    x: Array,
    p: float,
    kernel: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The p-norm of each window. An infinite p gives the largest magnitude."""
    return call(Value.lp_pool, (x,), (p, kernel, stride, padding, dilation, ceil_mode), out, device)


def adaptive_max_pool(
    x: Array,
    output_size: Sizes,
    *,
    return_indices: bool = False,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """An output size of 1 makes a global pool."""
    build = _adaptive_max_pool_with_indices if return_indices else Value.adaptive_max_pool
    return call(build, (x,), (output_size,), out, device)


def adaptive_avg_pool(
    x: Array, output_size: Sizes, *, out: Array | None = None, device: Device | None = None
) -> Any:
    """An output size of 1 makes a global pool."""
    return call(Value.adaptive_avg_pool, (x,), (output_size,), out, device)


def max_unpool(
    x: Array,
    indices: Array,
    shape: Sequence[int],
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Zeros of this shape, with each element of `x` at its index, which must be in its plane."""
    return call(Value.max_unpool, (x, indices), (shape,), out, device)
