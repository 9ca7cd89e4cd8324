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
from ._dtypes import Elements
from ._node import Lowering, Symbol, blaming
from ._operands import Computed, Fed, Known, Operand


class Step(NamedTuple):
    label: str
    lowering: Lowering
    inputs: Sequence[Symbol | None]
    outputs: Sequence[Symbol]

    def apply(self, operands: Sequence[Operand | None], device: Device | None) -> list[Operand]:
        """What follows from constants alone is computed now."""
        is_constant = not any(isinstance(each, Computed) for each in operands)

        def as_operand(result: Value | Operand) -> Operand:
            if isinstance(result, Known):
                return result
            if 0 in result.shape:
                return Known(np.empty(result.shape, result.dtype))
            operand = Computed(result) if isinstance(result, Value) else result
            return Known(Plan([], operand.value, device=device)()) if is_constant else operand

        with blaming(self.label):
            built = self.lowering.build(*operands)
            return [*map(as_operand, built if isinstance(built, tuple) else (built,))]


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
        declarations: Sequence[Declaration],
    ) -> None:
        inputs: dict[str, Known | Fed] = {
            name: Known(array) if name in parameters or not array.size else Fed(array)
            for name, array in examples.items()
        }
        made: dict[Symbol, Operand] = {}

        def find(symbol: Symbol) -> Operand:
            if symbol.input_name is not None:
                return inputs[symbol.input_name]
            return symbol.known or made[symbol]

        for step in steps:
            results = step.apply([find(each) if each else None for each in step.inputs], device)
            made.update(zip(step.outputs, results, strict=True))
        for label, symbol, dims in declarations:
            if not fits(shape := find(symbol).shape, dims):
                raise InvalidArgumentError(f"{label} has shape {shape}, but is declared as {dims}")

        # An output is the plan's, by its place and shape; an input, by its name; or a constant.
        self._outputs: list[tuple[int, Shape] | str | Known] = []
        values: list[Value] = []
        for symbol in outputs:
            operand = find(symbol)
            if symbol.input_name is not None:
                self._outputs.append(symbol.input_name)
            elif isinstance(operand, Known):
                self._outputs.append(operand)
            else:
                self._outputs.append((len(values), operand.shape))
                values.append(operand.stored)

        self._ports = {
            name: fed.placeholder
            for name, fed in inputs.items()
            if isinstance(fed, Fed) and fed.placeholder is not None
        }
        self.plan = Plan([*self._ports.values()], values, device=device) if values else None

    def run(self, arrays: Mapping[str, Elements]) -> list[Elements]:
        results = self.plan(*(arrays[name] for name in self._ports)) if self.plan else ()
        return [
            results[each[0]].reshape(each[1])
            if isinstance(each, tuple)
            else (arrays[each] if isinstance(each, str) else each.elements).copy()
            for each in self._outputs
        ]
