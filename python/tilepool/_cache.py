"""The bounded cache of plans behind the one-call functions and `fuse`."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ._arrays import Array, Tensor, expose
from ._device import Device
from ._native import describe_array
from ._node import source
from ._plan import Plan, as_tuple
from ._value import Value

CAPACITY = 256


@functools.lru_cache(CAPACITY, typed=True)
def plan_for(
    build: Callable[..., Value | Sequence[Value]],
    inputs: tuple[Tensor, ...],
    out: tuple[Tensor, ...] | None,
    device: Device | None,
    *options: Hashable,
) -> Plan:
    """The plan of `build(*inputs, *options)`."""
    placeholders = [Value(source(tensor)) for tensor in inputs]
    plan = Plan.__new__(Plan)
    plan._compile(placeholders, build(*placeholders, *options), out, device)
    return plan


def frozen(option: Any) -> Any:
    return tuple(map(frozen, option)) if isinstance(option, list | tuple) else option


def call(
    build: Callable[..., Value | Sequence[Value]],
    arrays: tuple[Array, ...],
    options: tuple[Any, ...],
    out: Array | Sequence[Array] | None,
    device: Device | None,
) -> Any:
    """Runs `build(*arrays, *options)`, compiled once for each form of its arguments."""
    for option in options:
        if type(option) is not int and isinstance(option, list | tuple):
            options = frozen(options)
            break
    inputs = tuple(map(expose, arrays))
    described = tuple(map(describe_array, inputs))
    if out is None:
        return plan_for(build, described, None, device, *options)._run(inputs)
    outputs = tuple(map(expose, as_tuple(out)))
    plan = plan_for(build, described, tuple(map(describe_array, outputs)), device, *options)
    plan._run_into(inputs + outputs)
    return out


def cached_plans() -> int:
    """How many plans the cache holds. Past 256, the one that has gone unused longest is freed."""
    return plan_for.cache_info().currsize


def clear_cache() -> None:
    plan_for.cache_clear()
