"""Groups the steps of a pass into runs: connected sets that no path leaves and enters again.

Each node gets a level. A step that reads a node which is left to Inductor has a higher level than
that node, so connected steps of one level can be computed in one call.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from networkx.utils import UnionFind
from torch.fx import Graph, Node

from .passes import Passes
from .steps import Steps, call_of


@dataclass(eq=False)
class Run:
    is_backward: bool
    members: set[Node]

    # `connect` finds these, in the graph's order.
    nodes: list[Node] = field(default_factory=list)  # the members that are needed, and their views
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)


def _first_sibling(steps: Steps, node: Node) -> Node:
    """Among the steps that pick results of one op. So a pool's indices go with its values."""
    call = call_of(node)
    return (
        min(filter(steps.__contains__, call.users)) if node in steps and call is not node else node
    )


def _levels(steps: Steps, nodes: list[Node], pinned: set[Node]) -> dict[Node, int]:
    """A step is put off until its first pinned reader, so that its result need not be stored."""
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


def form(graph: Graph, steps: Steps, passes: Passes) -> list[Run]:
    runs = []
    for is_backward, in_pass in enumerate([passes.forward, passes.backward]):
        nodes = [
            node
            for node in graph.nodes
            if node in in_pass and not (steps.is_view(node) or steps.is_picked_apart(node))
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
        runs += [Run(bool(is_backward), each) for each in by_root.values()]
    return runs


class Wiring:
    """Finds what each run reads and writes, if these runs are taken and all else stays."""

    def __init__(self, graph: Graph, steps: Steps, passes: Passes, runs: list[Run]) -> None:
        self._passes = passes
        self._runs = {(node, run.is_backward): run for run in runs for node in run.members}
        self.read_by_graph: set[Node] = set()  # the outputs that nodes which stay read
        found: dict[Run, tuple[set[Node], ...]] = {run: (set(), set(), set()) for run in runs}
        kept: set[Node] = set()
        # Each entry is a node, and the run that reads it.
        waiting: list[tuple[Node, Run | None]] = [
            (node, None) for node in graph.nodes if node.is_impure()
        ]

        def include(node: Node, run: Run) -> None:
            nodes, inputs, _ = found[run]
            if node not in nodes:
                nodes.add(node)
                inputs.update(steps[node].weights)
                waiting.extend((each, None) for each in steps[node].weights)
                waiting.extend((each, run) for each in steps[node].operands)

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
        for run, sets in found.items():
            run.nodes, run.inputs, run.outputs = map(sorted, sets)

    def writer(self, node: Node, reader: Run | None) -> Run | None:
        """A node of both passes comes from the forward one, but to a backward run."""
        if reader and reader.is_backward and node in self._passes.backward:
            return self._runs.get((node, True))
        return self._runs.get((node, node not in self._passes.forward))
