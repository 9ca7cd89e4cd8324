"""The forward and backward plans of a fused function, and the values that pass between them."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ... import _native
from ..._arrays import Shape, dense_strides, strides_in_order, with_rank
from ..._cache import find, keep
from ..._enums import Binary, Type
from ..._errors import InvalidArgumentError
from ..._index_checks import index_checks
from ..._node import MEMO_SIZE, Builder, Node, ancestry, flatten
from ..._plan import Plan, compile_check
from ..._types import FLOATS
from ..._value import Value
from .._plan import TORCH_DTYPES, TensorPlan, describe, placeholder
from .._tensors import Form, form_of
from .._threads import device_with

BY_COST, NOTHING_NEW = (_native.ENUMERATORS[f"TP_SAVE_{name}"] for name in ("BY_COST", "NONE"))
_MAX_BACKWARDS = 8  # of one program, for the strides and subsets of its outputs' gradients

Orders: TypeAlias = tuple[Shape, ...]
"""For each output and then each input's gradient, its axes in memory, outermost first."""


@functools.lru_cache(MEMO_SIZE)
def _example(form: Form) -> Node:
    return placeholder(form)._node


def new_input(form: Form) -> Node:
    example = _example(form)
    return Node(example.op, (), example.traits)


class Trace(NamedTuple):
    """The graph that one call of a function has made."""

    name: str
    forms: tuple[Form, ...]
    inputs: list[Node]
    outputs: list[Node]

    def orders(self) -> Orders:
        return tuple(node.traits.dim_order for node in (*self.outputs, *self.inputs))

    def dependencies(self, needs: Sequence[bool]) -> tuple[Shape, ...]:
        """For each output, the inputs that need a gradient and reach it through floats."""
        found = {node: frozenset([i]) for i, node in enumerate(self.inputs) if needs[i]}
        none: frozenset[int] = frozenset()
        for node in ancestry(self.outputs):
            if node.operands and node.traits.type in FLOATS:
                found[node] = none.union(*(found.get(each, none) for each in node.operands))
        return tuple(tuple(sorted(found.get(node, none))) for node in self.outputs)


def _dense(node: Node, order: Shape) -> Form:
    shape = node.traits.shape
    return TORCH_DTYPES[node.traits.type], shape, strides_in_order(shape, order)


def _store(graph: _native.Graph, value: int, form: Form) -> int:
    rank = len(_native.describe(graph, value)[2])
    return _native.output(graph, value, with_rank(describe(form), rank))


def in_form(tensor: Tensor, form: Form) -> Tensor:
    """A saved-tensor hook may give the same elements back with other strides."""
    if form_of(tensor) == form:
        return tensor
    dtype, shape, strides = form
    if tensor.shape != shape:
        raise InvalidArgumentError(f"a saved tensor of shape {shape} came back as {tensor.shape}")
    copy = torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
    once = tuple(slice(None if stride else 1) for stride in strides)
    copy[once] = tensor[once]
    return copy


class Program:
    """Both passes of all traces with one key.

    The forward takes the inputs and the constants. The backward takes those, then the saved values,
    then the outputs' gradients. No output is saved, so the caller may change them in place.
    """

    def __init__(
        self,
        trace: Trace,
        constants: list[Node],
        needs: tuple[bool, ...],
        orders: Orders,
        threads: int,
    ) -> None:
        self._trace, self._threads = trace, threads
        self._sources = {node: place for place, node in enumerate(trace.inputs + constants)}
        self.dependencies = trace.dependencies(needs)
        forms = [*map(_dense, trace.outputs + trace.inputs, orders)]
        count = len(trace.outputs)
        self.output_forms, self.gradient_forms = forms[:count], forms[count:]
        self._backwards: dict[Hashable, tuple[TensorPlan, list[int]]] = {}

        builder, reads, saved = self._build_forward()
        self._saved_forms = [*saved.values()]
        stored = zip(trace.outputs, self.output_forms, strict=True)
        writes = {_store(builder.graph, builder.add(node), form): form for node, form in stored}
        self._forward = TensorPlan.of_graph(
            builder.graph, reads, len(self._sources), writes | saved, threads, trace.name
        )
        sources = [*map(Value, self._sources)]
        self._checks = [
            compile_check(check, sources, device_with(threads), False)
            for check in index_checks(trace.outputs)
        ]

    def _dense_seeds(self) -> dict[int, Form]:
        return {i: self.output_forms[i] for i, wanted in enumerate(self.dependencies) if wanted}

    def _build_forward(self) -> tuple[Builder, dict[int, int], dict[int, Form]]:
        """Its only outputs are the saved values, which are the same each time."""
        builder = Builder()
        for node in self._trace.outputs:
            builder.add(node)
        if any(node not in self._sources for node, _ in builder.sources()):
            raise InvalidArgumentError("a result depends on a value from outside this call")
        reads = {value: self._sources[node] for node, value in builder.sources()}
        saved: dict[int, Form] = {}
        if seeds := self._dense_seeds():
            backward = _native.graph_create()
            self._differentiate(builder, backward, seeds, BY_COST)
            for value, _ in _native.saved_values(backward):
                if value not in reads:
                    type_, layout, dims, _ = _native.describe(builder.graph, value)
                    saved[value] = TORCH_DTYPES[Type(type_)], dims, dense_strides(dims, layout)
        return builder, reads, saved

    def _differentiate(
        self, builder: Builder, backward: _native.Graph, seeds: dict[int, Form], saving: int
    ) -> tuple[list[int], dict[int, int]]:
        """Returns the seeds' inputs, and the gradient of each input that they reach."""
        ends = [self._trace.outputs[i] for i in seeds]
        given = [
            _native.input(backward, with_rank(describe(form), node.traits.rank))
            for form, node in zip(seeds.values(), ends, strict=True)
        ]
        # An input has a value at each rank at which it is read.
        starts = [
            (i, value)
            for i in sorted({i for each in seeds for i in self.dependencies[each]})
            for value in builder.input_ids(self._trace.inputs[i]).values()
        ]
        ids = [*map(builder.add, ends)], given, [value for _, value in starts], [0] * len(starts)
        outputs, seeded, inputs, found = (array("Q", each) for each in ids)
        _native.gradients(builder.graph, outputs, seeded, inputs, found, backward, saving)
        sums: dict[int, int] = {}
        for (i, _), share in zip(starts, found, strict=True):
            if i in sums:
                dims = _native.describe(backward, sums[i])[2]
                alike = _native.reshape(backward, share, len(dims), dims)
                sums[i] = _native.binary(backward, sums[i], alike, Binary.ADD)
            else:
                sums[i] = share
        return given, sums

    def _compile_backward(self, seeds: dict[int, Form]) -> tuple[TensorPlan, list[int]]:
        builder, places, saved = self._build_forward()
        places |= {value: place for place, value in enumerate(saved, len(self._sources))}
        graph, first_seed = _native.graph_create(), len(self._sources) + len(saved)
        given, sums = self._differentiate(builder, graph, seeds, NOTHING_NEW)
        reads = {own: places[theirs] for theirs, own in _native.saved_values(graph)}
        reads |= {value: place for place, value in enumerate(given, first_seed)}
        forms = self.gradient_forms
        writes = {_store(graph, value, forms[i]): forms[i] for i, value in sums.items()}
        name = f"{self._trace.name}_backward"
        count = first_seed + len(given)
        return TensorPlan.of_graph(graph, reads, count, writes, self._threads, name), [*sums]

    def plan(self, backward: bool) -> Plan:
        """The backward one is that for a dense gradient of each output that takes one."""
        if not backward:
            return self._forward.plan
        if not any(self.dependencies):
            raise InvalidArgumentError("no result requires a gradient, so there is no backward")
        return self._compile_backward(self._dense_seeds())[0].plan

    def forward(
        self, inputs: Sequence[Tensor], constants: list[Node]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Returns the outputs and the saved values."""
        for check in self._checks:
            check((*(each.detach() for each in inputs), *(node.constant for node in constants)))
        results, count = self._forward(*inputs, *map(_bytes_of, constants)), len(self.output_forms)
        return results[:count], results[count:]

    def backward(
        self,
        inputs: Sequence[Tensor],
        constants: list[Node],
        saved: Sequence[Tensor],
        grads: dict[int, Tensor],
    ) -> dict[int, Tensor]:
        """Gradients go by the number of their output or input."""
        seeds = {i: form_of(grad) for i, grad in grads.items()}
        key = tuple(seeds.items())
        known = self._backwards.get(key)
        if known is None:
            if len(self._backwards) >= _MAX_BACKWARDS:
                self._backwards.clear()
            known = self._backwards[key] = self._compile_backward(seeds)
        plan, reached = known
        found = plan(
            *map(in_form, inputs, self._trace.forms),
            *map(_bytes_of, constants),
            *map(in_form, saved, self._saved_forms),
            *grads.values(),
        )
        return dict(zip(reached, found, strict=True))


def _bytes_of(constant: Node) -> Tensor:
    assert constant.constant is not None
    return torch.from_numpy(constant.constant.ravel("K").view(np.uint8))


def program_of(
    trace: Trace, needs: tuple[bool, ...], orders: Orders | None = None
) -> tuple[Program, list[Node]]:
    """It also returns this trace's constants, whose elements are no part of the key."""
    threads = torch.get_num_threads()
    parts: list[Hashable] = [trace.name, trace.forms, needs, orders]
    constants = flatten(trace.inputs, trace.outputs, parts)
    key, device = tuple(parts), device_with(threads)
    program = find(key, device)
    if program is None:
        made = Program(trace, constants, needs, orders or trace.orders(), threads)
        program = keep(key, device, made)
    return program, constants
