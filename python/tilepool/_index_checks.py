"""The library skips an index that is out of range, and its value would be lost. These raise."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arithmetic import convert
from ._arrays import Shape
from ._enums import Type
from ._errors import InvalidArgumentError, UnsupportedError
from ._gradients import gradients
from ._node import Node, ancestry
from ._pools import IndexUse, doubtful_indices, unpool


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


def _verify_window(
    label: str, is_backward: bool, indices: NDArray[Any], arrivals: NDArray[Any]
) -> None:
    is_bad = (arrivals == 0) & (indices != 0) if is_backward else arrivals == 0
    _refuse(label, indices, is_bad, "the real taps of its window")


def _check_of(use: IndexUse) -> IndexCheck:
    indices, (format_, shape, fields), label, is_backward = use
    if format_ != "window":
        verify = _verify_plane if format_ == "plane" else _verify_tensor
        return IndexCheck([indices], functools.partial(verify, label, shape, is_backward))
    # The library knows which taps are real: unpooling's gradient reaches only the valid indices.
    values = convert(indices, Type.F32)
    (arrivals,) = gradients([unpool(values, indices, format_, shape, fields)], [values])
    return IndexCheck([indices, arrivals], functools.partial(_verify_window, label, is_backward))


def index_checks(outputs: Sequence[Node]) -> Iterator[IndexCheck]:
    for node in ancestry(outputs):
        use = doubtful_indices(node)
        if use and 0 not in use.indices.traits.shape:
            yield _check_of(use)
