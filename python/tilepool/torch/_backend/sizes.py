"""Symbolic sizes: their values at compile time, and the nodes that compute them at run time."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch import SymInt, Tensor
from torch.fx import Graph, Node
from torch.fx.node import map_arg
from torch.utils._sympy import functions

from ..._errors import UnsupportedError
from .._tensors import Form

aten = torch.ops.aten

_OPERATORS: dict[type, Callable[..., Any]] = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    sympy.Pow: operator.pow,
    functions.PowByNatural: operator.pow,
    functions.FloorDiv: operator.floordiv,
    functions.CleanDiv: operator.floordiv,
    functions.Mod: operator.mod,
    functions.PythonMod: operator.mod,
    functions.Max: torch.sym_max,
    functions.Min: torch.sym_min,
    functions.ToFloat: torch.sym_float,
    functions.IntTrueDiv: operator.truediv,
    functions.FloatTrueDiv: operator.truediv,
    functions.TruncToInt: math.trunc,
    functions.FloorToInt: math.floor,
    functions.CeilToInt: math.ceil,
}


def hint(size: int | SymInt) -> int:
    """The size in the call that is being compiled. Asking adds no guard."""
    found = size if isinstance(size, int) else size.node.hint
    if found is None:
        raise UnsupportedError("a size depends on data")
    return int(found)


def hinted_form(tensor: Tensor) -> Form:
    return tensor.dtype, tuple(map(hint, tensor.shape)), tuple(map(hint, tensor.stride()))


def is_tangent(node: Node) -> bool:
    """A tangent is AOTAutograd's name for the gradient of an output."""
    return node.op == "placeholder" and "tangents" in str(node.target)


class Sizes:
    """Computes sizes from the graph's inputs, so that no tensor is kept just for its shape."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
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

    def _can_compute(self, expression: sympy.Expr) -> bool:
        if expression in self._nodes or expression in self._axes:
            return True
        if type(expression) in _OPERATORS:
            return all(map(self._can_compute, expression.args))
        return bool(expression.is_Integer or expression.is_Float)

    def is_known(self, size: int | SymInt) -> bool:
        return isinstance(size, int) or self._can_compute(size.node.expr)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Node:
        with self._graph.inserting_before(self._first):
            node = self._graph.call_function(function, arguments)
        node.meta["val"] = function(*map_arg(arguments, lambda each: each.meta["val"]))
        return node

    def _computed(self, expression: sympy.Expr) -> Any:
        """A node, or a number."""
        if expression.is_Number:
            return int(expression) if expression.is_Integer else float(expression)
        if expression in self._nodes:
            return self._nodes[expression]
        if expression in self._axes:
            found = self._call(aten.sym_size.int, *self._axes[expression])
        else:
            call = functools.partial(self._call, _OPERATORS[type(expression)])
            first, *others = map(self._computed, expression.args)
            found = functools.reduce(call, others, first) if others else call(first)
        self._nodes[expression] = found
        return found

    def node_of(self, size: SymInt) -> Any:
        """The size must be known."""
        return self._computed(size.node.expr)

    def replace_queries(self) -> None:
        """Replaces the nodes that ask a computed tensor for a size."""
        for op in aten.sym_size.int, aten.sym_numel.default, aten.sym_stride.int:
            for node in self._graph.find_nodes(op="call_function", target=op):
                size = node.meta["val"]
                is_symbolic = isinstance(size, SymInt) and size.node.expr.free_symbols
                if is_symbolic and self.is_known(size) and node.args[0].op != "placeholder":
                    node.replace_all_uses_with(self.node_of(size))
