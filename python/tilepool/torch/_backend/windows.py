"""Rules for pads, pools and depthwise convolutions, forward and backward."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..._errors import UnsupportedError
from ..._graph import gradients
from ..._pooling import Border, IndexFormat, Pooling
from ..._value import Value
from .elementwise import need_floats
from .rules import rule
from .shapes import concatenated, need_unit_step
from .terms import (
    Term,
    constant,
    converted,
    dtype_of,
    expanded,
    materialized,
    reshaped,
    sliced,
    term_of,
    zeros,
)

aten = torch.ops.aten


def _batched(function: Callable[..., Value], axes: int, *terms: Term) -> Term:
    """Calls the function on values that have both N and C."""
    missing = axes + 2 - terms[0].ndim
    result = term_of(
        function(*(materialized(reshaped(x, (1,) * missing + x.shape)) for x in terms))
    )
    return reshaped(result, result.shape[missing:])


def _adjoint(linear: Callable[[Term], Term], shape: Sequence[int], grad: Term) -> Term:
    """The gradient of a linear function does not depend on the point, so zeros stand for that."""
    point = zeros(shape, grad.value.dtype)
    (found,) = gradients([linear(term_of(point)).value], [point], [materialized(grad)])
    return term_of(found.astype(grad.value.dtype))


def _pad(x: Term, pads: Sequence[int], border: Border, number: float = 0) -> Term:
    """PyTorch lists the pads from the last axis, and a negative one crops."""
    widths = {}
    for axis, before, after in zip(range(x.ndim)[::-1], pads[::2], pads[1::2], strict=False):
        x = sliced(x, axis, max(-before, 0), x.shape[axis] + min(after, 0))
        if max(before, after) > 0:
            widths[axis] = max(before, 0), max(after, 0)
    if 0 in x.shape:
        sizes = [size + sum(widths.get(axis, ())) for axis, size in enumerate(x.shape)]
        return constant(number, dtype_of(x), sizes)
    if not widths:
        return x
    axes = range(2, x.ndim) if min(widths) >= 2 else sorted(widths)
    listed = [widths.get(axis, (0, 0)) for axis in axes]
    return term_of(materialized(x).pad(listed, border, number, axes=axes))


@rule("pad", aten.constant_pad_nd.default)
def _constant_pad(dtype: torch.dtype, x: Term, pads: list[int], number: float) -> Term:
    if dtype != torch.bool:
        need_floats(dtype)
    return _pad(x, pads, "constant", number)


@rule("pad", aten.slice_scatter.default)
def _slice_scatter(
    dtype: torch.dtype,
    base: Term,
    part: Term,
    axis: int,
    begin: int | None,
    end: int | None,
    step: int,
) -> Term:
    need_unit_step(step)
    axis %= base.ndim
    part, places = converted(part, dtype), range(base.shape[axis])[begin:end]
    if base.number is not None:
        pads = [0, 0] * (base.ndim - 1 - axis) + [places.start, base.shape[axis] - places.stop]
        return _constant_pad(dtype, part, pads, base.number)
    ends = sliced(base, axis, 0, places.start), sliced(base, axis, places.stop, None)
    return concatenated(dtype, [ends[0], part, ends[1]], axis)


@rule("concat", aten.select_scatter.default)
def _select_scatter(dtype: torch.dtype, base: Term, part: Term, axis: int, index: int) -> Term:
    axis, index = axis % base.ndim, index % base.shape[axis]
    part = reshaped(part, (*part.shape[:axis], 1, *part.shape[axis:]))
    return _slice_scatter(dtype, base, part, axis, index, index + 1, 1)


def _border_rules(name: str, border: Border) -> None:
    @rule("pad", getattr(aten, name).default)
    def forward(dtype: torch.dtype, x: Term, pads: list[int]) -> Term:
        need_floats(dtype)
        # A border may repeat elements that the axis's other end crops.
        widths, crops = [max(pad, 0) for pad in pads], [min(pad, 0) for pad in pads]
        padded = _batched(
            lambda x: materialized(_pad(term_of(x), widths, border)), len(pads) // 2, x
        )
        return _pad(padded, crops, border)

    @rule("pad", getattr(aten, f"{name}_backward").default, shape_only="self")
    def backward(dtype: torch.dtype, grad: Term, shape: list[int], pads: list[int]) -> Term:
        return _adjoint(lambda x: forward(dtype, x, pads), shape, grad)


def _each_axis(sizes: Sequence[int], axes: int) -> list[int]:
    return list(sizes) * (axes // len(sizes))


def _sliding(
    kind: Literal["max", "avg"],
    axes: int,
    kernel: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    **more: Any,
) -> Pooling:
    sizes = [_each_axis(each, axes) for each in (kernel, stride or kernel, padding, dilation)]
    return Pooling(kind, sizes[0], sizes[1], sizes[2], sizes[3], ceil_mode, **more)


def _sliding_average(axes: int, *settings: Any) -> Pooling:
    kernel, stride, padding, ceil_mode, count_include_pad, divisor = settings
    more = {"count_include_pad": count_include_pad, "divisor": divisor}
    return _sliding("avg", axes, kernel, stride, padding, [1], ceil_mode, **more)


def _pool(dtype: torch.dtype, pooling: Pooling, axes: int, x: Term) -> Term:
    need_floats(dtype)
    return _batched(lambda x: x.pool(pooling), axes, x)


def _index_format(dtype: torch.dtype | np.dtype[Any]) -> IndexFormat:
    return "plane" if dtype in (torch.int64, np.dtype(np.int64)) else "window"


def _indices(dtype: torch.dtype, pooling: Pooling, axes: int, x: Term) -> Term:
    return _batched(lambda x: x.pool_with_indices(pooling, _index_format(dtype))[1], axes, x)


def _pool_backward(
    dtype: torch.dtype, pooling: Pooling, axes: int, shape: list[int], *terms: Term
) -> Term:
    """Its terms are the gradient, and any indices."""
    need_floats(dtype)

    def build(grad: Value, indices: Value | None = None) -> Value:
        index_format = "plane" if indices is None else _index_format(indices.dtype)
        return grad.pool_backward(pooling, [1, *shape][-axes - 2 :], indices, index_format)

    return _batched(build, axes, *terms)


def _pool_rules(axes: int) -> None:
    def op(pattern: str) -> Any:
        return getattr(aten, pattern.format(f"pool{axes}d")).default

    def forward(
        op: Any, pooling: Callable[..., Pooling], build: Any = _pool, result: int | None = None
    ) -> None:
        rule("pool", op, result=result)(
            lambda dtype, x, *settings: build(dtype, pooling(*settings), axes, x)
        )

    def backward(op: Any, pooling: Callable[..., Pooling], has_indices: bool) -> None:
        """An adaptive pool's backward has no settings, and takes its gradient's sizes for those."""

        @rule("pool_backward", op, shape_only="self")
        def build(dtype: torch.dtype, grad: Term, shape: list[int], *rest: Any) -> Term:
            settings, indices = (rest[:-1], rest[-1:]) if has_indices else (rest, ())
            described = pooling(*settings or [grad.shape[-axes:]])
            return _pool_backward(dtype, described, axes, shape, grad, *indices)

    for name, pooling, has_indices in (
        ("max_{}_with_indices", functools.partial(_sliding, "max", axes), True),
        ("adaptive_max_{}", lambda sizes: Pooling("max", output_size=sizes), True),
        ("avg_{}", functools.partial(_sliding_average, axes), False),
        ("_adaptive_avg_{}", lambda sizes: Pooling("avg", output_size=sizes), False),
    ):
        forward(op(name), pooling, result=0 if has_indices else None)
        if has_indices:
            forward(op(name), pooling, _indices, 1)
        backward(op(f"{name}_backward"), pooling, has_indices)


for _axes in 1, 2, 3:
    _border_rules(f"reflection_pad{_axes}d", "reflect")
    _border_rules(f"replication_pad{_axes}d", "edge")
_pool_rules(2)  # ATen pools a row as a plane
_pool_rules(3)


Structure: TypeAlias = Literal["uniform", "separable", "dense"]


class Weights(NamedTuple):
    term: Term
    structure: Structure


def _centre_lines(weights: Any) -> list[Any]:
    """The centre tap, and then the line through it along each axis, of a value or an array."""
    centre = [slice(size // 2, size // 2 + 1) for size in weights.shape[2:]]
    along = ([*centre[:axis], slice(None), *centre[axis + 1 :]] for axis in range(len(centre)))
    return [weights[..., *index] for index in (centre, *along)]


def _factors(weights: Any) -> list[Any]:
    """Windows along one axis each, whose product has the centre lines of these weights."""
    centre, *lines = _centre_lines(weights)
    first, *others = (line for line in lines if line.shape != centre.shape)
    return [first, *(line / centre for line in others)]


@functools.lru_cache(64)
def _structure_of(elements: bytes, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Structure:
    weights: NDArray[Any] = np.frombuffer(elements, dtype).reshape(shape)
    if (weights == weights.flat[0]).all():
        return "uniform"
    if sum(size > 1 for size in shape[2:]) < 2 or max(shape[2:]) < 5:
        return "dense"
    # An outer product has been rounded, so it separates only to within a few last places.
    with np.errstate(all="ignore"):
        error = abs(functools.reduce(np.multiply, _factors(weights)) - weights)
        is_product = (error <= 4 * np.finfo(dtype).eps * abs(weights)).all()
    return "separable" if is_product else "dense"


def structure_of(weights: Tensor) -> Structure:
    """It is asked at every call, since the weights may change between calls."""
    # NumPy gets a copy, since PyTorch could never again resize a storage that it has seen.
    dtype = torch.promote_types(weights.dtype, torch.float32)
    elements = weights.detach().to(dtype, copy=True).numpy()
    return _structure_of(elements.tobytes(), elements.shape, elements.dtype)


def _repeat_channels(x: Term, times: int) -> Term:
    """Gives each filter of a bank, such as Sobel's two, its own copy of each channel."""
    batch, channels, *sizes = x.shape
    if times == 1:
        return x
    copies = expanded(reshaped(x, (batch * channels, 1, *sizes)), (-1, times, *sizes))
    return reshaped(copies, (batch, channels * times, *sizes))


def _depthwise(
    x: Term,
    weights: Weights,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    is_transposed: bool,
    _output_padding: list[int],
    groups: int,
) -> Term:
    """The source is float32 or float64."""
    channels, _, *kernel = weights.term.shape
    if is_transposed or groups != x.shape[1]:
        raise UnsupportedError("it is not depthwise")
    stride, padding, dilation = (_each_axis(n, len(kernel)) for n in (stride, padding, dilation))
    value = materialized(_repeat_channels(x, channels // groups))
    taps = weights.term.value.reshape(1, channels, *kernel).astype(value.dtype)
    if weights.structure == "uniform":
        scaled = value * _centre_lines(taps)[0]
        return term_of(scaled.sum_pool(kernel, stride, padding, dilation))
    if weights.structure == "dense":
        return term_of(value.correlate(taps, stride, padding, dilation))
    # The first factor also takes the strides and pads of the axes that have one tap.
    done = [False] * len(kernel)
    for factor in _factors(taps):
        own = [
            not is_done and size == whole_size
            for is_done, size, whole_size in zip(done, factor.shape[2:], kernel, strict=True)
        ]
        own_stride = [n if is_own else 1 for n, is_own in zip(stride, own, strict=True)]
        own_padding = [n if is_own else 0 for n, is_own in zip(padding, own, strict=True)]
        value = value.correlate(factor, own_stride, own_padding, dilation)
        done = [a or b for a, b in zip(done, own, strict=True)]
    return term_of(value)


def _opmath(dtype: torch.dtype, x: Term) -> Term:
    need_floats(dtype)
    return converted(x, torch.promote_types(dtype, torch.float32))


@rule("convolution", aten.convolution.default)
def _convolution(
    dtype: torch.dtype, x: Term, weights: Weights, bias: Term | None, *settings: Any
) -> Term:
    result = _depthwise(_opmath(dtype, x), weights, *settings)
    if bias is not None:
        by_channel = reshaped(_opmath(dtype, bias), (1, *bias.shape, *[1] * (x.ndim - 2)))
        result = term_of(result.value + by_channel.value)
    return converted(result, dtype)


@rule("convolution", aten.convolution_backward.default, result=0, shape_only="input")
def _convolution_backward(
    dtype: torch.dtype, grad: Term, shape: list[int], weights: Weights, _: object, *rest: Any
) -> Term:
    *settings, wanted = rest
    if any(wanted[1:]):
        raise UnsupportedError("its weights or its bias need a gradient")
    found = _adjoint(lambda x: _depthwise(x, weights, *settings), shape, _opmath(dtype, grad))
    return converted(found, dtype)
