"""Plans of any graph that read and write torch tensors, on PyTorch's threads."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _arrays
from .._enums import Layout, Type
from .._errors import UnsupportedError
from .._node import source
from .._plan import Plan
from .._types import DTYPES
from .._value import Value
from ._tensors import Form
from ._threads import device_with

TORCH_DTYPES: dict[Type, torch.dtype] = {
    type_: getattr(torch, dtype.name) for type_, dtype in DTYPES.items()
}
TYPES = {dtype: type_ for type_, dtype in TORCH_DTYPES.items()}


def describe(form: Form) -> _arrays.Tensor:
    dtype, shape, strides = form
    if dtype not in TYPES:
        raise UnsupportedError(f"type {dtype} is not supported")
    for layout in (Layout.NCSP, Layout.NSPC) if len(shape) > 2 else (Layout.NCSP,):
        dense = zip(shape, strides, _arrays.dense_strides(tuple(shape), layout), strict=True)
        if 0 in shape or all(size == 1 or given == step for size, given, step in dense):
            return TYPES[dtype], layout, tuple(shape), ()
    return TYPES[dtype], Layout.STRIDED, tuple(shape), tuple(strides)


def placeholder(form: Form) -> Value:
    return Value(source(describe(form)))


def dense_form(value: Value) -> Form:
    """Its axes lie in the order of its largest source's."""
    traits = value._node.traits
    strides = _arrays.steps_in_order(traits.shape, traits.memory)
    return TORCH_DTYPES[traits.type], traits.shape, strides


class TensorPlan:
    """Computes `outputs` from the placeholders `inputs`, into new tensors of these forms."""

    def __init__(
        self, inputs: Sequence[Value], outputs: Sequence[Value], forms: Sequence[Form], threads: int
    ) -> None:
        self._forms = forms
        self.plan = Plan.__new__(Plan)
        self.plan._compile(inputs, outputs, [*map(describe, forms)], device_with(threads))

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        """The inputs must be plain, and have the forms of the placeholders."""
        results = [
            torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
            for dtype, shape, strides in self._forms
        ]
        self.plan._run_at(tuple([tensor.data_ptr() for tensor in (*inputs, *results)]))
        return results
