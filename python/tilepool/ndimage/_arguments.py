"""SciPy's conventions for arguments, with its exceptions and their key phrases for bad ones."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .._arrays import Array, Shape, as_array, as_writable, mark_written
from .._errors import InvalidArgumentError, UnsupportedError
from .._filters import Span, Window
from .._steps import Step, run, source
from .._types import DType

Ints: TypeAlias = int | Sequence[int]
Modes: TypeAlias = str | Sequence[str]
Output: TypeAlias = "Array | DTypeLike | None"

_BORDERS = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
    "grid-mirror": "symmetric",
    "grid-wrap": "wrap",
    "grid-constant": "constant",
}
_NATIVE = {np.dtype(order + code): np.dtype(code) for code in "?bBhHiIlLqQfd" for order in "<>"}


def checked_type(name: str, dtype: DType) -> DType:
    if dtype not in _NATIVE:
        raise UnsupportedError(f"{name} is {dtype}; it must be bool, integer, float32 or float64")
    return _NATIVE[dtype]


def refuse_complex(name: str, array: Array) -> None:
    """SciPy's filters that compare raise a TypeError."""
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is {array.dtype}, and complex numbers have no order")


class Call(NamedTuple):
    """The input of a filter, and where its result goes."""

    image: Array
    source: Step
    dtype: DType  # of the result
    out: Array | None = None  # a NumPy view of `output`
    output: Array | None = None

    def finish(self, result: Step, *more: Array) -> Any:
        try:
            made = run(result, (self.image, *more), self.out)
        finally:  # an interrupted run writes too
            mark_written(self.output)
        return made if self.out is None else self.out


def take(name: str, given: Array, number: int, is_ordered: bool = False) -> tuple[Array, Step]:
    """The array, and the input that stands for it."""
    if isinstance(getattr(given, "dtype", None), np.dtype):  # before a refusal that has no name
        if is_ordered:
            refuse_complex(name, given)
        checked_type(name, given.dtype)
    array = as_array(given)
    return array, source(number, checked_type(name, array.dtype))


def begin(input: Array, output: Output, is_ordered: bool = False) -> Call:
    image, x = take("input", input, 0, is_ordered)
    if output is None:
        return Call(image, x, x.dtype)
    if isinstance(output, type | np.dtype | str):
        dtype = np.dtype(output)
        if dtype.isnative:
            return Call(image, x, checked_type("output", dtype))
        output = np.empty(image.shape, dtype)
    out = output if type(output) is np.ndarray else as_writable(output)
    if out.shape != image.shape:
        raise RuntimeError(f"output shape not correct: it is {out.shape}, not {image.shape}")
    return Call(image, x, checked_type("output", out.dtype), out, output)


def one_axis(axis: int, ndim: int) -> int:
    if not -ndim <= operator.index(axis) < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return operator.index(axis) % ndim


def axes_of(axes: Ints | None, ndim: int) -> Shape:
    if axes is None:
        return tuple(range(ndim))
    if not isinstance(axes, Iterable) and not np.isscalar(axes):
        raise InvalidArgumentError("axes must be an integer, iterable of integers, or None")
    given: Iterable[Any] = axes if isinstance(axes, Iterable) else [axes]
    listed = [*map(operator.index, given)]
    if not all(-ndim <= axis < ndim for axis in listed):
        raise InvalidArgumentError(f"axes is {axes}, which is out of range for {ndim} axes")
    checked = tuple([axis % ndim for axis in listed])
    if len(set(checked)) != len(checked):
        raise InvalidArgumentError(f"axes must be unique, and are {axes}")
    return checked


def for_each(name: str, given: Any, axes: Shape) -> list[Any]:
    if isinstance(given, int | float | str | None) or not np.iterable(given):
        return [given] * len(axes)
    listed = list(given)
    if len(listed) != len(axes):
        raise RuntimeError(
            f"{name} has {len(listed)} entries for {len(axes)} axes, "
            "but a sequence argument must have length equal to input rank"
        )
    return listed


def span_of(axis: int, size: int, origin: int, mode: str) -> Span:
    """With an origin of 0, an even window has its extra tap before the centre."""
    size = operator.index(size)
    if size < 1:
        raise RuntimeError(f"incorrect filter size {size}")
    before = size // 2 + operator.index(origin)
    if not 0 <= before < size:
        limits = f"from {-(size // 2)} to {(size - 1) // 2}"
        raise InvalidArgumentError(f"invalid origin {origin}: for {size} taps it is {limits}")
    if not isinstance(mode, str) or mode not in _BORDERS:
        raise RuntimeError(f"boundary mode not supported: {mode!r} is none of {list(_BORDERS)}")
    return Span(axis, size, before, size - 1 - before, _BORDERS[mode])


def box_of(axes: Shape, size: Any, origin: Ints, mode: Modes) -> Window:
    """An axis with a size of 1 or less is left alone, whatever its origin and mode."""
    settings = for_each("size", size, axes), for_each("origin", origin, axes)
    each = zip(axes, *settings, for_each("mode", mode, axes), strict=True)
    return tuple([span_of(axis, int(taps), at, name) for axis, taps, at, name in each if taps > 1])


def window_of(name: str, mask: Array, axes: Shape, ndim: int, origin: Ints, mode: Modes) -> Window:
    """The window of a footprint.

    SciPy lays it on the axes in ascending order, whatever the order of `axes`. It does the same
    with the origins, if all the axes are named.
    """
    if mask.ndim != len(axes):
        raise RuntimeError(f"{name}.ndim ({mask.ndim}) must match len(axes) ({len(axes)})")
    if not isinstance(mode, str) and np.iterable(mode):
        raise RuntimeError("A sequence of modes is not supported for non-separable footprints")
    places = axes if len(axes) < ndim else sorted(axes)
    origins = dict(zip(places, for_each("origin", origin, axes), strict=True))
    sizes = zip(sorted(axes), mask.shape, strict=True)
    return tuple([span_of(axis, size, origins[axis], str(mode)) for axis, size in sizes])


def mirrored_origins(origin: Ints, sizes: Sequence[Any], axes: Shape) -> list[int]:
    """The origins of the window's mirror image, which a dilation and a convolution take."""
    origins = for_each("origin", origin, axes)
    if len(sizes) != len(axes):
        raise RuntimeError(
            f"the footprint's ndim ({len(sizes)}) must match len(axes) ({len(axes)})"
        )
    return [-at - (1 - size % 2) for at, size in zip(origins, sizes, strict=True)]


def fill_of(cval: float, window: Window) -> float:
    """Only a constant border reads it. The two zeros would share a plan, so both give 0.0."""
    if isinstance(cval, complex | np.complexfloating):
        raise TypeError(f"cval is {cval}, but the input is real")
    return float(cval) + 0.0 if any(span.border == "constant" for span in window) else 0.0
