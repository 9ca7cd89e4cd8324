"""Weights for `correlate`, and footprints for max and min pools.

Weights are float64 and sum to 1. They are separable: one `correlate` for each axis, with the
weights of one axis, gives the same as one with `ndim` axes, and is faster for a long window.
"""

import functools
import math
import operator
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError, names_errors

__all__ = ["ball", "binomial", "cross", "disk", "gaussian"]


def _at_least(name: str, given: int, least: int) -> int:
    if operator.index(given) < least:
        raise InvalidArgumentError(f"{name} is {given}; it must be at least {least}")
    return operator.index(given)


def _separable(taps: Iterable[float], ndim: int) -> NDArray[np.float64]:
    row = np.fromiter(taps, np.float64)
    return functools.reduce(np.multiply.outer, [row / row.sum()] * _at_least("ndim", ndim, 1))


@names_errors
def gaussian(sigma: float, radius: int | None = None, *, ndim: int = 1) -> NDArray[np.float64]:
    """It has 2 * radius + 1 taps. The radius defaults to four sigmas, rounded, as in SciPy."""
    if not 0 < sigma < math.inf:
        raise InvalidArgumentError(f"sigma is {sigma}; it must be positive and finite")
    reach = int(4 * sigma + 0.5) if radius is None else _at_least("radius", radius, 0)
    return _separable(np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2), ndim)


@names_errors
def binomial(size: int, *, ndim: int = 1) -> NDArray[np.float64]:
    """A row of Pascal's triangle, such as 1 2 1. It is BlurPool's window, and a pyramid's."""
    row = _at_least("size", size, 1) - 1
    return _separable((math.comb(row, tap) / 2**row for tap in range(size)), ndim)


def _offsets(radius: int, ndim: int) -> NDArray[np.int64]:
    width = 2 * _at_least("radius", radius, 0) + 1
    return np.indices((width,) * _at_least("ndim", ndim, 1)) - radius


@names_errors
def cross(radius: int = 1, *, ndim: int = 2) -> NDArray[np.bool_]:
    """The centre, and `radius` taps each way along each axis."""
    return np.asarray(np.count_nonzero(_offsets(radius, ndim), axis=0) <= 1)


@names_errors
def ball(radius: int, *, ndim: int = 3) -> NDArray[np.bool_]:
    """The taps within `radius` of the centre."""
    return np.asarray((_offsets(radius, ndim) ** 2).sum(0) <= radius**2)


@names_errors
def disk(radius: int) -> NDArray[np.bool_]:
    """The taps of a plane within `radius` of the centre."""
    return ball(radius, ndim=2)
