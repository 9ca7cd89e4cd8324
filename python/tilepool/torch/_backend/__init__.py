"""`torch.compile(f, backend="tilepool")`: Inductor, less the subgraphs that hold windows.

    Dynamo --> AOTAutograd --> the joint graph --> Inductor's partitioner and code
                                 |         ^
                                 v         |
        mutations --> steps --> min_cut --> subgraphs --> costs --> rewrite

Each of those is a module here, and `take` calls all but the first. The joint graph has forward and
backward as functional ATen ops, so in-place ops, views and the formulas of gradients stay PyTorch's
business. A subgraph becomes one op, which `program` computes by the `rules` of `elementwise`,
`shapes` and `windows`.
"""

import functools
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._functorch.aot_autograd import make_boxed_func  # type: ignore[attr-defined]
from torch._inductor import config
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.pattern_matcher import CallFunctionVarArgs
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from ..._errors import InvalidArgumentError
from ..._native import VERSION
from .mutations import hidden_alias_check, insert_snapshots
from .report import Report
from .rules import RULES
from .take import take_subgraphs

_TAKE = "tilepool.take"

_UNDECOMPOSED = {
    name.partition("[")[0]
    for name, rule in RULES.items()
    if rule.kind in ("pad", "pool", "pool_backward", "convolution")
}
"""The ops that `take` must see before Inductor decomposes them."""


def _decompose(node: Node) -> None:
    """Gives a node that was not taken the decomposition that Inductor would have."""
    operands = node.all_input_nodes

    def call(*values: Any) -> Any:
        given = dict(zip(operands, values, strict=True))
        arguments, keywords = map_arg((node.args, node.kwargs), given.__getitem__)
        return node.target(*arguments, **keywords)  # type: ignore[operator]

    match: Any = CallFunctionVarArgs(node.target).match(node)
    match.replace_by_example(call, operands)


@functools.cache
def _source_hash() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()


def _take(takes_all: bool, report: Report | None, graph: Graph) -> None:
    has_windows = any(str(node.target) in _UNDECOMPOSED for node in graph.nodes)
    if has_windows or takes_all or report is not None:
        take_subgraphs(graph, takes_all, report)
    decomposed = select_decomp_table()
    for node in list(graph.nodes):
        if str(node.target) in _UNDECOMPOSED and node.target in decomposed:
            _decompose(node)


class _Pass(CustomGraphPass):
    """Runs after any passes that the caller has put in the same place."""

    def __init__(self, run: Callable[[Graph], None], key: str | None, callers_own: Any) -> None:
        own = callers_own or []
        self._passes = [*(own if isinstance(own, (list, tuple)) else [own]), run]
        self._key = None if own else key

    def __call__(self, graph: Graph) -> None:
        for each in self._passes:
            each(graph)

    def uuid(self) -> Any:
        """A part of the key of Inductor's caches on disk. None keeps a graph out of them."""
        return self._key and (VERSION, _source_hash(), self._key)


def _generate(*arguments: Any, get_decomp_fn: object = None, **keywords: Any) -> Any:
    """Drops our table of decompositions, which has done its work and which no cache would take."""
    return compile_fx_inner(*arguments, **keywords)


def _compile(
    module: GraphModule,
    examples: Sequence[Any],
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    report: Report | None = None,
    generate: Callable[..., Any] = _generate,
) -> Any:
    patches = torch._inductor.list_mode_options(mode) if mode else {}
    patches = patches | {name.replace("-", "_"): each for name, each in (options or {}).items()}
    take = patches.pop(_TAKE, "faster")
    if take not in ("faster", "all"):
        raise InvalidArgumentError(f'{_TAKE} is {take!r}; it must be "faster" or "all"')

    def setting(name: str) -> Any:
        return patches.get(name, getattr(config, name))

    # The C++ wrapper crashes on an op that returns a list of one tensor.
    if setting("cpp_wrapper") or not setting("use_joint_graph_passes"):
        return compile_fx(module, examples, generate, patches)
    for name, run in (
        ("joint_custom_pre_pass", insert_snapshots),
        ("joint_custom_post_pass", functools.partial(_take, take == "all", report)),
    ):
        patches[name] = _Pass(run, take if report is None else None, setting(name))
    table = {op: each for op, each in select_decomp_table().items() if str(op) not in _UNDECOMPOSED}
    return compile_fx(module, examples, generate, patches, table)


def compile_graph(module: GraphModule, examples: Sequence[Any], **settings: Any) -> Any:
    has_hidden_alias = hidden_alias_check(module, examples)  # before Inductor changes the graph
    compiled = _compile(module, examples, **settings)
    if has_hidden_alias is None:
        return compiled
    return lambda *inputs: (module if has_hidden_alias(inputs) else compiled)(*inputs)


def reporting_backend(report: Report) -> Callable[..., Any]:
    """It decides as the real one does, but runs what it leaves op by op, with no C++ compiler."""

    def interpret(module: GraphModule, *_: object, **__: object) -> Any:
        return make_boxed_func(module)

    return functools.partial(compile_graph, report=report, generate=interpret)
