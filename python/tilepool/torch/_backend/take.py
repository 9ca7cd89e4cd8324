"""Decides which subgraphs of AOTAutograd's joint graph tilepool takes, and reports on them."""

from collections import Counter
from collections.abc import Iterable

import torch
from torch.fx import Graph, Node

from ..._errors import Error
from .._plan import TensorPlan
from . import costs, min_cut, rewrite, subgraphs
from .program import plan_of
from .report import Report, TakenSubgraph
from .sizes import Sizes, hint, hinted_form
from .steps import Steps, call_of
from .subgraphs import Subgraph, Wiring


def _names(steps: Steps, nodes: Iterable[Node]) -> Counter[str]:
    calls = dict.fromkeys(call_of(node) for node in nodes if not steps.is_view(node))
    targets = (getattr(call.target, "overloadpacket", call.target) for call in calls)
    return Counter(getattr(target, "__name__", str(target)) for target in targets)


def _example_plan(steps: Steps, subgraph: Subgraph) -> TensorPlan:
    """The plan for the sizes and strides that were traced, and for weights of no structure."""
    program, sizes = rewrite.program_of(steps, subgraph)
    forms = tuple(
        (rewrite.stored_dtype(steps, node), *hinted_form(node.meta["val"])[1:])
        for node in subgraph.inputs
    )
    structures = ("dense",) * len(program.weights)
    hints = tuple(map(hint, sizes))
    return plan_of(program.dumps(), forms, hints, structures, torch.get_num_threads())


def _why_not(steps: Steps, subgraph: Subgraph, layout_opt: bool, takes_all: bool) -> str | None:
    members = [node for node in subgraph.nodes if node in subgraph.members]
    if not takes_all:
        if not costs.has_windows(steps, members):
            return "their subgraph has no window"
        if costs.net_gain(steps, members, subgraph.inputs, subgraph.outputs, layout_opt) <= 0:
            return "Inductor should be as fast"
    try:
        _example_plan(steps, subgraph)
    except Error as error:
        return str(error)
    return None


def take_subgraphs(graph: Graph, takes_all: bool, report: Report | None) -> None:
    Sizes(graph).replace_queries()
    graph.eliminate_dead_code()
    sizes = Sizes(graph)  # the first one may hold nodes that were dead
    steps = Steps(graph, sizes)
    passes = min_cut.split(graph, steps)
    candidates = subgraphs.group(graph, steps, passes)
    Wiring(graph, steps, passes, candidates)  # for the ports of each, which its cost depends on

    layout_opt = any(costs.is_dense_convolution(steps, node) for node in graph.nodes)
    reasons, taken = dict(steps.reasons), []
    for subgraph in candidates:
        if not subgraph.outputs:
            continue
        if reason := _why_not(steps, subgraph, layout_opt, takes_all):
            reasons |= dict.fromkeys(subgraph.nodes, reason)
        else:
            taken.append(subgraph)
    wiring = Wiring(graph, steps, passes, taken)
    taken = [subgraph for subgraph in taken if subgraph.outputs]
    rewrite.narrow_indices(steps, taken, wiring)

    if report is not None:
        for subgraph in taken:
            plan = _example_plan(steps, subgraph).plan.explain()
            report.taken.append(
                TakenSubgraph(subgraph.is_backward, _names(steps, subgraph.nodes), plan)
            )
        for reason in dict.fromkeys(reasons.values()):
            if ops := _names(steps, sorted(node for node in reasons if reasons[node] == reason)):
                report.left.setdefault(reason, Counter()).update(ops)
    if taken:
        rewrite.replace(graph, steps, sizes, taken, wiring)
