"""The op that stands for a subgraph in Inductor's graph.

Its first argument is the whole subgraph, as JSON. So code that Inductor has cached on disk holds no
plan, and needs nothing from the process that compiled it. A plan is built at a call, for the
shapes, strides, weights and threads of that call.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._arrays import Shape
from ..._cache import CAPACITY
from .._plan import TensorPlan, placeholder
from .._tensors import Form, aligned, form_of
from .rules import RULES
from .terms import Term, materialized, term_of
from .windows import Structure, Weights, structure_of


class Program(NamedTuple):
    """An argument is a literal, a list, or one of {"term": i}, {"weights": i} and {"size": i}.

    The terms are the input tensors, and then the steps' results. The op's own arguments give the
    sizes that are not known when it is compiled.
    """

    weights: list[int]  # the inputs that are a convolution's weights
    steps: list[tuple[str, str, list[Any]]]  # a rule, the dtype to compute in, and the arguments
    outputs: list[tuple[int, str, list[Any], list[int]]]  # a term, its dtype, shape and axis order

    def dumps(self) -> str:
        return json.dumps(self, separators=(",", ":"))


@functools.lru_cache(CAPACITY)
def _loads(text: str) -> Program:
    return Program(*json.loads(text))


def _output_forms(program: Program, sizes: Sequence[int]) -> list[Form]:
    """The sizes may be symbolic, so it compares none, which would add a guard."""
    forms = []
    for _, dtype, listed, order in program.outputs:
        shape = tuple(sizes[size["size"]] if isinstance(size, dict) else size for size in listed)
        strides, stride = [0] * len(shape), 1
        for axis in reversed(order):
            strides[axis], stride = stride, stride * shape[axis]
        forms.append((getattr(torch, dtype), shape, tuple(strides)))
    return forms


@functools.lru_cache(CAPACITY)
def plan_of(
    text: str,
    forms: tuple[Form, ...],
    sizes: Shape,
    structures: tuple[Structure, ...],
    threads: int,
) -> TensorPlan:
    program = _loads(text)
    inputs = [*map(placeholder, forms)]
    terms: list[Term] = [*map(term_of, inputs)]

    def resolve(argument: Any) -> Any:
        match argument:
            case {"term": place}:
                return terms[place]
            case {"weights": place}:
                return Weights(terms[place], structures[program.weights.index(place)])
            case {"size": place}:
                return sizes[place]
            case list():
                return [*map(resolve, argument)]
        return argument

    for name, dtype, arguments in program.steps:
        terms.append(RULES[name].build(getattr(torch, dtype), *resolve(arguments)))
    outputs = [materialized(terms[output[0]]) for output in program.outputs]
    return TensorPlan(inputs, outputs, _output_forms(program, sizes), threads, "subgraph")


def _run(text: str, inputs: list[Tensor], sizes: list[int]) -> list[Tensor]:
    inputs = [*map(aligned, inputs)]
    structures = tuple([structure_of(inputs[place]) for place in _loads(text).weights])
    forms, threads = tuple(map(form_of, inputs)), torch.get_num_threads()
    return plan_of(text, forms, tuple(sizes), structures, threads)(*inputs)


def fake_results(text: str, _inputs: list[Tensor], sizes: list[int]) -> list[Tensor]:
    return [
        torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
        for dtype, shape, strides in _output_forms(_loads(text), sizes)
    ]


# It reads any strides, so Inductor need not copy an input into those that were traced.
torch.library.define(
    "tilepool::subgraph",
    "(str program, Tensor[] inputs, SymInt[] sizes) -> Tensor[]",
    tags=torch.Tag.flexible_layout,
)
torch.library.impl("tilepool::subgraph", "default", _run)
torch.library.register_fake("tilepool::subgraph", fake_results)
subgraph_op = torch.ops.tilepool.subgraph.default
