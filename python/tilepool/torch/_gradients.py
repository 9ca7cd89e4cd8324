"""Gradients made of PyTorch's own ops, which it can differentiate again, batch and trace."""

import torch
from torch import Tensor

from .._arrays import Shape
from ._windows import Pool, largest_window


def _plane_indices(taps: Tensor, pool: Pool, shape: Shape) -> Tensor:
    """Converts window indices. A tap in the padding becomes -1."""
    axes, remaining = pool.axes, taps.long()
    flat, is_real, stride = torch.zeros_like(remaining), torch.ones_like(taps, dtype=torch.bool), 1
    for axis, width in reversed(list(enumerate(largest_window(pool, shape)))):
        size, count = shape[axis - axes], taps.shape[axis - axes]
        window = torch.arange(count, device=taps.device).view(count, *(1,) * (axes - axis - 1))
        tap, remaining = remaining % width, remaining // width
        if pool.output_size:
            place = window * size // count + tap
        else:
            place = window * pool.stride[axis] - pool.padding[axis] + tap * pool.dilation[axis]
        flat, is_real, stride = flat + place * stride, is_real & (place >= 0), stride * size
    return flat.where(is_real, -1)


def _planes(tensor: Tensor, axes: int) -> Tensor:
    return tensor.reshape(*tensor.shape[:-axes], -1)


def _max_pool_backward(grad: Tensor, indices: Tensor, pool: Pool, shape: Shape) -> Tensor:
    axes = pool.axes
    flat = indices if indices.dtype == torch.int64 else _plane_indices(indices, pool, shape)
    terms = grad.masked_fill(flat < 0, 0)  # a window with no real tap passes no gradient
    zeros = _planes(torch.zeros(shape, dtype=grad.dtype, device=indices.device), axes)
    sums = zeros.scatter_add(-1, _planes(flat.clamp(min=0), axes), _planes(terms, axes))
    return sums.reshape(shape)


def _avg_pool_backward(grad: Tensor, pool: Pool, shape: Shape) -> Tensor:
    aten, is_3d = torch.ops.aten, pool.axes == 3
    source = torch.empty(shape, dtype=grad.dtype, device=grad.device)  # only its shape is read
    kernel, stride, padding = pool.kernel, pool.stride, pool.padding
    if pool.axes == 1:  # as a plane of one row
        grad, source = grad.unsqueeze(-2), source.unsqueeze(-2)
        kernel, stride, padding = (1, *kernel), (1, *stride), (0, *padding)
    result: Tensor
    if pool.output_size:
        op = aten._adaptive_avg_pool3d_backward if is_3d else aten._adaptive_avg_pool2d_backward
        result = op(grad, source)
    else:
        op = aten.avg_pool3d_backward if is_3d else aten.avg_pool2d_backward
        counting = pool.ceil_mode, pool.count_include_pad, pool.divisor
        result = op(grad, source, kernel, stride, padding, *counting)
    return result.reshape(shape)


def pool_backward(
    grad: Tensor, indices: Tensor | None, pool: Pool, shape: Shape, channels_last: bool
) -> Tensor:
    """Like a plan, it sums in float32 or wider, rounds once, and makes a dense tensor."""
    wide = grad if grad.dtype == torch.float64 else grad.float()
    if indices is None:
        result = _avg_pool_backward(wide, pool, shape).to(grad.dtype)
    else:
        result = _max_pool_backward(wide, indices, pool, shape).to(grad.dtype)
    if not channels_last:
        return result.contiguous()
    return result.movedim(-pool.axes - 1, -1).contiguous().movedim(-1, -pool.axes - 1)


def unpool_backward(grad: Tensor, indices: Tensor, axes: int) -> Tensor:
    return _planes(grad, axes).gather(-1, _planes(indices, axes)).reshape(indices.shape)


def empty_slice(input: Tensor, pool: Pool) -> Tensor | None:
    """A copy of none of the input's elements. It keeps the input's history, but not its memory."""
    return None if pool.is_mean else torch.as_strided_copy(input, (0,), (1,))


def depending_on(input_slice: Tensor | None, gradient: Tensor) -> Tensor:
    """PyTorch's gradient of a pool can be differentiated by the pool's input, which gives zeros."""
    if input_slice is None or not torch.is_grad_enabled():
        return gradient
    return gradient - input_slice.sum()


def will_be_differentiated(grad: Tensor) -> bool:
    """A pool's backward is linear in `grad`, and constant in all else that has a gradient."""
    return grad.requires_grad and torch.is_grad_enabled()
