"""The bounded caches of plans behind the one-call functions and `fuse`.

A plan keeps its device's threads alive, so each device has a cache that ends with it. No cache
holds an array or a function of the caller's.
"""

import contextlib
import functools
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from ._arrays import Array
from ._device import Device
from ._literals import literal_key
from ._native import describe_forms, forms_of
from ._node import Node, Op, source
from ._plan import Plan, as_tuple, nodes_of
from ._value import Value

CAPACITY = 256

_Plans: TypeAlias = OrderedDict[Hashable, Plan]
_Outputs: TypeAlias = Value | Sequence[Value]

_default_plans: _Plans = OrderedDict()
_device_plans: WeakKeyDictionary[Device, _Plans] = WeakKeyDictionary()


def _plans_of(device: Device) -> _Plans:
    if not isinstance(device, Device):
        raise TypeError(f"device must be a tilepool.Device, not {type(device).__name__}")
    return _device_plans.get(device) or _device_plans.setdefault(device, OrderedDict())


def _compile(
    inputs: Sequence[Node], outputs: _Outputs, out: bytes | None, device: Device | None
) -> Plan:
    plan = Plan.__new__(Plan)
    stored = None if out is None else describe_forms(out)
    plan._compile_checked([Value(node) for node in inputs], outputs, stored, device)
    return plan


def _find(key: Hashable, device: Device | None) -> Plan | None:
    plans = _default_plans if device is None else _plans_of(device)
    try:
        plans.move_to_end(key)
        return plans[key]
    except KeyError:
        return None


def _keep(key: Hashable, device: Device | None, plan: Plan) -> Plan:
    """Each step is atomic. A lock could be left held in the child of a fork."""
    plans = _default_plans if device is None else _plans_of(device)
    plans[key] = plan
    if len(plans) > CAPACITY:
        with contextlib.suppress(KeyError):  # another thread has cleared it
            plans.popitem(last=False)
    return plan


@functools.lru_cache(CAPACITY)
def _examples(forms: bytes) -> list[Node]:
    return [source(tensor) for tensor in describe_forms(forms)]


def _flatten(inputs: list[Node], outputs: list[Node], key: list[Hashable]) -> list[Node]:
    """Appends the whole graph to the key, less the elements of its constants, and returns those.

    Nodes are numbered as they are met. Each op is followed by the numbers of its operands.
    """
    numbers: dict[Node, int] = {}
    for node in inputs:
        numbers[node] = len(numbers)
    constants = []
    waiting: list[tuple[Op, Sequence[Node]]] = [((), outputs)]
    for op, operands in waiting:
        key.append(op)
        for node in operands:
            if node not in numbers:
                numbers[node] = len(numbers)
                waiting.append((node.op, node.operands))
                if node.constant is not None:
                    constants.append(node)
            key.append(numbers[node])
    return constants


def trace_and_run(
    build: Callable[..., _Outputs],
    arrays: tuple[Array, ...],
    out: Array | Sequence[Array] | None,
    device: Device | None,
) -> Any:
    """Calls `build` on placeholders for the arrays, and runs the plan of the graph that it made.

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
    constants = _flatten(inputs, nodes_of("outputs", built), parts)
    key = tuple(parts)
    plan = _find(key, device)
    if plan is None:
        plan = _keep(key, device, _compile(inputs + constants, built, out_forms, device))
    if constants:
        arrays = (*arrays, *[node.constant for node in constants])
    return plan._run(arrays) if out is None else plan._run_into(arrays, out)


def call(
    build: Callable[..., _Outputs],
    arrays: tuple[Array, ...],
    options: tuple[Any, ...],
    out: Array | Sequence[Array] | None,
    device: Device | None,
) -> Any:
    """Runs `build(*arrays, *options)`. It must read nothing else, and is not called for a hit."""
    literals = literal_key(options)
    if literals is None:
        return trace_and_run(lambda *values: build(*values, *options), arrays, out, device)
    forms, out_forms = forms_of(arrays), None if out is None else forms_of(as_tuple(out))
    key = build, forms, out_forms, literals
    plan = _find(key, device)
    if plan is None:
        inputs = _examples(forms)
        built = build(*map(Value, inputs), *options)
        plan = _keep(key, device, _compile(inputs, built, out_forms, device))
    return plan._run(arrays) if out is None else plan._run_into(arrays, out)


def _all_plans() -> list[_Plans]:
    devices = (reference() for reference in _device_plans.keyrefs())  # a copy, for other threads
    return [_default_plans, *(_plans_of(device) for device in devices if device is not None)]


def cached_plans() -> int:
    """How many plans are cached. Past 256 for a device, the one unused for longest is freed."""
    return sum(map(len, _all_plans()))


def clear_cache() -> None:
    for plans in _all_plans():
        plans.clear()
