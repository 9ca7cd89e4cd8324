"""Runs a function of N, C and space along any axes of arrays of any rank and order in memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import (
    Array,
    Shape,
    as_array,
    as_tuple,
    check_out,
    copy_out,
    dense_allocator,
    is_dask,
    is_ready,
    strides_in_order,
)
from ._cache import Outputs, find, keep
from ._chunks import Survey, refuse_out, survey
from ._device import Device
from ._enums import Layout
from ._errors import InvalidArgumentError
from ._folding import Folding, along, fold
from ._graph import placeholder
from ._node import Node, graph_key, source
from ._plan import Plan, nodes_of
from ._types import DType, type_of
from ._value import Value, exact_node
from ._views import Axes, check_axes, integers

Function: TypeAlias = Callable[..., Outputs]
_Arrays: TypeAlias = Sequence[NDArray[Any]]


def _check_shapes(arrays: Sequence[Array]) -> Shape:
    shapes = [tuple(array.shape) for array in arrays]
    if any(shape != shapes[0] for shape in shapes[1:]):
        raise InvalidArgumentError(f"the arrays must have one shape, not {shapes}")
    return shapes[0]


def _is_outside(out: _Arrays, arrays: _Arrays) -> bool:
    for target in out:
        for array in arrays:
            if np.may_share_memory(target, array):
                return False
    return True


class _Trace:
    """The function's graph, for arrays with these ones' shapes, strides and dtypes."""

    def __init__(self, function: Function, arrays: _Arrays, axes: Shape, ordered: bool) -> None:
        shape = _check_shapes(arrays)
        strides = tuple(array.strides for array in arrays)
        self.folding = folding = fold(shape, strides, check_axes(axes, len(shape)), ordered)
        self.dims, self.is_empty = folding.dims(shape), 0 in shape
        if self.is_empty:  # the library takes no empty plane
            dims = self.dims[:2] + tuple(size or 1 for size in self.dims[2:])
            tensors = [(int(type_of(array.dtype)), int(Layout.NCSP), dims, ()) for array in arrays]
            self.inputs = [*map(source, tensors)]
        else:
            views = (array.transpose(folding.permutation).reshape(self.dims) for array in arrays)
            self.inputs = [source(_native.describe_array(view)) for view in views]
        self.built = function(folding.order, *map(Value, self.inputs))
        self.results = [
            (value.dtype, _result_shape(folding, shape, value.shape))
            for value in map(Value, nodes_of("the results", self.built))
        ]


def _result_shape(folding: Folding, shape: Shape, dims: Shape) -> Shape:
    """An empty axis was traced with one element."""
    traced = folding.unfolded(shape, dims)
    if any(size == 0 and made > 1 for size, made in zip(shape, traced, strict=True)):
        raise InvalidArgumentError(f"an empty axis cannot be extended, and the shape is {shape}")
    return tuple(size and made for size, made in zip(shape, traced, strict=True))


class _FoldedPlan:
    """A plan, with the views that lead to it from the caller's arrays."""

    def __init__(self, trace: _Trace, out: _Arrays | None, device: Device | None) -> None:
        folding = trace.folding
        self._permutation, self._dims = folding.permutation, trace.dims
        self._is_single = isinstance(trace.built, Value)
        self._result_dims = [folding.dims(shape) for _, shape in trace.results]
        self._allocators = [
            dense_allocator(dtype, shape, strides_in_order(shape, folding.dim_order))
            for dtype, shape in trace.results
        ]
        targets = [allocate() for allocate in self._allocators] if out is None else out
        check_out(trace.results, [(each.dtype, each.shape) for each in targets])
        self._is_direct = all(folding.is_view(each.shape, each.strides) for each in targets)
        self._plan = None
        if not trace.is_empty:
            stored = (
                [*map(_native.describe_array, self._views(targets))] if self._is_direct else None
            )
            self._plan = Plan.__new__(Plan)
            inputs = [*map(Value, trace.inputs)]
            self._plan._compile_checked(inputs, as_tuple(trace.built), stored, device)

    def _views(self, targets: _Arrays) -> list[NDArray[Any]]:
        pairs = zip(targets, self._result_dims, strict=True)
        return [each.transpose(self._permutation).reshape(dims) for each, dims in pairs]

    def run(self, arrays: _Arrays, out: _Arrays | None) -> Any:
        """The reshape of an input is a copy if its other axes need more than two strides."""
        targets = [allocate() for allocate in self._allocators] if out is None else out
        if self._plan is not None:
            views = tuple(
                [each.transpose(self._permutation).reshape(self._dims) for each in arrays]
            )
            if self._is_direct:
                self._plan._run_into(views, self._views(targets))
            else:
                for target, made in zip(targets, self._plan._run(views), strict=True):
                    moved = target.transpose(self._permutation)
                    moved[...] = made.reshape(moved.shape)
        return targets[0] if self._is_single else tuple(targets)


def _on_values(function: Function, arrays: Sequence[Array], axes: Shape, ordered: bool) -> Outputs:
    is_single = False

    def on_nodes(order: Shape, *nodes: Node) -> list[Node]:
        nonlocal is_single
        built = function(order, *map(Value, nodes))
        is_single = isinstance(built, Value)
        return nodes_of("the results", built)

    axes = check_axes(axes, len(_check_shapes(arrays)))
    results = tuple(map(Value, along(on_nodes, [*map(exact_node, arrays)], axes, ordered)))
    return results[0] if is_single else results


def _survey(
    function: Function, axes: Shape, dtypes: Sequence[DType], shapes: Sequence[Shape]
) -> Survey:
    """The graph sees one plane, since every other axis may be cut anywhere."""
    shape = shapes[0]
    folding = fold(shape, (strides_in_order(shape, tuple(range(len(shape)))),), axes, True)
    plane = tuple(size or 1 for size in folding.dims(shape)[2:])
    inputs = [placeholder((1, 1, *plane), dtype) for dtype in dtypes]
    found = survey(inputs, function(folding.order, *inputs))
    batch = folding.dims(shape)[:2]
    shapes = [_result_shape(folding, shape, batch + dims[2:]) for dims in found.shapes]
    return found.unfolded(shapes, folding.spatial)


def _on_blocks(
    function: Function, axes: Shape, options: dict[str, Any], *blocks: NDArray[Any]
) -> Any:
    return apply_along(function, blocks, axes, **options)


def apply_along(
    function: Function,
    arrays: Sequence[Array],
    axes: Axes,
    *,
    key: Hashable,
    out: Array | Sequence[Array] | None = None,
    device: Device | None = None,
    ordered: bool = False,
) -> Any:
    """Calls `function(order, *values)`, whose spatial axis i is `axes[order[i]]` of the arrays.

    The arrays have one shape, and the function keeps N and C. Its results get the caller's axes,
    and the first array's order in memory. They are lazy for dask's arrays, and values for values.
    With `ordered` the spatial axes stay as they are named. With no axes there is one all the same,
    which the function must treat elementwise.

    `key` stands for all that the function does, so that a repeated call need not trace it. With
    None, each call does. `out` may overlap the arrays.
    """
    axes = integers("axes", axes)
    if not all(map(is_ready, arrays)):
        arrays = [*map(as_array, arrays)]
        if any(isinstance(array, Value) for array in arrays):
            if out is not None:
                raise TypeError("a call on values computes nothing, so it cannot take out")
            return _on_values(function, arrays, axes, ordered)
        if any(map(is_dask, arrays)):
            from ._dask import map_chunks

            refuse_out(out)
            axes = check_axes(axes, len(_check_shapes(arrays)))
            options = {"key": key, "device": device, "ordered": ordered}
            return map_chunks(
                functools.partial(_on_blocks, function, axes, options),
                functools.partial(_survey, function, axes, [array.dtype for array in arrays]),
                arrays,
            )
    targets = None if out is None else as_tuple(out)
    if targets is not None and not (
        all(is_ready(each) and each.flags.writeable for each in targets)
        and _is_outside(targets, arrays)
    ):
        made = apply_along(function, arrays, axes, key=key, device=device, ordered=ordered)
        return copy_out(made, out)
    trace = None
    if key is None:
        trace = _Trace(function, arrays, axes, ordered)
        outputs = nodes_of("the results", trace.built)
        key = isinstance(trace.built, Value), graph_key(trace.inputs, outputs)
    forms = [(each.shape, each.strides, each.dtype) for each in (*arrays, *(targets or ()))]
    whole_key = apply_along, key, axes, ordered, len(arrays), *forms
    plan = find(whole_key, device)
    if plan is None:
        trace = trace or _Trace(function, arrays, axes, ordered)
        plan = keep(whole_key, device, _FoldedPlan(trace, targets, device))
    results = plan.run(arrays, targets)
    return results if out is None else out
