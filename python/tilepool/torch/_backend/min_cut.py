"""Says which steps run in the forward pass, and which in the backward pass.

A step that needs no gradient may run in either, or in both. A minimum cut of the graph weighs
saving a value against computing it again.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import networkx
import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from . import costs
from .elementwise import COMPARISONS
from .sizes import is_tangent
from .steps import Steps, storage_of

_EQ = torch.ops.aten.eq.Tensor
_LAST_RESORT = 1 << 60


class Passes(NamedTuple):
    """The nodes of each pass, steps or not. A node that is computed again is in both."""

    forward: set[Node]
    backward: set[Node]
    for_outputs: set[Node]  # the part of the forward pass that its own results need


def _ancestry(steps: Steps, last: Iterable[Node]) -> set[Node]:
    found, waiting = set(), list(last)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += steps.sources(node) + steps.weight_sources(node)
    return found


def _results_and_views(graph: Graph, outputs: list[Node]) -> set[Node]:
    """The caller may overwrite these between the passes."""
    memory = set(map(storage_of, outputs))
    return {node for node in graph.nodes if storage_of(node) in memory}


def _compared_with_extremes(graph: Graph, steps: Steps) -> set[Node]:
    """The gradient of amax tests `x == extreme`, and a search for peaks `x == max_pool(x)`.

    Computed again, x might differ in its last bits, and then nothing would be equal.
    """
    found = set()
    for node in graph.nodes:
        sources = steps.sources(node) if node.target in COMPARISONS else []
        if len(sources) != 2 or not all(isinstance(n.meta.get("val"), Tensor) for n in sources):
            continue
        for x, other in sources, sources[::-1]:
            is_pool = other in steps and steps[other].rule.kind == "pool"
            has_fewer = not statically_known_true(
                x.meta["val"].numel() <= other.meta["val"].numel()
            )
            if (is_pool and x in steps.sources(other)) or (node.target is _EQ and has_fewer):
                found.add(x)
    return found


def _recomputed(graph: Graph, steps: Steps, backward: set[Node], outputs: list[Node]) -> set[Node]:
    """The forward steps that the backward pass computes again.

        forward --compute--> made(x) --save--> read(x) --> made(each reader of x), or backward

    A value is saved if its second edge is cut, and computed again if its first is.
    """
    network: Any = networkx.DiGraph()
    network.add_nodes_from(["forward", "backward"])
    readers = [node for node in steps if node in backward and not steps.is_view(node)]
    waiting = [each for node in readers for each in steps.sources(node) if each not in backward]
    network.add_edges_from((("read", node.name), "backward") for node in waiting)
    overwritten, seen = _results_and_views(graph, outputs), set()
    exact = _compared_with_extremes(graph, steps)
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        made, read = ("made", node.name), ("read", node.name)
        saving = costs.read(steps, node) + (costs.write(steps, node) if node in steps else 0)
        network.add_edge(made, read, capacity=_LAST_RESORT if node in overwritten else int(saving))
        if node not in steps or node in exact or steps[node].rule.kind == "reduction":
            network.add_edge("forward", made)  # with no capacity, it cannot be cut
            continue
        is_stale = not overwritten.isdisjoint(steps.weight_sources(node))
        cost = _LAST_RESORT if is_stale else int(costs.compute(steps, node))
        network.add_edge("forward", made, capacity=cost)
        network.add_edges_from((("read", each.name), made) for each in steps.sources(node))
        waiting += steps.sources(node)
    _, (_, sink_side) = networkx.minimum_cut(network, "forward", "backward")
    return {node for node in seen if ("made", node.name) in sink_side}


def after_tangents(graph: Graph) -> set[Node]:
    """The nodes that only the backward pass can compute."""
    found = set(filter(is_tangent, graph.nodes))
    for node in graph.nodes:
        if node.op != "output" and not found.isdisjoint(node.all_input_nodes):
            found.add(node)
    return found


def split(graph: Graph, steps: Steps) -> Passes:
    backward = after_tangents(graph)
    outputs = [node for node in graph.output_node().all_input_nodes if node not in backward]
    readers = [
        node
        for node in graph.nodes
        if node.op == "call_function"
        and not (node in steps or node in backward or steps.is_unpacked(node))
    ]
    for_outputs = _ancestry(steps, [*filter(None, map(steps.base, outputs)), *readers])
    backward |= _recomputed(graph, steps, backward, outputs)
    saved = [each for node in backward for each in steps.sources(node) if each not in backward]
    saved += [each for node in backward for each in steps.weight_sources(node)]
    return Passes(for_outputs | _ancestry(steps, saved), backward, for_outputs)
