"""Whether a pool is enough work to gain from tilepool.

A call costs a few microseconds more than PyTorch's op, and a node of autograd some tens more.
PyTorch's scalar kernels take nanoseconds for each tap, and its vector kernels a small part of one.
"""

import math

import torch

from ._tensors import Form
from ._windows import Pool, largest_window, pooled_shape

# The taps of all windows together, by (PyTorch has a vector kernel, a gradient is needed).
_MIN_TAPS = {(False, False): 2**12, (False, True): 2**16, (True, False): 2**17, (True, True): 2**19}
_MIN_UNPOOLED = 2**15
_LONG_ROW = 100


def pool_gains(
    pool: Pool, form: Form, channels_last: bool, has_indices: bool, needs_grad: bool
) -> bool:
    dtype, shape, _ = form
    window = math.prod(largest_window(pool, shape))
    taps = math.prod(pooled_shape(pool, shape)) * window
    is_row_max = pool.axes == 1 and pool.is_max and not (pool.output_size or has_indices)
    is_vector = channels_last or pool.is_mean or is_row_max
    # Where PyTorch's vector kernels read each element once, they are often as fast as memory.
    if is_vector and dtype.itemsize >= 4 and taps <= math.prod(shape):
        if pool.is_mean:
            is_as_fast = window >= _LONG_ROW and not (channels_last or needs_grad)
        else:
            is_as_fast = needs_grad and pool.axes > 1
        if is_as_fast or dtype == torch.float64:
            return False
    return taps >= _MIN_TAPS[is_vector, needs_grad]


def unpool_gains(values: int) -> bool:
    return values >= _MIN_UNPOOLED
