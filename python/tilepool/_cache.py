"""The bounded cache of plans behind the one-call functions and `fuse`."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ._arrays import Array
from ._device import Device
from ._native import describe_forms, forms_of
from ._node import source
from ._plan import Plan, as_tuple
from ._value import Value

CAPACITY = 256


@functools.lru_cache(CAPACITY, typed=True)
def _plan_for(
    build: Callable[..., Value | Sequence[Value]],
    inputs: bytes,
    out: bytes | None,
    device: Device | None,
    *options: Hashable,
) -> Plan:
    """The plan of `build(*inputs, *options)`, for arrays of these forms."""
    placeholders = [Value(source(tensor)) for tensor in describe_forms(inputs)]
    stored = None if out is None else describe_forms(out)
    plan = Plan.__new__(Plan)
    plan._compile(placeholders, build(*placeholders, *options), stored, device)
    return plan


def _frozen(option: Any) -> Any:
    return tuple(map(_frozen, option)) if isinstance(option, list | tuple) else option


def call(
    build: Callable[..., Value | Sequence[Value]],
    arrays: tuple[Array, ...],
    options: tuple[Any, ...],
    out: Array | Sequence[Array] | None,
    device: Device | None,
) -> Any:
    """Runs `build(*arrays, *options)`, compiled once for each form of its arguments."""
    outputs = () if out is None else as_tuple(out)
    inputs, given = forms_of(arrays), None if out is None else forms_of(outputs)
    try:
        plan = _plan_for(build, inputs, given, device, *options)
    except TypeError:  # a list cannot be hashed; to look for one first would slow every call
        if _frozen(options) == options:
            raise
        plan = _plan_for(build, inputs, given, device, *_frozen(options))
    if out is None:
        return plan._run(arrays)
    plan._run_into(arrays + outputs)
    return out


def cached_plans() -> int:
    """How many plans the cache holds. Past 256, the one that has gone unused longest is freed."""
    return _plan_for.cache_info().currsize


def clear_cache() -> None:
    _plan_for.cache_clear()
