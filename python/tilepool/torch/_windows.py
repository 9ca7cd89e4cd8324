"""PyTorch's pooling arguments, and the sizes that follow from them.

The checks here only say what is surely valid. PyTorch gets the rest, so the errors are its own.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Shape
from .._pooling import Pooling

_INT32_MAX = 2**31 - 1  # PyTorch's limit for an argument, and tilepool's for a window's taps


class Pool(NamedTuple):
    """A pool with one entry for each spatial axis. Only an adaptive one has an `output_size`."""

    is_max: bool
    axes: int
    kernel: Shape = ()
    stride: Shape = ()
    padding: Shape = ()
    dilation: Shape = ()
    ceil_mode: bool = False
    count_include_pad: bool = True
    divisor: int | None = None
    output_size: Shape = ()

    @property
    def name(self) -> str:
        kind = "max" if self.is_max else "avg"
        return f"{'adaptive_' if self.output_size else ''}{kind}_pool{self.axes}d"

    @property
    def is_mean(self) -> bool:
        """PyTorch computes a global average as a mean, whose backward is not a pool's."""
        return not (self.is_max or self.kernel) and math.prod(self.output_size) == 1


def integers(given: object, axes: int) -> Shape:
    """One for each axis, from an integer or a sequence of them. Empty if it is anything else."""
    if type(given) is int:
        return (given,) * axes
    if not isinstance(given, (tuple, list)):
        return (int(given),) * axes if isinstance(given, np.integer) else ()
    if len(given) != axes:
        return ()
    for each in given:
        if type(each) is not int:
            are_integers = all(type(n) is int or isinstance(n, np.integer) for n in given)
            return tuple(int(n) for n in given) if are_integers else ()
    return tuple(given)


def sliding(
    is_max: bool,
    axes: int,
    kernel_size: object,
    stride: object,
    padding: object,
    dilation: object,
    ceil_mode: bool,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Pool | None:
    kernel = integers(kernel_size, axes)
    has_no_stride = stride is None or (isinstance(stride, (tuple, list)) and len(stride) == 0)
    strides = kernel if has_no_stride else integers(stride, axes)
    pads, dilations = integers(padding, axes), integers(dilation, axes)
    if not (kernel and strides and pads and dilations):
        return None
    if type(ceil_mode) is not bool or type(count_include_pad) is not bool:
        return None
    if divisor is not None and (type(divisor) is not int or not 0 < divisor <= _INT32_MAX):
        return None
    return Pool(
        is_max, axes, kernel, strides, pads, dilations, ceil_mode, count_include_pad, divisor
    )


def adaptive(is_max: bool, axes: int, output_size: object, shape: Shape) -> Pool | None:
    if axes > 1 and isinstance(output_size, (tuple, list)) and len(output_size) == axes:
        if len(shape) < axes:
            return None
        output_size = [
            shape[axis - axes] if size is None else size for axis, size in enumerate(output_size)
        ]
    sizes = integers(output_size, axes)
    return Pool(is_max, axes, (), (), (), (), False, True, None, sizes) if sizes else None


def is_filled(shape: Shape, axes: int) -> bool:
    return len(shape) - axes in (1, 2) and all(size > 0 for size in shape)


def _in_range(numbers: Sequence[int], least: int) -> bool:
    return all(least <= number <= _INT32_MAX for number in numbers)


def fits(pool: Pool, shape: Shape) -> bool:
    """Whether PyTorch takes this pool of this shape, and there is something to compute."""
    axes = pool.axes
    if not is_filled(shape, axes):
        return False
    if pool.output_size:
        is_indexable = not pool.is_max or math.prod(shape[-axes:]) <= _INT32_MAX
        return is_indexable and _in_range(pool.output_size, 1)
    if not _in_range((*pool.kernel, *pool.stride, *pool.dilation, math.prod(pool.kernel)), 1):
        return False
    for size, kernel, pad in zip(shape[-axes:], pool.kernel, pool.padding, strict=True):
        if not 0 <= 2 * pad <= kernel or (axes == 3 and not pool.is_max and size < kernel):
            return False
    return all(size > 0 for size in pooled_shape(pool, shape))


def pooled_shape(pool: Pool, shape: Shape) -> Shape:
    axes = pool.axes
    sizes = list(pool.output_size)
    for axis, kernel in enumerate(pool.kernel):
        size, stride, pad = shape[axis - axes], pool.stride[axis], pool.padding[axis]
        span = (kernel - 1) * pool.dilation[axis] + 1
        room = size + 2 * pad - span
        if pool.ceil_mode:  # but no window starts past the input
            room += min(stride, span - pad) - 1
        sizes.append(room // stride + 1)
    return (*shape[:-axes], *sizes)


def unpooled_sizes(pool: Pool, shape: Shape, output_size: object) -> Shape:
    """Empty, unless the arguments are surely valid."""
    axes = pool.axes
    if not is_filled(shape, axes):
        return ()
    if not _in_range((*pool.kernel, *pool.stride), 1) or not _in_range(pool.padding, 0):
        return ()
    usual = tuple(
        (shape[axis - axes] - 1) * pool.stride[axis] + pool.kernel[axis] - 2 * pool.padding[axis]
        for axis in range(axes)
    )
    sizes = usual
    if output_size is not None:
        if not isinstance(output_size, (tuple, list)):
            return ()
        sizes = integers(output_size[2:] if len(output_size) == axes + 2 else output_size, axes)
    if not sizes:
        return ()
    for size, middle, stride in zip(sizes, usual, pool.stride, strict=True):
        if size < 1 or not middle - stride < size < middle + stride:
            return ()
    return sizes


def largest_window(pool: Pool, shape: Shape) -> Shape:
    """The taps along each axis that window indices count in."""
    if not pool.output_size:
        return pool.kernel
    return tuple(
        (size + 2 * count - math.gcd(size, count) - 1) // count
        for size, count in zip(shape[-pool.axes :], pool.output_size, strict=True)
    )


def to_pooling(pool: Pool) -> Pooling:
    if pool.output_size:
        return Pooling("max" if pool.is_max else "avg", output_size=pool.output_size)
    return Pooling(
        "max" if pool.is_max else "avg",
        pool.kernel,
        pool.stride,
        pool.padding,
        pool.dilation,
        pool.ceil_mode,
        count_include_pad=pool.count_include_pad,
        divisor=pool.divisor,
    )
