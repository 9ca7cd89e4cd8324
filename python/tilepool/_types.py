"""Element types: the header's numbers for NumPy's dtypes, and how two of them combine."""

from enum import IntEnum
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from ._errors import UnsupportedError


class Type(IntEnum):
    """tp_type."""

    F32 = 1
    BF16 = 2
    F16 = 3
    F8_E4M3 = 4
    F8_E5M2 = 5
    S32 = 6
    S8 = 7
    U8 = 8
    S64 = 9


FLOATS = frozenset({Type.F32, Type.BF16, Type.F16, Type.F8_E4M3, Type.F8_E5M2})

DTYPES: dict[Type, np.dtype[Any]] = {
    Type.F32: np.dtype(np.float32),
    Type.BF16: np.dtype(ml_dtypes.bfloat16),
    Type.F16: np.dtype(np.float16),
    Type.F8_E4M3: np.dtype(ml_dtypes.float8_e4m3fn),
    Type.F8_E5M2: np.dtype(ml_dtypes.float8_e5m2),
    Type.S32: np.dtype(np.int32),
    Type.S8: np.dtype(np.int8),
    Type.U8: np.dtype(np.uint8),
    Type.S64: np.dtype(np.int64),
}
_TYPES = {dtype: type_ for type_, dtype in DTYPES.items()}


def type_of(dtype: DTypeLike) -> Type:
    known = np.dtype(dtype)
    if known not in _TYPES:
        raise UnsupportedError(f"type {known} is not supported")
    return _TYPES[known]


def promote(a: Type, b: Type) -> Type:
    """A float type wins over an integer. Two of one kind meet in 32 bits."""
    if a == b:
        return a
    if (a in FLOATS) != (b in FLOATS):
        return a if a in FLOATS else b
    return Type.F32 if a in FLOATS else Type.S32
