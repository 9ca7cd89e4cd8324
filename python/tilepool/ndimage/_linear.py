"""Means, Gaussians and correlations."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.polynomial import hermite_e
from numpy.typing import ArrayLike, NDArray

from .._arrays import Array
from .._errors import InvalidArgumentError, UnsupportedError, names_errors
from .._filters import Span, Window, mean, memoized, separable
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
)


def _uniform(call: Call, window: Window, cval: float) -> Any:
    return call.finish(mean(call.source, window, fill_of(cval, window), call.dtype))


@names_errors
def uniform_filter(
    input: Array,
    size: Ints = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Any:
    """The mean of each box. An integer result is rounded once, half to even."""
    call = begin(input, output)
    return _uniform(call, box_of(axes_of(axes, call.image.ndim), size, origin, mode), cval)


@names_errors
def uniform_filter1d(
    input: Array,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """The moving mean along one axis."""
    call = begin(input, output)
    return _uniform(call, (span_of(one_axis(axis, call.image.ndim), size, origin, mode),), cval)


def _correlate(call: Call, lines: list[tuple[Span, bytes]], cval: float) -> Any:
    fill = fill_of(cval, tuple([span for span, _ in lines]))
    return call.finish(separable(call.source, tuple(lines), fill, call.dtype))


def _weights(given: ArrayLike) -> NDArray[np.float64]:
    if np.iscomplexobj(given):
        raise UnsupportedError("weights are complex; filter with their two parts in turn")
    weights = np.asarray(given, np.float64)
    if weights.ndim != 1 or weights.size == 0:
        raise RuntimeError(f"no filter weights given: their shape is {weights.shape}")
    return weights


def _correlate1d(
    call: Call, weights: NDArray[np.float64], axis: int, mode: str, cval: float, origin: int
) -> Any:
    span = span_of(one_axis(axis, call.image.ndim), len(weights), origin, mode)
    return _correlate(call, [(span, weights.tobytes())], cval)


@names_errors
def correlate1d(
    input: Array,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """The sum of each window's taps times the weights. An integer result is rounded, and wraps."""
    return _correlate1d(begin(input, output), _weights(weights), axis, mode, cval, origin)


@names_errors
def convolve1d(
    input: Array,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """The correlation with the weights reversed."""
    flipped = _weights(weights)[::-1]
    (origin,) = mirrored_origins(origin, flipped.shape, (axis,))
    return _correlate1d(begin(input, output), flipped, axis, mode, cval, origin)


@memoized
def _gaussian_weights(sigma: float, order: int, radius: int) -> bytes:
    """A Gaussian's derivatives are Hermite polynomials times itself. Their signs alternate, and
    the mirror image that a correlation needs takes that back."""
    places = np.arange(-radius, radius + 1) * (1 / sigma)
    bell = np.exp(-0.5 * places**2)
    polynomial = hermite_e.hermeval(places, [0] * order + [1]) / sigma**order
    return bytes((polynomial * (bell / bell.sum())).tobytes())


def _gaussian_line(
    axis: int, sigma: float, order: int, mode: str, radius: int | None, truncate: float
) -> tuple[Span, bytes]:
    radius = int(truncate * float(sigma) + 0.5) if radius is None else radius
    if not isinstance(radius, numbers.Integral) or radius < 0:
        raise InvalidArgumentError(f"Radius must be a nonnegative integer, not {radius}")
    if order < 0:
        raise InvalidArgumentError(f"order must be non-negative, not {order}")
    weights = _gaussian_weights(float(sigma), operator.index(order), int(radius))
    return span_of(axis, 2 * int(radius) + 1, 0, mode), weights


@names_errors
def gaussian_filter(
    input: Array,
    sigma: float | Sequence[float],
    order: Ints = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | Sequence[int | None] | None = None,
    axes: Ints | None = None,
) -> Any:
    """A Gaussian blur, or its derivative of some order along each axis. It is rounded once."""
    call = begin(input, output)
    axes = axes_of(axes, call.image.ndim)
    given = dict(sigma=sigma, order=order, mode=mode, radius=radius)
    settings = zip(axes, *[for_each(*item, axes) for item in given.items()], strict=True)
    lines = [_gaussian_line(*each, truncate) for each in settings if each[1] > 1e-15]  # type: ignore[call-arg]
    return _correlate(call, lines, cval)


@names_errors
def gaussian_filter1d(
    input: Array,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """A Gaussian blur, or its derivative, along one axis."""
    call = begin(input, output)
    line = _gaussian_line(one_axis(axis, call.image.ndim), sigma, order, mode, radius, truncate)
    return _correlate(call, [line], cval)
