"""Windows over any number of an array's axes, as steps."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import Shape
from ._graph import where
from ._node import MAX_SPATIAL
from ._pooling import Pooling
from ._steps import Step, convert, step
from ._types import BOOL, F32, F64, DType
from ._value import Value

# A weighted window past this size gets a pad of its own, or the axes that are filtered before it
# would filter its wide pads too.
MAX_TAPS_TO_SHARE_A_PAD = 32
# The same holds for a box, whose taps cost far less.
MAX_BOX_TO_SHARE_A_PAD = 500
# Past this, no float64 holds every sum of int32, and an exact pool would share no work.
MAX_INT32_TAPS = 2**18 - 1

memoized = functools.lru_cache(64)
"""Making a filter's steps takes as long as running them on a small image."""

Kind: TypeAlias = Literal["max", "min", "avg", "sum"]


class Span(NamedTuple):
    """A window along one axis of the array. The border has NumPy's name, or is None."""

    axis: int
    size: int = 1
    before: int = 0
    after: int = 0
    border: Any = None
    stride: int = 1


Window: TypeAlias = tuple[Span, ...]


def nearest_held(number: float, dtype: DType) -> float:
    """Converts as C does, but saturates. It keeps numbers in order, and so commutes with max."""
    if dtype.kind not in "biu":
        return number
    if dtype.kind == "b":
        return float(number >= 1)
    bits = 8 * dtype.itemsize
    low = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
    return 0.0 if math.isnan(number) else float(int(min(max(number, low), low + 2**bits - 1)))


def is_held(number: float, dtype: DType) -> bool:
    return dtype.kind not in "biu" or nearest_held(number, dtype) == number


def working_type(*dtypes: DType) -> DType:
    """The float type that loses nothing of any of these."""
    return F64 if any(each.itemsize >= 4 and each != F32 for each in dtypes) else F32


def _is_over_half(x: Value) -> Value:
    return (x > 0.5).astype(bool)


def _truncate(x: Value) -> Value:
    nearest = x.round()
    return where(abs(nearest) > abs(x), where(x < 0, nearest + 1, nearest - 1), nearest)


def rounded(x: Step, dtype: DType) -> Step:
    is_to_bool = dtype == BOOL and x.dtype.kind == "f"
    return step(_is_over_half, (x,), dtype=BOOL) if is_to_bool else convert(x, dtype)


def _wrap(x: Value, dtype: DType) -> Value:
    """Rounds, and then keeps the low bits."""
    period, nearest = 2.0 ** (8 * dtype.itemsize), x.round()
    is_signed = dtype.kind == "i" or dtype == np.uint64  # no float holds 2**64 - 1
    middle = (0 if is_signed else period / 2) - 0.5
    low = nearest - ((nearest - middle) * (1 / period)).round() * period
    if dtype == np.uint64:
        return low.astype(dtype).wrapping_sub((-low).astype(dtype))
    return low.astype(dtype)


def truncated(x: Step, dtype: DType) -> Step:
    has_fraction = x.dtype.kind == "f" and dtype.kind != "f"
    return convert(step(_truncate, (x,)) if has_fraction else x, dtype)


def _spans(window: Window, spatial: Shape) -> list[Span]:
    given = {span.axis: span for span in window}
    return [given.get(axis, Span(axis)) for axis in spatial]


def _pool(
    x: Value, kind: Kind, window: Window, fill: float, mask: bytes, dtype: DType, spatial: Shape
) -> Value:
    spans, border = _spans(window, spatial), window[0].border
    footprint = None
    if mask:
        footprint = np.frombuffer(mask, bool).reshape([span.size for span in window])
        order = [window.index(span) for span in spans if span in window]
        footprint = footprint.transpose(order).reshape([span.size for span in spans])
    pooling = Pooling(
        kind,
        [span.size for span in spans],
        [span.stride for span in spans],
        [(span.before, span.after) for span in spans],
        count_include_pad=border is not None,
        border=border,
        border_value=fill if border == "constant" else 0,
        footprint=footprint,
        dtype=dtype,
    )
    return x.pool(pooling)


def in_threes(spans: Sequence[Span]) -> Iterator[Window]:
    return (tuple(spans[at : at + MAX_SPATIAL]) for at in range(0, len(spans), MAX_SPATIAL))


def _parts(window: Window) -> list[Window]:
    """A pool has one border, and three axes at most."""
    by_border: dict[Any, list[Span]] = {}
    for span in window:
        if span.size > 1:
            is_alone = span.border and span.size > MAX_BOX_TO_SHARE_A_PAD
            by_border.setdefault(span if is_alone else span.border, []).append(span)
    return [part for spans in by_border.values() for part in in_threes(spans)]


def box(x: Step, kind: Kind, window: Window, fill: float = 0, dtype: DType | None = None) -> Step:
    """The source's dtype must hold `fill`, the value of a constant border."""
    dtype = x.dtype if dtype is None else dtype
    for part in _parts(window):
        axes = [span.axis for span in part]
        x = step(_pool, (x,), kind, part, fill, b"", dtype, dtype=dtype, axes=axes)
    return convert(x, dtype)


def _pick(a: Value, b: Value, kind: Kind) -> Value:
    return a.maximum(b) if kind == "max" else a.minimum(b)


def extremum(
    x: Step, kind: Kind, window: Window, fill: float, footprint: NDArray[np.bool_] | None
) -> Step:
    """A footprint has the window's sizes, and then all the spans have one border."""
    if footprint is None or footprint.all():
        return box(x, kind, window, fill)
    window, footprint = tuple(span for span in window if span.size > 1), footprint.squeeze()
    if len(window) <= MAX_SPATIAL:
        options = kind, window, fill, footprint.tobytes(), x.dtype
        return step(_pool, (x,), *options, axes=[span.axis for span in window])
    # Each distinct slice is filtered once, and is then gathered from the places where it stands.
    outer, inner = window[:-MAX_SPATIAL], window[-MAX_SPATIAL:]
    parts = []
    for piece in np.unique(footprint.reshape(-1, *footprint.shape[-MAX_SPATIAL:]), axis=0):
        if piece.any():
            places = np.asarray((footprint == piece).all(tuple(range(-MAX_SPATIAL, 0))))
            parts.append(extremum(extremum(x, kind, inner, fill, piece), kind, outer, fill, places))
    while len(parts) > 1:
        parts = [*parts[2:], step(_pick, (parts[0], parts[1]), kind)]
    return parts[0]


def is_number(x: Value) -> Value:
    return x == x


def _quotient_of_sums(x: Step, window: Window, fill: float) -> Step:
    """The mean of integers over several pools. A mean of their means could miss a tie."""
    total, count = convert(x, F64), 1
    for part in _parts(window):
        total = box(total, "sum", part, fill * count)
        count *= math.prod(span.size for span in part)
    if any(span.after and not span.border for span in window):
        counts = box(step(is_number, (convert(x, F64),)), "sum", window)
        return step(operator.truediv, (total, counts))
    return step(operator.truediv, (total,), count)


@memoized
def mean(x: Step, window: Window, fill: float, dtype: DType) -> Step:
    """The mean of each box, rounded once."""
    if x.dtype.kind in "biu" and dtype.kind in "biu" and len(_parts(window)) > 1:
        return rounded(_quotient_of_sums(x, window, fill), dtype)
    has_pools = dtype.kind == "f" or (dtype.kind in "iu" and dtype.itemsize < 4)
    has_pools |= dtype == "i4" and math.prod(span.size for span in window) <= MAX_INT32_TAPS
    if not (has_pools and x.dtype == dtype and is_held(fill, dtype) and len(_parts(window)) <= 1):
        x = convert(x, working_type(x.dtype, dtype))
    return rounded(box(x, "avg", window, fill), dtype)


def _correlate(
    x: Value, window: Window, weights: tuple[bytes, ...], fill: float, dtype: DType, spatial: Shape
) -> Value:
    """One pad of the source serves all the axes, since that of an input costs no pass."""
    spans = _spans(window, spatial)
    widths = [(span.before, span.after) for span in spans]
    x = x.pad(widths, [span.border or "constant" for span in spans], fill)
    if dtype == F64 or x.dtype == BOOL:
        x = x.astype(dtype)
    for span in spans:
        if span in window:
            shape = [span.size if each is span else 1 for each in spans]
            x = x.correlate(np.frombuffer(weights[window.index(span)]).reshape(shape), dtype=dtype)
    return x


@memoized
def separable(x: Step, lines: tuple[tuple[Span, bytes], ...], fill: float, dtype: DType) -> Step:
    """Correlates along each axis in turn with its float64 weights, and rounds once.

    Weights that are no mean may take an integer out of its range. It then wraps, as SciPy's does.
    """
    work, weights = working_type(x.dtype, dtype), dict(lines)
    if not is_held(fill, x.dtype):
        x = convert(x, work)
    parts, is_mean = list(in_threes(list(weights))), all(map(_is_mean, weights.values()))
    # Each axis is to see the constant itself, which weights that do not sum to 1 would change.
    if (fill != 0 and not is_mean) or any(span.size > MAX_TAPS_TO_SHARE_A_PAD for span in weights):
        parts = [(span,) for span in weights]
    for part in parts:
        own_fill = fill if any(span.border == "constant" for span in part) else 0
        options = part, tuple(weights[span] for span in part), own_fill, work
        x = step(_correlate, (x,), *options, dtype=work, axes=[span.axis for span in part])
    if not is_mean and dtype.kind in "iu":
        return step(_wrap, (x,), dtype, dtype=dtype)
    return rounded(x, dtype)


def _is_mean(weights: bytes) -> bool:
    numbers = np.frombuffer(weights)
    return bool(numbers.min() >= 0 and abs(numbers.sum() - 1) < 1e-15)
