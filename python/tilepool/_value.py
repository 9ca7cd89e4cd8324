"""Values: the tensors of a graph, with operators and methods that add to it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _arithmetic, _native, _parts, _pools
from ._arithmetic import Term
from ._arrays import Array, Shape
from ._enums import Binary, Eltwise, Type
from ._errors import InvalidArgumentError
from ._node import Node, apply
from ._pooling import IndexFormat, Padding, Pooling, Sizes, describe
from ._types import DTYPES, FLOATS, type_of

Operand: TypeAlias = "Value | float | Array"
"""A value; or a number or an array, which becomes a constant."""


def to_node(operand: Operand) -> Node:
    return operand._node if isinstance(operand, Value) else _arithmetic.constant(operand)


def to_term(operand: Operand) -> Term:
    if isinstance(operand, Value):
        return operand._node
    return operand if isinstance(operand, (int, float)) else _arithmetic.constant(operand)


def _to_indices(indices: Value | Array) -> Node:
    if isinstance(indices, Value):
        return indices._node
    return _arithmetic.constant(indices, holds_indices=True)


def _name(graph: _native.Graph, _rank: int, ids: list[int], name: str) -> int:
    return _native.name(graph, ids[0], name)


def _operator(op: Binary) -> Callable[[Value, Operand], Value]:
    return lambda a, b: Value(_arithmetic.binary(op, a._node, to_term(b)))


def _reflected(op: Binary) -> Callable[[Value, Operand], Value]:
    return lambda b, a: Value(_arithmetic.binary(op, to_term(a), b._node))


def _function(op: Eltwise) -> Callable[[Value], Value]:
    return lambda value: value._eltwise(op)


class Value:
    """A tensor that a plan will compute. It has a shape and a dtype, but no elements.

    Values are immutable, and a faulty op raises at once. Integers saturate. Comparisons give 1
    or 0 in their operands' type.
    """

    __slots__ = ("_node",)
    __array_ufunc__ = None  # so that `array * value` comes here

    def __init__(self, node: Node) -> None:
        self._node = node

    @property
    def shape(self) -> Shape:
        return self._node.traits.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._node.traits.type]

    def __repr__(self) -> str:
        return f"<tilepool.Value: {self.dtype} {self.shape}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value has no elements to test; use tilepool.where")

    def __getitem__(self, key: slice | EllipsisType | tuple[slice | EllipsisType, ...]) -> Value:
        return Value(_parts.index(self._node, key if isinstance(key, tuple) else [key]))

    def named(self, name: str) -> Value:
        """The same value, which Plan.explain shows by this name."""
        return Value(apply((_name, name), (self._node,)))

    __add__, __radd__ = _operator(Binary.ADD), _reflected(Binary.ADD)
    __sub__, __rsub__ = _operator(Binary.SUB), _reflected(Binary.SUB)
    __mul__, __rmul__ = _operator(Binary.MUL), _reflected(Binary.MUL)
    __truediv__, __rtruediv__ = _operator(Binary.DIV), _reflected(Binary.DIV)
    __eq__, __ne__ = _operator(Binary.EQ), _operator(Binary.NE)  # type: ignore[assignment]
    __lt__, __le__ = _operator(Binary.LT), _operator(Binary.LE)
    __gt__, __ge__ = _operator(Binary.GT), _operator(Binary.GE)
    maximum, minimum = _operator(Binary.MAX), _operator(Binary.MIN)

    def __neg__(self) -> Value:
        return self * -1

    def __pow__(self, exponent: float) -> Value:
        return self.square() if exponent == 2 else self._eltwise(Eltwise.POW, exponent)

    def _eltwise(self, op: Eltwise, alpha: float = 0, beta: float = 0) -> Value:
        return Value(_arithmetic.eltwise(self._node, op, alpha, beta))

    @property
    def _is_float(self) -> bool:
        return self._node.traits.type in FLOATS

    # These keep an integer type, and are exact in it.

    def abs(self) -> Value:
        if self._is_float:
            return self._eltwise(Eltwise.ABS)
        return self if self._node.traits.type == Type.U8 else self.maximum(-self)

    __abs__ = abs

    def square(self) -> Value:
        return self._eltwise(Eltwise.SQUARE) if self._is_float else self * self

    def round(self) -> Value:
        """Half to even."""
        return self._eltwise(Eltwise.ROUND) if self._is_float else self

    def relu(self, negative_slope: float = 0) -> Value:
        if self._is_float or negative_slope:
            return self._eltwise(Eltwise.RELU, negative_slope)
        return self.maximum(0)

    def clip(self, min: float | None = None, max: float | None = None) -> Value:
        low, high = -math.inf if min is None else min, math.inf if max is None else max
        if self._is_float or low > high:
            return self._eltwise(Eltwise.CLIP, low, high)
        raised = self if min is None else self.maximum(min)
        return raised if max is None else raised.minimum(max)

    # These turn integers into float32.

    tanh, sigmoid = _function(Eltwise.TANH), _function(Eltwise.SIGMOID)
    sqrt, exp, log = _function(Eltwise.SQRT), _function(Eltwise.EXP), _function(Eltwise.LOG)
    softplus, mish = _function(Eltwise.SOFTPLUS), _function(Eltwise.MISH)
    silu, hardswish = _function(Eltwise.SWISH), _function(Eltwise.HARDSWISH)

    def elu(self, alpha: float = 1) -> Value:
        return self._eltwise(Eltwise.ELU, alpha)

    def gelu(self, approximate: Literal["none", "tanh"] = "none") -> Value:
        if approximate not in ("none", "tanh"):
            raise InvalidArgumentError(f"approximate is {approximate!r}; it must be none or tanh")
        return self._eltwise(Eltwise.GELU_TANH if approximate == "tanh" else Eltwise.GELU_ERF)

    def hardsigmoid(self, alpha: float = 1 / 6, beta: float = 0.5) -> Value:
        """alpha * x + beta, clipped to [0, 1]."""
        is_default_in_c = alpha == beta == 0
        return self._eltwise(
            Eltwise.LINEAR if is_default_in_c else Eltwise.HARDSIGMOID, alpha, beta
        )

    def astype(self, dtype: DTypeLike, *, saturate: bool = False) -> Value:
        """Rounds to nearest even. Integers always saturate; float8 does if asked."""
        return Value(_arithmetic.convert(self._node, type_of(dtype), saturate))

    def quantize(self, scale: Operand, zero_point: Operand | None, dtype: DTypeLike) -> Value:
        """round(x / scale) + zero_point, saturated."""
        zero = None if zero_point is None else to_term(zero_point)
        return Value(_arithmetic.quantize(self._node, to_term(scale), zero, type_of(dtype)))

    def dequantize(self, scale: Operand, zero_point: Operand | None = None) -> Value:
        """(x - zero_point) * scale, as float32."""
        zero = None if zero_point is None else to_term(zero_point)
        return Value(_arithmetic.dequantize(self._node, to_term(scale), zero))

    # Pools. The axes are N, C and one to three spatial ones, whatever the order in memory.

    def pool(self, pooling: Pooling) -> Value:
        return Value(_pools.pool(self._node, pooling._describe(self.ndim)))

    def pool_with_indices(
        self, pooling: Pooling, index_format: IndexFormat = "plane"
    ) -> tuple[Value, Value]:
        """A max pool, and the place of each maximum. The default format is PyTorch's."""
        fields = pooling._describe(self.ndim)
        maxima, indices = _pools.pool_with_indices(self._node, fields, index_format)
        return Value(maxima), Value(indices)

    def pool_backward(
        self,
        pooling: Pooling,
        shape: Sequence[int],
        indices: Value | Array | None = None,
        index_format: IndexFormat = "plane",
    ) -> Value:
        """From the gradient of a pool's result, that of its source, which has this shape."""
        fields = pooling._describe(self.ndim)
        places = None if indices is None else _to_indices(indices)
        return Value(_pools.pool_backward(self._node, places, index_format, shape, fields))

    def max_unpool(
        self,
        indices: Value | Array,
        shape: Sequence[int],
        index_format: IndexFormat = "plane",
        pooling: Pooling | None = None,
    ) -> Value:
        """Zeros of this shape, with each element at its index. Window indices need `pooling`.

        A run raises if an index is out of range, before it writes anything.
        """
        fields = pooling._describe(self.ndim) if pooling else None
        return Value(_pools.unpool(self._node, _to_indices(indices), index_format, shape, fields))

    def _pool(self, *settings: object) -> Value:
        """Takes those of a `Pooling` in their order, which is quicker than to make one."""
        return Value(_pools.pool(self._node, describe(len(self._node.traits.shape), *settings)))

    def max_pool(
        self,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
    ) -> Value:
        return self._pool("max", kernel, stride, padding, dilation, ceil_mode)

    def min_pool(
        self,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
    ) -> Value:
        return self._pool("min", kernel, stride, padding, dilation, ceil_mode)

    def sum_pool(
        self,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
    ) -> Value:
        return self._pool("sum", kernel, stride, padding, dilation, ceil_mode)

    def avg_pool(
        self,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> Value:
        windows = kernel, stride, padding, dilation, ceil_mode
        return self._pool("avg", *windows, None, count_include_pad)

    def lp_pool(
        self,
        p: float,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
    ) -> Value:
        return self.pool(Pooling("lp", kernel, stride, padding, dilation, ceil_mode, p=p))

    def adaptive_max_pool(self, output_size: Sizes) -> Value:
        return self.pool(Pooling("max", output_size=output_size))

    def adaptive_avg_pool(self, output_size: Sizes) -> Value:
        return self.pool(Pooling("avg", output_size=output_size))
