"""A function of values, called with arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from numpy import ndarray

from ._arrays import Array, is_array
from ._cache import trace_and_run
from ._device import Device
from ._value import Value


def fuse(function: Callable[..., Value | Sequence[Value]]) -> Callable[..., Any]:
    """Makes a function of values take arrays, and run as one plan.

    The function runs at every call, so it sees the present state of whatever it reads. A plan is
    compiled only for a graph that is not in the cache. Calls also take `out` and `device`.
    """

    @functools.wraps(function)
    def fused(
        *arguments: Any,
        out: Array | Sequence[Array] | None = None,
        device: Device | None = None,
        **keywords: Any,
    ) -> Any:
        for argument in arguments:
            if type(argument) is not ndarray:
                break
        else:
            if not keywords:  # the usual call, with nothing to sort
                return trace_and_run(function, arguments, out, device)
        given, arrays, places = [*arguments, *keywords.values()], [], []
        for place, argument in enumerate(given):
            if isinstance(argument, Value):  # inside another graph, it adds to that one
                if out is not None:
                    raise TypeError("a call on values computes nothing, so it cannot take out")
                return function(*arguments, **keywords)
            if is_array(argument):
                arrays.append(argument)
                places.append(place)

        def build(*values: Value) -> Value | Sequence[Value]:
            for place, value in zip(places, values, strict=True):
                given[place] = value
            if not keywords:
                return function(*given)
            named = dict(zip(keywords, given[len(arguments) :], strict=True))
            return function(*given[: len(arguments)], **named)

        return trace_and_run(build, tuple(arrays), out, device)

    return fused
