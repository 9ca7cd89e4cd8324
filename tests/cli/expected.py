"""Pooling and layouts in NumPy. Arrays are N, C, then spatial, unless they say otherwise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def windows(x, fill, kernel, stride=1, dilation=1, begin=0, end=0):
    """The taps of every window, along a new last axis."""
    spatial = x.ndim - 2
    kernel, stride, dilation, begin, end = (
        np.broadcast_to(numbers, spatial) for numbers in (kernel, stride, dilation, begin, end)
    )
    padded = np.pad(x, [(0, 0), (0, 0), *zip(begin, end, strict=True)], constant_values=fill)
    spans = sliding_window_view(padded, (kernel - 1) * dilation + 1, tuple(range(2, x.ndim)))
    taps = spans[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]
    return taps.reshape(*taps.shape[: x.ndim], np.prod(kernel))


def max_pool(x, *window, **named):
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return windows(x, lowest, *window, **named).max(-1)


def sum_pool(x, *window, **named):
    return windows(x.astype("float64"), 0, *window, **named).sum(-1)


def to_layout(x, layout, padding=0):
    if layout in ("ncsp", "nchw"):
        return x
    if layout in ("nspc", "nhwc"):
        return np.ascontiguousarray(np.moveaxis(x, 1, -1))
    block = int(layout.removeprefix("blocked"))
    widths = [(0, 0), (0, -x.shape[1] % block)] + [(0, 0)] * (x.ndim - 2)
    padded = np.pad(x, widths, constant_values=padding)
    blocks = padded.reshape(len(x), -1, block, *x.shape[2:])
    return np.ascontiguousarray(np.moveaxis(blocks, 2, -1))
