"""The nodes of gradients."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

from . import _native
from ._enums import Binary
from ._node import TAKES_OTHER_RANKS, Node, apply_several


def _gradients(
    graph: _native.Graph,
    rank: int,
    ids: list[int],
    count: int,
    wanted: int,
    other_ranks: Sequence[Sequence[int]] = (),
) -> Sequence[int]:
    """An input that is read through a reshape is built at several ranks. Their shares add up."""
    others = [
        (i, id_) for i, each in enumerate(other_ranks[count : count + wanted]) for id_ in each
    ]
    inputs = array("Q", ids[count : count + wanted] + [id_ for _, id_ in others])
    found = array("Q", [0] * len(inputs))
    seeds = array("Q", ids[count + wanted :] or [0] * count)
    _native.gradients(graph, array("Q", ids[:count]), seeds, inputs, found)
    for (i, _), share in zip(others, found[wanted:], strict=True):
        alike = _native.reshape(graph, share, rank, _native.describe(graph, found[i])[2])
        found[i] = _native.binary(graph, found[i], alike, Binary.ADD)
    return found[:wanted]


TAKES_OTHER_RANKS.add(_gradients)


def gradients(
    outputs: Sequence[Node], inputs: Sequence[Node], seeds: Sequence[Node] = ()
) -> list[Node]:
    """With no seeds, the outputs' gradients are ones."""
    count, wanted = len(outputs), len(inputs)
    op = _gradients, count, wanted
    return apply_several(op, (*outputs, *inputs, *seeds), like=range(count, count + wanted))
