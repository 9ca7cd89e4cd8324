"""Values: the tensors of a graph, with operators and methods that add to it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, Literal, NoReturn, TypeAlias

from numpy.typing import ArrayLike, DTypeLike

from . import _arithmetic, _native, _pools, _views
from . import windows as _windows
from ._arithmetic import NodeOrNumber
from ._arrays import Array, Shape, Symbolic
from ._enums import Binary, Eltwise, Type
from ._errors import Error, InvalidArgumentError, names_errors
from ._folding import along, window_axes, with_unit_axes
from ._node import Node, apply
from ._pooling import (
    Border,
    IndexFormat,
    Padding,
    Pooling,
    Sizes,
    pad_fields,
    pool_fields,
    pool_settings,
)
from ._types import DTYPES, FLOATS, UNSIGNED, WIDE, DType, type_of
from ._views import Axes

Operand: TypeAlias = "Value | float | Array"
"""A value; or a number or an array, which becomes a constant."""


def to_node(operand: Operand, beside: Type | None = None) -> Node:
    return operand._node if isinstance(operand, Value) else _arithmetic.constant(operand, beside)


def to_node_or_number(operand: Operand, beside: Type | None = None) -> NodeOrNumber:
    if isinstance(operand, Value):
        return operand._node
    return operand if isinstance(operand, (int, float)) else _arithmetic.constant(operand, beside)


def wide_type(operands: Sequence[Operand]) -> Type | None:
    """The type of the first wide value among them. Beside one, a constant is not narrowed."""
    types = (each._node.traits.type for each in operands if isinstance(each, Value))
    return next((type_ for type_ in types if type_ in WIDE), None)


def exact_node(operand: Value | Array) -> Node:
    return operand._node if isinstance(operand, Value) else _arithmetic.exact_constant(operand)


def _optional_type(dtype: DTypeLike | None) -> Type | None:
    return None if dtype is None else type_of(dtype)


def _listed(given: tuple[Axes, ...]) -> Any:
    """NumPy takes numbers one by one, or as one sequence."""
    return given[0] if len(given) == 1 else given


def _name(graph: _native.Graph, _rank: int, ids: list[int], name: str) -> int:
    return _native.name(graph, ids[0], name)


def _operator(
    op: Binary,
    label: str,
    join: Callable[[Binary, NodeOrNumber, NodeOrNumber], Node] = _arithmetic.binary,
    is_reflected: bool = False,
) -> Callable[[Value, Operand], Value]:
    def apply_to(value: Value, other: Operand) -> Value:
        node = value._node
        try:
            second = to_node_or_number(other, node.traits.type)
            return Value(join(op, second, node) if is_reflected else join(op, node, second))
        except Error as error:
            error._blame(label)
            raise

    return apply_to


def _operators(
    op: Binary,
    sign: str,
    join: Callable[[Binary, NodeOrNumber, NodeOrNumber], Node] = _arithmetic.binary,
) -> tuple[Callable[[Value, Operand], Value], Callable[[Value, Operand], Value]]:
    return _operator(op, f"a {sign} b", join), _operator(op, f"a {sign} b", join, True)


_negated = _operator(Binary.MUL, "-x")


def _function(op: Eltwise) -> Callable[[Value], Value]:
    return lambda value: value._eltwise(op)


class Value(Symbolic):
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
    def dtype(self) -> DType:
        return DTYPES[self._node.traits.type]

    def __repr__(self) -> str:
        return f"<tilepool.Value: {self.dtype} {self.shape}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value has no elements to test; use tilepool.where")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a Value has no elements to give NumPy or SciPy; use tilepool's functions")

    def __getitem__(self, key: slice | EllipsisType | tuple[slice | EllipsisType, ...]) -> Value:
        try:
            return Value(_views.index(self._node, key if isinstance(key, tuple) else [key]))
        except Error as error:
            error._blame("x[...]")
            raise

    def named(self, name: str) -> Value:
        """The same value, which Plan.explain shows by this name."""
        return Value(apply((_name, name), (self._node,)))

    __add__, __radd__ = _operators(Binary.ADD, "+")
    __sub__, __rsub__ = _operators(Binary.SUB, "-")
    __mul__, __rmul__ = _operators(Binary.MUL, "*")
    __truediv__, __rtruediv__ = _operators(Binary.DIV, "/")
    __eq__ = _operator(Binary.EQ, "a == b")  # type: ignore[assignment]
    __ne__ = _operator(Binary.NE, "a != b")  # type: ignore[assignment]
    __lt__, __le__ = _operator(Binary.LT, "a < b"), _operator(Binary.LE, "a <= b")
    __gt__, __ge__ = _operator(Binary.GT, "a > b"), _operator(Binary.GE, "a >= b")
    maximum, minimum = _operator(Binary.MAX, "maximum"), _operator(Binary.MIN, "minimum")

    # These take all but 0 for true, and give a bool.

    __and__, __rand__ = _operators(Binary.AND, "&", _arithmetic.logical)
    __or__, __ror__ = _operators(Binary.OR, "|", _arithmetic.logical)
    __xor__, __rxor__ = _operators(Binary.XOR, "^", _arithmetic.logical)

    def __invert__(self) -> Value:
        return Value(_arithmetic.logical_not(self._node))

    @names_errors
    def wrapping_sub(self, other: Operand) -> Value:
        """The difference of integers of one type, which wraps as in NumPy."""
        second = other if isinstance(other, int) else exact_node(other)
        return Value(_arithmetic.wrapping_sub(self._node, second))

    def __neg__(self) -> Value:
        return _negated(self, -1)

    def __pow__(self, exponent: float) -> Value:
        return self.square() if exponent == 2 else self._eltwise(Eltwise.POW, exponent)

    def _eltwise(self, op: Eltwise, alpha: float = 0, beta: float = 0) -> Value:
        try:
            return Value(_arithmetic.eltwise(self._node, op, alpha, beta))
        except Error as error:
            error._blame("silu" if op == Eltwise.SWISH else op.name.lower().partition("_")[0])
            raise

    @property
    def _is_float(self) -> bool:
        return self._node.traits.type in FLOATS

    @property
    def _is_double(self) -> bool:
        """An op's parameters are float32, so such a value takes them as operands."""
        return self._node.traits.type == Type.F64

    # These keep an integer type, and are exact in it.

    @names_errors
    def abs(self) -> Value:
        if self._is_float:
            return self._eltwise(Eltwise.ABS)
        return self if self._node.traits.type in UNSIGNED else self.maximum(-self)

    __abs__ = abs

    def square(self) -> Value:
        return self._eltwise(Eltwise.SQUARE) if self._is_float else self * self

    def round(self) -> Value:
        """Half to even."""
        return self._eltwise(Eltwise.ROUND) if self._is_float else self

    def relu(self, negative_slope: float = 0) -> Value:
        if self._is_double and negative_slope:
            sloped = (self * negative_slope)._node
            return Value(_arithmetic.where((self > 0)._node, self._node, sloped))
        if self._is_float or negative_slope:
            return self._eltwise(Eltwise.RELU, negative_slope)
        return self.maximum(0)

    def clip(self, min: float | None = None, max: float | None = None) -> Value:
        low, high = -math.inf if min is None else min, math.inf if max is None else max
        if low > high:
            raise InvalidArgumentError(f"clip: min is {low}, above max, which is {high}")
        if self._is_float and not self._is_double:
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
        if self._is_double:
            return (self * alpha + beta).clip(0, 1)
        is_default_in_c = alpha == beta == 0
        return self._eltwise(
            Eltwise.LINEAR if is_default_in_c else Eltwise.HARDSIGMOID, alpha, beta
        )

    @names_errors
    def astype(self, dtype: DTypeLike, *, saturate: bool = False) -> Value:
        """Rounds to nearest even. Integers always saturate; float8 does if asked."""
        return Value(_arithmetic.convert(self._node, type_of(dtype), saturate))

    @names_errors
    def quantize(self, scale: Operand, zero_point: Operand | None, dtype: DTypeLike) -> Value:
        """round(x / scale) + zero_point, saturated."""
        zero = None if zero_point is None else to_node_or_number(zero_point)
        return Value(
            _arithmetic.quantize(self._node, to_node_or_number(scale), zero, type_of(dtype))
        )

    @names_errors
    def dequantize(self, scale: Operand, zero_point: Operand | None = None) -> Value:
        """(x - zero_point) * scale, as float32."""
        zero = None if zero_point is None else to_node_or_number(zero_point)
        return Value(_arithmetic.dequantize(self._node, to_node_or_number(scale), zero))

    # Views, which cost nothing where strides can express them.

    @names_errors
    def transpose(self, *axes: Axes) -> Value:
        """With no axes, it reverses them."""
        order = _listed(axes) if axes else range(self.ndim)[::-1]
        return Value(_views.transpose(self._node, order))

    @names_errors
    def reshape(self, *shape: Axes) -> Value:
        """In row-major order. One size may be -1."""
        return Value(_views.reshape(self._node, _listed(shape)))

    # Reductions, by default over all axes.

    def _reduce(
        self,
        axis: Axes | None,
        reduction: _views.Reduction,
        keepdims: bool,
        dtype: DTypeLike | None = None,
    ) -> Value:
        return Value(_views.reduce(self._node, reduction, axis, keepdims, _optional_type(dtype)))

    @names_errors
    def sum(
        self, axis: Axes | None = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
    ) -> Value:
        """Integers give int64 by default, or uint64 if they are unsigned, as in NumPy."""
        return self._reduce(axis, "sum", keepdims, dtype)

    @names_errors
    def mean(
        self, axis: Axes | None = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
    ) -> Value:
        """Integers give a float by default, as they do when divided."""
        return self._reduce(axis, "mean", keepdims, dtype)

    @names_errors
    def max(self, axis: Axes | None = None, keepdims: bool = False) -> Value:
        return self._reduce(axis, "max", keepdims)

    @names_errors
    def min(self, axis: Axes | None = None, keepdims: bool = False) -> Value:
        return self._reduce(axis, "min", keepdims)

    # Windows. They span `axes`: by default those after N and C, or all of a row or a plane. The
    # private forms take the axes first, and are those that the one-call functions run.

    def _pool(self, axes: Axes | None, *settings: object) -> Value:
        """Takes what `pool_settings` gives, or the start of that."""
        node = self._node
        ndim = len(node.traits.shape)
        if axes is None and ndim > 2:
            return Value(_pools.pool(node, pool_fields(ndim - 2, *settings)))
        spatial = window_axes(ndim, axes)
        fields = pool_fields(len(spatial), *settings)
        if fields.kernel:
            spatial = with_unit_axes(node, spatial)
        made = along(lambda order, x: [_pools.pool(x, fields.along(order))], [node], spatial, False)
        return Value(made[0])

    def _pool_with_indices(
        self, axes: Axes | None, index_format: IndexFormat, *settings: object
    ) -> tuple[Value, Value]:
        spatial = self._indexed_axes(axes, index_format)
        fields = pool_fields(len(spatial), *settings)
        extremes, indices = along(
            lambda _, x: _pools.pool_with_indices(x, fields, index_format),
            [self._node],
            spatial,
            True,
        )
        return Value(extremes), Value(indices)

    def _indexed_axes(self, axes: Axes | None, index_format: IndexFormat) -> Shape:
        spatial = window_axes(self.ndim, axes)
        if index_format in ("tensor", "tensor_reversed") and spatial != window_axes(
            self.ndim, None
        ):
            raise InvalidArgumentError(f'"{index_format}" indices take no axes; use "plane"')
        return spatial

    def _scatter(
        self, spatial: Shape, shape: Sequence[int], indices: Node | None, build: Callable[..., Node]
    ) -> Value:
        """`build` takes the folded shape of its result, this value, and the indices if any."""
        dims = _views.integers("shape", shape)
        nodes = [self._node] if indices is None else [self._node, indices]
        if spatial == tuple(range(2, self.ndim)):
            return Value(build(dims, *nodes))
        others = (axis for axis in range(self.ndim) if axis not in spatial)
        if len(dims) != self.ndim or any(dims[axis] != self.shape[axis] for axis in others):
            raise InvalidArgumentError(f"shape is {dims}; but for axes, it must be {self.shape}")
        if nodes[-1].traits.shape != self.shape:
            raise InvalidArgumentError(f"indices are {nodes[-1].traits.shape}, not {self.shape}")
        sizes = tuple(dims[axis] for axis in spatial)
        made = along(lambda _, *x: [build(x[0].traits.shape[:2] + sizes, *x)], nodes, spatial, True)
        return Value(made[0])

    @names_errors
    def pool(self, pooling: Pooling, *, axes: Axes | None = None) -> Value:
        return self._pool(axes, *pooling._settings)

    @names_errors
    def pool_with_indices(
        self, pooling: Pooling, index_format: IndexFormat = "plane", *, axes: Axes | None = None
    ) -> tuple[Value, Value]:
        """A max or min pool, and the place of each result. The default format is PyTorch's."""
        return self._pool_with_indices(axes, index_format, *pooling._settings)

    @names_errors
    def pool_backward(
        self,
        pooling: Pooling,
        shape: Sequence[int],
        indices: Value | Array | None = None,
        index_format: IndexFormat = "plane",
        *,
        axes: Axes | None = None,
    ) -> Value:
        """From the gradient of a pool's result, that of its source, which has this shape."""
        spatial = self._indexed_axes(axes, index_format)
        fields = pool_fields(len(spatial), *pooling._settings)

        def build(dims: Shape, grad: Node, places: Node | None = None) -> Node:
            return _pools.pool_backward(grad, places, index_format, dims, fields)

        places = None if indices is None else exact_node(indices)
        return self._scatter(spatial, shape, places, build)

    @names_errors
    def max_unpool(
        self,
        indices: Value | Array,
        shape: Sequence[int],
        index_format: IndexFormat = "plane",
        pooling: Pooling | None = None,
        *,
        axes: Axes | None = None,
    ) -> Value:
        """Zeros of this shape, with each element at its index. Window indices need `pooling`.

        A run raises if an index is out of range, before it writes anything.
        """
        spatial = self._indexed_axes(axes, index_format)
        fields = pool_fields(len(spatial), *pooling._settings) if pooling else None

        def build(dims: Shape, values: Node, places: Node) -> Node:
            return _pools.unpool(values, places, index_format, dims, fields)

        return self._scatter(spatial, shape, exact_node(indices), build)

    @names_errors
    def max_pool(
        self,
        kernel: Sizes | None = None,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        *,
        border: Border | None = None,
        border_value: float = 0,
        footprint: ArrayLike | None = None,
        axes: Axes | None = None,
    ) -> Value:
        windows = kernel, stride, padding, dilation, ceil_mode, border, border_value
        return self._pool(axes, "max", *windows, footprint)

    @names_errors
    def min_pool(
        self,
        kernel: Sizes | None = None,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        *,
        border: Border | None = None,
        border_value: float = 0,
        footprint: ArrayLike | None = None,
        axes: Axes | None = None,
    ) -> Value:
        windows = kernel, stride, padding, dilation, ceil_mode, border, border_value
        return self._pool(axes, "min", *windows, footprint)

    @names_errors
    def sum_pool(
        self,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        *,
        border: Border | None = None,
        border_value: float = 0,
        dtype: DTypeLike | None = None,
        axes: Axes | None = None,
    ) -> Value:
        """Integers give int32 by default, or int64 where a window could overflow that."""
        windows = kernel, stride, padding, dilation, ceil_mode, border, border_value
        return self._pool(axes, *pool_settings("sum", *windows, dtype=dtype))

    @names_errors
    def avg_pool(
        self,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        border: Border | None = None,
        border_value: float = 0,
        axes: Axes | None = None,
    ) -> Value:
        windows = kernel, stride, padding, dilation, ceil_mode, border, border_value
        return self._pool(
            axes, *pool_settings("avg", *windows, count_include_pad=count_include_pad)
        )

    @names_errors
    def lp_pool(
        self,
        p: float,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        *,
        border: Border | None = None,
        border_value: float = 0,
        axes: Axes | None = None,
    ) -> Value:
        windows = kernel, stride, padding, dilation, ceil_mode, border, border_value
        return self._pool(axes, *pool_settings("lp", *windows, p=p))

    @names_errors
    def adaptive_max_pool(self, output_size: Sizes, *, axes: Axes | None = None) -> Value:
        return self.pool(Pooling("max", output_size=output_size), axes=axes)

    @names_errors
    def adaptive_avg_pool(self, output_size: Sizes, *, axes: Axes | None = None) -> Value:
        return self.pool(Pooling("avg", output_size=output_size), axes=axes)

    def _pad(
        self, axes: Axes | None, widths: Padding, mode: Border | Sequence[Border], value: float
    ) -> Value:
        spatial = window_axes(self.ndim, axes)
        fields = pad_fields(len(spatial), widths, mode, value)
        if axes is not None:
            spatial = with_unit_axes(self._node, spatial)
        made = along(
            lambda order, x: [_pools.pad(x, fields.along(order))], [self._node], spatial, False
        )
        return Value(made[0])

    @names_errors
    def pad(
        self,
        widths: Padding,
        mode: Border | Sequence[Border] = "constant",
        value: float = 0,
        *,
        axes: Axes | None = None,
    ) -> Value:
        """`widths` is one number, or (before, after) for each axis. Each may have its own mode."""
        return self._pad(axes, widths, mode, value)

    def _weights(self, given: Value | ArrayLike, spatial: Shape, type_: Type | None) -> Node:
        precision = Type.F64 if self._is_double or type_ == Type.F64 else Type.F32
        if isinstance(given, Value):
            node = given._node if given._is_float else _arithmetic.convert(given._node, precision)
        else:
            node = _arithmetic.exact_constant(given, precision)
        shape, count = node.traits.shape, len(spatial)
        has_channels = sorted(spatial) == list(range(2, self.ndim))
        if not count <= len(shape) <= count + 2 * has_channels or 0 in shape:
            raise InvalidArgumentError(
                f"weights have shape {shape}, and the window {count} axes; name those with axes="
            )
        return node

    def _correlate(
        self,
        axes: Axes | None,
        weights: Value | ArrayLike,
        stride: Sizes,
        padding: Padding,
        dilation: Sizes,
        border: Border | None,
        border_value: float,
        dtype: DTypeLike | None,
    ) -> Value:
        spatial, type_ = window_axes(self.ndim, axes), _optional_type(dtype)
        taps, count = self._weights(weights, spatial, type_), len(spatial)
        windows = taps.traits.shape[-count:], stride, padding, dilation, False, border, border_value
        # The kind must be zero, which is a max's.
        fields = pool_fields(count, "max", *windows, None)._replace(type=type_ or 0)
        extra = len(taps.traits.shape) - count
        if axes is not None and not extra:
            spatial = with_unit_axes(self._node, spatial)

        def build(order: Shape, x: Node) -> list[Node]:
            wide = _views.reshape(taps, taps.traits.shape + (1,) * (len(order) - count))
            moved = _views.transpose(wide, [*range(extra), *(extra + axis for axis in order)])
            return [_pools.correlate(x, moved, fields.along(order))]

        return Value(along(build, [self._node], spatial, False)[0])

    @names_errors
    def correlate(
        self,
        weights: Value | ArrayLike,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        *,
        border: Border | None = None,
        border_value: float = 0,
        dtype: DTypeLike | None = None,
        axes: Axes | None = None,
    ) -> Value:
        """The sum of each window's taps times `weights`, which have the window's axes.

        For a value of N, C and space, an axis before those gives each channel its own weights.
        """
        options = stride, padding, dilation, border, border_value, dtype
        return self._correlate(axes, weights, *options)

    def _blur_pool(self, axes: Axes | None, size: int, stride: Sizes, border: Border) -> Value:
        weights = _windows.binomial(size, ndim=len(window_axes(self.ndim, axes)))
        pads = [((size - 1) // 2, size // 2)] * weights.ndim
        return self._correlate(axes, weights, stride, pads, 1, border, 0, None)

    @names_errors
    def blur_pool(
        self,
        size: int = 3,
        stride: Sizes = 2,
        *,
        border: Border = "reflect",
        axes: Axes | None = None,
    ) -> Value:
        """BlurPool: it subsamples under a binomial window, against aliasing."""
        return self._blur_pool(axes, size, stride, border)
