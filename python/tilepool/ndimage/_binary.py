"""Binary morphology, as minima and maxima of bools."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import Array
from .._errors import InvalidArgumentError, UnsupportedError, names_errors
from .._filters import Kind, Span, Window, extremum
from .._graph import where
from .._node import MAX_SPATIAL
from .._steps import Step, convert, run, source, step
from .._types import BOOL
from .._value import Value
from ._arguments import (
    Ints,
    Output,
    axes_of,
    begin,
    mirrored_origins,
    refuse_complex,
    take,
    window_of,
)

FUSED_ITERATIONS = 4  # in one plan; more would widen its tiles' halos and be slow to compile

Iteration: TypeAlias = Callable[[Step], Step]
Arrays: TypeAlias = tuple[Array, ...]
"""The image, and then any mask."""

_IMAGE = source(0, BOOL)


def generate_binary_structure(rank: int, connectivity: int) -> NDArray[np.bool_]:
    """The neighbours that differ from the centre along at most `connectivity` axes."""
    moves = (np.indices([3] * max(rank, 0)) != 1).sum(0)
    return np.asarray(moves <= max(connectivity, 1))


def _all_same(x: Value, truth: bool) -> Value:
    return x | ~x if truth else x ^ x


def _iterate(
    kind: Kind,
    window: Window,
    fill: float,
    structure: NDArray[np.bool_],
    mask: Step | None,
    x: Step,
) -> Step:
    if structure.any():
        result = extremum(x, kind, window, fill, structure)
    else:
        result = step(_all_same, (x,), kind == "min")
    return result if mask is None else step(where, (mask, result, x))


def _grown(span: Span, iterations: int, length: int) -> Span:
    """Iterations of a box make one larger box. It gains nothing by reaching past the axis."""
    times = iterations if iterations > 0 else length
    before, after = min(span.before * times, length), min(span.after * times, length)
    return span._replace(size=before + after + 1, before=before, after=after)


def _times(once: Iteration, x: Step, count: int) -> Step:
    for _ in range(count):
        x = once(x)
    return x


def _repeat(
    once: Iteration, x: Step, arrays: Arrays, count: int, fused: int
) -> tuple[Step, Arrays]:
    """Runs all but the last few iterations, which it returns to be fused with what follows."""
    while count > fused:
        before, count = arrays[0], count - fused
        image = run(_times(once, x, fused), arrays)
        if x is _IMAGE and isinstance(image, np.ndarray) and np.array_equal(image, before):
            count %= fused
        x, arrays = _IMAGE, (image, *arrays[1:])
    return _times(once, x, count), arrays


def _converge(once: Iteration, x: Step, arrays: Arrays, fused: int) -> tuple[Step, Arrays]:
    """Iterates until nothing changes. Brent's method finds a cycle, as of a hollow structure."""
    if not all(isinstance(each, np.ndarray) for each in arrays):
        raise UnsupportedError("iterations must be positive for a dask array or a Value")
    image = marked = run(x, arrays)
    several, rest = _times(once, _IMAGE, fused), arrays[1:]
    for passes in itertools.count(1):
        before, image = image, run(several, (image, *rest))
        if np.array_equal(image, before) or np.array_equal(image, marked):
            break
        if passes.bit_count() == 1:
            marked = image
    if not np.array_equal(image, run(once(_IMAGE), (image, *rest))):
        raise InvalidArgumentError("the image never stops changing; give a number of iterations")
    return _IMAGE, (image, *rest)


def _morphology(
    kinds: Sequence[Kind],
    input: Array,
    structure: ArrayLike | None,
    iterations: int,
    mask: Array | None,
    output: Output,
    border_value: int,
    origin: Ints,
    axes: Ints | None,
) -> Any:
    """An erosion is a min, and a dilation is a max under the structure's mirror image."""
    count, fill = operator.index(iterations), float(operator.index(border_value) != 0)
    if isinstance(output, np.ndarray):
        refuse_complex("output", output)
    call = begin(input, output if isinstance(output, np.ndarray) else bool, is_ordered=True)
    shape, axes = call.image.shape, axes_of(axes, call.image.ndim)
    given = generate_binary_structure(len(axes), 1) if structure is None else structure
    element = np.asarray(given, bool)
    if element.size == 0:
        raise RuntimeError("structure must not be empty")
    arrays: Arrays = (call.image,)
    allowed = None
    if mask is not None:
        mask, allowed = take("mask", mask, 1)
        arrays, allowed = (call.image, mask), convert(allowed, BOOL)
        if mask.shape != shape:
            raise RuntimeError(f"mask is {mask.shape}, but input is {shape}")

    x, fused = convert(call.source, BOOL), FUSED_ITERATIONS if len(axes) <= MAX_SPATIAL else 1
    for kind in kinds:
        taps = element if kind == "min" else np.flip(element)
        origins = origin if kind == "min" else mirrored_origins(origin, element.shape, axes)
        window = window_of("structure", taps, axes, len(shape), origins, "constant")
        if count != 1 and mask is None and element.all():
            grown = tuple([_grown(span, count, shape[span.axis]) for span in window])
            x = extremum(x, kind, grown, fill, None)
            continue
        once = functools.partial(_iterate, kind, window, fill, taps, allowed)
        if count > 0:
            x, arrays = _repeat(once, x, arrays, count, fused)
        else:
            x, arrays = _converge(once, x, arrays, fused)
    return call._replace(image=arrays[0]).finish(convert(x, call.dtype), *arrays[1:])


@names_errors
def binary_erosion(
    input: Array,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: Array | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
) -> Any:
    """True where the whole structure lies on true cells.

    With `iterations` below 1 it goes on until nothing changes. Only cells where `mask` is true may
    change. `brute_force` makes no difference.
    """
    settings = structure, iterations, mask, output, border_value, origin, axes
    return _morphology(["min"], input, *settings)


@names_errors
def binary_dilation(
    input: Array,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: Array | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
) -> Any:
    """Stamps the structure on each true cell. The arguments are those of `binary_erosion`."""
    settings = structure, iterations, mask, output, border_value, origin, axes
    return _morphology(["max"], input, *settings)


@names_errors
def binary_opening(
    input: Array,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Ints = 0,
    mask: Array | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
) -> Any:
    """Erosions and then as many dilations, which removes small objects."""
    settings = structure, iterations, mask, output, border_value, origin, axes
    return _morphology(["min", "max"], input, *settings)


@names_errors
def binary_closing(
    input: Array,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Ints = 0,
    mask: Array | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
) -> Any:
    """Dilations and then as many erosions, which fills small holes."""
    settings = structure, iterations, mask, output, border_value, origin, axes
    return _morphology(["max", "min"], input, *settings)
