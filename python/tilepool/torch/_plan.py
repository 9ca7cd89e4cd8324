"""Plans of any graph that read and write torch tensors, on PyTorch's threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._C._profiler import _RecordFunctionFast
from torch.autograd import profiler

from .. import _arrays, _native
from .._arrays import Shape, as_tuple
from .._enums import Layout, Type
from .._errors import UnsupportedError
from .._node import source
from .._plan import Plan
from .._types import DTYPES
from .._value import Value
from ._layouts import result_strides
from ._tensors import Form
from ._threads import device_with

try:
    from torch._C._dynamo.guards import _empty_strided_cpu  # type: ignore[attr-defined]
except ImportError:  # it is private to Dynamo, and eager calls must outlive a change there

    def _empty_strided_cpu(shape: Shape, strides: Shape, dtype: torch.dtype) -> Tensor:
        return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")


TORCH_DTYPES: dict[Type, torch.dtype] = {
    type_: getattr(torch, dtype.name) for type_, dtype in DTYPES.items()
}
_TYPES = {dtype: type_ for type_, dtype in TORCH_DTYPES.items()}


def library_type(dtype: torch.dtype) -> Type:
    if dtype not in _TYPES:
        raise UnsupportedError(f"type {dtype} is not supported")
    return _TYPES[dtype]


def describe(form: Form, ndim: int = 0, channels_last: bool = False) -> _arrays.Tensor:
    """The library's description, with leading axes of size 1 to make `ndim`.

    Where both layouts name the same memory, `channels_last` picks one.
    """
    dtype, shape, strides = form
    type_, extra = library_type(dtype), ndim - len(shape)
    shape, strides = (1,) * extra + tuple(shape), (0,) * extra + tuple(strides)
    layouts = (Layout.NSPC, Layout.NCSP) if channels_last else (Layout.NCSP, Layout.NSPC)
    for layout in layouts if len(shape) > 2 else (Layout.NCSP,):
        dense = zip(shape, strides, _arrays.dense_strides(shape, layout), strict=True)
        if 0 in shape or all(size == 1 or given == own for size, given, own in dense):
            return type_, layout, shape, ()
    return type_, Layout.STRIDED, shape, strides


def placeholder(form: Form, ndim: int = 0, channels_last: bool = False) -> Value:
    return Value(source(describe(form, ndim, channels_last)))


class TensorPlan:
    """Computes `outputs` from the placeholders `inputs`, into new tensors of these forms.

    A form may lack leading axes of size 1. torch.profiler shows each run as `tilepool::name`.
    """

    def __init__(
        self,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        forms: Sequence[Form],
        threads: int,
        name: str = "plan",
    ) -> None:
        self._set_results_and_name(forms, name)
        out = [
            describe(form, value.ndim, value._node.traits.channels_last)
            for form, value in zip(forms, outputs, strict=True)
        ]
        self.plan = Plan.__new__(Plan)
        self.plan._compile(inputs, outputs, out, device_with(threads))

    @classmethod
    def of_graph(
        cls,
        graph: _native.Graph,
        reads: dict[int, int],
        input_count: int,
        writes: dict[int, Form],
        threads: int,
        name: str,
    ) -> TensorPlan:
        """Compiles a graph of the library's. `reads` gives each input's place in a call."""
        ports = [(value, place, False) for value, place in reads.items()]
        ports += [(value, place, True) for place, value in enumerate(writes, input_count)]
        self = cls.__new__(cls)
        self._set_results_and_name([*writes.values()], name)
        self.plan = Plan._of_graph(graph, ports, device_with(threads))
        return self

    def _set_results_and_name(self, forms: Sequence[Form], name: str) -> None:
        self._results = [(tuple(shape), tuple(strides), dtype) for dtype, shape, strides in forms]
        self._name = f"tilepool::{name}"

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        """The inputs must be plain, and have the forms of the placeholders."""
        if profiler._is_profiler_enabled:
            with _RecordFunctionFast(self._name, inputs):
                return self._run(inputs)
        return self._run(inputs)

    def _run(self, inputs: tuple[Tensor, ...]) -> list[Tensor]:
        # Plain loops are quickest for so few, and Inductor's allocator skips the dispatcher.
        results, addresses = [], []
        for tensor in inputs:
            addresses.append(tensor.data_ptr())
        for shape, strides, dtype in self._results:
            tensor = _empty_strided_cpu(shape, strides, dtype)
            results.append(tensor)
            addresses.append(tensor.data_ptr())
        self.plan._run_at(tuple(addresses))
        return results


def pool_plan(
    name: str,
    build: Callable[..., Value | Sequence[Value]],
    inputs: Sequence[Form],
    shape: Shape,
    axes: int,
    channels_last: bool,
    threads: int,
) -> TensorPlan:
    """`build` takes and gives values with an N. The results are dense, and all have this shape."""
    sources = [placeholder(form, axes + 2, channels_last) for form in inputs]
    results = as_tuple(build(*sources))
    strides = result_strides(shape, axes, channels_last)
    forms = [(TORCH_DTYPES[each._node.traits.type], shape, strides) for each in results]
    return TensorPlan(sources, results, forms, threads, name)
