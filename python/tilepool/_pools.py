"""The nodes of windows and pads, of backward pools and of unpooling."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

from . import _native
from ._arithmetic import as_number, refuse_wide_integers
from ._arrays import Shape
from ._enums import Layout, Type
from ._node import SIZELESS, Node, apply, apply_several
from ._pooling import Fields, IndexFormat, PadFields, index_format_number
from ._types import DTYPES, FLOATS

_SUM = _native.ENUMERATORS["TP_POOL_SUM"]
_EXTREMES = _native.ENUMERATORS["TP_POOL_MAX"], _native.ENUMERATORS["TP_POOL_MIN"]


class Indexing(NamedTuple):
    """What indices mean: places of a format, in the source of a pool."""

    format: IndexFormat
    shape: Shape
    fields: Fields | None  # which only the window format reads


class IndexUse(NamedTuple):
    """A node that stores values at indices."""

    indices: Node
    indexing: Indexing
    label: str  # for messages
    backward_of: Fields | None  # the pool, each of whose indices must name a tap of its own window


def _indexing(format_: IndexFormat, shape: Sequence[int], fields: Fields | None) -> Indexing:
    index_format_number(format_)  # refuses what could not be hashed, too
    dims = tuple(map(operator.index, shape))
    return Indexing(format_, dims, fields if format_ == "window" else None)


def _pool(graph: _native.Graph, _rank: int, ids: list[int], fields: Fields) -> int:
    return _native.pool(graph, ids[0], fields)


def _type_for_sums(integer: Type, kernel: Shape) -> Type:
    """A window with no kernel may have any size."""
    fits = kernel and math.prod(kernel) << 8 * DTYPES[integer].itemsize <= 2**31
    return Type.S32 if fits else Type.S64


def pool(src: Node, fields: Fields) -> Node:
    if fields.kind not in _EXTREMES:
        refuse_wide_integers(src.traits.type)
        src = as_number(src)
    if fields.kind == _SUM and not fields.type and src.traits.type not in FLOATS:
        fields = fields._replace(type=_type_for_sums(src.traits.type, fields.kernel))
    return apply((_pool, fields), (src,), True)


def _correlate(graph: _native.Graph, _rank: int, ids: list[int], fields: Fields) -> int:
    return _native.correlate(graph, ids[0], ids[1], fields)


def correlate(src: Node, weights: Node, fields: Fields) -> Node:
    refuse_wide_integers(src.traits.type)
    node = apply((_correlate, fields), (as_number(src), weights), True)
    node.traits = node.traits._replace(channels_last=src.traits.channels_last)
    return node


def _pad(graph: _native.Graph, _rank: int, ids: list[int], fields: PadFields) -> int:
    return _native.pad(graph, ids[0], *fields)


def pad(src: Node, fields: PadFields) -> Node:
    return apply((_pad, fields), (src,), True)


def _pool_with_indices(
    graph: _native.Graph, _rank: int, ids: list[int], fields: Fields, indexing: Indexing
) -> tuple[int, int]:
    return _native.pool_with_indices(graph, ids[0], fields, index_format_number(indexing.format))


SIZELESS[_pool_with_indices] = lambda op: (*op[:2], op[2].format)


def pool_with_indices(src: Node, fields: Fields, format_: IndexFormat) -> list[Node]:
    op = _pool_with_indices, fields, _indexing(format_, src.traits.shape, fields)
    return apply_several(op, (src,), True)


def _backward(
    graph: _native.Graph, _rank: int, ids: list[int], fields: Fields, indexing: Indexing
) -> int:
    indices, number = (ids[1], index_format_number(indexing.format)) if ids[1:] else (0, 0)
    src = 0, Layout.NCSP, indexing.shape, ()
    return _native.pool_backward(graph, ids[0], indices, number, src, fields)


def pool_backward(
    grad: Node, indices: Node | None, format_: IndexFormat, shape: Sequence[int], fields: Fields
) -> Node:
    operands = (grad,) if indices is None else (grad, indices)
    return apply((_backward, fields, _indexing(format_, shape, fields)), operands, True)


def _unpool(
    graph: _native.Graph, _rank: int, ids: list[int], _label: str, indexing: Indexing
) -> int:
    number, dst = index_format_number(indexing.format), (0, Layout.NCSP, indexing.shape, ())
    return _native.unpool(graph, ids[0], ids[1], number, dst, indexing.fields)


def unpool(
    values: Node,
    indices: Node,
    format_: IndexFormat,
    shape: Sequence[int],
    fields: Fields | None = None,
    label: str = "max_unpool",
) -> Node:
    return apply((_unpool, label, _indexing(format_, shape, fields)), (values, indices), True)


def _are_found_by_pool(indices: Node, indexing: Indexing) -> bool:
    return any(
        maker.op[0] is _pool_with_indices and maker.op[2] == indexing and indices.op[1] == 1
        for maker in indices.operands
    )


def unchecked_indices(node: Node) -> IndexUse | None:
    """How the node uses indices, unless it has none or they come straight from their pool."""
    is_backward = node.op[0] is _backward
    if not (is_backward or node.op[0] is _unpool) or len(node.operands) < 2:
        return None
    indices, indexing = node.operands[1], node.op[2]
    if _are_found_by_pool(indices, indexing):
        return None
    if is_backward:
        return IndexUse(indices, indexing, "pool_backward", node.op[1])
    return IndexUse(indices, indexing, node.op[1], None)
