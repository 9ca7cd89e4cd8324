"""The graph behind values: immutable nodes, which each plan builds anew in the library.

The library's operands share a rank, of at least 3. So all that an output depends on is built at
that output's rank, with axes of size 1 put first. That is also NumPy's broadcasting.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from . import _native
from ._arrays import Layout, Shape, Tensor, is_channels_last, with_rank
from ._errors import InvalidArgumentError, UnsupportedError
from ._types import Type

Build: TypeAlias = Callable[["_native.Graph", int, list[int]], int | Sequence[int]]
"""Adds a node to a graph, at a rank, from its operands' ids. Returns its results' ids."""

_MIN_RANK, _MAX_RANK = 3, 5
_serials = itertools.count()


@dataclass(frozen=True, eq=False)
class Node:
    rank: int
    has_fixed_rank: bool  # it follows a pool, whose axes would change their meaning at another
    operands: tuple[Result, ...] = field(default=(), repr=False)
    build: Build | None = None
    source: Tensor | None = None  # with no build: the array that it stands for
    constant: NDArray[Any] | None = None
    serial: int = field(default_factory=_serials.__next__)


class Result(NamedTuple):
    node: Node
    place: int  # among the node's results
    type: Type
    shape: Shape
    channels_last: bool

    @property
    def dense_tensor(self) -> Tensor:
        return self.type, Layout.NSPC if self.channels_last else Layout.NCSP, self.shape, ()


def source(tensor: Tensor, constant: NDArray[Any] | None = None) -> Result:
    type_, _, shape, _ = tensor
    if len(shape) > _MAX_RANK:
        raise InvalidArgumentError(f"{len(shape)} axes are too many; the most is {_MAX_RANK}")
    node = Node(max(len(shape), _MIN_RANK), False, source=tensor, constant=constant)
    _native.input(_native.graph_create(), with_rank(tensor, node.rank))  # refuses bad dims now
    return Result(node, 0, Type(type_), shape, len(shape) >= _MIN_RANK and is_channels_last(tensor))


def _ids(built: int | Sequence[int]) -> Sequence[int]:
    return (built,) if isinstance(built, int) else built


def size(shape: Shape) -> int:
    """What decides which operand leads; an empty axis counts as one element."""
    return math.prod(length or 1 for length in shape)


def apply(
    build: Build,
    operands: Sequence[Result],
    *,
    is_pool: bool = False,
    like: Sequence[Result] | None = None,
) -> list[Result]:
    """A new node's results. They have the axes and layout of `like`, or else of the operands.

    The node is tried in a graph of its own, which checks it at once and finds its shapes.
    """
    rank = max(operand.node.rank for operand in operands)
    ndim = max(len(operand.shape) for operand in operands)
    fixed = {operand.node.rank for operand in operands if operand.node.has_fixed_rank}
    if is_pool:
        fixed.add(ndim)
    if fixed - {rank}:
        raise UnsupportedError(f"a pool of {min(fixed)} axes cannot meet a value of {rank}")
    graph = _native.graph_create()
    stand_ins = [_native.input(graph, with_rank(each.dense_tensor, rank)) for each in operands]
    node = Node(rank, bool(fixed), tuple(operands), build)
    widest = (operand for operand in operands if len(operand.shape) == ndim)
    leader = max(widest, key=lambda operand: size(operand.shape))
    results = []
    for place, value in enumerate(_ids(build(graph, rank, stand_ins))):
        model = like[place] if like else leader
        type_, _, dims, _ = _native.describe(graph, value)
        shape = dims[rank - len(model.shape) :]
        results.append(Result(node, place, Type(type_), shape, model.channels_last))
    return results


class Builder:
    """One graph of the library's, which takes each node once for each rank."""

    def __init__(self) -> None:
        self.graph = _native.graph_create()
        self._built: dict[tuple[Node, int], Sequence[int]] = {}

    def add(self, result: Result) -> int:
        """Builds all that the result needs, and returns its id."""
        rank = result.node.rank
        for node in self._missing(result.node, rank):
            if node.source:
                made: int | Sequence[int] = _native.input(self.graph, with_rank(node.source, rank))
            elif node.build:
                ids = [self._built[each.node, rank][each.place] for each in node.operands]
                made = node.build(self.graph, rank, ids)
            self._built[node, rank] = _ids(made)
        return self._built[result.node, rank][result.place]

    def sources(self) -> Iterator[tuple[Node, int]]:
        return ((node, ids[0]) for (node, _), ids in self._built.items() if node.source)

    def _missing(self, last: Node, rank: int) -> list[Node]:
        """Oldest first. It does not recurse, since graphs may be deep."""
        found, waiting = set(), [last]
        while waiting:
            node = waiting.pop()
            if node not in found and (node, rank) not in self._built:
                found.add(node)
                waiting += [operand.node for operand in node.operands]
        return sorted(found, key=lambda node: node.serial)
