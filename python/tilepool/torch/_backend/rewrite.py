"""Puts a call of `tilepool::subgraph` in the place of each subgraph that is taken."""

import dataclasses
import operator
from typing import Any

import torch
from torch import SymInt
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Graph, Node

from ..._arrays import dim_order_of
from .._tensors import dtype_name
from . import costs
from .program import Program, fake_results, subgraph_op
from .sizes import Sizes, hint, hinted_form
from .steps import Step, Steps, WeightsOf
from .subgraphs import Subgraph, Wiring


def _is_backward_of(reader: Step, indices: Step) -> bool:
    (source,) = indices.operands
    described = indices.arguments | {"self": list(source.meta["val"].shape)}
    return reader.rule.kind == "pool_backward" and all(
        repr(reader.arguments.get(name)) == repr(each) for name, each in described.items()
    )


def narrow_indices(steps: Steps, subgraphs: list[Subgraph], wiring: Wiring) -> None:
    """Gives the window format, mostly of one byte, to indices that only their backward reads."""
    written = {
        node for subgraph in subgraphs for node in subgraph.nodes if costs.is_indices(steps[node])
    }
    wide = set(wiring.read_by_graph)
    for subgraph in subgraphs:
        wide.update(node for node in subgraph.inputs if not wiring.writer(node, subgraph))
        for reader in map(steps.__getitem__, subgraph.nodes):
            indices = written.intersection(reader.operands)
            wide.update(node for node in indices if not _is_backward_of(reader, steps[node]))
    for node in written - wide:
        if "kernel_size" in steps[node].arguments:  # else the dtype would depend on the shape
            dtype, _ = dataclasses.replace(steps[node], dtype=torch.uint8).built_alone()
            steps[node].dtype = dtype


def stored_dtype(steps: Steps, node: Node) -> torch.dtype:
    is_indices = node in steps and costs.is_indices(steps[node])
    return steps[node].dtype if is_indices else node.meta["val"].dtype


def program_of(steps: Steps, subgraph: Subgraph) -> tuple[Program, list[SymInt]]:
    """It also returns the symbolic sizes that the program takes."""
    places = {node: place for place, node in enumerate(subgraph.inputs)}
    weights = sorted({places[each] for node in subgraph.nodes for each in steps[node].weights})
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
    for place, node in enumerate(subgraph.nodes, len(places)):
        rule, dtype, arguments = steps[node].rule, steps[node].dtype, steps[node].arguments
        program.steps.append((rule.name, dtype_name(dtype), encode([*arguments.values()])))
        terms[node] = place
    for node in subgraph.outputs:
        shape, order = node.meta["val"].shape, dim_order_of(*hinted_form(node.meta["val"])[1:])
        dtype = stored_dtype(steps, node)
        program.outputs.append((terms[node], dtype_name(dtype), encode([*shape]), [*order]))
    return program, [*sizes.values()]


def replace(
    graph: Graph, steps: Steps, sizes: Sizes, subgraphs: list[Subgraph], wiring: Wiring
) -> None:
    calls: dict[Subgraph, Node] = {}
    results: dict[tuple[Subgraph, Node], Node] = {}
    for subgraph in subgraphs:
        program, symbolic = program_of(steps, subgraph)
        text, last = program.dumps(), subgraph.nodes[-1]
        with subgraph.outputs[0].meta["val"].fake_mode:
            examples = fake_results(text, [], symbolic)  # type: ignore[arg-type]
        size_nodes = [*map(sizes.node_of, symbolic)]
        with graph.inserting_before(last):
            calls[subgraph] = graph.call_function(subgraph_op, (text, [], size_nodes))
            calls[subgraph].meta["val"] = examples
            for place, node in enumerate(subgraph.outputs):
                results[subgraph, node] = graph.call_function(
                    operator.getitem, (calls[subgraph], place)
                )
                results[subgraph, node].meta["val"] = examples[place]
    for (subgraph, node), result in results.items():
        if wiring.writer(node, None) is subgraph:
            node.replace_all_uses_with(result)
    for subgraph, call in calls.items():
        writers = [wiring.writer(node, subgraph) for node in subgraph.inputs]
        inputs = [results[w, n] if w else n for w, n in zip(writers, subgraph.inputs, strict=True)]
        call.update_arg(1, inputs)
    stable_topological_sort(graph)
    graph.eliminate_dead_code()
