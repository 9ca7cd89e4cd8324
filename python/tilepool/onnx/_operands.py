"""What an op is given once shapes are known: a constant, a run's array, or another op's result."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .. import _native
from .._arrays import Shape
from .._errors import UnsupportedError
from .._graph import placeholder, placeholder_like
from .._node import Node, source
from .._value import Value
from ._dtypes import BOOL, U8, DType, Elements

_MAX_RANK = 5


def check_rank(rank: int) -> None:
    if rank > _MAX_RANK:
        raise UnsupportedError(f"a tensor of {rank} axes is not supported; the most is {_MAX_RANK}")


def check_shape(shape: Shape) -> None:
    check_rank(len(shape))
    if 0 in (shape[2:] if len(shape) > 2 else shape[-1:]):
        raise UnsupportedError(f"shape {shape} is not supported: only N and C may be empty")


def stored(dtype: DType) -> DType:
    return U8 if dtype == BOOL else dtype


class Known:
    """Elements that are fixed when the plan is compiled."""

    def __init__(self, elements: Elements) -> None:
        self.elements: Elements = np.array(elements, order="C")
        self.shape: Shape = self.elements.shape

    @functools.cached_property
    def value(self) -> Value:
        """Unlike `tilepool.constant`, it keeps int64, and all plans share its memory."""
        check_shape(self.shape)
        return Value(source(_native.describe_array(self.elements), self.elements))

    def reshaped(self, shape: Shape) -> Value:
        return Known(self.elements.reshape(shape)).value


class Fed:
    """An input of the model. Each shape that is asked of it is a placeholder."""

    def __init__(self, example: Elements) -> None:
        self._example = example
        self.shape: Shape = example.shape
        self.placeholders: dict[Shape, Value] = {}

    @property
    def value(self) -> Value:
        return self.reshaped(self.shape)

    def reshaped(self, shape: Shape) -> Value:
        if shape not in self.placeholders:
            check_shape(shape)
            self.placeholders[shape] = (
                placeholder_like(self._example)
                if shape == self.shape
                else placeholder(shape, stored(self._example.dtype))
            )
        return self.placeholders[shape]


def _same(_graph: _native.Graph, _rank: int, ids: list[int]) -> int:
    return ids[0]


@dataclass(frozen=True, eq=False)
class Computed:
    value: Value

    @property
    def shape(self) -> Shape:
        return self.value.shape

    def reshaped(self, shape: Shape) -> Value:
        if shape == self.shape:
            return self.value
        if math.prod(shape) != 1:
            raise UnsupportedError(
                f"a computed operand of shape {self.shape} cannot broadcast as {shape}; "
                "it must be a constant or an input of the model"
            )
        node = self.value._node
        traits = node.traits._replace(shape=shape[: node.traits.rank], channels_last=False)
        return Value(Node((_same,), (node,), traits))


Operand: TypeAlias = Known | Fed | Computed


def from_axis(operand: Operand, axis: int, ndim: int) -> Value:
    """So that it broadcasts with its first axis at `axis` of `ndim`."""
    return operand.reshaped(operand.shape + (1,) * (ndim - axis - len(operand.shape)))
