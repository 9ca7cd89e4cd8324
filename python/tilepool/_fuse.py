"""A function of values, called with arrays."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ._arrays import Array, Shape, as_array, is_array, is_dask, is_ready, readable
from ._cache import Outputs, trace_and_run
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


def fuse(function: Callable[..., Outputs]) -> Callable[..., Any]:
    """Makes a function of values take arrays, and run as one plan.

    The function runs at every call, so it sees the present state of whatever it reads. A plan is
    compiled only for a graph that is not in the cache. Calls also take `out` and `device`. Given a
    dask array, they return lazy ones.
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
            return sort_and_run(arguments, keywords, out, device)
        except Error as error:
            if error._cause is None:  # no op of the function's is at fault
                error._blame(getattr(function, "__name__", "fuse"))
            raise

    def sort_and_run(
        arguments: tuple[Any, ...], keywords: dict[str, Any], out: Any, device: Device | None
    ) -> Any:
        given, arrays, places = [*arguments, *keywords.values()], [], []
        for place, argument in enumerate(given):
            if isinstance(argument, Value):  # inside another graph, it adds to that one
                if out is not None:
                    raise TypeError("a call on values computes nothing, so it cannot take out")
                return function(*arguments, **keywords)
            if is_array(argument):
                arrays.append(readable(argument))
                places.append(place)
                given[place] = None
        is_lazy = any(map(is_dask, arrays))
        named = fused if is_lazy else function  # pickle finds the first under the function's name
        build = functools.partial(_call_with, named, given, [*keywords], places)
        if not is_lazy:
            return trace_and_run(build, tuple(arrays), out, device)
        refuse_out(out)
        return run_lazily(build, arrays, device)

    return fused
