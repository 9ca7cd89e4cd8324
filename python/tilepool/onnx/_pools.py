"""The pools, and MaxUnpool."""

import dataclasses
import math
from typing import Literal

from .._arrays import Shape
from .._errors import InvalidArgumentError, UnsupportedError
from .._pooling import Padding, Pooling
from .._pools import unpool
from .._value import Value
from ._dtypes import BYTES, FLOATS, S64
from ._node import Lowering, Node, Operator
from ._operands import Known, Operand

_MAX_SPATIAL = 3


def _per_axis(node: Node, name: str, least: int, count: int) -> Shape:
    """The least value is also the default."""
    given = tuple(node.attributes.get(name) or [least] * count)
    if len(given) != count or min(given) < least:
        raise InvalidArgumentError(
            f"{name} is {list(given)}; it needs {count} entries of at least {least}"
        )
    return given


def _geometry(node: Node) -> tuple[Shape, Shape, list[tuple[int, int]]]:
    """The kernel, the strides and the pads."""
    axes = len(node.attributes.get("kernel_shape", ()))
    if not axes:
        raise InvalidArgumentError("kernel_shape is missing")
    if axes > _MAX_SPATIAL:
        raise UnsupportedError(f"a kernel_shape of {axes} axes is not supported")
    pads = _per_axis(node, "pads", 0, 2 * axes)
    return (
        _per_axis(node, "kernel_shape", 1, axes),
        _per_axis(node, "strides", 1, axes),
        list(zip(pads[:axes], pads[axes:], strict=True)),
    )


def _windowed(node: Node, kind: Literal["max", "avg", "lp"]) -> Pooling:
    kernel, strides, pads = _geometry(node)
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
    # SAME's windows already cover the input, so one more would start past it, and be dropped.
    ceil_mode = auto_pad in ("NOTSET", "VALID") and bool(node.attributes.get("ceil_mode"))
    dilations = _per_axis(node, "dilations", 1, len(kernel))
    return Pooling(kind, kernel, strides, paddings[auto_pad], dilations, ceil_mode)


def _plain(node: Node, pooling: Pooling) -> Lowering:
    return Lowering([node.dtype(0, FLOATS)], lambda x: x.value.pool(pooling))


def _order_of_norm(node: Node) -> float:
    p = node.attributes["p"]
    if not 0 < p < math.inf:
        raise UnsupportedError(f"p of {p} is not supported")
    return float(p)


def _max_pool(node: Node) -> Lowering:
    dtype, pooling = node.dtype(0, FLOATS | BYTES), _windowed(node, "max")
    order = node.attributes.get("storage_order", 0)
    if order not in (0, 1):
        raise UnsupportedError(f"storage_order {order} is not supported")
    if not any(node.outputs[1:]):
        return Lowering([dtype], lambda x: x.value.pool(pooling))

    def build(x: Operand) -> tuple[Value, Value]:
        return x.value.pool_with_indices(pooling, "tensor_reversed" if order else "tensor")

    return Lowering([dtype, S64], build)


def _average_pool(node: Node) -> Lowering:
    counts_pads = bool(node.attributes.get("count_include_pad"))
    return _plain(node, dataclasses.replace(_windowed(node, "avg"), count_include_pad=counts_pads))


def _lp_pool(node: Node) -> Lowering:
    return _plain(node, dataclasses.replace(_windowed(node, "lp"), p=_order_of_norm(node)))


def _max_unpool(node: Node) -> Lowering:
    kernel, strides, pads = _geometry(node)

    def build(x: Operand, indices: Operand, output_shape: Known | None = None) -> Value:
        if len(x.shape) != len(kernel) + 2:
            raise InvalidArgumentError(f"kernel_shape {list(kernel)} does not fit shape {x.shape}")
        if output_shape is None:
            axes = zip(x.shape[2:], kernel, strides, pads, strict=True)
            sizes = ((size - 1) * step + taps - sum(pad) for size, taps, step, pad in axes)
            shape = (*x.shape[:2], *sizes)
        else:
            shape = tuple(output_shape.elements.ravel().tolist())
            if len(shape) != len(x.shape) or shape[:2] != x.shape[:2]:
                raise UnsupportedError(f"output_shape {shape} lacks the N, C or rank of {x.shape}")
        return Value(unpool(x.value._node, indices.value._node, "tensor", shape, label=node.label))

    return Lowering([node.dtype(0, FLOATS)], build, parameters=[2])


OPERATORS: dict[str, Operator] = {
    "AveragePool": _average_pool,
    "GlobalAveragePool": lambda node: _plain(node, Pooling("avg")),
    "GlobalLpPool": lambda node: _plain(node, Pooling("lp", p=_order_of_norm(node))),
    "GlobalMaxPool": lambda node: _plain(node, Pooling("max")),
    "LpPool": _lp_pool,
    "MaxPool": _max_pool,
    "MaxUnpool": _max_unpool,
}
