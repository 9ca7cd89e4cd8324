"""Symbolic sizes."""

from typing import Any

import sympy
import torch
from torch import SymInt, Tensor
from torch.fx import Graph, Node, Proxy
from torch.fx.node import map_arg
from torch.fx.proxy import GraphAppendingTracer
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from ..._errors import UnsupportedError
from .._tensors import Form

aten = torch.ops.aten


def hint(size: int | SymInt) -> int:
    """The size in the call that is being compiled. Asking adds no guard."""
    found = size if isinstance(size, int) else size.node.hint
    if found is None:
        raise UnsupportedError("a size depends on data")
    return int(found)


def hinted_form(tensor: Tensor) -> Form:
    return tensor.dtype, tuple(map(hint, tensor.shape)), tuple(map(hint, tensor.stride()))


def is_tangent(node: Node) -> bool:
    """AOTAutograd's name for the gradient of an output."""
    return node.op == "placeholder" and "tangents" in str(node.target)


class Sizes:
    """Computes sizes from the graph's inputs, so that no tensor is kept just for its shape."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._tracer = graph, GraphAppendingTracer(graph)
        self._first = next(node for node in graph.nodes if node.op != "placeholder")
        self._nodes: dict[sympy.Expr, Node] = {}
        self._axes: dict[sympy.Expr, tuple[Node, int]] = {}
        for node in graph.find_nodes(op="placeholder"):
            value = None if is_tangent(node) else node.meta.get("val")
            if isinstance(value, SymInt):
                self._nodes[value.node.expr] = node
            elif isinstance(value, Tensor) and value.layout == torch.strided:
                for axis, size in enumerate(value.shape):
                    if isinstance(size, SymInt):
                        self._axes[size.node.expr] = node, axis

    def is_known(self, size: int | SymInt) -> bool:
        if isinstance(size, int):
            return True
        return all(s in self._nodes or s in self._axes for s in size.node.expr.free_symbols)

    def _with_value(self, found: Any) -> Any:
        """Gives new nodes the example values that Inductor expects."""
        if isinstance(found, Node) and "val" not in found.meta:
            values = map_arg(found.args, lambda each: self._with_value(each).meta["val"])
            found.meta["val"] = found.target(*values)  # type: ignore[operator]
        return found

    def _symbol(self, symbol: sympy.Symbol) -> Proxy:
        if symbol not in self._nodes:
            self._nodes[symbol] = self._graph.call_function(aten.sym_size.int, self._axes[symbol])
        return Proxy(self._nodes[symbol], self._tracer)

    def node_of(self, size: SymInt) -> Node:
        """The size is known, and no constant."""
        expression = size.node.expr
        if expression not in self._nodes:
            with self._graph.inserting_before(self._first):
                symbols = {symbol: self._symbol(symbol) for symbol in expression.free_symbols}
                found = sympy_interp(PythonReferenceAnalysis, symbols, expression).node
            self._nodes[expression] = self._with_value(found)
        return self._nodes[expression]

    def replace_queries(self) -> None:
        """Those that ask a computed tensor for a size."""
        for op in aten.sym_size.int, aten.sym_numel.default, aten.sym_stride.int:
            for node in self._graph.find_nodes(op="call_function", target=op):
                size = node.meta["val"]
                is_symbolic = isinstance(size, SymInt) and size.node.expr.free_symbols
                if is_symbolic and self.is_known(size) and node.args[0].op != "placeholder":
                    node.replace_all_uses_with(self.node_of(size))
