"""A prepared model, and its cache of plans."""

import contextlib
import functools
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from .._device import Device
from .._errors import InvalidArgumentError
from ._declarations import fits
from ._dtypes import Elements
from ._executable import Executable
from ._node import Symbol
from ._program import Program

_MAX_PLANS = 32
_MAX_PROGRAMS = 4  # one for each set of initializers that runs override


def _checked(name: str, given: Any, declared: Symbol) -> Elements:
    """The array itself, or a copy if the library cannot read it where it is."""
    if isinstance(given, np.ma.MaskedArray):
        raise TypeError(f"input {name!r} is a masked array; pass array.filled(...)")
    array = np.asarray(given)
    if array.dtype != declared.dtype:
        raise InvalidArgumentError(f"input {name!r} is {array.dtype}, not {declared.dtype}")
    if not fits(array.shape, declared.dims):
        raise InvalidArgumentError(f"input {name!r} has shape {array.shape}, not {declared.dims}")
    return array if array.flags.aligned else array.copy()


class BackendRep(base.BackendRep):
    """A model that is ready to run. Threads may share it."""

    def __init__(self, model: onnx.ModelProto, device: Device | None = None) -> None:
        graph = model.graph
        initialized = {tensor.name for tensor in graph.initializer}
        self._declared = [each.name for each in graph.input]
        self._required = [name for name in self._declared if name not in initialized]
        self._results = base.namedtupledict("Outputs", [each.name for each in graph.output])
        self._device = device
        self._plans: OrderedDict[Hashable, Executable] = OrderedDict()
        self._usual = Program(model, self._required, device)
        kept = onnx.ModelProto()
        if self._required != self._declared:
            kept.CopyFrom(model)  # the caller may go on to edit its own
        self._overriding = functools.lru_cache(_MAX_PROGRAMS)(
            lambda fed: Program(kept, fed, device)
        )
        self._compile_if_static()

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list, a dict or one array. The outputs are found by position or by name."""
        program, arrays = self._bind(inputs)
        return self._results(*self._executable(program, arrays).run(arrays))

    def explain(self, inputs: Any, *, graphviz: bool = False, programs: bool = False) -> str:
        """The stages, kernels and tiles of the plan for such inputs; empty if it needs none."""
        plan = self._executable(*self._bind(inputs)).plan
        return plan.explain(graphviz=graphviz, programs=programs) if plan else ""

    def cached_plans(self) -> int:
        """How many plans it holds. Past 32, the one that has gone unused longest is freed."""
        return len(self._plans)

    def _compile_if_static(self) -> None:
        """So `prepare` refuses what depends on fixed shapes, and the first run finds its plan."""
        examples = {}
        for name, symbol in self._usual.inputs.items():
            shape = tuple(dim for dim in symbol.dims or () if dim is not None)
            if shape != symbol.dims or name in self._usual.parameters:
                return
            examples[name] = np.empty(shape, symbol.dtype)  # its pages are never touched
        self._executable(self._usual, examples)

    def _named(self, inputs: Any) -> Mapping[str, Any]:
        if isinstance(inputs, Mapping):
            unknown = [name for name in inputs if name not in self._declared]
            missing = [name for name in self._required if name not in inputs]
            if unknown:
                raise InvalidArgumentError(f"the model has no input {unknown[0]!r}")
            if missing:
                raise InvalidArgumentError(f"input {missing[0]!r} is missing")
            return inputs
        listed = inputs if isinstance(inputs, list | tuple) else [inputs]
        for names in self._required, self._declared:
            if len(listed) == len(names):
                return dict(zip(names, listed, strict=True))
        raise InvalidArgumentError(f"{len(listed)} arrays were given for inputs {self._required}")

    def _bind(self, inputs: Any) -> tuple[Program, dict[str, Elements]]:
        named = self._named(inputs)
        is_usual = len(named) == len(self._required)
        program = self._usual if is_usual else self._overriding(frozenset(named))
        arrays = {name: _checked(name, named[name], each) for name, each in program.inputs.items()}
        return program, arrays

    def _executable(self, program: Program, arrays: dict[str, Elements]) -> Executable:
        key = tuple(
            (name, array.shape, array.tobytes() if name in program.parameters else array.strides)
            for name, array in arrays.items()
        )
        # Each step is atomic. A lock could be left held in the child of a fork.
        with contextlib.suppress(KeyError):
            self._plans.move_to_end(key)
            return self._plans[key]
        made = Executable(
            program.steps,
            program.outputs,
            arrays,
            program.parameters,
            self._device,
            program.declarations,
        )
        self._plans[key] = made
        if len(self._plans) > _MAX_PLANS:
            self._plans.popitem(last=False)
        return made
