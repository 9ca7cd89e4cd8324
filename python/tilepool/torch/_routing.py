"""Decides which calls tilepool computes. None leaves a call to PyTorch."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.compiler import is_compiling

from . import _costs, _eager, _lp
from ._layouts import unpools_channels_last
from ._tensors import FLOATS, is_plain
from ._windows import Pool, is_filled, unpooled_sizes

Function = TypeVar("Function", bound=Callable[..., Any])


def untraced(function: Function) -> Function:
    """Dynamo tries to compile each frame below one that it gave up on. This keeps it out.

    Unlike torch.compiler.disable, it adds nothing to a call and does not import Dynamo.
    """
    with contextlib.suppress(AttributeError):  # these names are private to Dynamo
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def takes(input: Tensor) -> bool:
    """Ask this before anything else of an input, which need not even be a tensor.

    A compiled graph keeps PyTorch's ops, which its compiler can fuse and lay out as it likes.
    """
    return not is_compiling() and is_plain(input) and input.dtype in FLOATS


def _autocast_to_f32(input: Tensor) -> Tensor:
    is_cast = torch.is_autocast_enabled("cpu") and input.dtype != torch.float64
    return input.float() if is_cast else input


@untraced
def pool(input: Tensor, pool: Pool | None, return_indices: bool = False) -> Any:
    if pool is None:
        return None
    # CPU autocast lists every 3d pool but max_pool3d_with_indices, and no other pool.
    if pool.axes == 3 and not (return_indices and pool.kernel):
        input = _autocast_to_f32(input)
    return _eager.pool(input, pool, return_indices)


@untraced
def lp_pool(input: Tensor, pool: Pool | None, p: float) -> Tensor | None:
    if pool is None or type(p) not in (int, float):
        return None
    return _lp.pool(_autocast_to_f32(input) if pool.axes == 3 else input, pool, p)


@untraced
def unpool_to(input: Tensor, indices: Tensor, axes: int, sizes: Sequence[int]) -> Tensor | None:
    if not _costs.unpool_gains(input.numel()):
        return None
    if len(sizes) != axes or min(sizes) < 1 or not is_filled(input.shape, axes):
        return None
    if not is_plain(indices) or indices.dtype != torch.int64 or indices.shape != input.shape:
        return None
    input = _autocast_to_f32(input)
    channels_last = unpools_channels_last(axes, input.shape, input.stride())
    return _eager.unpool(input, indices, (*input.shape[:-axes], *sizes), axes, channels_last)


@untraced
def unpool(input: Tensor, indices: Tensor, pool: Pool | None, output_size: object) -> Tensor | None:
    if pool is None or not _costs.unpool_gains(input.numel()):
        return None
    return unpool_to(input, indices, pool.axes, unpooled_sizes(pool, input.shape, output_size))
