"""Filters as expressions over the axes of an array, which run in as few passes as they can.

A plan has three spatial axes at most, so an expression that filters more is cut into passes. An
expression is plain data, and so it is its own key in the cache of plans.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from ._arrays import Array, Shape
from ._axes import apply_along
from ._device import Device
from ._node import MAX_SPATIAL
from ._types import DType
from ._value import Value


class Step(NamedTuple):
    """A node of an expression.

    `build` takes the operands' values, and then the options. If the step has axes of its own, a
    last argument gives the array's axis for each spatial axis of those values. It must pickle by
    name, so that a step is still the same key on a dask worker.
    """

    build: Callable[..., Value] | None  # None for an input, whose option is its number
    operands: tuple[Step, ...]
    options: tuple[Hashable, ...]
    dtype: DType
    own_axes: frozenset[int] = frozenset()
    axes: frozenset[int] = frozenset()  # with those of all the steps before it


def source(number: int, dtype: DType) -> Step:
    return Step(None, (), (number,), dtype)


def step(
    build: Callable[..., Value],
    operands: tuple[Step, ...],
    *options: Hashable,
    dtype: DType | None = None,
    axes: Iterable[int] = (),
) -> Step:
    """By default it is elementwise, and has its first operand's dtype."""
    own = frozenset(axes)
    result = operands[0].dtype if dtype is None else dtype
    return Step(build, operands, options, result, own, own.union(*[x.axes for x in operands]))


def convert(x: Step, dtype: DType) -> Step:
    return x if x.dtype == dtype else step(Value.astype, (x,), dtype, dtype=dtype)


def _build(results: tuple[Step, ...], axes: Shape, order: Shape, *inputs: Value) -> list[Value]:
    spatial = tuple(axes[each] for each in order)
    values: dict[int, Value] = {}

    def value_of(x: Step) -> Value:
        if x.build is None:
            return inputs[x.options[0]]  # type: ignore[call-overload, no-any-return]
        if id(x) not in values:
            arguments = *map(value_of, x.operands), *x.options
            values[id(x)] = x.build(*arguments, spatial) if x.own_axes else x.build(*arguments)
        return values[id(x)]

    return [value_of(result) for result in results]


def _run_in_passes(
    x: Step, arrays: tuple[Array, ...], out: Array, device: Device | None, done: dict[Step, Array]
) -> Array:
    if x not in done:
        fused = x
        if len(x.axes) > MAX_SPATIAL:
            arrays = tuple(
                _run_in_passes(each, arrays, None, device, done)
                if each.build
                else arrays[each.options[0]]  # type: ignore[call-overload]
                for each in x.operands
            )
            inputs = tuple(source(number, each.dtype) for number, each in enumerate(x.operands))
            fused = x._replace(operands=inputs, axes=x.own_axes)
        done[x] = run(fused, arrays, out, device)
    return done[x]


def _with_spare_axes(x: Value, axes: Shape) -> Shape:
    """Leaves one axis each to N and C, since axes that a reshape merges cannot be cut."""
    dim_order = x._node.traits.dim_order
    others = [axis for axis in dim_order if axis not in axes]
    spare = others[1:-1] if dim_order[-1] in others else others[2:]
    return tuple(sorted([*axes, *(axis for axis in spare if x.shape[axis])]))


def run_all(
    results: tuple[Step, ...],
    arrays: tuple[Array, ...],
    out: Sequence[Array] | None = None,
    device: Device | None = None,
) -> list[Array]:
    """The last result must depend on every axis that the others do."""
    axes = tuple(sorted(results[-1].axes))
    if len(axes) <= MAX_SPATIAL:
        if axes and isinstance(arrays[0], Value):
            axes = _with_spare_axes(arrays[0], axes)
        build = functools.partial(_build, results, axes)
        return list(apply_along(build, arrays, axes, key=results, out=out, device=device))
    done: dict[Step, Array] = {}
    pairs = zip(results, [None] * len(results) if out is None else out, strict=True)
    return [_run_in_passes(result, arrays, each, device, done) for result, each in pairs]


def run(
    result: Step, arrays: tuple[Array, ...], out: Array = None, device: Device | None = None
) -> Array:
    return run_all((result,), arrays, None if out is None else (out,), device)[0]
