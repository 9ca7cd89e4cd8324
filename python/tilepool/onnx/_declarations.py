"""What a model declares of its tensors, which inputs and results must both agree with."""

from typing import TypeAlias

import onnx

from .._arrays import Shape

Dims: TypeAlias = tuple[int | None, ...]
"""None stands for a size that may vary."""


def declared_dims(declared: onnx.ValueInfoProto) -> Dims | None:
    tensor = declared.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    # Some exporters write -1 or 0 for a size that may vary.
    return tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)


def fits(shape: Shape, dims: Dims | None) -> bool:
    if dims is None or dims == shape:
        return True
    pairs = zip(dims, shape, strict=False)
    return len(dims) == len(shape) and all(dim in (None, size) for dim, size in pairs)
