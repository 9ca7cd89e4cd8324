"""Compiled graphs."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import (
    Array,
    Tensor,
    allocator,
    as_tuple,
    check_out,
    mark_written,
    readable,
    with_rank,
)
from ._device import Device, default_device
from ._enums import Type
from ._errors import Error, InvalidArgumentError
from ._index_checks import IndexCheck, index_checks
from ._node import Builder, Node
from ._types import DTYPES
from ._value import Value


def nodes_of(name: str, values: Value | Sequence[Value]) -> list[Node]:
    if isinstance(values, Value):
        return [values._node]
    listed = as_tuple(values)
    for value in listed:
        if not isinstance(value, Value):
            raise TypeError(f"{name} must be values of a graph, not {type(value).__name__}")
    return [value._node for value in listed]


def _check_placeholders(inputs: Sequence[Node]) -> None:
    if len(set(inputs)) != len(inputs) or any(n.operands or n.constant is not None for n in inputs):
        raise InvalidArgumentError("inputs must be placeholders, each listed once")


def compile_check(
    check: IndexCheck, inputs: Sequence[Value], device: Device | None, no_jit: bool
) -> Callable[[tuple[Array, ...]], None]:
    """A function of a run's inputs. It computes the indices, unless NumPy can read them there."""
    nodes, verify = check
    plan = Plan.__new__(Plan)
    plan._compile(inputs, [Value(node) for node in nodes], None, device, no_jit)
    sources = nodes_of("inputs", inputs)
    place = sources.index(nodes[0]) if len(nodes) == 1 and nodes[0] in sources else None
    expected = DTYPES[nodes[0].traits.type], nodes[0].traits.shape

    def run(arrays: tuple[Array, ...]) -> None:
        given = None if place is None else arrays[place]
        if type(given) is np.ndarray and (given.dtype, given.shape) == expected:
            verify(given)
        else:
            verify(*plan._run(arrays))

    return run


class Plan:
    """Computes `outputs` from the placeholders `inputs`, fused. Threads may share a plan.

    A result is dense, and channels-last if its largest source is. For other strides, give
    examples as `out_like`, and pass such arrays as `out` to each call. With `no_jit` it generates
    no machine code, and an interpreter gives the same results more slowly.
    """

    def __init__(
        self,
        inputs: Value | Sequence[Value],
        outputs: Value | Sequence[Value],
        *,
        out_like: Array | Sequence[Array] | None = None,
        device: Device | None = None,
        no_jit: bool = False,
    ) -> None:
        try:
            out = None if out_like is None else [*map(_native.describe_array, as_tuple(out_like))]
            _check_placeholders(nodes_of("inputs", inputs))
            self._compile_checked(as_tuple(inputs), outputs, out, device, no_jit)
        except Error as error:
            error._blame("Plan")
            raise

    def _compile_checked(
        self,
        inputs: Sequence[Value],
        outputs: Value | Sequence[Value],
        out: Sequence[Tensor] | None,
        device: Device | None,
        no_jit: bool = False,
    ) -> None:
        self._compile(inputs, outputs, out, device, no_jit)
        checks = index_checks(nodes_of("outputs", outputs))
        self._checks = [compile_check(check, inputs, device, no_jit) for check in checks]

    def _compile(
        self,
        inputs: Value | Sequence[Value],
        outputs: Value | Sequence[Value],
        out: Sequence[Tensor] | None,
        device: Device | None,
        no_jit: bool = False,
    ) -> None:
        """Its runs trust their indices. A constant among the inputs takes an array at each run."""
        places = {node: place for place, node in enumerate(nodes_of("inputs", inputs))}
        results = nodes_of("outputs", outputs)
        tensors = [result.traits.dense_tensor for result in results] if out is None else out
        check_out(
            [(DTYPES[result.traits.type], result.traits.shape) for result in results],
            [(DTYPES[Type(type_)], shape) for type_, _, shape, _ in tensors],
        )
        self._checks = []
        self._input_count, self._is_single = len(places), isinstance(outputs, Value)
        self._outputs = tuple(tensors)
        self._allocators = [allocator(tensor) for tensor in tensors]

        # A run takes the inputs, then the outputs, then the constants.
        builder, ports = Builder(), array("Q")
        for place, (result, tensor) in enumerate(zip(results, tensors, strict=True), len(places)):
            stored = with_rank(tensor, result.traits.rank)
            ports.extend((_native.output(builder.graph, builder.add(result), stored), place, True))
        constants: list[NDArray[Any]] = []
        for node, value in builder.sources():
            if node in places:
                ports.extend((value, places[node], False))
            elif node.constant is not None:
                ports.extend((value, len(places) + len(results) + len(constants), False))
                constants.append(node.constant)
            else:
                raise InvalidArgumentError("an output depends on a placeholder that is not listed")
        self._constants = tuple(constants)
        self._constant_addresses = tuple(each.ctypes.data for each in constants)
        self._ports = ports.tobytes()
        self._handle = _native.compile((device or default_device())._handle, builder.graph, no_jit)

    @classmethod
    def _of_graph(
        cls, graph: _native.Graph, ports: Sequence[tuple[int, int, bool]], device: Device
    ) -> Plan:
        """For `_run_at` alone. A port is a value, its place in a run, and whether it is written."""
        plan = cls.__new__(cls)
        plan._constant_addresses = ()
        plan._ports = array("Q", [word for port in ports for word in port]).tobytes()
        plan._handle = _native.compile(device._handle, graph, False)
        return plan

    def __call__(self, *arrays: Array, out: Array | Sequence[Array] | None = None) -> Any:
        """Runs without the GIL. Returns `out`, or else new NumPy arrays: one, or a tuple."""
        if len(arrays) != self._input_count:
            raise TypeError(f"the plan takes {self._input_count} arrays, not {len(arrays)}")
        try:
            arrays = tuple(map(readable, arrays))
            return self._run(arrays) if out is None else self._run_into(arrays, out)
        except Error as error:
            if str(error).startswith(("tp_", "bindings")):  # a check of indices names its own op
                error._blame("plan(...)")
            raise

    def _run_into(self, inputs: tuple[Array, ...], out: Array | Sequence[Array]) -> Any:
        given = as_tuple(out)
        if len(given) != len(self._outputs):
            raise TypeError(f"out has {len(given)} arrays for {len(self._outputs)} results")
        for check in self._checks:
            check(inputs)
        try:
            _native.run(self._handle, self._ports, inputs + given + self._constants)
        except Error:  # a refused run writes nothing, but an interrupted one does
            given = ()
            raise
        finally:
            for written in given:
                if type(written) is not np.ndarray:
                    mark_written(written)
        return out

    def _run(self, inputs: tuple[Array, ...]) -> Any:
        for check in self._checks:
            check(inputs)
        if self._is_single:
            made = self._allocators[0]()
            _native.run(self._handle, self._ports, inputs + (made,) + self._constants)
            return made
        several = tuple(allocate() for allocate in self._allocators)
        _native.run(self._handle, self._ports, inputs + several + self._constants)
        return several

    def _run_at(self, inputs_and_outputs: tuple[int, ...]) -> None:
        """By addresses, for a caller that has checked the types, shapes, strides and indices."""
        _native.run_at(self._handle, self._ports, inputs_and_outputs + self._constant_addresses)

    def explain(self, *, graphviz: bool = False, programs: bool = False) -> str:
        """The stages, kernels and tiles, for people to read.

        `graphviz` gives a picture in the DOT language. `programs` adds the instructions of each
        row program to the text.
        """
        if graphviz and programs:
            raise InvalidArgumentError("a picture has no programs: give graphviz or programs")
        return _native.explain(self._handle, graphviz, programs)
