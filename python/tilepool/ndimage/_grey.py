"""Maxima, minima and the grey morphology that is made of them."""

from __future__ import annotations

import operator
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import Array, Shape
from .._errors import InvalidArgumentError, UnsupportedError, names_errors
from .._filters import (
    Kind,
    Window,
    extremum,
    is_held,
    memoized,
    nearest_held,
    truncated,
)
from .._steps import Step, convert, step
from .._types import BOOL, F32, DType
from .._value import Value
from ._arguments import (
    Call,
    Ints,
    Modes,
    Output,
    axes_of,
    begin,
    box_of,
    fill_of,
    for_each,
    mirrored_origins,
    one_axis,
    span_of,
    window_of,
)


@memoized
def _box(x: Step, kind: Kind, window: Window, fill: float, dtype: DType) -> Step:
    """A cval that the source cannot hold may still reach a result of another type."""
    if not is_held(fill, x.dtype) or (fill != 0 and x.dtype == F32):
        x = truncated(x, dtype)
    return truncated(extremum(x, kind, window, nearest_held(fill, x.dtype), None), dtype)


class _Element(NamedTuple):
    """A structuring element, with its border. It has sizes if it is a box, and else a footprint."""

    size: Any
    footprint: NDArray[np.bool_] | None
    axes: Shape
    ndim: int
    mode: Modes
    cval: float
    origin: Ints

    def filter(self, x: Step, kind: Kind, dtype: DType) -> Step:
        if self.footprint is None:
            window = box_of(self.axes, self.size, self.origin, self.mode)
            return _box(x, kind, window, fill_of(self.cval, window), dtype)
        window = window_of(
            "footprint", self.footprint, self.axes, self.ndim, self.origin, self.mode
        )
        fill = nearest_held(fill_of(self.cval, window), x.dtype)
        return truncated(extremum(x, kind, window, fill, self.footprint), dtype)

    def erode(self, x: Step, dtype: DType) -> Step:
        return self.filter(x, "min", dtype)

    def dilate(self, x: Step, dtype: DType) -> Step:
        if self.footprint is None:
            sizes, flipped = for_each("size", self.size, self.axes), None
        else:
            sizes, flipped = list(self.footprint.shape), np.flip(self.footprint)
        origins = mirrored_origins(self.origin, sizes, self.axes)
        return self._replace(footprint=flipped, origin=origins).filter(x, "max", dtype)

    def open(self, x: Step, dtype: DType) -> Step:
        return self.dilate(self.erode(x, x.dtype), dtype)

    def close(self, x: Step, dtype: DType) -> Step:
        return self.erode(self.dilate(x, x.dtype), dtype)


def _begin(
    input: Array,
    size: Ints | None,
    footprint: ArrayLike | None,
    structure: ArrayLike | None,
    output: Output,
    mode: Modes,
    cval: float,
    origin: Ints,
    axes: Ints | None,
) -> tuple[Call, _Element]:
    if size is None and footprint is None and structure is None:
        raise InvalidArgumentError("size, footprint, or structure must be specified")
    if size is not None and footprint is not None:
        warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=4)
    call = begin(input, output, is_ordered=True)
    ndim = call.image.ndim
    mask = None if footprint is None else np.asarray(footprint, bool)
    if structure is not None:
        heights = np.asarray(structure, np.float64)
        mask = np.ones(heights.shape, bool) if mask is None else mask
        if heights.shape != mask.shape:
            raise RuntimeError(f"structure is {heights.shape}, but footprint is {mask.shape}")
        if heights[mask].any():
            raise UnsupportedError("structure must be flat, all zeros; a mask goes in footprint")
    if mask is not None and not mask.any():
        raise InvalidArgumentError("All-zero footprint is not supported.")
    if mask is not None and structure is None and mask.all():
        size, mask = mask.shape, None
    return call, _Element(size, mask, axes_of(axes, ndim), ndim, mode, cval, origin)


def _wrapping_sub(a: Value, b: Value) -> Value:
    return a.wrapping_sub(b)


def _subtract(a: Step, b: Step, dtype: DType) -> Step:
    """As `np.subtract` into an array of this dtype, so integers wrap."""
    common = np.result_type(a.dtype, b.dtype)
    if not np.can_cast(common, dtype, "same_kind"):
        raise TypeError(f"output is {dtype}, which cannot take a difference in {common}")
    if dtype == BOOL:
        return step(operator.xor, (a, b))
    if dtype.kind != "f":
        return step(_wrapping_sub, (convert(a, dtype), convert(b, dtype)))
    return convert(step(operator.sub, (convert(a, common), convert(b, common))), dtype)


@names_errors
def maximum_filter(
    input: Array,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """The largest tap of each box or footprint."""
    if size is None and footprint is None:
        raise RuntimeError("no footprint provided, and no size")
    call, element = _begin(input, size, footprint, None, output, mode, cval, origin, axes)
    return call.finish(element.filter(call.source, "max", call.dtype))


@names_errors
def maximum_filter1d(
    input: Array,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """The moving maximum along one axis."""
    call = begin(input, output, is_ordered=True)
    span = span_of(one_axis(axis, call.image.ndim), size, origin, mode)
    return call.finish(_box(call.source, "max", (span,), fill_of(cval, (span,)), call.dtype))


@names_errors
def minimum_filter(
    input: Array,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """The smallest tap of each box or footprint."""
    if size is None and footprint is None:
        raise RuntimeError("no footprint provided, and no size")
    call, element = _begin(input, size, footprint, None, output, mode, cval, origin, axes)
    return call.finish(element.filter(call.source, "min", call.dtype))


@names_errors
def minimum_filter1d(
    input: Array,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """The moving minimum along one axis."""
    call = begin(input, output, is_ordered=True)
    span = span_of(one_axis(axis, call.image.ndim), size, origin, mode)
    return call.finish(_box(call.source, "min", (span,), fill_of(cval, (span,)), call.dtype))


@names_errors
def grey_erosion(
    input: Array,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """The minimum under a flat structuring element."""
    call, element = _begin(input, size, footprint, structure, output, mode, cval, origin, axes)
    return call.finish(element.erode(call.source, call.dtype))


@names_errors
def grey_dilation(
    input: Array,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """The maximum under the mirror image of a flat structuring element."""
    call, element = _begin(input, size, footprint, structure, output, mode, cval, origin, axes)
    return call.finish(element.dilate(call.source, call.dtype))


@names_errors
def grey_opening(
    input: Array,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """An erosion and then a dilation, which removes bright details."""
    call, element = _begin(input, size, footprint, structure, output, mode, cval, origin, axes)
    return call.finish(element.open(call.source, call.dtype))


@names_errors
def grey_closing(
    input: Array,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """A dilation and then an erosion, which removes dark details."""
    call, element = _begin(input, size, footprint, structure, output, mode, cval, origin, axes)
    return call.finish(element.close(call.source, call.dtype))


@names_errors
def white_tophat(
    input: Array,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """The input less its opening, which leaves the bright details."""
    call, element = _begin(input, size, footprint, structure, output, mode, cval, origin, axes)
    return call.finish(_subtract(call.source, element.open(call.source, call.dtype), call.dtype))


@names_errors
def black_tophat(
    input: Array,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """The closing less the input, which leaves the dark details."""
    call, element = _begin(input, size, footprint, structure, output, mode, cval, origin, axes)
    return call.finish(_subtract(element.close(call.source, call.dtype), call.source, call.dtype))


@names_errors
def morphological_gradient(
    input: Array,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """The dilation less the erosion. As in SciPy, `output` counts only if it is an array."""
    output = output if isinstance(output, np.ndarray) else None
    call, element = _begin(input, size, footprint, structure, output, mode, cval, origin, axes)
    x, dtype = call.source, call.dtype
    return call.finish(_subtract(element.dilate(x, x.dtype), element.erode(x, dtype), dtype))
