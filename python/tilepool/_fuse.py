"""A function of values, called with arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from numpy import ndarray

from ._arrays import Array, is_array
from ._cache import call
from ._device import Device
from ._value import Value

_ARRAY = object()  # stands among the options where an array was


def fuse(function: Callable[..., Value | Sequence[Value]]) -> Callable[..., Any]:
    """Makes a function of values take arrays, and run as one cached plan.

    It is traced once for each set of dtypes, shapes, strides and other arguments. An array that
    it finds elsewhere than among its arguments is copied then. Calls also take `out` and `device`.
    """

    def build(*flat: Any) -> Value | Sequence[Value]:
        rest, names = flat[:-1], flat[-1].split()
        values = (each for each in rest if isinstance(each, Value))
        options = (each for each in rest if not isinstance(each, Value))
        arguments = [next(values) if each is _ARRAY else each for each in options]
        positional = len(arguments) - len(names)
        keywords = dict(zip(names, arguments[positional:], strict=True))
        return function(*arguments[:positional], **keywords)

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
                return call(function, arguments, (), out, device)
        arrays, options = [], []
        for argument in (*arguments, *keywords.values()):
            if is_array(argument):
                arrays.append(argument)
                options.append(_ARRAY)
            elif isinstance(argument, Value):  # inside another graph, it adds to that one
                return function(*arguments, **keywords)
            else:
                options.append(argument)
        return call(build, tuple(arrays), (*options, " ".join(keywords)), out, device)

    return fused
