"""Finds the nodes of an ATen graph that a plan can compute, and why it cannot compute the rest."""

import operator
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import SymInt, Tensor
from torch._ops import OpOverload
from torch.fx import Graph, Node

from ..._arrays import Shape, dim_order_of, strides_in_order
from ..._errors import Error, UnsupportedError
from ..._node import MAX_RANK
from .._plan import placeholder
from . import windows
from .elementwise import COMPARISONS
from .rules import RULES, Rule, rule_name
from .sizes import Sizes, hint, hinted_form
from .terms import dtype_of, term_of

_CONSTANT_ARGUMENTS = "exponent", "step"
"""Their rules take only some values, and the next call's might not be among those."""

_MAX_FILTERS = 7
"""More over one channel make a dense convolution, in which oneDNN fills its vectors."""


class WeightsOf(NamedTuple):
    """Weights are always an input of their plan, which follows their structure."""

    node: Node


@dataclass
class Step:
    """A node that a plan can compute."""

    rule: Rule
    dtype: torch.dtype
    arguments: dict[str, Any]  # a tensor is its node, and a size an int or a SymInt

    def _leaves(self) -> Iterator[Any]:
        for argument in self.arguments.values():
            yield from argument if isinstance(argument, list) else [argument]

    @property
    def operands(self) -> list[Node]:
        return [each for each in self._leaves() if isinstance(each, Node)]

    @property
    def weights(self) -> list[Node]:
        return [each.node for each in self._leaves() if isinstance(each, WeightsOf)]

    @property
    def key(self) -> Hashable:
        """It is equal for equal steps. As text, 0 and -0 differ, and a SymInt adds no guard."""
        return self.rule.name, self.dtype, repr(self.arguments)

    def built_alone(self) -> tuple[torch.dtype, Shape]:
        """The dtype and shape of its result. The library refuses what it cannot do."""
        term = self.rule.build(self.dtype, *map(_stand_in, self.arguments.values()))
        return dtype_of(term), term.shape


def call_of(node: Node) -> Node:
    """The node itself, or that of the op from whose results it picks one."""
    return node.all_input_nodes[0] if node.target is operator.getitem else node


def storage_of(node: Node) -> Node:
    """The node whose memory it shares, through any of PyTorch's views.

    The example values cannot say, as they still show the copies that Inductor has removed.
    """
    while getattr((call := call_of(node)).target, "is_view", False) and call.all_input_nodes:
        node = call.all_input_nodes[0]
    return node


def _rule_of(node: Node) -> tuple[Rule, dict[str, Any]]:
    """It also returns the arguments of the op's schema.

    A rule that serves all of an op's results takes the number of the one that is wanted, too.
    """
    call = call_of(node)
    result: Any = None if call is node else node.args[1]
    found = RULES.get(rule_name(call.target, result)) or RULES.get(rule_name(call.target))
    if found is None or not isinstance(call.target, OpOverload):
        raise UnsupportedError("tilepool has no such op")
    arguments = {}
    for place, each in enumerate(call.target._schema.arguments):
        given = call.kwargs.get(each.name, each.default_value)
        arguments[each.name] = call.args[place] if place < len(call.args) else given
    if call is not node and found.name == rule_name(call.target):
        arguments["result"] = result
    return found, arguments


def _is_dense(tensor: Tensor) -> bool:
    _, shape, strides = hinted_form(tensor)
    dense = strides_in_order(shape, dim_order_of(shape, strides))
    are_equal = (size == 1 or a == b for size, a, b in zip(shape, strides, dense, strict=True))
    return all(are_equal) and hint(tensor.storage_offset()) == 0


def _stand_in(argument: Any) -> Any:
    if isinstance(argument, WeightsOf):
        return windows.Weights(_stand_in(argument.node), "dense")
    if isinstance(argument, Node):
        return term_of(placeholder(hinted_form(argument.meta["val"])))
    if isinstance(argument, list):
        return [*map(_stand_in, argument)]
    return hint(argument) if isinstance(argument, SymInt) else argument


class Steps(dict[Node, Step]):
    """The nodes that a plan can compute, in the graph's order.

    `reasons` says why it cannot compute each other tensor. Of nodes that compute the same, a step
    reads the first.
    """

    def __init__(self, graph: Graph, sizes: Sizes) -> None:
        self.reasons: dict[Node, str] = {}
        self._sizes, self._canonical = sizes, dict[Node, Node]()
        self._reads_storage = any("as_strided" in str(node.target) for node in graph.nodes)
        seen: dict[Hashable, Node] = {}
        results = set(map(storage_of, graph.output_node().all_input_nodes))
        has_mutated = False
        for node in graph.nodes:
            if node.op != "call_function":
                continue
            if isinstance(node.meta.get("val"), Tensor):
                try:
                    step = self._translate(node)
                    if has_mutated:
                        raise UnsupportedError("it follows a write to an input")
                    if (made := step.built_alone()) != hinted_form(node.meta["val"])[:2]:
                        raise UnsupportedError(f"its result would be {made[0]} {made[1]}")
                except Error as error:
                    self.reasons[node] = error._cause or str(error)
                else:
                    self[node] = step
                    # The caller may overwrite a result, so that stands for no other node.
                    if storage_of(node) not in results:
                        seen.setdefault(step.key, node)
                    self._canonical[node] = seen.get(step.key, node)
            has_mutated |= isinstance(node.target, OpOverload) and node.target._schema.is_mutable

    def _check(self, tensor: Tensor) -> None:
        if tensor.device.type != "cpu" or tensor.layout != torch.strided:
            raise UnsupportedError("a tensor is not a strided one on the CPU")
        if tensor.ndim > MAX_RANK:
            raise UnsupportedError(f"a tensor has over {MAX_RANK} axes")
        # A plan is built only when the sizes are known, so this is a guard for symbolic ones.
        if not all(hint(size) and size > 0 for size in tensor.shape):
            raise UnsupportedError("a tensor is empty")
        if tensor.is_neg():
            raise UnsupportedError("a tensor is negated lazily")
        for size in tensor.shape:
            self._argument(size)

    def _argument(self, given: Any) -> Any:
        value = given.meta.get("val") if isinstance(given, Node) else given
        if isinstance(value, Tensor):
            self._check(value)
            return self._canonical.get(given, given)
        if isinstance(value, (list, tuple)):
            return [*map(self._argument, value)]
        if isinstance(value, SymInt):
            if not self._sizes.is_known(value):
                raise UnsupportedError("a size depends on data")
            return value if value.node.expr.free_symbols else hint(value)
        if isinstance(value, (int, float)):
            return value
        if isinstance(given, (Node, complex)):
            raise UnsupportedError("a number is complex, or is computed in the graph")
        return None  # a dtype, a device or a memory format, which the result shows

    def _translate(self, node: Node) -> Step:
        rule, given = _rule_of(node)
        result: Tensor = node.meta["val"]
        self._check(result)
        if "recompute" in call_of(node).meta:
            raise UnsupportedError("it is under an activation checkpoint")
        if self._reads_storage and rule.kind != "view" and not _is_dense(result):
            raise UnsupportedError("as_strided may read the gaps of its result")
        if rule.shape_only:
            given[rule.shape_only] = given[rule.shape_only].meta["val"].shape
        arguments = {name: self._argument(each) for name, each in given.items()}
        for name in _CONSTANT_ARGUMENTS:
            if isinstance(arguments.get(name), SymInt):
                raise UnsupportedError(f"its {name} may change between calls")
        if rule.kind == "convolution":
            filters = hint(given["weight"].meta["val"].shape[0])
            if hint(arguments["groups"]) == 1 and filters > _MAX_FILTERS:
                raise UnsupportedError("it is not depthwise")
            arguments["weight"] = WeightsOf(arguments["weight"])
        dtype = result.dtype
        if node.target in COMPARISONS:
            dtype = torch.result_type(*(_example(each) for each in arguments.values()))
        return Step(rule, dtype, arguments)

    def is_view(self, node: Node) -> bool:
        return node in self and self[node].rule.kind == "view"

    def is_unpacked(self, node: Node) -> bool:
        """Whether it is an op of several results, each of which a step stands for."""
        return bool(node.users) and all(
            call_of(user) is node and user in self for user in node.users
        )

    def base(self, node: Node) -> Node | None:
        """What holds the elements of a view. A constant has none."""
        while self.is_view(node):
            if not self[node].operands:
                return None
            (node,) = self[node].operands
        return node

    def _bases(self, nodes: Iterable[Node]) -> list[Node]:
        return [base for base in map(self.base, nodes) if base is not None]

    def sources(self, node: Node) -> list[Node]:
        """The bases of what a node reads, other than its weights."""
        return self._bases(self[node].operands if node in self else node.all_input_nodes)

    def weight_sources(self, node: Node) -> list[Node]:
        return self._bases(self[node].weights if node in self else [])

    def stock_sources(self, node: Node) -> list[Node]:
        """The bases that a step reads if Inductor gets it, some of them only for their shape."""
        return self._bases(call_of(node).all_input_nodes if node in self else [])


def _example(argument: Any) -> Any:
    if isinstance(argument, Node):
        return argument.meta["val"]
    return hint(argument) if isinstance(argument, SymInt) else argument
