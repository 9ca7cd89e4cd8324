"""The nodes of gradients."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

from . import _native
from ._node import Node, apply_several


def _gradients(
    graph: _native.Graph, _rank: int, ids: list[int], count: int, wanted: int
) -> Sequence[int]:
    found = array("Q", [0] * wanted)
    seeds = array("Q", ids[count + wanted :] or [0] * count)
    outputs, inputs = array("Q", ids[:count]), array("Q", ids[count : count + wanted])
    _native.gradients(graph, outputs, seeds, inputs, found)
    return found


def gradients(
    outputs: Sequence[Node], inputs: Sequence[Node], seeds: Sequence[Node] = ()
) -> list[Node]:
    """With no seeds, the outputs' gradients are ones."""
    count, wanted = len(outputs), len(inputs)
    op = _gradients, count, wanted
    return apply_several(op, (*outputs, *inputs, *seeds), like=range(count, count + wanted))
