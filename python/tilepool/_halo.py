"""What part of an input a part of a value needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from . import _native
from ._errors import InvalidArgumentError, names_errors
from ._node import Builder, Node
from ._value import Value


class Halo(NamedTuple):
    """Along one axis of an input.

    Place i along the value's `axis` needs the input from i * stride - before to i * stride + after.
    If it `wraps`, what lies past one end of the axis is at the other.
    """

    before: int
    after: int
    stride: int
    axis: int
    wraps: bool


def merge(halos: Sequence[Halo | None]) -> Halo | None:
    """The halo that serves all of these, if one does."""
    known = [each for each in halos if each is not None]
    if len(known) < len(halos) or len({(each.stride, each.axis) for each in known}) != 1:
        return None
    before, after, stride, axis, wraps = zip(*known, strict=True)
    return Halo(max(before), max(after), stride[0], axis[0], any(wraps))


def halos(value: Node, inputs: Sequence[Node]) -> list[tuple[Halo | None, ...] | None]:
    """The halos along each input's axes, or None for an input that the value does not read."""
    builder = Builder()
    built = builder.add(value)
    extra = value.traits.rank - len(value.traits.shape)

    def along_axes(input_: int, rank: int, ndim: int) -> list[Halo | None]:
        rows = _native.halo(builder.graph, built, input_)[rank - ndim : rank]
        return [
            None
            if is_whole or axis < extra
            else Halo(before, after, stride, axis - extra, wraps > 0)
            for before, after, stride, axis, wraps, is_whole in rows
        ]

    found: list[tuple[Halo | None, ...] | None] = []
    for node in inputs:
        by_rank = [
            along_axes(i, at, len(node.traits.shape)) for at, i in builder.input_ids(node).items()
        ]
        found.append(tuple(map(merge, zip(*by_rank, strict=True))) if by_rank else None)
    return found


@names_errors
def halo(value: Value, input: Value) -> tuple[Halo | None, ...]:
    """A `Halo` for each axis of a placeholder, or None for an axis that cannot be cut."""
    if not isinstance(value, Value) or not isinstance(input, Value):
        raise TypeError("halo takes values; start from tilepool.placeholder")
    if input._node.operands:
        raise InvalidArgumentError("input must be a placeholder")
    (found,) = halos(value._node, [input._node])
    if found is None:
        raise InvalidArgumentError("the value does not depend on this input")
    return found
