"""Windows along any axes by NumPy alone, and random arrays in every order of memory."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

BORDERS = ["constant", "edge", "reflect", "symmetric", "wrap"]
DTYPES = ["float32", "float64", "uint8", "int8", "uint16", "int16", "int32", "bool"]
DTYPES += ["uint32", "int64", "uint64"]


def draw(rng, shape, dtype=np.float32):
    """Integers span their type's whole range."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.3)
    if dtype.kind == "f":
        return np.asarray(rng.standard_normal(shape), dtype)
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True))


def scrambled(rng, x):
    """The same elements, with the axes in a random order in memory, and some flipped or gapped."""
    order = rng.permutation(x.ndim)
    steps = rng.choice([1, 1, 1, 1, -1, 2], x.ndim)
    memory = np.empty([x.shape[axis] * abs(steps[axis]) for axis in order], x.dtype)
    view = memory.transpose(np.argsort(order))[*[slice(None, None, step) for step in steps], ...]
    view[...] = x
    return view


def memory_order(x):
    return sorted((a for a in range(x.ndim) if x.shape[a] > 1), key=lambda a: -abs(x.strides[a]))


def padded(x, axes, widths, modes, value=0):
    for axis, width, mode in zip(axes, widths, modes, strict=True):
        fill = {"constant_values": value} if mode == "constant" else {}
        x = np.pad(
            x, [width if a == axis % x.ndim else (0, 0) for a in range(x.ndim)], mode, **fill
        )
    return x


def taps(x, axes, kernel, stride, widths, border, value=0, dilation=1):
    """The last axis of the result lists each window's taps."""
    spans = [(size - 1) * dilation + 1 for size in kernel]
    windows = sliding_window_view(padded(x, axes, widths, [border] * len(axes), value), spans, axes)
    steps = [slice(None)] * x.ndim + [slice(None, None, dilation)] * len(axes)
    for axis, step in zip(axes, stride, strict=True):
        steps[axis % x.ndim] = slice(None, None, step)
    picked = windows[*steps]
    return picked.reshape(*picked.shape[: x.ndim], -1)


def draw_window(rng, max_ndim=6):
    """A shape, axes, and a kernel, stride and padding for each. A pad may outgrow its axis."""
    shape = tuple(map(int, rng.choice([1, 2, 3, 5, 8], rng.integers(1, max_ndim + 1))))
    count = rng.integers(1, min(len(shape), 3) + 1)
    axes = tuple(int(a - rng.choice([0, len(shape)])) for a in rng.permutation(len(shape))[:count])
    widths = [tuple(map(int, rng.integers(0, 4, 2))) for _ in axes]
    room = [shape[axis] + sum(width) for axis, width in zip(axes, widths, strict=True)]
    kernel = [int(rng.integers(1, min(size, 4) + 1)) for size in room]
    return shape, axes, kernel, rng.integers(1, 3, count).tolist(), widths
