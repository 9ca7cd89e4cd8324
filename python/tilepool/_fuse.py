"""A function of values, called with arrays."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol, cast

import numpy as np

from ._arrays import Array, Shape, as_array, is_array, is_dask, is_ready, readable
from ._cache import Outputs, plan_of, trace_and_run
from ._chunks import Survey, refuse_out, survey
from ._device import Device
from ._errors import Error, InvalidArgumentError
from ._graph import placeholder
from ._node import graph_key
from ._plan import nodes_of
from ._value import Value


def _call_with(
    function: Callable[..., Any],
    given: Sequence[Any],
    names: Sequence[str],
    places: Sequence[int],
    *arrays: Array,
) -> Any:
    """The last of the given arguments go by name, and the arrays take these places among all."""
    filled = list(given)
    for place, array in zip(places, arrays, strict=True):
        filled[place] = array
    if not names:
        return function(*filled)
    return function(*filled[: -len(names)], **dict(zip(names, filled[-len(names) :], strict=True)))


def _survey(
    build: Callable[..., Outputs], dtypes: Sequence[np.dtype[Any]], shapes: Sequence[Shape]
) -> Survey:
    inputs = [*map(placeholder, shapes, dtypes)]
    return survey(inputs, build(*inputs))


def _trace(
    build: Callable[..., Outputs], dtypes: Sequence[np.dtype[Any]], shapes: Sequence[Shape]
) -> Hashable:
    inputs = [*map(placeholder, shapes, dtypes)]
    return graph_key(nodes_of("inputs", inputs), nodes_of("the results", build(*inputs)))


def _run_blocks(
    build: Callable[..., Outputs],
    shapes: Sequence[Shape],
    graph: Hashable,
    device: Device | None,
    *blocks: Array,
) -> Any:
    """The graph is that of the call. It also gives dask another key for each state."""
    if _trace(build, [block.dtype for block in blocks], shapes) != graph:
        raise InvalidArgumentError(
            "a fused function reads something that has changed since it was given a dask array, "
            "or that differs on this worker; pass that as an argument"
        )
    return trace_and_run(build, blocks, None, device)


def run_lazily(
    build: Callable[..., Outputs], arrays: Sequence[Array], device: Device | None
) -> Any:
    """`build` takes values, and pickles."""
    from ._dask import check_sizes, map_chunks

    arrays = [*map(as_array, arrays)]
    dtypes, shapes = [array.dtype for array in arrays], check_sizes(arrays)
    run = functools.partial(_run_blocks, build, shapes, _trace(build, dtypes, shapes), device)
    return map_chunks(run, functools.partial(_survey, build, dtypes), arrays)


def _has_value(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    return Value in map(type, (*arguments, *keywords.values()))


def _split(
    arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[list[Any], list[int], tuple[Array, ...]]:
    """Returns all arguments, with None for each array, and the arrays' places, and the arrays."""
    given, places, arrays = [*arguments, *keywords.values()], [], []
    for place, argument in enumerate(given):
        if is_array(argument):
            arrays.append(readable(argument))
            places.append(place)
            given[place] = None
    return given, places, tuple(arrays)


class Fused(Protocol):
    """What `fuse` returns."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

    def explain(self, *arguments: Any, **keywords: Any) -> str: ...


def fuse(function: Callable[..., Outputs]) -> Fused:
    """Makes a function of values take arrays, and run as one plan.

    The function runs at every call, so it sees the present state of whatever it reads. A plan is
    compiled only for a graph that is not in the cache. Calls also take `out` and `device`. Given a
    dask array, they return lazy ones. Its `explain` describes the plan of a call.
    """

    @functools.wraps(function)
    def fused(
        *arguments: Any,
        out: Array | Sequence[Array] | None = None,
        device: Device | None = None,
        **keywords: Any,
    ) -> Any:
        try:
            if not keywords and all(map(is_ready, arguments)):  # the usual call
                return trace_and_run(function, arguments, out, device)
            return split_and_run(arguments, keywords, out, device)
        except Error as error:
            error._blame_unless_named(function)
            raise

    def split_and_run(
        arguments: tuple[Any, ...], keywords: dict[str, Any], out: Any, device: Device | None
    ) -> Any:
        if _has_value(arguments, keywords):  # inside another graph, it adds to that one
            if out is not None:
                raise TypeError("a call on values computes nothing, so it cannot take out")
            return function(*arguments, **keywords)
        given, places, arrays = _split(arguments, keywords)
        is_lazy = any(map(is_dask, arrays))
        named = fused if is_lazy else function  # pickle finds the first under the function's name
        build = functools.partial(_call_with, named, given, [*keywords], places)
        if not is_lazy:
            return trace_and_run(build, arrays, out, device)
        refuse_out(out)
        return run_lazily(build, arrays, device)

    def explain(
        *arguments: Any,
        out: Array | Sequence[Array] | None = None,
        device: Device | None = None,
        graphviz: bool = False,
        programs: bool = False,
        **keywords: Any,
    ) -> str:
        """As `Plan.explain`, for the plan that a call would run. It computes nothing."""
        if _has_value(arguments, keywords):
            raise TypeError("explain takes arrays; for values, make a Plan")
        try:
            given, places, arrays = _split(arguments, keywords)
            if any(map(is_dask, arrays)):
                raise TypeError("each chunk of a dask array has its own plan; give explain one")
            build = functools.partial(_call_with, function, given, [*keywords], places)
            return plan_of(build, arrays, out, device).explain(graphviz=graphviz, programs=programs)
        except Error as error:
            error._blame_unless_named(function)
            raise

    vars(fused)["explain"] = explain
    return cast(Fused, fused)
