"""Gradients made of PyTorch's own ops, which it can differentiate again, batch and trace."""

import torch
from torch import Tensor

from .._arrays import Shape
from ._windows import Pool, largest_window


def _plane_indices(taps: Tensor, pool: Pool, shape: Shape) -> Tensor:
    """From window indices. A tap in the padding becomes -1."""
    axes, remaining = pool.axes, taps.long()
    flat, is_real, step = torch.zeros_like(remaining), torch.ones_like(taps, dtype=torch.bool), 1
    for axis, width in reversed(list(enumerate(largest_window(pool, shape)))):
        size, count = shape[axis - axes], taps.shape[axis - axes]
        window = torch.arange(count, device=taps.device).view(count, *(1,) * (axes - axis - 1))
        tap, remaining = remaining % width, remaining // width
        if pool.output_size:
            place = window * size // count + tap
        else:
            place = window * pool.stride[axis] - pool.padding[axis] + tap * pool.dilation[axis]
        flat, is_real, step = flat + place * step, is_real & (place >= 0), step * size
    return flat.where(is_real, -1)


def _planes(tensor: Tensor, axes: int) -> Tensor:
    return tensor.reshape(*tensor.shape[:-axes], -1)


def max_pool_backward(grad: Tensor, indices: Tensor, pool: Pool, shape: Shape) -> Tensor:
    axes = pool.axes
    flat = indices if indices.dtype == torch.int64 else _plane_indices(indices, pool, shape)
    # One more place, in front, takes the gradients of windows with no real tap.
    places = torch.Size(shape[-axes:]).numel() + 1
    zeros = torch.zeros((*shape[:-axes], places), dtype=grad.dtype, device=indices.device)
    sums = zeros.scatter_add(-1, _planes(flat, axes) + 1, _planes(grad, axes))
    return sums[..., 1:].reshape(shape)


def avg_pool_backward(grad: Tensor, pool: Pool, shape: Shape) -> Tensor:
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


def pool_backward(grad: Tensor, indices: Tensor | None, pool: Pool, shape: Shape) -> Tensor:
    if indices is None:
        return avg_pool_backward(grad, pool, shape)
    return max_pool_backward(grad, indices, pool, shape)


def unpool_backward(grad: Tensor, indices: Tensor, axes: int) -> Tensor:
    return _planes(grad, axes).gather(-1, _planes(indices, axes)).reshape(indices.shape)


def will_be_differentiated(grad: Tensor) -> bool:
    """A pool's backward is linear in `grad`, and depends on nothing else that has a gradient."""
    return grad.requires_grad and torch.is_grad_enabled()
