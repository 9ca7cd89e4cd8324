"""Arrays on their way into the library, and the new ones that it fills."""

import contextlib
import functools
import math
import struct
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._device import default_device
from ._enums import Layout, Type
from ._native import aligned_offset
from ._types import DLPACK_CODES, DTYPES

Array: TypeAlias = Any
"""An object with the buffer protocol or with `__dlpack__`."""

Shape: TypeAlias = tuple[int, ...]
Tensor: TypeAlias = tuple[int, int, Shape, Shape]
"""tp_tensor: type, layout, dims, and the strides of a view."""

_CACHE_LINE = 64
_SMALL_BYTES = 8192  # below it, aligning a result takes longer than it saves
_NEVER_ARRAYS = int, float, str, tuple, list, np.generic, type(None)


def is_array(thing: object) -> bool:
    if hasattr(thing, "__dlpack__"):
        return True
    if isinstance(thing, _NEVER_ARRAYS):
        return False
    try:
        memoryview(thing).release()  # type: ignore[arg-type]
    except TypeError:
        return False
    return True


def refuse_lazy_negation(array: Array) -> None:
    """PyTorch's DLPack export drops the sign of such a view."""
    if hasattr(array, "is_neg") and array.is_neg():
        raise TypeError("the tensor is negated lazily; pass tensor.resolve_neg()")


def mark_written(array: Array) -> None:
    """Autograd knows that a tensor which it has saved was overwritten only by its version."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        torch.autograd.graph.increment_version(array)


def _expose(array: Array) -> object:
    """The memory of what is not a plain NumPy array, in a form that the native module reads."""
    if isinstance(array, np.ndarray):
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError("a masked array's mask would be ignored; pass array.filled(...)")
        return np.asarray(array)
    if not hasattr(array, "__dlpack__"):
        try:
            return memoryview(array)
        except TypeError:
            raise TypeError(f"expected an array, not {type(array).__name__}") from None
    refuse_lazy_negation(array)
    try:
        return array.__dlpack__(max_version=(1, 0))
    except TypeError:  # DLPack's own way to find a producer older than 1.0
        return array.__dlpack__()


# A bool passes as the byte that it is.
_native.learn_arrays(
    np.ndarray, {**DLPACK_CODES, np.dtype(np.bool_): DLPACK_CODES[DTYPES[Type.U8]]}, _expose
)


def is_channels_last(tensor: Tensor) -> bool:
    _, layout, dims, strides = tensor
    if layout != Layout.STRIDED or len(dims) < 3:
        return layout == Layout.NSPC
    spatial = [stride for stride, size in zip(strides[2:], dims[2:], strict=True) if size > 1]
    return dims[1] > 1 and 0 < strides[1] < min(spatial, default=0)


def with_rank(tensor: Tensor, rank: int) -> Tensor:
    """The same memory, with axes of size 1 put before its own."""
    type_, layout, dims, strides = tensor
    extra = rank - len(dims)
    if extra and layout == Layout.NSPC:  # which axis is C changes
        layout, strides = Layout.STRIDED, dense_strides(dims, Layout.NSPC)
    return type_, layout, (1,) * extra + dims, strides and (0,) * extra + strides


def dense_strides(dims: Shape, layout: int) -> Shape:
    """In elements. With fewer than three axes, the layout is that of the last ones of three."""
    padded = (1,) * (3 - len(dims)) + dims
    order = list(range(len(padded)))
    if layout == Layout.NSPC:
        order.append(order.pop(1))
    strides, step = [0] * len(padded), 1
    for axis in reversed(order):
        strides[axis] = step
        step *= max(padded[axis], 1)
    return tuple(strides[len(padded) - len(dims) :])


def allocator(tensor: Tensor) -> Callable[[], NDArray[Any]]:
    """Makes dense arrays. All but small ones start on a cache line, which NumPy's own do not."""
    type_, layout, dims, _ = tensor
    dtype = DTYPES[Type(type_)]
    strides = tuple(stride * dtype.itemsize for stride in dense_strides(dims, layout))
    size = math.prod(dims) * dtype.itemsize + _CACHE_LINE
    if size < _SMALL_BYTES:
        return lambda: np.ndarray(dims, dtype, None, 0, strides)
    byte = DTYPES[Type.U8]

    def allocate() -> NDArray[Any]:
        memory = np.empty(size, byte)
        return np.ndarray(dims, dtype, memory, aligned_offset(memory), strides)

    return allocate


@functools.lru_cache
def _copier(given: Tensor) -> Callable[[Array], NDArray[Any]]:
    """It is cached, since a fused function copies the arrays that it reads at every call."""
    type_, _, dims, _ = given
    rank = max(len(dims), 3)
    is_last = rank == len(dims) and is_channels_last(given)
    dense = type_, Layout.NSPC if is_last else Layout.NCSP, dims, ()
    graph, allocate = _native.graph_create(), allocator(dense)
    source = _native.input(graph, with_rank(given, rank))
    result = _native.output(graph, source, with_rank(dense, rank))
    ports = struct.pack("6Q", source, 0, False, result, 1, True)
    plan = _native.compile(default_device()._handle, graph, False)

    def copy(array: Array) -> NDArray[Any]:
        made = allocate()
        _native.run(plan, ports, (array, made))
        return made

    return copy


def from_dlpack(array: Array) -> NDArray[Any]:
    """NumPy's own lacks bfloat16 and float8, so the library copies those."""
    refuse_lazy_negation(array)
    with contextlib.suppress(RuntimeError, BufferError):
        return np.from_dlpack(array)
    return _copier(_native.describe_array(array))(array)
