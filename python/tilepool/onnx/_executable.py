"""The plan of a list of steps, for inputs of given shapes and strides."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Shape
from .._device import Device
from .._errors import InvalidArgumentError
from .._plan import Plan
from .._value import Value
from ._declarations import Dims, fits
from ._dtypes import BOOL, Elements
from ._node import Lowering, Symbol, blaming
from ._operands import Computed, Fed, Known, Operand


class Step(NamedTuple):
    label: str
    lowering: Lowering
    inputs: Sequence[Symbol | None]
    outputs: Sequence[Symbol]


class Declaration(NamedTuple):
    label: str
    symbol: Symbol
    dims: Dims | None


class Executable:
    """It keeps none of the `examples`, except for copies of those among `parameters`."""

    def __init__(
        self,
        steps: Sequence[Step],
        outputs: Sequence[Symbol],
        examples: Mapping[str, Elements],
        parameters: Collection[str],
        device: Device | None,
        declarations: Sequence[Declaration] = (),
    ) -> None:
        inputs: dict[str, Known | Fed] = {
            name: Known(array) if name in parameters else Fed(array)
            for name, array in examples.items()
        }
        made: dict[Symbol, Operand] = {}

        def find(symbol: Symbol) -> Operand:
            if symbol.input_name is not None:
                return inputs[symbol.input_name]
            return symbol.known or made[symbol]

        for step in steps:
            with blaming(step.label):
                built = step.lowering.build(*(each and find(each) for each in step.inputs))
            results = built if isinstance(built, tuple) else (built,)
            for symbol, result in zip(step.outputs, results, strict=True):
                made[symbol] = Computed(result) if isinstance(result, Value) else result
        for label, symbol, dims in declarations:
            if not fits(shape := find(symbol).shape, dims):
                raise InvalidArgumentError(f"{label} has shape {shape}, but is declared as {dims}")

        # An output is one of the plan's, by its place; an input, by its name; or a constant.
        self._outputs: list[int | str | Known] = []
        self._bools = [place for place, symbol in enumerate(outputs) if symbol.dtype == BOOL]
        values: list[Value] = []
        for symbol in outputs:
            operand = find(symbol)
            if symbol.input_name is not None:
                self._outputs.append(symbol.input_name)
            elif isinstance(operand, Known):
                self._outputs.append(operand)
            else:
                self._outputs.append(len(values))
                values.append(operand.value)

        self._ports: list[tuple[str, Shape | None]] = []
        placeholders: list[Value] = []
        for name, fed in inputs.items():
            if isinstance(fed, Fed):
                self._ports += [(name, None if s == fed.shape else s) for s in fed.placeholders]
                placeholders += fed.placeholders.values()
        self.plan = Plan(placeholders, values, device=device) if values else None

    def run(self, arrays: Mapping[str, Elements]) -> list[Elements]:
        bound = [
            arrays[name] if shape is None else np.ascontiguousarray(arrays[name]).reshape(shape)
            for name, shape in self._ports
        ]
        results = self.plan(*bound) if self.plan else ()
        outputs = [
            results[each]
            if isinstance(each, int)
            else (arrays[each] if isinstance(each, str) else each.elements).copy()
            for each in self._outputs
        ]
        for place in self._bools:
            outputs[place] = outputs[place].view(BOOL)
        return outputs
