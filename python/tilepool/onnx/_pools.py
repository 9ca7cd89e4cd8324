"""The ops with windows: the pools, MaxUnpool and depthwise Conv."""

import dataclasses
import math
from typing import Literal

from .._arrays import Shape
from .._errors import InvalidArgumentError, UnsupportedError
from .._graph import concat
from .._node import MAX_SPATIAL
from .._pooling import Padding, Pooling
from .._pools import unpool
from .._types import F64, DType
from .._value import Value
from ._declarations import Dims
from ._dtypes import FLOATS, NUMBERS, S64, precision_of
from ._node import Lowering, Node, Operator
from ._operands import Known, Operand, from_axis


def _per_axis(node: Node, name: str, least: int, count: int) -> Shape:
    """The least value is also the default."""
    given = tuple(node.attributes.get(name) or [least] * count)
    if len(given) != count or min(given) < least:
        raise InvalidArgumentError(
            f"{name} is {list(given)}; it needs {count} entries of at least {least}"
        )
    return given


def _geometry(node: Node, kernel: Shape = ()) -> tuple[Shape, Shape, list[tuple[int, int]]]:
    """The kernel, the strides and the pads."""
    axes = len(kernel or node.attributes.get("kernel_shape", ()))
    if not axes:
        raise InvalidArgumentError("kernel_shape is missing")
    if axes > MAX_SPATIAL:
        raise UnsupportedError(f"a kernel_shape of {axes} axes is not supported")
    pads = _per_axis(node, "pads", 0, 2 * axes)
    return (
        kernel or _per_axis(node, "kernel_shape", 1, axes),
        _per_axis(node, "strides", 1, axes),
        list(zip(pads[:axes], pads[axes:], strict=True)),
    )


def _padding(node: Node, pads: list[tuple[int, int]]) -> Padding:
    auto_pad = node.attributes["auto_pad"] or "NOTSET"
    paddings: dict[str, Padding] = {
        "NOTSET": pads,
        "VALID": 0,
        "SAME_UPPER": "same",
        "SAME_LOWER": "same_lower",
    }
    if auto_pad not in paddings:
        raise UnsupportedError(f"auto_pad {auto_pad} is not supported")
    if auto_pad != "NOTSET" and any(map(any, pads)):
        raise InvalidArgumentError(f"pads cannot go with auto_pad {auto_pad}")
    return paddings[auto_pad]


def _windowed(node: Node, kind: Literal["max", "avg", "lp"]) -> Pooling:
    kernel, strides, pads = _geometry(node)
    padding = _padding(node, pads)
    # SAME's windows already cover the input, so one more would start past it, and be dropped.
    ceil_mode = not isinstance(padding, str) and bool(node.attributes.get("ceil_mode"))
    dilations = _per_axis(node, "dilations", 1, len(kernel))
    return Pooling(kind, kernel, strides, padding, dilations, ceil_mode)


def _is_misinferred(node: Node) -> bool:
    """Before version 22, shape inference counts a last window that would start past the input.

    Exporters declare what it says.
    """
    if node.version >= 22 or not node.attributes.get("ceil_mode"):
        return False
    kernel, strides, pads = _geometry(node)
    axes = zip(kernel, strides, pads, _per_axis(node, "dilations", 1, len(kernel)), strict=True)
    return any(
        stride + after > (taps - 1) * dilation + 1 for taps, stride, (_, after), dilation in axes
    )


def _window_axes(node: Node, x: Operand) -> Shape | None:
    """PyTorch's older exporter leaves out the N of an unbatched tensor."""
    ndim, axes = len(x.shape), len(node.attributes.get("kernel_shape", ()))
    if axes and ndim == axes + 1:
        return tuple(range(1, ndim))
    if ndim < 3:
        raise InvalidArgumentError(f"X has shape {x.shape}; it needs N, C and a spatial axis")
    return None


def _plain(node: Node, pooling: Pooling, dtypes: frozenset[DType] = FLOATS) -> Lowering:
    return Lowering(
        [node.dtype(0, dtypes)],
        lambda x: x.value.pool(pooling, axes=_window_axes(node, x)),
        is_misinferred=_is_misinferred(node),
    )


def _order_of_norm(node: Node) -> float:
    p = node.attributes["p"]
    if not 0 < p < math.inf:
        raise UnsupportedError(f"p of {p} is not supported")
    if node.dtype(0) == F64 and p not in (1, 2):
        raise UnsupportedError(f"p of {p} is not supported for type double")
    return float(p)


def _max_pool(node: Node) -> Lowering:
    dtype, pooling = node.dtype(0, NUMBERS), _windowed(node, "max")
    order = node.attributes.get("storage_order", 0)
    if order not in (0, 1):
        raise UnsupportedError(f"storage_order {order} is not supported")
    if not any(node.outputs[1:]):
        return _plain(node, pooling, NUMBERS)

    def build(x: Operand) -> tuple[Value, Value]:
        is_unbatched = bool(_window_axes(node, x))
        batch = x.reshape((1, *x.shape)) if is_unbatched else x
        y, places = batch.value.pool_with_indices(pooling, "tensor_reversed" if order else "tensor")
        shape = y.shape[is_unbatched:]
        return y.reshape(shape), places.reshape(shape)

    return Lowering([dtype, S64], build, is_misinferred=_is_misinferred(node))


def _average_pool(node: Node) -> Lowering:
    count_include_pad = bool(node.attributes.get("count_include_pad"))
    return _plain(
        node, dataclasses.replace(_windowed(node, "avg"), count_include_pad=count_include_pad)
    )


def _lp_pool(node: Node) -> Lowering:
    return _plain(node, dataclasses.replace(_windowed(node, "lp"), p=_order_of_norm(node)))


def _max_unpool(node: Node) -> Lowering:
    kernel, strides, pads = _geometry(node)

    def build(x: Operand, indices: Operand, output_shape: Known | None = None) -> Value:
        if len(x.shape) != len(kernel) + 2:
            raise InvalidArgumentError(f"kernel_shape {list(kernel)} does not fit shape {x.shape}")
        if output_shape is None:
            axes = zip(x.shape[2:], kernel, strides, pads, strict=True)
            sizes = ((size - 1) * stride + taps - sum(pad) for size, taps, stride, pad in axes)
            shape = (*x.shape[:2], *sizes)
        else:
            shape = output_shape.integers
            if len(shape) != len(x.shape) or shape[:2] != x.shape[:2]:
                raise UnsupportedError(f"output_shape {shape} lacks the N, C or rank of {x.shape}")
        return Value(unpool(x.value._node, indices.value._node, "tensor", shape, label=node.label))

    return Lowering([node.dtype(0, FLOATS)], build, parameters=[2])


def _check_depthwise(weights: Dims | None) -> None:
    if weights and len(weights) > 1 and weights[1] not in (1, None):
        raise UnsupportedError(
            f"a Conv that mixes {weights[1]} channels is not supported; it must be depthwise"
        )


def _conv(node: Node) -> Lowering:
    dtype, declared = node.dtype(0, FLOATS), node.input(1)
    _check_depthwise(declared.dims if declared else None)

    def build(x: Operand, w: Operand, bias: Operand | None = None) -> Value:
        _check_depthwise(w.shape)
        ndim, channels, kernel = len(x.shape), node.attributes["group"], w.shape[2:]
        fits = len(w.shape) == ndim > 2 and x.shape[1] == channels > 0 and 0 not in w.shape
        if not fits or w.shape[0] % channels:
            raise InvalidArgumentError(f"W of {w.shape} and group {channels} for X of {x.shape}")
        if tuple(node.attributes.get("kernel_shape", kernel)) != kernel:
            raise InvalidArgumentError(f"kernel_shape is not that of W, which is {w.shape}")
        if bias and bias.shape != w.shape[:1]:
            raise InvalidArgumentError(f"B of {bias.shape} for W of {w.shape}")
        _, strides, pads = _geometry(node, kernel)
        windows = strides, _padding(node, pads), _per_axis(node, "dilations", 1, len(kernel))
        multiplier = w.shape[0] // channels
        by_channel = w.reshape((channels, multiplier, *kernel))
        filters = (
            by_channel.take(1, range(each, each + 1)).reshape((channels, *kernel)).value
            for each in range(multiplier)
        )
        wide = precision_of(dtype) if bias else dtype
        y = _interleaved([x.value.correlate(each, *windows, dtype=wide) for each in filters])
        return (y + from_axis(bias, 1, ndim)).astype(dtype) if bias else y

    return Lowering([dtype], build)


def _interleaved(parts: list[Value]) -> Value:
    """Channel c of part m becomes channel c * len(parts) + m."""
    if len(parts) == 1:
        return parts[0]
    batch, channels, *space = parts[0].shape
    planes = [part.reshape(batch * channels, 1, *space) for part in parts]
    return concat(planes, 1).reshape(batch, channels * len(parts), *space)


OPERATORS: dict[str, Operator] = {
    "AveragePool": _average_pool,
    "Conv": _conv,
    "GlobalAveragePool": lambda node: _plain(node, Pooling("avg")),
    "GlobalLpPool": lambda node: _plain(node, Pooling("lp", p=_order_of_norm(node))),
    "GlobalMaxPool": lambda node: _plain(node, Pooling("max")),
    "LpPool": _lp_pool,
    "MaxPool": _max_pool,
    "MaxUnpool": _max_unpool,
}
