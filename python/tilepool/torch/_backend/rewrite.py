"""Puts a call of `tilepool::run` in the place of each run that is taken."""

import dataclasses
import operator
from typing import Any

import torch
from torch import SymInt
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Graph, Node

from ..._arrays import axes_in_memory
from . import costs
from .program import Program, fake_run, run_op
from .runs import Run, Wiring
from .sizes import Sizes, hint, hinted_form
from .steps import Step, Steps, WeightsOf


def _is_backward_of(reader: Step, indices: Step) -> bool:
    (source,) = indices.operands
    described = indices.arguments | {"self": list(source.meta["val"].shape)}
    return reader.rule.kind == "pool_backward" and all(
        repr(reader.arguments.get(name)) == repr(each) for name, each in described.items()
    )


def narrow_indices(steps: Steps, runs: list[Run], wiring: Wiring) -> None:
    """Indices that only their own pool's backward reads count taps, and mostly take one byte."""
    written = {node for run in runs for node in run.nodes if costs.is_indices(steps[node])}
    wide = set(wiring.read_by_graph)
    for run in runs:
        wide.update(node for node in run.inputs if not wiring.writer(node, run))
        for reader in map(steps.__getitem__, run.nodes):
            indices = written.intersection(reader.operands)
            wide.update(node for node in indices if not _is_backward_of(reader, steps[node]))
    for node in written - wide:
        if "kernel_size" in steps[node].arguments:  # else the dtype would depend on the shape
            dtype, _ = dataclasses.replace(steps[node], dtype=torch.uint8).built_alone()
            steps[node].dtype = dtype


def _dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def stored_dtype(steps: Steps, node: Node) -> torch.dtype:
    is_indices = node in steps and costs.is_indices(steps[node])
    return steps[node].dtype if is_indices else node.meta["val"].dtype


def program_of(steps: Steps, run: Run) -> tuple[Program, list[SymInt]]:
    """With the sizes that it takes."""
    places = {node: place for place, node in enumerate(run.inputs)}
    weights = sorted({places[each] for node in run.nodes for each in steps[node].weights})
    terms, sizes = dict(places), dict[str, SymInt]()

    def encode(argument: Any) -> Any:
        if isinstance(argument, Node):
            return {"term": terms[argument]}
        if isinstance(argument, WeightsOf):
            return {"weights": places[argument.node]}
        if isinstance(argument, SymInt):
            if not argument.node.expr.free_symbols:
                return hint(argument)
            sizes.setdefault(str(argument), argument)
            return {"size": list(sizes).index(str(argument))}
        return [*map(encode, argument)] if isinstance(argument, list) else argument

    program = Program(weights, [], [])
    for place, node in enumerate(run.nodes, len(places)):
        rule, dtype, arguments = steps[node].rule, steps[node].dtype, steps[node].arguments
        program.steps.append((rule.name, _dtype_name(dtype), encode([*arguments.values()])))
        terms[node] = place
    for node in run.outputs:
        shape, order = node.meta["val"].shape, axes_in_memory(*hinted_form(node.meta["val"])[1:])
        dtype = stored_dtype(steps, node)
        program.outputs.append((terms[node], _dtype_name(dtype), encode([*shape]), [*order]))
    return program, [*sizes.values()]


def replace(graph: Graph, steps: Steps, sizes: Sizes, runs: list[Run], wiring: Wiring) -> None:
    calls: dict[Run, Node] = {}
    results: dict[tuple[Run, Node], Node] = {}
    for run in runs:
        program, symbolic = program_of(steps, run)
        text, last = program.dumps(), run.nodes[-1]
        with run.outputs[0].meta["val"].fake_mode:
            examples = fake_run(text, [], symbolic)  # type: ignore[arg-type]
        size_nodes = [*map(sizes.node_of, symbolic)]
        with graph.inserting_before(last):
            calls[run] = graph.call_function(run_op, (text, [], size_nodes))
            calls[run].meta["val"] = examples
            for place, node in enumerate(run.outputs):
                results[run, node] = graph.call_function(operator.getitem, (calls[run], place))
                results[run, node].meta["val"] = examples[place]
    for (run, node), result in results.items():
        if wiring.writer(node, None) is run:
            node.replace_all_uses_with(result)
    for run, call in calls.items():
        writers = [wiring.writer(node, run) for node in run.inputs]
        inputs = [results[w, n] if w else n for w, n in zip(writers, run.inputs, strict=True)]
        call.update_arg(1, inputs)
    stable_topological_sort(graph)
    graph.eliminate_dead_code()
