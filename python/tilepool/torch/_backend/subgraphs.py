"""Groups the steps of a pass into subgraphs: connected sets that no path leaves and enters again.

Each node gets a level. A step that reads a node which is left to Inductor has a higher level than
that node, so connected steps of one level can be computed in one call.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from networkx.utils import UnionFind
from torch.fx import Graph, Node

from .min_cut import Passes
from .steps import Steps, call_of


@dataclass(eq=False)
class Subgraph:
    is_backward: bool
    members: set[Node]

    # `Wiring` finds these, in the graph's order.
    nodes: list[Node] = field(default_factory=list)  # the members that are needed, and their views
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)


def _first_sibling(steps: Steps, node: Node) -> Node:
    """The first step that picks a result of the same op, so that indices go with their pool."""
    call = call_of(node)
    return (
        min(filter(steps.__contains__, call.users)) if node in steps and call is not node else node
    )


def _levels(steps: Steps, nodes: list[Node], pinned: set[Node]) -> dict[Node, int]:
    """A step is put off until its first reader in `pinned`, so that its result is not stored."""
    levels = dict.fromkeys(nodes, -1)
    edges = []  # each has a source, its reader, and the least difference of their levels
    for node in nodes:
        for source in filter(levels.__contains__, steps.sources(node) + steps.stock_sources(node)):
            edges.append((source, node, int(node in steps and source not in steps)))
        edges += [(each, node, 1) for each in steps.weight_sources(node) if each in levels]
        if (sibling := _first_sibling(steps, node)) in levels and sibling is not node:
            edges.append((sibling, node, 0))

    def follow_sources() -> None:
        for source, reader, gap in edges:
            levels[reader] = max(levels[reader], levels[source] + gap)

    follow_sources()
    readers = defaultdict(list)
    for source, reader, gap in edges:
        if reader in pinned:
            readers[source].append((reader, gap))
    for node in reversed(nodes):
        if node in steps and readers[node]:
            levels[node] = min(levels[reader] - gap for reader, gap in readers[node])
    follow_sources()
    return levels


def group(graph: Graph, steps: Steps, passes: Passes) -> list[Subgraph]:
    subgraphs = []
    for is_backward, in_pass in enumerate([passes.forward, passes.backward]):
        nodes = [
            node
            for node in graph.nodes
            if node in in_pass and not (steps.is_view(node) or steps.is_unpacked(node))
        ]
        levels = _levels(steps, nodes, in_pass if is_backward else passes.for_outputs)
        members = [node for node in nodes if node in steps]
        groups = UnionFind(members)
        for node in members:
            for other in (*steps.sources(node), _first_sibling(steps, node)):
                if other in steps and levels.get(other) == levels[node]:
                    groups.union(node, other)
        by_root = defaultdict(set)
        for node in members:
            by_root[groups[node]].add(node)
        subgraphs += [Subgraph(bool(is_backward), each) for each in by_root.values()]
    return subgraphs


class Wiring:
    """Sets what each subgraph reads and writes, if these are taken and all else stays."""

    def __init__(
        self, graph: Graph, steps: Steps, passes: Passes, subgraphs: list[Subgraph]
    ) -> None:
        self._passes = passes
        self._subgraphs = {
            (node, subgraph.is_backward): subgraph
            for subgraph in subgraphs
            for node in subgraph.members
        }
        self.read_by_graph: set[Node] = set()  # the outputs that nodes which stay read
        found: dict[Subgraph, tuple[set[Node], ...]] = {
            subgraph: (set(), set(), set()) for subgraph in subgraphs
        }
        kept: set[Node] = set()
        # Each entry is a node, and the subgraph that reads it.
        waiting: list[tuple[Node, Subgraph | None]] = [
            (node, None) for node in graph.nodes if node.is_impure()
        ]

        def include(node: Node, subgraph: Subgraph) -> None:
            nodes, inputs, _ = found[subgraph]
            if node not in nodes:
                nodes.add(node)
                inputs.update(steps[node].weights)
                waiting.extend((each, None) for each in steps[node].weights)
                waiting.extend((each, subgraph) for each in steps[node].operands)

        while waiting:
            node, reader = waiting.pop()
            if reader and (node in reader.members or steps.is_view(node)):
                include(node, reader)
                continue
            if reader:
                found[reader][1].add(node)
            if writer := self.writer(node, reader):
                found[writer][2].add(node)
                self.read_by_graph.update([] if reader else [node])
                include(node, writer)
            elif node not in kept:
                kept.add(node)
                waiting.extend((each, None) for each in node.all_input_nodes)
        for subgraph, sets in found.items():
            subgraph.nodes, subgraph.inputs, subgraph.outputs = map(sorted, sets)

    def writer(self, node: Node, reader: Subgraph | None) -> Subgraph | None:
        """The subgraph from which this reader gets the node. None stands for Inductor.

        If both passes compute the node, only a backward subgraph reads the backward one's.
        """
        if reader and reader.is_backward and node in self._passes.backward:
            return self._subgraphs.get((node, True))
        return self._subgraphs.get((node, node not in self._passes.forward))
