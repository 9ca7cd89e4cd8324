"""Compiled graphs."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from . import _native
from ._arrays import Array, Tensor, allocator, with_rank
from ._device import Device, default_device
from ._errors import InvalidArgumentError
from ._node import Builder, Node, Result
from ._types import DTYPES, Type
from ._value import Value


def as_tuple(out: Array | Sequence[Array]) -> tuple[Array, ...]:
    return tuple(out) if isinstance(out, (tuple, list)) else (out,)


def _results(name: str, values: Value | Sequence[Value]) -> list[Result]:
    listed = as_tuple(values)
    for value in listed:
        if not isinstance(value, Value):
            raise TypeError(f"{name} must be values of a graph, not {type(value).__name__}")
    return [value._result for value in listed]


def _check_out(outputs: Sequence[Result], tensors: Sequence[Tensor]) -> None:
    if len(tensors) != len(outputs):
        raise InvalidArgumentError(f"out has {len(tensors)} arrays for {len(outputs)} results")
    for result, (type_, _, shape, _) in zip(outputs, tensors, strict=True):
        if (type_, shape) != (result.type, result.shape):
            raise InvalidArgumentError(
                f"out is {DTYPES[Type(type_)]} {shape}, "
                f"but the result is {DTYPES[result.type]} {result.shape}"
            )


def _places(inputs: Sequence[Result]) -> dict[Node, int]:
    places = {result.node: place for place, result in enumerate(inputs)}
    if len(places) != len(inputs) or any(n.build or n.constant is not None for n in places):
        raise InvalidArgumentError("inputs must be placeholders, each listed once")
    return places


class Plan:
    """Computes `outputs` from the placeholders `inputs`, fused. Threads may share a plan.

    A result is dense, and channels-last if its largest source is. For other strides, give
    examples as `out_like`, and pass such arrays as `out` to each call.
    """

    def __init__(
        self,
        inputs: Value | Sequence[Value],
        outputs: Value | Sequence[Value],
        *,
        out_like: Array | Sequence[Array] | None = None,
        device: Device | None = None,
    ) -> None:
        described = None if out_like is None else [*map(_native.describe_array, as_tuple(out_like))]
        self._compile(inputs, outputs, described, device)

    def _compile(
        self,
        inputs: Value | Sequence[Value],
        outputs: Value | Sequence[Value],
        out: Sequence[Tensor] | None,
        device: Device | None,
    ) -> None:
        places, results = _places(_results("inputs", inputs)), _results("outputs", outputs)
        tensors = [result.dense_tensor for result in results] if out is None else out
        _check_out(results, tensors)
        self._input_count, self._is_single = len(places), isinstance(outputs, Value)
        self._outputs = tuple(tensors)
        self._allocators = [allocator(tensor) for tensor in tensors]

        # A run takes the inputs, then the outputs, then the constants.
        builder, ports = Builder(), array("Q")
        for place, (result, tensor) in enumerate(zip(results, tensors, strict=True), len(places)):
            stored = with_rank(tensor, result.node.rank)
            ports.extend((_native.output(builder.graph, builder.add(result), stored), place, True))
        constants: list[NDArray[Any]] = []
        for node, value in builder.sources():
            if node.constant is not None:
                ports.extend((value, len(places) + len(results) + len(constants), False))
                constants.append(node.constant)
            elif node in places:
                ports.extend((value, places[node], False))
            else:
                raise InvalidArgumentError("an output depends on a placeholder that is not listed")
        self._constants = tuple(constants)
        self._constant_addresses = tuple(each.ctypes.data for each in constants)
        self._ports = ports.tobytes()
        self._handle = _native.compile((device or default_device())._handle, builder.graph)

    def __call__(self, *arrays: Array, out: Array | Sequence[Array] | None = None) -> Any:
        """Runs without the GIL. Returns `out`, or else new NumPy arrays: one, or a tuple."""
        if len(arrays) != self._input_count:
            raise TypeError(f"the plan takes {self._input_count} arrays, not {len(arrays)}")
        if out is None:
            return self._run(arrays)
        given = as_tuple(out)
        if len(given) != len(self._outputs):
            raise TypeError(f"out has {len(given)} arrays for {len(self._outputs)} results")
        self._run_into(arrays + given)
        return out

    def _run(self, inputs: tuple[object, ...]) -> Any:
        if self._is_single:
            made = self._allocators[0]()
            _native.run(self._handle, self._ports, inputs + (made,) + self._constants)
            return made
        several = tuple(allocate() for allocate in self._allocators)
        self._run_into(inputs + several)
        return several

    def _run_into(self, inputs_and_outputs: tuple[object, ...]) -> None:
        _native.run(self._handle, self._ports, inputs_and_outputs + self._constants)

    def _run_at(self, inputs_and_outputs: tuple[int, ...]) -> None:
        """By addresses, for a caller that has checked the types, shapes and strides itself."""
        _native.run_at(self._handle, self._ports, inputs_and_outputs + self._constant_addresses)

    def explain(self, *, graphviz: bool = False) -> str:
        """The stages, kernels and tiles, for people to read."""
        return _native.explain(self._handle, graphviz)
