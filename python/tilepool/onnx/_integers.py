"""ONNX's integer conversions, which truncate and wrap, from nodes that round and saturate."""

from .._arithmetic import binary
from .._enums import Binary
from .._graph import where
from .._value import Value
from ._dtypes import F32, S32, U8, DType


def truncated(x: Value, dtype: DType) -> Value:
    x = x.astype(F32)
    nearest = x.round()
    return where(x < 0, nearest + (nearest < x), nearest - (nearest > x)).astype(dtype)


def wrapped(x: Value, dtype: DType) -> Value:
    """The low bits of an integer, as this type."""
    if dtype in (x.dtype, S32):
        return x.astype(dtype)
    x = x.astype(S32)
    rest = x - Value(binary(Binary.DIV, x._node, 256, truncate=True)) * 256
    lowest = 0 if dtype == U8 else -128
    return (rest + ((rest < lowest) - (rest > lowest + 255)) * 256).astype(dtype)
