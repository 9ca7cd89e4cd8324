"""The functions of torch.nn.functional. Each gives its namesake what tilepool does not take."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from torch import Tensor

from .._pooling import Sizes
from . import _stock
from ._routing import lp_pool, pool, takes, unpool
from ._windows import adaptive, sliding

OutputSize: TypeAlias = int | Sequence[int | None] | None
"""A None in a sequence keeps the input's size along that axis."""


def _max_pool(
    stock: Callable[..., Any], axes: int, input: Tensor, return_indices: bool, *windows: Any
) -> Any:
    result = pool(input, sliding(True, axes, *windows), return_indices) if takes(input) else None
    return stock(input, *windows, return_indices=return_indices) if result is None else result


def _avg_pool(
    stock: Callable[..., Tensor],
    axes: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    *counting: Any,
) -> Tensor:
    result: Tensor | None = None
    if takes(input):
        result = pool(input, sliding(False, axes, kernel_size, stride, padding, 1, *counting))
    if result is None:
        return stock(input, kernel_size, () if stride is None else stride, padding, *counting)
    return result


def _adaptive_max_pool(
    stock: Callable[..., Any],
    axes: int,
    input: Tensor,
    output_size: OutputSize,
    return_indices: bool,
) -> Any:
    result = None
    if takes(input):
        result = pool(input, adaptive(True, axes, output_size, input.shape), return_indices)
    return stock(input, output_size, return_indices) if result is None else result


def _adaptive_avg_pool(
    stock: Callable[..., Tensor], axes: int, input: Tensor, output_size: OutputSize
) -> Tensor:
    result = pool(input, adaptive(False, axes, output_size, input.shape)) if takes(input) else None
    return stock(input, output_size) if result is None else result


def _lp_pool(
    stock: Callable[..., Tensor],
    axes: int,
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None,
    ceil_mode: bool,
) -> Tensor:
    result = None
    # In one dimension PyTorch multiplies by kernel_size, which must then be a number.
    if takes(input) and (axes > 1 or type(kernel_size) is int):
        windows = sliding(False, axes, kernel_size, stride, 0, 1, ceil_mode)
        result = lp_pool(input, windows, norm_type)
    return stock(input, norm_type, kernel_size, stride, ceil_mode) if result is None else result


def _max_unpool(
    stock: Callable[..., Tensor],
    axes: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> Tensor:
    result = None
    if takes(input):
        # Here PyTorch does not read an empty stride as the kernel.
        is_empty = isinstance(stride, (tuple, list)) and len(stride) == 0
        windows = None if is_empty else sliding(True, axes, kernel_size, stride, padding, 1, False)
        result = unpool(input, indices, windows, output_size)
    if result is None:
        return stock(input, indices, kernel_size, stride, padding, output_size)
    return result


def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    windows = kernel_size, stride, padding, dilation, ceil_mode
    return _max_pool(_stock.max_pool1d, 1, input, return_indices, *windows)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    windows = kernel_size, stride, padding, dilation, ceil_mode
    return _max_pool(_stock.max_pool2d, 2, input, return_indices, *windows)


def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    windows = kernel_size, stride, padding, dilation, ceil_mode
    return _max_pool(_stock.max_pool3d, 3, input, return_indices, *windows)


def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    counting = ceil_mode, count_include_pad
    return _avg_pool(_stock.avg_pool1d, 1, input, kernel_size, stride, padding, *counting)


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    counting = ceil_mode, count_include_pad, divisor_override
    return _avg_pool(_stock.avg_pool2d, 2, input, kernel_size, stride, padding, *counting)


def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    counting = ceil_mode, count_include_pad, divisor_override
    return _avg_pool(_stock.avg_pool3d, 3, input, kernel_size, stride, padding, *counting)


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    return _adaptive_max_pool(_stock.adaptive_max_pool1d, 1, input, output_size, return_indices)


def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    return _adaptive_max_pool(_stock.adaptive_max_pool2d, 2, input, output_size, return_indices)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    return _adaptive_max_pool(_stock.adaptive_max_pool3d, 3, input, output_size, return_indices)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    return _adaptive_avg_pool(_stock.adaptive_avg_pool1d, 1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    return _adaptive_avg_pool(_stock.adaptive_avg_pool2d, 2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    return _adaptive_avg_pool(_stock.adaptive_avg_pool3d, 3, input, output_size)


def lp_pool1d(
    input: Tensor,
    norm_type: float,
    kernel_size: int,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    return _lp_pool(_stock.lp_pool1d, 1, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    return _lp_pool(_stock.lp_pool2d, 2, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool3d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    return _lp_pool(_stock.lp_pool3d, 3, input, norm_type, kernel_size, stride, ceil_mode)


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    return _max_unpool(
        _stock.max_unpool1d, 1, input, indices, kernel_size, stride, padding, output_size
    )


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    return _max_unpool(
        _stock.max_unpool2d, 2, input, indices, kernel_size, stride, padding, output_size
    )


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    return _max_unpool(
        _stock.max_unpool3d, 3, input, indices, kernel_size, stride, padding, output_size
    )
