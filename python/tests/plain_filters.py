"""Windows by np.pad and a loop over their taps, and random arrays to try them on."""

import numpy as np

DTYPES = [*map(np.dtype, ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])]
PADS = dict(reflect="symmetric", mirror="reflect", nearest="edge", wrap="wrap", constant="constant")


def choose(dice, choices):
    return choices[dice.integers(len(choices))]


def random_array(dice, shape, dtype, limit=2**52):
    """Its integers span their type, up to the limit. Its memory has any order."""
    if dtype.kind == "f":
        x = dice.standard_normal(shape).astype(dtype)
    elif dtype.kind == "b":
        x = dice.random(shape) < choose(dice, [0.1, 0.5, 0.9])
    else:
        low, high = max(np.iinfo(dtype).min, -limit), min(np.iinfo(dtype).max, limit)
        x = dice.integers(low, high, shape, dtype, endpoint=True)
    form = dice.integers(8)
    if form == 0:
        return np.asfortranarray(x)
    if form == 1:
        return np.flip(x, dice.integers(x.ndim))
    if form == 2:
        return np.repeat(x, 2, -1)[..., ::2]
    return x.astype(dtype.newbyteorder()) if form == 3 else x


def random_shape(dice, rank):
    """One in eight is large enough for several tiles."""
    if dice.integers(8) == 0:
        longest = [200_000, 500, 64, 20, 10][rank - 1]
        return tuple(int(size) for size in dice.integers(longest // 3, longest, rank))
    longest = [150, 40, 14, 8, 6][rank - 1]
    return tuple(int(dice.integers(1, choose(dice, [4, longest, longest]))) for _ in range(rank))


def taps(x, axes, footprint, origins, mode, cval):
    """For each tap of the footprint, an array of what it sees from each place."""
    widths = [(0, 0)] * x.ndim
    for axis, size, origin in zip(axes, footprint.shape, origins, strict=True):
        widths[axis] = size // 2 + origin, (size - 1) // 2 - origin
    fill = dict(constant_values=cval) if mode == "constant" else {}
    padded = np.pad(x, widths, PADS[mode], **fill)
    for tap in np.argwhere(footprint):
        starts = dict(zip(axes, tap, strict=True))
        yield padded[
            tuple(slice(starts.get(i, 0), starts.get(i, 0) + n) for i, n in enumerate(x.shape))
        ]


def correlate(x, axis, weights, origin, mode, cval):
    seen = taps(x.astype(float), [axis], np.ones(len(weights)), [origin], mode, cval)
    return sum(weight * each for weight, each in zip(weights, seen, strict=True))


def wrapped_error(integers, exact):
    """The largest distance between the two, modulo the range of the integers' type."""
    nearest = np.rint(exact)
    steps = (integers - nearest.astype(np.int64).astype(integers.dtype)).astype(
        f"i{integers.itemsize}"
    )
    return np.abs(steps + (nearest - exact)).max(initial=0)
