"""Sends a call to the eager kernels or to the custom ops. None leaves it to PyTorch."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from . import _eager, _ops
from ._kernels import Indices
from ._layouts import unpools_channels_last
from ._tensors import FLOATS, is_plain, will_be_plain
from ._windows import Pool, unpooled_shape


def _is_readable(tensor: Tensor) -> bool:
    return will_be_plain(tensor) if is_compiling() else is_plain(tensor)


def takes(input: Tensor) -> bool:
    """Ask this before anything else of an input, which need not even be a tensor."""
    return _is_readable(input) and input.dtype in FLOATS


def _autocast_to_f32(input: Tensor) -> Tensor:
    return input.float() if torch.is_autocast_enabled("cpu") else input


def pool(input: Tensor, pool: Pool | None, return_indices: bool = False) -> Any:
    if pool is None:
        return None
    # CPU autocast lists every 3d pool but max_pool3d_with_indices, and no other pool.
    if pool.axes == 3 and not (return_indices and pool.kernel):
        input = _autocast_to_f32(input)
    needs_grad = input.requires_grad and torch.is_grad_enabled()
    indices: Indices = "none"
    if return_indices:
        indices = "plane"
    elif needs_grad and pool.is_max:
        indices = "window"
    if is_compiling():
        results = _ops.pool(input, pool, indices)
    else:
        results = _eager.pool(input, pool, indices, needs_grad)
    if results is None:
        return None
    return tuple(results) if return_indices else results[0]


def unpool(input: Tensor, indices: Tensor, pool: Pool | None, output_size: object) -> Tensor | None:
    if pool is None or not _is_readable(indices):
        return None
    shape = unpooled_shape(pool, tuple(input.shape), output_size)
    if shape is None or indices.dtype != torch.int64 or indices.shape != input.shape:
        return None
    input = _autocast_to_f32(input)
    channels_last = unpools_channels_last(pool.axes, input.shape, input.stride())
    run = _ops.unpool_op if is_compiling() else _eager.unpool
    return run(input, indices, shape, pool.axes, channels_last)
