"""The bounded caches of plans behind the one-call functions and `fuse`.

Each device has a cache that ends with it. No cache holds an array or a function of the caller's.
"""

import contextlib
import functools
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from numpy import ndarray

from ._arrays import Array, as_tuple, copy_out, is_ready
from ._device import Device, default_device, live_devices
from ._literals import literal_key
from ._native import describe_forms, forms_of
from ._node import Node, flatten, source
from ._plan import Plan, nodes_of
from ._value import Value
from ._views import has_permutes

CAPACITY = 256

Outputs: TypeAlias = Value | Sequence[Value]


def _plans_of(device: Device | None) -> OrderedDict[Hashable, Any]:
    if device is None:
        return default_device()._plans
    if not isinstance(device, Device):
        raise TypeError(f"device must be a tilepool.Device, not {type(device).__name__}")
    return device._plans


def _compile(
    inputs: Sequence[Node], outputs: Outputs, out: bytes | None, device: Device | None
) -> Plan:
    plan = Plan.__new__(Plan)
    stored, results = None if out is None else describe_forms(out), nodes_of("outputs", outputs)
    if stored is None and has_permutes(results):  # its windows run in their source's order
        stored = tuple(result.traits.ordered_tensor for result in results)
    plan._compile_checked([Value(node) for node in inputs], outputs, stored, device)
    return plan


def find(key: Hashable, device: Device | None) -> Any:
    plans = _plans_of(device)
    try:
        plans.move_to_end(key)
        return plans[key]
    except KeyError:
        return None


def keep(key: Hashable, device: Device | None, plan: Any) -> Any:
    """Each step is atomic. A lock could be left held in the child of a fork."""
    plans = _plans_of(device)
    plans[key] = plan
    if len(plans) > CAPACITY:
        with contextlib.suppress(KeyError):  # another thread has cleared it
            plans.popitem(last=False)
    return plan


@functools.lru_cache(CAPACITY)
def _examples(forms: bytes) -> list[Node]:
    return [source(tensor) for tensor in describe_forms(forms)]


def _needs_copy(out: Array | Sequence[Array]) -> bool:
    if is_ready(out):
        return False
    return any(
        isinstance(each, ndarray) and not is_ready(each.view(ndarray)) for each in as_tuple(out)
    )


def _trace(
    build: Callable[..., Outputs],
    arrays: tuple[Array, ...],
    out: Array | Sequence[Array] | None,
    device: Device | None,
) -> tuple[Plan, tuple[Array, ...]]:
    """Calls `build` on placeholders for the arrays. Returns the graph's plan, and its inputs.

    The graph itself is the key, so it does not matter what `build` has read to make it.
    """
    forms = forms_of(arrays)
    inputs, values = [], []
    for example in _examples(forms):
        node = Node(example.op, (), example.traits)
        inputs.append(node)
        values.append(Value(node))
    built = build(*values)
    is_single = isinstance(built, Value)
    out_forms = None if out is None else forms_of(as_tuple(out))
    parts: list[Hashable] = [forms, out_forms, is_single]
    constants = flatten(inputs, nodes_of("outputs", built), parts)
    key = tuple(parts)
    plan = find(key, device)
    if plan is None:
        plan = keep(key, device, _compile(inputs + constants, built, out_forms, device))
    if constants:
        arrays = (*arrays, *[node.constant for node in constants])
    return plan, arrays


def trace_and_run(
    build: Callable[..., Outputs],
    arrays: tuple[Array, ...],
    out: Array | Sequence[Array] | None,
    device: Device | None,
) -> Any:
    if out is not None and _needs_copy(out):
        return copy_out(trace_and_run(build, arrays, None, device), out)
    plan, inputs = _trace(build, arrays, out, device)
    return plan._run(inputs) if out is None else plan._run_into(inputs, out)


def plan_of(
    build: Callable[..., Outputs],
    arrays: tuple[Array, ...],
    out: Array | Sequence[Array] | None,
    device: Device | None,
) -> Plan:
    """The one that `trace_and_run` would run."""
    return _trace(build, arrays, None if out is None or _needs_copy(out) else out, device)[0]


def call(
    build: Callable[..., Outputs],
    arrays: tuple[Array, ...],
    options: tuple[Any, ...],
    out: Array | Sequence[Array] | None,
    device: Device | None,
) -> Any:
    """Runs `build(*arrays, *options)`. It must read nothing else, and is not called for a hit."""
    literals = literal_key(options)
    if literals is None or (out is not None and _needs_copy(out)):
        return trace_and_run(lambda *values: build(*values, *options), arrays, out, device)
    forms, out_forms = forms_of(arrays), None if out is None else forms_of(as_tuple(out))
    key = build, forms, out_forms, literals
    plan = find(key, device)
    if plan is None:
        inputs = _examples(forms)
        built = build(*map(Value, inputs), *options)
        plan = keep(key, device, _compile(inputs, built, out_forms, device))
    return plan._run(arrays) if out is None else plan._run_into(arrays, out)


def cached_plans() -> int:
    """How many plans are cached. Past 256 for a device, the one unused for longest is freed."""
    return sum(len(device._plans) for device in live_devices())


def clear_cache() -> None:
    for device in live_devices():
        device._plans.clear()
