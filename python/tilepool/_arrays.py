"""Arrays on their way into the library, and the new ones that it fills."""

import contextlib
import functools
import math
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._device import default_device
from ._enums import Layout, Type
from ._errors import InvalidArgumentError, UnsupportedError
from ._native import aligned_offset
from ._types import DLPACK_CODES, DTYPES, DType, type_of

Array: TypeAlias = Any
"""An object with the buffer protocol or `__dlpack__`, or whatever else NumPy takes for an array."""

Shape: TypeAlias = tuple[int, ...]
Tensor: TypeAlias = tuple[int, int, Shape, Shape]
"""tp_tensor: type, layout, dims, and the strides of a view."""

_CACHE_LINE = 64
_SMALL_BYTES = 8192  # below it, aligning a result takes longer than it saves
_NEVER_ARRAYS = int, float, str, tuple, list, np.generic, type(None)


class Symbolic:
    """The base of `Value`, which passes where arrays do but has no memory."""

    __slots__ = ()


def _has_buffer(thing: object) -> bool:
    try:
        memoryview(thing).release()  # type: ignore[arg-type]
    except TypeError:
        return False
    return True


def is_array(thing: object) -> bool:
    if hasattr(thing, "__dlpack__"):
        return True
    if isinstance(thing, _NEVER_ARRAYS):
        return False
    return (hasattr(thing, "__array__") and not isinstance(thing, type)) or _has_buffer(thing)


def is_dask(thing: object) -> bool:
    """A dask array can exist only once its module has been imported."""
    return isinstance(thing, getattr(sys.modules.get("dask.array"), "Array", ()))


def as_tuple(out: Array | Sequence[Array]) -> tuple[Array, ...]:
    return tuple(out) if isinstance(out, (tuple, list)) else (out,)


def _check_torch_tensor(array: Array) -> None:
    """PyTorch's DLPack export knows no gradients, and drops the sign of a lazily negated view."""
    if getattr(array, "requires_grad", False):
        raise BufferError(
            "the tensor requires a gradient, which would be lost; pass it as an argument to a "
            "function under tilepool.torch.fuse, or else use tensor.detach()"
        )
    if hasattr(array, "is_neg") and array.is_neg():
        raise TypeError("the tensor is negated lazily; pass tensor.resolve_neg()")


def mark_written(array: Array) -> None:
    """Autograd knows that a tensor which it has saved was overwritten only by its version."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        torch.autograd.graph.increment_version(array)


def _unmasked(array: Array) -> NDArray[Any]:
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError("a masked array's mask would be ignored; pass array.filled(...)")
    return np.asarray(array)


def _expose(array: Array) -> object:
    """The memory of what is not a plain NumPy array, in a form that the native module reads."""
    if isinstance(array, np.ndarray):
        return _unmasked(array)
    if is_dask(array):
        raise TypeError("a plan takes arrays in memory; for dask's, use tilepool.fuse")
    if not hasattr(array, "__dlpack__"):
        try:
            return memoryview(array)
        except TypeError:
            raise TypeError(f"expected an array, not {type(array).__name__}") from None
    _check_torch_tensor(array)
    try:
        return array.__dlpack__(max_version=(1, 0))
    except TypeError:  # DLPack's own way to find a producer older than 1.0
        return array.__dlpack__()


_native.learn_arrays(np.ndarray, DLPACK_CODES, _expose)


def is_ready(array: Array) -> bool:
    """Whether it is a plain NumPy array whose memory the library can use as it is."""
    return type(array) is np.ndarray and array.dtype in DLPACK_CODES and array.flags.aligned


def _is_foreign(array: Array) -> bool:
    return not isinstance(array, np.ndarray) and hasattr(array, "__dlpack__")


def as_array(given: Array) -> Array:
    """A NumPy array that is ready, and a copy only if it must be. Values and dask arrays stay."""
    if is_ready(given) or isinstance(given, Symbolic) or is_dask(given):
        return given
    if _is_foreign(given):
        array = _from_dlpack(given)
    else:
        array = _unmasked(memoryview(given) if isinstance(given, bytes) else given)
    if array.dtype.kind in "OSU":
        raise TypeError(f"expected an array of numbers, not this {type(given).__name__}")
    return array if is_ready(array) else array.astype(DTYPES[type_of(array.dtype)], order="K")


def readable(given: Array) -> Array:
    """As `as_array`, but it leaves DLPack to the library, which knows more types than NumPy."""
    return given if is_ready(given) or _is_foreign(given) else as_array(given)


def as_writable(out: Array) -> NDArray[Any]:
    """A NumPy view of its memory."""
    if isinstance(out, np.ndarray):
        view = _unmasked(out)
    elif _is_foreign(out):
        _check_torch_tensor(out)
        try:
            view = np.from_dlpack(out)
        except (RuntimeError, BufferError) as error:
            raise UnsupportedError(f"NumPy cannot view out ({error}); leave it out") from None
    elif _has_buffer(out):
        view = np.asarray(memoryview(out))
    else:
        raise TypeError(f"out must be an array in memory, not {type(out).__name__}")
    if not view.flags.writeable:
        raise InvalidArgumentError("out is read-only")
    return view


def check_out(results: Sequence[tuple[DType, Shape]], out: Sequence[tuple[DType, Shape]]) -> None:
    if len(out) != len(results):
        raise InvalidArgumentError(f"out has {len(out)} arrays for {len(results)} results")
    for (dtype, shape), (out_dtype, out_shape) in zip(results, out, strict=True):
        names = {dtype.name, out_dtype.name}
        if out_shape != shape or (len(names) > 1 and names != {"bool", "uint8"}):
            raise InvalidArgumentError(
                f"out is {out_dtype} {out_shape}, but the result is {dtype} {shape}"
            )


def copy_out(results: Array | Sequence[Array], out: Array | Sequence[Array]) -> Any:
    """Copies results to an `out` that the library cannot write in place."""
    made, views = as_tuple(results), [*map(as_writable, as_tuple(out))]
    check_out([(each.dtype, each.shape) for each in made], [(v.dtype, v.shape) for v in views])
    for result, view, given in zip(made, views, as_tuple(out), strict=True):
        view[...] = result
        mark_written(given)
    return out


def is_channels_last(tensor: Tensor) -> bool:
    _, layout, dims, strides = tensor
    if layout != Layout.STRIDED or len(dims) < 3:
        return layout == Layout.NSPC
    spatial = [abs(stride) for stride, size in zip(strides[2:], dims[2:], strict=True) if size > 1]
    return dims[1] > 1 and 0 < abs(strides[1]) < min(spatial, default=0)


def with_rank(tensor: Tensor, rank: int) -> Tensor:
    """The same memory, with axes of size 1 put before its own."""
    type_, layout, dims, strides = tensor
    extra = rank - len(dims)
    if extra and layout == Layout.NSPC:  # which axis is C changes
        layout, strides = Layout.STRIDED, dense_strides(dims, Layout.NSPC)
    return type_, layout, (1,) * extra + dims, strides and (0,) * extra + strides


def usual_dim_order(ndim: int, channels_last: bool) -> Shape:
    """A dim order lists the axes as they lie in memory, outermost first."""
    return (0, *range(2, ndim), 1) if channels_last else tuple(range(ndim))


def dim_order_of(shape: Shape, strides: Shape) -> Shape:
    """An axis of one element, or with a stride of 0, keeps its place."""
    telling = [axis for axis, size in enumerate(shape) if size > 1 and strides[axis]]
    moved = dict(zip(telling, sorted(telling, key=lambda axis: -abs(strides[axis])), strict=True))
    return tuple(moved.get(axis, axis) for axis in range(len(shape)))


def strides_in_order(shape: Shape, dim_order: Shape) -> Shape:
    """The strides, in elements, of a dense array."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(dim_order):
        strides[axis] = stride
        stride *= max(shape[axis], 1)
    return tuple(strides)


def dense_strides(dims: Shape, layout: int) -> Shape:
    """With fewer than three axes, the layout is that of the last ones of three."""
    padded = (1,) * (3 - len(dims)) + dims
    dim_order = usual_dim_order(len(padded), layout == Layout.NSPC)
    return strides_in_order(padded, dim_order)[len(padded) - len(dims) :]


def allocator(tensor: Tensor) -> Callable[[], NDArray[Any]]:
    type_, layout, dims, strides = tensor
    if layout == Layout.STRIDED:
        strides = strides_in_order(dims, dim_order_of(dims, strides))
    else:
        strides = dense_strides(dims, layout)
    return dense_allocator(DTYPES[Type(type_)], dims, strides)


def dense_allocator(dtype: DType, dims: Shape, strides: Shape) -> Callable[[], NDArray[Any]]:
    """Makes dense arrays. All but small ones start on a cache line, which NumPy's own do not."""
    in_bytes = tuple(stride * dtype.itemsize for stride in strides)
    size = math.prod(dims) * dtype.itemsize + _CACHE_LINE
    if size < _SMALL_BYTES:
        return lambda: np.ndarray(dims, dtype, None, 0, in_bytes)
    byte = DTYPES[Type.U8]

    def allocate() -> NDArray[Any]:
        memory = np.empty(size, byte)
        return np.ndarray(dims, dtype, memory, aligned_offset(memory), in_bytes)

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


def _from_dlpack(array: Array) -> NDArray[Any]:
    """NumPy's own lacks bfloat16 and float8, so the library copies those."""
    _check_torch_tensor(array)
    with contextlib.suppress(RuntimeError, BufferError):
        return np.from_dlpack(array)
    return _copier(_native.describe_array(array))(array)
