"""A function of values, called with arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ._arrays import Array, Shape, as_array, is_array, is_dask, is_ready, readable
from ._cache import Outputs, trace_and_run
from ._chunks import Survey, refuse_out, survey
from ._device import Device
from ._errors import Error
from ._graph import placeholder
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


def run_lazily(
    build: Callable[..., Outputs], run: Callable[..., Any], arrays: Sequence[Array]
) -> Any:
    """`build` takes values, and `run` does the same for blocks of these arrays."""
    from ._dask import map_chunks

    arrays = [*map(as_array, arrays)]

    def surveyor(shapes: Sequence[Shape]) -> Survey:
        inputs = [placeholder(shape, a.dtype) for shape, a in zip(shapes, arrays, strict=True)]
        return survey(inputs, build(*inputs))

    return map_chunks(run, surveyor, arrays)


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
        build = functools.partial(_call_with, function, given, [*keywords], places)
        if not any(map(is_dask, arrays)):
            return trace_and_run(build, tuple(arrays), out, device)
        refuse_out(out)
        run = functools.partial(_call_with, fused, [*given, device], [*keywords, "device"], places)
        return run_lazily(build, run, arrays)

    return fused
