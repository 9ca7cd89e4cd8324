"""Filters as expressions over the axes of an array, which run in as few passes as they can.

A plan has three spatial axes at most, so an expression that filters more is cut into passes. An
expression is its own key in the cache of plans.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from ._arrays import Array, Shape
from ._axes import apply_along
from ._device import Device
from ._node import MAX_SPATIAL
from ._types import DType
from ._value import Value


@dataclass(frozen=True, eq=False)
class Step:
    """A node of an expression. Make it with `source` or `step`.

    `build` takes the operands' values, and then the options. If the step has axes of its own, a
    last argument gives the array's axis for each spatial axis of those values. It must pickle by
    name, so that a step is still the same key on a dask worker.
    """

    build: Callable[..., Value] | None  # None for an input, whose option is its number
    operands: tuple[Step, ...]
    options: tuple[Hashable, ...]
    dtype: DType
    own_axes: frozenset[int]
    axes: frozenset[int]  # with those of all the steps before it

    def __reduce__(self) -> tuple[Any, ...]:
        return _interned, (self.build, self.operands, self.options, self.dtype, self.own_axes)


# Equal steps are one object. A hash of their contents would visit a shared operand once for each
# path to it, and the paths of a pyramid double with each level.
_steps: WeakValueDictionary[Hashable, Step] = WeakValueDictionary()


def _interned(
    build: Callable[..., Value] | None,
    operands: tuple[Step, ...],
    options: tuple[Hashable, ...],
    dtype: DType,
    own_axes: frozenset[int],
) -> Step:
    key = build, operands, options, dtype, own_axes
    return _steps.get(key) or _steps.setdefault(
        key, Step(*key, own_axes.union(*[x.axes for x in operands]))
    )


def source(number: int, dtype: DType) -> Step:
    return _interned(None, (), (number,), dtype, frozenset())


def step(
    build: Callable[..., Value],
    operands: tuple[Step, ...],
    *options: Hashable,
    dtype: DType | None = None,
    axes: Iterable[int] = (),
) -> Step:
    """By default it is elementwise, and has its first operand's dtype."""
    result = operands[0].dtype if dtype is None else dtype
    return _interned(build, operands, options, result, frozenset(axes))


def convert(x: Step, dtype: DType) -> Step:
    return x if x.dtype == dtype else step(Value.astype, (x,), dtype, dtype=dtype)


def _build(results: tuple[Step, ...], axes: Shape, order: Shape, *inputs: Value) -> list[Value]:
    spatial = tuple(axes[each] for each in order)
    values: dict[Step, Value] = {}

    def value_of(x: Step) -> Value:
        if x.build is None:
            return inputs[x.options[0]]  # type: ignore[call-overload, no-any-return]
        if x not in values:
            arguments = *map(value_of, x.operands), *x.options
            values[x] = x.build(*arguments, spatial) if x.own_axes else x.build(*arguments)
        return values[x]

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
            fused = _interned(x.build, inputs, x.options, x.dtype, x.own_axes)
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
