"""ONNX's element types as NumPy's dtypes, and the sets of them that ops take."""

from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from .._enums import Type
from .._errors import InvalidArgumentError, UnsupportedError
from .._types import DTYPES, F32, F64, DType

Elements: TypeAlias = np.ndarray[Any, DType]

U8, S32, U32, S64, U64 = (
    DTYPES[each] for each in (Type.U8, Type.S32, Type.U32, Type.S64, Type.U64)
)

NARROW_FLOATS = frozenset({F32, DTYPES[Type.F16], DTYPES[Type.BF16]})
"""They are computed in float, and so have the transcendental functions and quantization."""

FLOATS = NARROW_FLOATS | {F64}
FLOAT8S = frozenset({DTYPES[Type.F8_E4M3], DTYPES[Type.F8_E5M2]})
INTEGERS = frozenset(dtype for dtype in DTYPES.values() if dtype.kind in "iu")
NUMBERS = FLOATS | INTEGERS
ALL = frozenset(DTYPES.values())


def precision_of(dtype: DType) -> DType:
    """The float type that it is computed in."""
    return F64 if dtype == F64 else F32


def dtype_of(element_type: int) -> DType:
    if element_type == TensorProto.UNDEFINED:
        raise InvalidArgumentError("the element type is undefined")
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))
    except KeyError:
        raise UnsupportedError(f"type number {element_type} is not supported") from None


def name_of(dtype: DType) -> str:
    """As ONNX's definitions spell it."""
    return str(TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(dtype))).lower()


def elements_of(tensor: TensorProto) -> Elements:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise InvalidArgumentError("its external data is not loaded; read the model with onnx.load")
    return numpy_helper.to_array(tensor)
