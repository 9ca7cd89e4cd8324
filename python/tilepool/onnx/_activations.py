"""Elementwise ops of one tensor, and of its parameters."""

import functools
import math
from collections.abc import Callable

import numpy as np

from .._enums import Eltwise
from .._errors import InvalidArgumentError, UnsupportedError
from .._graph import where
from .._types import F32, DType
from .._value import Value
from ._declarations import Dims
from ._dtypes import FLOATS, NARROW_FLOATS, NUMBERS
from ._integers import widened, wrapped
from ._node import Lowering, Node, Operator
from ._operands import Known, Operand, broadcastable, from_axis


def _on_floats(
    function: Callable[..., Value], *attributes: str, dtypes: frozenset[DType] = FLOATS
) -> Operator:
    def lower(node: Node) -> Lowering:
        settings = [node.attributes[name] for name in attributes]
        return Lowering([node.dtype(0, dtypes)], lambda x: function(x.value, *settings))

    return lower


_transcendental = functools.partial(_on_floats, dtypes=NARROW_FLOATS)


def _on_numbers(function: Callable[[Value], Value]) -> Operator:
    def lower(node: Node) -> Lowering:
        dtype = node.dtype(0, NUMBERS)
        if dtype in FLOATS:
            return Lowering([dtype], lambda x: function(x.value))
        return Lowering([dtype], lambda x: wrapped(function(widened(x.value)), dtype))

    return lower


def _sign(x: Value) -> Value:
    if x.dtype not in FLOATS:
        return x.clip(-1 if x.dtype.kind == "i" else None, 1)
    return where(x > 0, 1, where(x < 0, -1, x))


def _floor(x: Value) -> Value:
    nearest = x.round()
    return nearest - (nearest > x)


def _leaky_relu(x: Value, alpha: float) -> Value:
    return x.relu(alpha) if alpha else where(x < 0, x * alpha, x)  # 0 times -inf is NaN


def _selu(x: Value, alpha: float, gamma: float) -> Value:
    return (x.astype(F32).elu(alpha) * gamma).astype(x.dtype)


def _swish(x: Value, alpha: float) -> Value:
    # The library would take an alpha of 0 for 1.
    return x._eltwise(Eltwise.SWISH, alpha) if alpha else x * (x * alpha).sigmoid()


def _gelu(node: Node) -> Lowering:
    if node.attributes["approximate"] not in ("none", "tanh"):
        raise UnsupportedError(f"approximate {node.attributes['approximate']} is not supported")
    return _transcendental(Value.gelu, "approximate")(node)


def _prelu(node: Node) -> Lowering:
    def build(x: Operand, slope: Operand) -> Value:
        is_per_channel = node.version < 7 and len(slope.shape) == 1
        slopes = from_axis(slope, 1, len(x.shape)) if is_per_channel else slope.value
        slopes = broadcastable(x.value, slopes)[1]
        result = where(x.value < 0, x.value * slopes, x.value)
        if result.shape != x.shape:
            raise InvalidArgumentError(f"slope {slope.shape} does not broadcast to {x.shape}")
        return result

    return Lowering([node.dtype(0, NUMBERS)], build)


def _bound(given: Operand | None, default: float) -> Value | float:
    if given is None:
        return default
    if math.prod(given.shape) != 1:
        raise InvalidArgumentError(f"a bound has shape {given.shape}; it must be a scalar")
    if isinstance(given, Known):
        return type(default)(given.elements.item())
    return given.reshape(()).value


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype in FLOATS:
        largest = float(np.nextafter(dtype.type(math.inf), dtype.type(0)))
        return -largest, largest
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def _clip(node: Node) -> Lowering:
    dtype = node.dtype(0, NUMBERS)
    lowest, highest = _limits(dtype)

    def build(x: Operand, min_: Operand | None = None, max_: Operand | None = None) -> Value:
        low = _bound(min_, node.attributes.get("min", lowest))
        high = _bound(max_, node.attributes.get("max", highest))
        if not isinstance(low, Value) and not isinstance(high, Value) and low <= high:
            return x.value.clip(low, high)
        return x.value.maximum(low).minimum(high)

    return Lowering([dtype], build)


def _check_single(dims: Dims) -> None:
    if set(dims) - {1, None}:
        raise UnsupportedError(f"an exponent of shape {dims} is not supported; it must be a scalar")


def _pow(node: Node) -> Lowering:
    dtype, declared = node.dtype(0, FLOATS), node.input(1)
    _check_single(declared.dims or () if declared else ())

    def build(x: Operand, y: Known) -> Value:
        _check_single(y.shape)
        exponent = y.elements.item()
        if exponent % 2 == 1 and float(np.float32(exponent)) != exponent:
            raise UnsupportedError(f"exponent {exponent} is not supported: as a float it is even")
        return (x.value ** float(exponent)).reshape(np.broadcast_shapes(x.shape, y.shape))

    return Lowering([dtype], build, parameters=[1])


OPERATORS: dict[str, Operator] = {
    "Abs": _on_numbers(Value.abs),
    "Ceil": _on_floats(lambda x: -_floor(-x)),
    "Clip": _clip,
    "Elu": _transcendental(Value.elu, "alpha"),
    "Exp": _transcendental(Value.exp),
    "Floor": _on_floats(_floor),
    "Gelu": _gelu,
    "HardSigmoid": _on_floats(Value.hardsigmoid, "alpha", "beta"),
    "HardSwish": _on_floats(Value.hardswish),
    "LeakyRelu": _on_floats(_leaky_relu, "alpha"),
    "Log": _transcendental(Value.log),
    "Mish": _transcendental(Value.mish),
    "Neg": _on_numbers(Value.__neg__),
    "Not": lambda node: Lowering([node.dtype(0)], lambda x: ~x.value),
    "PRelu": _prelu,
    "Pow": _pow,
    "Reciprocal": _on_floats(lambda x: 1.0 / x),
    "Relu": lambda node: Lowering([node.dtype(0, NUMBERS)], lambda x: x.value.relu()),
    "Round": _on_floats(Value.round),
    "Selu": _transcendental(_selu, "alpha", "gamma"),
    "Sigmoid": _transcendental(Value.sigmoid),
    "Sign": lambda node: Lowering([node.dtype(0, NUMBERS)], lambda x: _sign(x.value)),
    "Softplus": _transcendental(Value.softplus),
    "Sqrt": _on_floats(Value.sqrt),
    "Swish": _transcendental(_swish, "alpha"),
    "Tanh": _transcendental(Value.tanh),
}
