"""Whether code that Dynamo is tracing has changed something that a fused function may read.

Dynamo puts such changes off until after its graph, where the function would miss them.
"""

import functools
import gc
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor, nn

_LIBRARIES = {"numpy", "tilepool", "torch", *sys.stdlib_module_names}
_HOLDERS = (
    *(list, tuple, set, frozenset, dict, functools.partial),
    *(property, staticmethod, classmethod, types.MethodType, types.CellType),
)


def _names_in(code: types.CodeType) -> Iterator[str]:
    """Any string may be given to getattr."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):
            yield constant


def _parts(thing: object, names: set[str], may_be_called: bool) -> Iterator[object]:
    """What code that uses these names can get from the thing. A function adds its own names."""
    spaces = [getattr(thing, "__dict__", {}), *map(vars, type(thing).__mro__)]
    if isinstance(thing, types.FunctionType):
        yield from (thing.__closure__, thing.__defaults__, thing.__kwdefaults__)
        if thing.__globals__.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            names.update(_names_in(thing.__code__))
            spaces.append(thing.__globals__)
    elif isinstance(thing, _HOLDERS):
        yield from gc.get_referents(thing)
    elif isinstance(thing, nn.Module):
        spaces += thing._parameters, thing._buffers, thing._modules
        if hasattr(thing, "__getitem__"):
            yield from (*thing._parameters.values(), *thing._modules.values())
    elif isinstance(thing, types.ModuleType) and thing.__name__.partition(".")[0] in _LIBRARIES:
        return
    wanted = names | {"forward", "__call__", "__getitem__"} if may_be_called else names
    yield from [space[name] for space in spaces for name in wanted if name in space]


def _has_method(thing: object, function: object) -> bool:
    method = getattr(type(thing), getattr(function, "__name__", ""), None)
    return getattr(method, "__wrapped__", None) is function


def _readable(roots: Sequence[object]) -> tuple[set[str], dict[int, object]]:
    """The first root is the function. If it is a module's method, it does not call that module."""
    names: set[str] = set()
    found = {id(root): root for root in roots}
    waiting, known = [*found.values()], -1
    while known != len(names):  # new names may lead further from what was seen before
        known = len(names)
        while waiting:
            thing = waiting.pop()
            if isinstance(thing, (int, float, str, Tensor)):
                continue
            parts = _parts(thing, names, not _has_method(thing, roots[0]))
            new = {id(part): part for part in parts if id(part) not in found}
            found |= new
            waiting += new.values()
        waiting = [*found.values()]
    return names, found


def _is_written(example: Tensor) -> bool:
    """Dynamo's stand-ins start at version 0."""
    return not example.is_inference() and example._version > 0


def _identity(thing: object) -> int:
    return id(thing._base if isinstance(thing, Tensor) and thing._base is not None else thing)


def pending_change(effects: Any, roots: Sequence[object]) -> str | None:
    """Names one of Dynamo's side effects that the roots may see. It errs on the side of yes."""
    stored: set[str] = set()
    changed: list[object] = []
    for thing in effects.keepalive:
        variable = effects.id_to_variable.get(id(thing))
        if variable is None or type(variable.mutation_type).__name__.endswith("New"):
            continue
        attributes = {*effects.store_attr_mutations.get(variable, ())} - {"cell_contents"}
        stored |= attributes
        if isinstance(thing, Tensor):
            if _is_written(variable.as_proxy().node.meta["example_value"]):
                changed.append(thing)
        elif effects.is_modified(variable) and (not attributes or isinstance(thing, _HOLDERS)):
            changed.append(thing)
    if not stored and not changed:
        return None
    names, found = _readable(roots)
    reached = {*map(_identity, found.values())}
    kinds = [f"a {type(each).__name__}" for each in changed if _identity(each) in reached]
    return min(stored & names or kinds, default=None)
