"""Reductions of blocks that do not overlap: scikit-image's block_reduce, and pyramids."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ._arrays import Array, Shape, as_array, is_dask
from ._device import Device
from ._errors import InvalidArgumentError, UnsupportedError, names_errors
from ._filters import (
    Kind,
    Span,
    Window,
    box,
    in_threes,
    is_number,
    mean,
    memoized,
    working_type,
)
from ._graph import where
from ._steps import Step, convert, run, run_all, source, step
from ._types import DTYPES, F64, DType, sum_type, type_of
from ._value import Value

MAX_LEVELS = 64  # by then any axis has one cell
LAZY_LEVELS = 3  # in one pass over dask's chunks, which must span the last level's stride

_FUNCTIONS: dict[Callable[..., Any], Kind] = {np.sum: "sum", np.mean: "avg"}
_FUNCTIONS |= {np.max: "max", np.amax: "max", np.min: "min", np.amin: "min"}
_NAN_FUNCTIONS: dict[Callable[..., Any], Kind] = {np.nansum: "sum", np.nanmean: "avg"}
_NAN_FUNCTIONS |= {np.nanmax: "max", np.nanmin: "min"}


def _take(image: Array) -> tuple[Array, Step]:
    image = as_array(image)
    return image, source(0, DTYPES[type_of(image.dtype)])


def _factors(name: str, given: int | Sequence[int], ndim: int) -> list[int]:
    factors = list(given) if np.iterable(given) else [given] * ndim
    if len(factors) != ndim or not all(operator.index(each) >= 1 for each in factors):
        raise InvalidArgumentError(
            f"{name} is {given}; give a positive number, or one for each of the {ndim} axes"
        )
    return list(map(operator.index, factors))


def _blocks(shape: Sequence[int], factors: Sequence[int], any_size: bool) -> Window:
    """The window whose pads complete the last block of each axis.

    With `any_size` the pads suit every shape, as a graph's must if dask is to cut it. An empty axis
    is traced with one cell.
    """
    return tuple(
        Span(axis, factor, 0, factor - 1 if any_size or not size else -size % factor, None, factor)
        for axis, (size, factor) in enumerate(zip(shape, factors, strict=True))
        if factor > 1
    )


def _pad(x: Value, window: Window, fill: float, spatial: Shape) -> Value:
    after = {span.axis: span.after for span in window}
    return x.pad([(0, after.get(axis, 0)) for axis in spatial], "constant", fill)


def _filled(x: Step, window: Window, fill: float) -> tuple[Step, Window]:
    """Makes all blocks whole."""
    for part in in_threes([span for span in window if span.after]):
        x = step(_pad, (x,), part, fill, axes=[span.axis for span in part])
    return x, tuple(span._replace(after=0) for span in window)


def _wrapping_sum(x: Value, span: Span, spatial: Shape) -> Value:
    """64-bit integers have no sum pool, so sliding sums are doubled by wrapping subtractions."""

    def along(own: Any, other: Any) -> list[Any]:
        return [own if axis == span.axis else other for axis in spatial]

    def add_shifted(a: Value, b: Value, shift: int) -> Value:
        b = b[(..., *along(slice(shift, None), slice(None)))]
        a = a[(..., *map(slice, b.shape[2:]))]
        return a.wrapping_sub(b.wrapping_sub(b).wrapping_sub(b))

    total, length = x, 1
    for bit in f"{span.size:b}"[1:]:
        total, length = add_shifted(total, total, length), 2 * length
        if bit == "1":
            total, length = add_shifted(total, x, length), length + 1
    return total.max_pool(1, along(span.size, 1))


def _sum(x: Step, window: Window, dtype: DType) -> Step:
    """A sum of integers is exact, in the narrowest type that cannot overflow."""
    bound = math.prod(span.size for span in window) << 8 * x.dtype.itemsize
    if x.dtype.kind not in "biu":
        return convert(box(convert(x, working_type(x.dtype, dtype)), "sum", window), dtype)
    if bound < 2**31:
        return convert(box(x, "sum", window, dtype=np.dtype(np.int32)), dtype)
    if bound < 2**53 or dtype.kind == "f":
        return convert(box(convert(x, F64), "sum", window), dtype)
    x = convert(x, DTYPES[sum_type(type_of(x.dtype))])
    for span in window:
        x = step(_wrapping_sum, (x,), span, axes=[span.axis])
    return convert(x, dtype)


def _reduce(x: Step, kind: Kind, window: Window, dtype: DType) -> Step:
    if kind == "sum":
        return _sum(x, window, dtype)
    return mean(x, window, 0, dtype) if kind == "avg" else box(x, kind, window)


def _replace_nans(x: Value, number: float) -> Value:
    return where(x == x, x, number)


def _nan_unless(x: Value, condition: Value) -> Value:
    return where(condition, x, math.nan)


def _reduce_numbers(x: Step, kind: Kind, window: Window, dtype: DType) -> Step:
    """As NumPy's nan functions: a block of NaNs alone gives NaN, or in a sum 0."""
    neutral = dict(max=-math.inf, min=math.inf).get(kind, 0.0)
    numbers, counts = step(_replace_nans, (x,), neutral), step(is_number, (x,))
    if kind == "sum":
        return _sum(numbers, window, dtype)
    if kind == "avg":
        work = working_type(x.dtype, dtype)
        sums = _sum(numbers, window, work), _sum(counts, window, work)
        return convert(step(operator.truediv, sums), dtype)
    return step(_nan_unless, (box(numbers, kind, window), box(counts, "max", window)))


def _result_type(kind: Kind, given: DType, func_kwargs: Mapping[str, Any]) -> DType:
    """The dtype that NumPy's function gives."""
    if func_kwargs.keys() - ({"dtype"} if kind in ("sum", "avg") else set()):
        raise UnsupportedError("func_kwargs may hold only the dtype of a sum or a mean")
    is_integer = given.kind in "biu"
    if func_kwargs.get("dtype") is not None:
        dtype: DType = np.dtype(func_kwargs["dtype"])
        if dtype.kind == "b" or (dtype.kind in "iu" and not (is_integer and kind == "sum")):
            raise UnsupportedError(f"func_kwargs asks for {dtype}, but this needs a float type")
        return dtype
    if is_integer and kind == "sum":
        return DTYPES[sum_type(type_of(given))]
    return F64 if is_integer and kind == "avg" else given


@names_errors
def block_reduce(
    image: Array,
    block_size: int | Sequence[int] = 2,
    func: Callable[..., Any] = np.sum,
    cval: float = 0,
    func_kwargs: Mapping[str, Any] | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """As `skimage.measure.block_reduce`: `cval` fills the last blocks, and dtypes are NumPy's.

    `func` is NumPy's sum, mean, max or min, or one of their nan forms.
    """
    image, x = _take(image)
    if func not in _FUNCTIONS and func not in _NAN_FUNCTIONS:
        raise UnsupportedError(
            f"func is {func!r}; give NumPy's sum, mean, max or min, or one of their nan forms"
        )
    kind = _FUNCTIONS.get(func) or _NAN_FUNCTIONS[func]
    dtype = _result_type(kind, x.dtype, func_kwargs or {})
    reduce = _reduce_numbers if func in _NAN_FUNCTIONS and x.dtype.kind not in "biu" else _reduce
    factors = _factors("block_size", block_size, image.ndim)
    window = _blocks(image.shape, factors, isinstance(image, Value))
    if any(span.after for span in window):
        fill = np.asarray(cval).astype(x.dtype).item()  # as np.pad casts
        x, window = _filled(x, window, fill + 0)  # the two zeros would share a plan
    return run(reduce(x, kind, window, dtype), (image,), out, device)


@names_errors
def pyramid(
    image: Array,
    levels: int | None = None,
    factor: int | Sequence[int] = 2,
    reduction: Literal["mean", "max", "min"] = "mean",
    *,
    out: Sequence[Array] | None = None,
    device: Device | None = None,
) -> list[Any]:
    """Ever smaller copies of an image, in its dtype, from one pass over it.

    Each level reduces blocks of the one before, by a factor for all axes or for each. A block that
    an edge cuts short has fewer cells. By default the levels go on until nothing can shrink.
    """
    image, x = _take(image)
    if reduction not in ("mean", "max", "min"):
        raise InvalidArgumentError(f"reduction is {reduction!r}; it must be mean, max or min")
    if levels is not None and not 0 <= operator.index(levels) <= MAX_LEVELS:
        raise InvalidArgumentError(f"levels is {levels}; it must be from 0 to {MAX_LEVELS}")
    factors, is_value = tuple(_factors("factor", factor, image.ndim)), isinstance(image, Value)
    results = _levels(x, image.shape, levels, factors, reduction, is_value)
    if out is not None and (not isinstance(out, list | tuple) or len(out) != len(results)):
        raise InvalidArgumentError(
            f"out must be a list of {len(results)} arrays, one for each level"
        )
    if is_dask(image) and out is None and len(results) > LAZY_LEVELS:
        first = run_all(results[:LAZY_LEVELS], (image,), None, device)
        rest = len(results) - LAZY_LEVELS
        return first + pyramid(first[-1], rest, factors, reduction, device=device)
    return run_all(results, (image,), out, device) if results else []


@memoized
def _levels(
    x: Step, shape: Shape, count: int | None, factors: Shape, reduction: str, any_size: bool
) -> tuple[Step, ...]:
    results = list[Step]()
    while len(results) != count:
        smaller = tuple(-(-size // factor) for size, factor in zip(shape, factors, strict=True))
        if count is None and smaller == shape:
            break
        window = _blocks(shape, factors, any_size)
        if reduction == "mean":
            x = mean(x, window, 0, x.dtype)
        else:
            x = box(x, "max" if reduction == "max" else "min", window)
        results.append(x)
        shape = smaller
    return tuple(results)
