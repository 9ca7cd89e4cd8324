"""The pass over AOTAutograd's joint graph that takes runs for tilepool."""

from collections import Counter
from collections.abc import Iterable

import torch
from torch.fx import Graph, Node

from ..._errors import Error
from .._plan import TensorPlan
from . import costs, passes, rewrite, runs
from .program import plan_of
from .report import Report, TakenRun
from .runs import Run, Wiring
from .sizes import Sizes, hint, hinted_form
from .steps import Steps, call_of


def _names(steps: Steps, nodes: Iterable[Node]) -> Counter[str]:
    calls = dict.fromkeys(call_of(node) for node in nodes if not steps.is_view(node))
    targets = (getattr(call.target, "overloadpacket", call.target) for call in calls)
    return Counter(getattr(target, "__name__", str(target)) for target in targets)


def _example_plan(steps: Steps, run: Run) -> TensorPlan:
    """For the strides that were traced, and weights of no structure."""
    program, sizes = rewrite.program_of(steps, run)
    forms = tuple(
        (rewrite.stored_dtype(steps, node), *hinted_form(node.meta["val"])[1:])
        for node in run.inputs
    )
    structures = ("dense",) * len(program.weights)
    hints = tuple(map(hint, sizes))
    return plan_of(program.dumps(), forms, hints, structures, torch.get_num_threads())


def _why_not(steps: Steps, run: Run, converts: bool, takes_all: bool) -> str | None:
    members = [node for node in run.nodes if node in run.members]
    if not takes_all:
        if not costs.has_windows(steps, members):
            return "their run has no window"
        if costs.net_gain(steps, members, run.inputs, run.outputs, converts) <= 0:
            return "Inductor should be as fast"
    try:
        _example_plan(steps, run)
    except Error as error:
        return str(error)
    return None


def take_runs(graph: Graph, takes_all: bool, report: Report | None) -> None:
    sizes = Sizes(graph)
    sizes.replace_queries()
    graph.eliminate_dead_code()
    sizes = Sizes(graph)
    steps = Steps(graph, sizes)
    split = passes.split(graph, steps)
    candidates = runs.form(graph, steps, split)
    Wiring(graph, steps, split, candidates)

    converts = any(costs.is_dense_convolution(steps, node) for node in graph.nodes)
    reasons, taken = dict(steps.reasons), []
    for run in candidates:
        if run.outputs and (reason := _why_not(steps, run, converts, takes_all)):
            reasons |= dict.fromkeys(run.nodes, reason)
        elif run.outputs:
            taken.append(run)
    wiring = Wiring(graph, steps, split, taken)
    taken = [run for run in taken if run.outputs]
    rewrite.narrow_indices(steps, taken, wiring)

    if report is not None:
        for run in taken:
            plan = _example_plan(steps, run).plan.explain()
            report.taken.append(TakenRun(run.is_backward, _names(steps, run.nodes), plan))
        for reason in dict.fromkeys(reasons.values()):
            if ops := _names(steps, sorted(node for node in reasons if reasons[node] == reason)):
                report.left.setdefault(reason, Counter()).update(ops)
    if taken:
        rewrite.replace(graph, steps, sizes, taken, wiring)
