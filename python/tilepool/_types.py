"""Element types: the header's numbers for NumPy's dtypes, and how two of them combine."""

from typing import Any, TypeAlias

import ml_dtypes  # noqa: F401 (it teaches NumPy the names of its types)
import numpy as np
from numpy.typing import DTypeLike

from ._enums import Type
from ._errors import UnsupportedError
from ._native import TYPES

DType: TypeAlias = np.dtype[Any]

FLOATS = frozenset(Type(number) for number, _, _, is_float in TYPES.values() if is_float)
DTYPES: dict[Type, DType] = {
    Type(number): np.dtype(dtype) for number, dtype, _, _ in TYPES.values()
}
DLPACK_CODES = {np.dtype(dtype): code for _, dtype, code, _ in TYPES.values()}
_TYPES = {dtype: type_ for type_, dtype in DTYPES.items()}
BOOL, F32, F64 = DTYPES[Type.BOOL], DTYPES[Type.F32], DTYPES[Type.F64]

WIDE_INTEGERS = frozenset({Type.U32, Type.S64, Type.U64})
"""They take only the ops that are exact, and no sums."""

WIDE = WIDE_INTEGERS | {Type.F64}
UNSIGNED = frozenset(type_ for type_, dtype in DTYPES.items() if dtype.kind in "ub")


def type_of(dtype: DTypeLike) -> Type:
    known = np.dtype(dtype)
    if not known.isnative:
        known = known.newbyteorder()
    if known not in _TYPES:
        raise UnsupportedError(f"type {known} is not supported; use a real type, such as float64")
    return _TYPES[known]


def sum_type(integer: Type) -> Type:
    """The type in which NumPy sums integers and bools."""
    return Type.U64 if DTYPES[integer].kind == "u" else Type.S64


def promote(a: Type, b: Type) -> Type:
    """A float type wins over an integer. Two of one kind meet in 32 bits, unless one is wider."""
    if a == b:
        return a
    if (a in FLOATS) != (b in FLOATS):
        return a if a in FLOATS else b
    if a in FLOATS:
        return Type.F64 if Type.F64 in (a, b) else Type.F32
    if a in WIDE_INTEGERS or b in WIDE_INTEGERS or (Type.BOOL in (a, b) and Type.S8 not in (a, b)):
        return _TYPES[np.promote_types(DTYPES[a], DTYPES[b])]
    return Type.S32
