"""Pools by NumPy alone, to compare with."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def random(shape, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "iu":
        return rng.integers(max(np.iinfo(dtype).min, -100), 100, shape).astype(dtype)
    return rng.standard_normal(shape).astype(dtype)


def channels_last(x):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)


def is_channels_last(x):
    return np.moveaxis(x, 1, -1).flags.c_contiguous


def pool(reduce, x, kernel, stride, padding=0, dilation=1, fill=np.nan):
    """Reduces the windows of float64 copies; `reduce` takes an array and its axes."""
    axes = x.ndim - 2
    pads = [(0, 0)] * 2 + (padding if isinstance(padding, list) else [(padding, padding)] * axes)
    padded = np.pad(x.astype(np.float64), pads, constant_values=fill)
    span = (kernel - 1) * dilation + 1
    windows = sliding_window_view(padded, (span,) * axes, tuple(range(2, x.ndim)))
    picked = windows[
        ..., *[slice(None, None, stride)] * axes, *[slice(None, None, dilation)] * axes
    ]
    return reduce(picked, tuple(range(-axes, 0)))


def max_pool(x, *arguments, **keywords):
    return pool(np.nanmax, x, *arguments, **keywords).astype(x.dtype)
