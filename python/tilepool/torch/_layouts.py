"""Which results PyTorch's CPU kernels store channels-last, and the strides that follow."""

import torch

from .._arrays import Shape, strides_in_order
from ._windows import Pool


def result_strides(shape: Shape, axes: int, channels_last: bool) -> Shape:
    """The strides of a dense tensor, whose shape ends with `axes` spatial sizes and may lack N."""
    dim_order = list(range(len(shape)))
    if channels_last:
        dim_order.append(dim_order.pop(-axes - 1))
    return strides_in_order(shape, tuple(dim_order))


def _is_dense(shape: Shape, strides: Shape, axes: int, channels_last: bool) -> bool:
    dense = result_strides(shape, axes, channels_last)
    return all(shape[axis] == 1 or strides[axis] == dense[axis] for axis in range(len(shape)))


def elementwise_strides(shape: Shape, strides: Shape) -> Shape:
    """The strides of the result of an op such as abs, on a tensor that has these."""
    for channels_last in (False, True) if len(shape) == 4 else (False,):
        if _is_dense(shape, strides, 2, channels_last):
            return result_strides(shape, 2, channels_last)
    return torch.empty_like(torch.empty_strided(shape, strides, device="cpu")).stride()


def _suggests_channels_last(shape: Shape, strides: Shape) -> bool:
    """As Tensor::suggest_memory_format, which Python lacks: it settles views and sizes of 1."""
    if strides[1] == 0:
        return False
    reach = strides[1] * shape[1]
    for axis in range(len(shape) - 1, 1, -1):
        if strides[axis] < reach:
            return False
        reach = strides[axis] * shape[axis]
    return strides[0] >= reach and reach != strides[1]


def pools_channels_last(pool: Pool, shape: Shape, strides: Shape, has_indices: bool) -> bool:
    axes = pool.axes
    is_sliding_max = pool.is_max and not pool.output_size
    if len(shape) == axes + 1:
        if axes != 3 or not is_sliding_max:
            return False
        return _is_dense(shape, strides, 3, True) and not _is_dense(shape, strides, 3, False)
    if axes == 1 and is_sliding_max and not has_indices:
        return False
    if axes == 3 and not is_sliding_max and (pool.is_max or pool.output_size != (1, 1, 1)):
        return False
    return _suggests_channels_last(shape, strides)


def unpools_channels_last(axes: int, shape: Shape, strides: Shape) -> bool:
    return axes == 2 and len(shape) == 4 and _suggests_channels_last(shape, strides)
