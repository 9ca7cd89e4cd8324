"""The graph behind values: immutable nodes, which each plan builds anew in the library.

The library's operands share a rank, of at least 3. So all that an output depends on is built at
that output's rank, with axes of size 1 put first. That is also NumPy's broadcasting. Only the
operand of a reshape is built at its own rank.

A node is nothing but its op, its operands and a constant's elements. So two graphs with equal ops
in equal places can share a plan, which is what `fuse` relies on.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from . import _native
from ._arrays import (
    Shape,
    Tensor,
    dense_strides,
    dim_order_of,
    is_channels_last,
    strides_in_order,
    usual_dim_order,
    with_rank,
)
from ._enums import Layout, Type
from ._errors import InvalidArgumentError, UnsupportedError

Op: TypeAlias = tuple[Any, ...]
"""A function and its settings, which are immutable and equal only if they mean the same.

`function(graph, rank, ids, *settings)` adds the node to a graph of the library's, given its
operands' ids. It returns the id of its result, or a sequence of several.
"""

MEMO_SIZE = 4096  # of each cache that spares a repeated op its checks

TAKES_OTHER_RANKS: set[object] = set()
"""Functions of ops that also take `other_ranks`: for each operand, its ids at those."""

SIZELESS: dict[object, Callable[[Op], Op]] = {}
"""For the function of an op that holds sizes of its operand or result, the op without them."""

_MIN_RANK, MAX_RANK = 3, 5
MAX_SPATIAL = MAX_RANK - 2
_next_serial = itertools.count().__next__


class Traits(NamedTuple):
    """All that an op may know of an operand."""

    type: Type
    shape: Shape
    size: int  # an empty axis counts as one element; the largest operand gives a result its layout
    channels_last: bool
    rank: int
    has_fixed_rank: bool  # it follows a pool, whose axes would change their meaning at another
    unusual_dim_order: Shape = ()  # if it is neither row-major nor channels-last

    @property
    def dim_order(self) -> Shape:
        """The axes in memory, outermost first."""
        return self.unusual_dim_order or usual_dim_order(len(self.shape), self.channels_last)

    def in_order(self, dim_order: Shape) -> Traits:
        """The same traits with another dim order. An axis of one element may lie anywhere."""
        usual = usual_dim_order(len(self.shape), self.channels_last)
        long = [[axis for axis in each if self.shape[axis] > 1] for each in (dim_order, usual)]
        return self._replace(unusual_dim_order=() if long[0] == long[1] else dim_order)

    @property
    def ordered_tensor(self) -> Tensor:
        if not self.unusual_dim_order or 0 in self.shape:
            return self.dense_tensor
        return (
            self.type,
            Layout.STRIDED,
            self.shape,
            strides_in_order(self.shape, self.unusual_dim_order),
        )

    @property
    def dense_tensor(self) -> Tensor:
        return self.type, Layout.NSPC if self.channels_last else Layout.NCSP, self.shape, ()


class Node:
    __slots__ = ("constant", "op", "operands", "serial", "traits")

    def __init__(
        self,
        op: Op,
        operands: tuple[Node, ...],
        traits: Traits,
        constant: NDArray[Any] | None = None,
    ) -> None:
        self.op = op
        self.operands = operands
        self.traits = traits
        self.constant = constant
        self.serial = _next_serial()

    def __reduce__(self) -> tuple[Any, ...]:
        """A serial means nothing in another process."""
        return Node, (self.op, self.operands, self.traits, self.constant)


def _size(shape: Shape) -> int:
    return math.prod(length or 1 for length in shape)


def _pick(_graph: _native.Graph, _rank: int, ids: list[Sequence[int]], place: int) -> int:
    return ids[0][place]


@functools.lru_cache(MEMO_SIZE)
def _source_traits(tensor: Tensor) -> Traits:
    type_, layout, shape, strides = tensor
    if len(shape) > MAX_RANK:
        raise InvalidArgumentError(
            f"{len(shape)} axes are too many; the most is {MAX_RANK}, so merge some by a reshape"
        )
    rank = max(len(shape), _MIN_RANK)
    _native.input(_native.graph_create(), with_rank(tensor, rank))  # refuses bad dims now
    channels_last = len(shape) >= _MIN_RANK and is_channels_last(tensor)
    traits = Traits(Type(type_), shape, _size(shape), channels_last, rank, False)
    strides = strides or dense_strides(shape, layout)  # a transposed plane is described as NSPC
    return traits.in_order(dim_order_of(shape, strides))


def source(tensor: Tensor, constant: NDArray[Any] | None = None) -> Node:
    """A placeholder or a constant: the only nodes with no operand."""
    return Node((source, tensor, constant is None), (), _source_traits(tensor), constant)


@functools.lru_cache(MEMO_SIZE)
def _infer(op: Op, is_pool: bool, like: range | None, *operands: Traits) -> list[Traits]:
    """The node is tried in a graph of its own, which checks it at once and finds its shapes."""
    rank = max(operand.rank for operand in operands)
    ndim = max(len(operand.shape) for operand in operands)
    fixed = {operand.rank for operand in operands if operand.has_fixed_rank}
    if is_pool:
        fixed.add(ndim)
    if fixed - {rank}:
        raise UnsupportedError(
            f"a pool of {min(fixed)} axes cannot meet a value of {rank}; reshape its result to "
            f"{rank} axes first"
        )
    graph = _native.graph_create()
    stand_ins = [_native.input(graph, with_rank(each.dense_tensor, rank)) for each in operands]
    built = op[0](graph, rank, stand_ins, *op[1:])
    widest = (operand for operand in operands if len(operand.shape) == ndim)
    leader = max(widest, key=lambda operand: operand.size)
    results = []
    for place, value in enumerate((built,) if isinstance(built, int) else built):
        model = operands[like[place]] if like else leader
        type_, _, dims, _ = _native.describe(graph, value)
        shape = dims[rank - len(model.shape) :]
        traits = Traits(Type(type_), shape, _size(shape), model.channels_last, rank, bool(fixed))
        results.append(
            traits if is_pool else traits._replace(unusual_dim_order=model.unusual_dim_order)
        )
    return results


def apply(op: Op, operands: tuple[Node, ...], is_pool: bool = False) -> Node:
    """A new node, with the axes and the layout of its largest operand."""
    # The usual counts are spelled out, since a fused function comes here for each op of each call.
    if len(operands) == 1:
        results = _infer(op, is_pool, None, operands[0].traits)
    elif len(operands) == 2:
        results = _infer(op, is_pool, None, operands[0].traits, operands[1].traits)
    else:
        results = _infer(op, is_pool, None, *[operand.traits for operand in operands])
    return Node(op, operands, results[0])


def _reshape(graph: _native.Graph, rank: int, ids: list[int], shape: Shape) -> int:
    return _native.reshape(graph, ids[0], rank, (1,) * (rank - len(shape)) + shape)


def reshaped(src: Node, shape: Shape) -> Node:
    """The shape must have the source's size."""
    traits = _source_traits((src.traits.type, Layout.NCSP, shape, ()))
    return Node((_reshape, shape), (src,), traits)


def apply_several(
    op: Op, operands: tuple[Node, ...], is_pool: bool = False, like: range | None = None
) -> list[Node]:
    """A node for each of an op's results, which all have the op's own node as their operand.

    `like` picks the operands whose axes and layouts the results have.
    """
    results = _infer(op, is_pool, like, *[operand.traits for operand in operands])
    whole = Node(op, operands, results[0])
    return [Node((_pick, place), (whole,), traits) for place, traits in enumerate(results)]


def ancestry(last: Iterable[Node]) -> list[Node]:
    """These nodes and all that they need, oldest first.

    It does not recurse, since graphs may be deep.
    """
    found, waiting = set(), list(last)
    while waiting:
        node = waiting.pop()
        if node not in found:
            found.add(node)
            waiting += node.operands
    return sorted(found, key=lambda node: node.serial)


def flatten(inputs: list[Node], outputs: list[Node], key: list[Hashable]) -> list[Node]:
    """Appends the whole graph to the key, less the elements of its constants, and returns those.

    Nodes are numbered as they are met. Each op is followed by the numbers of its operands.
    """
    numbers: dict[Node, int] = {}
    for node in inputs:
        numbers[node] = len(numbers)
    constants = []
    waiting: list[tuple[Op, Sequence[Node]]] = [((), outputs)]
    for op, operands in waiting:
        key.append(op)
        for node in operands:
            if node not in numbers:
                numbers[node] = len(numbers)
                waiting.append((node.op, node.operands))
                if node.constant is not None:
                    constants.append(node)
            key.append(numbers[node])
    return constants


def graph_key(inputs: list[Node], outputs: list[Node]) -> tuple[Hashable, ...]:
    """It is equal for graphs that compute the same from equal inputs."""
    key: list[Hashable] = []
    constants = flatten(inputs, outputs, key)
    return *key, *(node.constant.tobytes() for node in constants if node.constant is not None)


def without_sizes(part: Hashable) -> Hashable:
    """A part of a graph's key, less any sizes of tensors that it holds."""
    if isinstance(part, tuple) and part and part[0] in SIZELESS:
        return SIZELESS[part[0]](part)
    return part


SIZELESS[_reshape] = lambda op: op[:1]


def _operands_at(node: Node, rank: int) -> list[tuple[Node, int]]:
    is_reshape = node.op[0] is _reshape
    return [(each, each.traits.rank if is_reshape else rank) for each in node.operands]


class Builder:
    """One graph of the library's, which takes each node once for each rank."""

    def __init__(self) -> None:
        self.graph = _native.graph_create()
        self._built: dict[Node, dict[int, Any]] = {}
        self._inputs: dict[Node, dict[int, int]] = {}

    def input_ids(self, source: Node) -> dict[int, int]:
        """The inputs that stand for a source, by their ranks."""
        return self._inputs.get(source, {})

    def add(self, last: Node) -> int:
        """Builds all that the node needs, and returns its id."""
        needed, waiting = set(), [(last, last.traits.rank)]
        while waiting:
            node, rank = waiting.pop()
            if (node, rank) not in needed and rank not in self._built.get(node, ()):
                needed.add((node, rank))
                waiting += _operands_at(node, rank)
        for node, rank in sorted(needed, key=lambda each: (each[0].serial, each[1])):
            self._built.setdefault(node, {})[rank] = self._build(node, rank)
        return int(self._built[last][last.traits.rank])

    def _build_source(self, node: Node, rank: int) -> int:
        """The library's bools are 0 or 1, but NumPy's may be any byte, and Pillow's are 255."""
        type_, layout, dims, strides = node.op[1]
        stored = Type.U8 if type_ == Type.BOOL else type_, layout, dims, strides
        value = _native.input(self.graph, with_rank(stored, rank))
        self._inputs.setdefault(node, {})[rank] = value
        return _native.convert(self.graph, value, type_, False) if type_ == Type.BOOL else value

    def _build(self, node: Node, rank: int) -> Any:
        if not node.operands:
            return self._build_source(node, rank)
        function, *settings = node.op
        ids = [self._built[operand][at] for operand, at in _operands_at(node, rank)]
        if function not in TAKES_OTHER_RANKS:
            return function(self.graph, rank, ids, *settings)
        other_ranks = [
            [id_ for at, id_ in self._built[each].items() if at != rank] for each in node.operands
        ]
        return function(self.graph, rank, ids, *settings, other_ranks=other_ranks)

    def sources(self) -> Iterator[tuple[Node, int]]:
        return ((node, value) for node, ids in self._inputs.items() for value in ids.values())
