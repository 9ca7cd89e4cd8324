"""The nodes of gradients."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

from . import _native
from ._enums import Binary
from ._node import TAKES_TWINS, Node, apply_several


def _gradients(
    graph: _native.Graph,
    rank: int,
    ids: list[int],
    count: int,
    wanted: int,
    twins: Sequence[Sequence[int]] = (),
) -> Sequence[int]:
    """An input that is also read through a reshape has twins, whose gradients add to its own."""
    others = [(i, twin) for i, each in enumerate(twins[count : count + wanted]) for twin in each]
    inputs = array("Q", ids[count : count + wanted] + [twin for _, twin in others])
    found = array("Q", [0] * len(inputs))
    seeds = array("Q", ids[count + wanted :] or [0] * count)
    _native.gradients(graph, array("Q", ids[:count]), seeds, inputs, found)
    for (i, _), share in zip(others, found[wanted:], strict=True):
        alike = _native.reshape(graph, share, rank, _native.describe(graph, found[i])[2])
        found[i] = _native.binary(graph, found[i], alike, Binary.ADD)
    return found[:wanted]


TAKES_TWINS.add(_gradients)


def gradients(
    outputs: Sequence[Node], inputs: Sequence[Node], seeds: Sequence[Node] = ()
) -> list[Node]:
    """With no seeds, the outputs' gradients are ones."""
    count, wanted = len(outputs), len(inputs)
    op = _gradients, count, wanted
    return apply_several(op, (*outputs, *inputs, *seeds), like=range(count, count + wanted))
