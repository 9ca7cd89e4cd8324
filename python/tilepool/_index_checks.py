"""Checks of indices before a run. The library would skip a bad one, and so lose its value."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arithmetic import constant, convert
from ._arrays import Shape
from ._enums import Type
from ._errors import InvalidArgumentError, UnsupportedError
from ._gradients import gradients
from ._native import ENUMERATORS
from ._node import Node, ancestry
from ._pooling import Fields
from ._pools import Indexing, IndexUse, pool, unchecked_indices, unpool

_MAX = ENUMERATORS["TP_POOL_MAX"]


class IndexCheck(NamedTuple):
    nodes: list[Node]
    verify: Callable[..., None]  # takes the elements of the nodes, and holds no node


def _refuse(label: str, indices: NDArray[Any], is_bad: NDArray[np.bool_], where: str) -> None:
    if is_bad.any():
        place = tuple(map(int, np.unravel_index(is_bad.argmax(), is_bad.shape)))
        raise InvalidArgumentError(f"{label}: index {indices[place]} at {place} is outside {where}")


def _is_outside(indices: NDArray[Any], count: int, is_backward: bool) -> NDArray[np.bool_]:
    return (indices < (-1 if is_backward else 0)) | (indices >= count)


def _verify_plane(label: str, shape: Shape, is_backward: bool, indices: NDArray[Any]) -> None:
    plane = math.prod(shape[2:])
    if indices.view(np.uint64).max() >= plane:  # one pass finds the negative ones too
        is_bad = _is_outside(indices, plane, is_backward)
        _refuse(label, indices, is_bad, f"its plane, of shape {shape[2:]}")


def _verify_tensor(label: str, shape: Shape, is_backward: bool, indices: NDArray[Any]) -> None:
    plane, spatial = math.prod(shape[2:]), tuple(range(2, len(shape)))
    starts = np.arange(shape[0] * shape[1]).reshape(shape[:2] + (1,) * len(spatial)) * plane
    least, most = indices.min(spatial, keepdims=True), indices.max(spatial, keepdims=True)
    if (least >= starts).all() and (most < starts + plane).all():
        return
    is_bad = _is_outside(indices, math.prod(shape), is_backward)
    _refuse(label, indices, is_bad, f"the output, of shape {shape}")
    if ((indices >= 0) & (indices // plane != starts // plane)).any():
        raise UnsupportedError(f"{label}: an index into another channel or image is not supported")


def _is_empty(spans: Sequence[NDArray[Any]]) -> NDArray[np.bool_]:
    return functools.reduce(np.logical_or.outer, [span[0, 0] < 0 for span in spans])


def _verify_window(
    label: str, indices: NDArray[Any], arrivals: NDArray[Any], *spans: NDArray[Any]
) -> None:
    is_bad = arrivals == 0
    if spans:  # a backward pool takes the 0 of a window with no real tap
        is_bad &= ~_is_empty(spans) | (indices != 0)
    _refuse(label, indices, is_bad, "the real taps of its window")


def _verify_flat_backward(
    label: str, indexing: Indexing, dilations: Shape, indices: NDArray[Any], *spans: NDArray[Any]
) -> None:
    verify = _verify_plane if indexing.format == "plane" else _verify_tensor
    verify(label, indexing.shape, True, indices)
    sizes = indexing.shape[2:]
    order: Literal["C", "F"] = "F" if indexing.format == "tensor_reversed" else "C"
    places = np.unravel_index(indices % math.prod(sizes), sizes, order)
    is_tap = indices >= 0
    for axis, (place, span) in enumerate(zip(places, spans, strict=True)):
        last, minus_first = span.reshape(2, -1, *(1,) * (len(sizes) - axis - 1))
        offset = place + minus_first
        is_tap &= (offset >= 0) & (place <= last) & (offset % dilations[axis] == 0)
    is_bad = np.where(_is_empty(spans), indices != -1, ~is_tap)
    _refuse(label, indices, is_bad, "the real taps of its window")


def _spans(fields: Fields, sizes: Shape) -> list[Node]:
    """For each axis, the last real tap of each window, and minus its first.

    They are max pools of the coordinates, so a window with no real tap gives a negative last one.
    """
    spans = []
    for axis, size in enumerate(sizes):
        along = [field[axis : axis + 1] if isinstance(field, tuple) else field for field in fields]
        coordinates = constant(np.arange(size) * np.array([[[1], [-1]]]))
        spans.append(
            pool(coordinates, Fields._make(along)._replace(kind=_MAX, type=0, footprint=b""))
        )
    return spans


def _check_of(use: IndexUse) -> IndexCheck:
    indices, indexing, label, backward_of = use
    format_, shape, fields = indexing
    spans = _spans(backward_of, shape[2:]) if backward_of else []
    if format_ == "window":
        # The library knows which taps are real: unpooling's gradient reaches only valid indices.
        values = convert(indices, Type.F32)
        (arrivals,) = gradients([unpool(values, indices, format_, shape, fields)], [values])
        return IndexCheck([indices, arrivals, *spans], functools.partial(_verify_window, label))
    if backward_of:
        dilations = backward_of.dilation or (1,) * len(spans)
        check = functools.partial(_verify_flat_backward, label, indexing, dilations)
        return IndexCheck([indices, *spans], check)
    verify = _verify_plane if format_ == "plane" else _verify_tensor
    return IndexCheck([indices], functools.partial(verify, label, shape, False))


def index_checks(outputs: Sequence[Node]) -> Iterator[IndexCheck]:
    for node in ancestry(outputs):
        use = unchecked_indices(node)
        if use and 0 not in use.indices.traits.shape:
            yield _check_of(use)
