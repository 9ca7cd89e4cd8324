"""How a pool places its windows, and what it makes of each."""

from __future__ import annotations

import ctypes
import functools
import marshal
import operator
import struct
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import Shape, Symbolic
from ._errors import InvalidArgumentError, UnsupportedError
from ._literals import literal_key
from ._native import BORDERS, ENUMERATORS
from ._node import MEMO_SIZE
from ._types import type_of

Sizes: TypeAlias = int | Sequence[int]
"""One for all spatial axes, or one for each."""

Padding: TypeAlias = int | Sequence[int | Sequence[int]] | Literal["same", "same_lower"]
"""For each axis a number or (before, after). "same" puts an odd cell last."""

IndexFormat: TypeAlias = Literal["window", "plane", "tensor", "tensor_reversed"]

Border: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
"""As in `numpy.pad`."""

_DOUBLE = struct.Struct("d")


def _in_order(entries: Shape, order: Shape, neutral: int) -> Shape:
    return entries and tuple(entries[axis] if axis < len(entries) else neutral for axis in order)


class Fields(NamedTuple):
    """The fields of tp_pooling, in their order."""

    kind: int
    kernel: Shape
    stride: Shape
    dilation: Shape
    pad_begin: Shape
    pad_end: Shape
    ceil_mode: bool
    nan: int
    type: int
    window_rule: int
    output_size: Shape
    divisor: int
    p: float
    min_count: int
    border: int
    border_value: bytes  # as numbers, the two zeros would be equal, and NaNs never
    footprint: bytes

    def along(self, order: Shape) -> Fields:
        """The same window, on a source whose spatial axis i is order[i] of this one's.

        Along an axis that it lacks, the window has one tap.
        """
        mask = self.footprint
        if mask:
            shape = _in_order(self.kernel, tuple(range(len(order))), 1)
            mask = np.frombuffer(mask, bool).reshape(shape).transpose(order).tobytes()
        return self._replace(
            kernel=_in_order(self.kernel, order, 1),
            stride=_in_order(self.stride, order, 1),
            dilation=_in_order(self.dilation, order, 1),
            pad_begin=_in_order(self.pad_begin, order, 0),
            pad_end=_in_order(self.pad_end, order, 0),
            output_size=_in_order(self.output_size, order, 0),
            footprint=mask,
        )


class PadFields(NamedTuple):
    """The fields of tp_padding."""

    pad_begin: Shape
    pad_end: Shape
    border: Shape
    border_value: bytes

    def along(self, order: Shape) -> PadFields:
        begin, end, border = (_in_order(each, order, 0) for each in self[:3])
        return PadFields(begin, end, border, self.border_value)


_INDEX_FORMATS = {name: ENUMERATORS[f"TP_INDEX_{name.upper()}"] for name in get_args(IndexFormat)}
_KINDS = {name: ENUMERATORS[f"TP_POOL_{name.upper()}"] for name in ("max", "min", "sum", "lp")}
_AVG_INCLUDE_PAD = ENUMERATORS["TP_POOL_AVG_INCLUDE_PAD"]
_AVG_EXCLUDE_PAD = ENUMERATORS["TP_POOL_AVG_EXCLUDE_PAD"]
_PADDED, _GLOBAL = ENUMERATORS["TP_WINDOW_PADDED"], ENUMERATORS["TP_WINDOW_GLOBAL"]
_ADAPTIVE = ENUMERATORS["TP_WINDOW_ADAPTIVE"]
_SAME = {
    "same": ENUMERATORS["TP_WINDOW_SAME_UPPER"],
    "same_lower": ENUMERATORS["TP_WINDOW_SAME_LOWER"],
}


def _choice(name: str, given: object, choices: Mapping[str, int]) -> int:
    if not isinstance(given, str) or given not in choices:
        raise InvalidArgumentError(f"{name} is {given!r}; it must be one of {', '.join(choices)}")
    return choices[given]


def index_format_number(name: IndexFormat) -> int:
    return _choice("the index format", name, _INDEX_FORMATS)


def _for_each_axis(name: str, given: object, axes: int) -> list[object]:
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if not isinstance(given, Sequence) or isinstance(given, str):
        return [given] * axes
    if len(given) != axes:
        raise InvalidArgumentError(
            f"{name} has {len(given)} entries; it needs {axes}, one for each axis of the window. "
            "Those follow N and C, unless you name them with axes="
        )
    return list(given)


def _integers(name: str, given: object, axes: int) -> Shape:
    try:
        return tuple(map(operator.index, _for_each_axis(name, given, axes)))  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{name} is {given!r}; it must hold integers") from None


def _sizes(name: str, given: Sizes, axes: int) -> Shape:
    sizes = _integers(name, given, axes)
    if min(sizes) < 1:  # the library would take 0 for its default
        raise InvalidArgumentError(f"{name} is {given}; it must be at least 1")
    return sizes


def _pads(name: str, given: object, axes: int) -> tuple[Shape, Shape]:
    """The pads before the axes, and those after. A lone axis's pair needs no list around it."""
    if axes == 1 and isinstance(given, (tuple, list)) and len(given) == 2:
        given = [given]
    pairs = []
    for pad in _for_each_axis(name, given, axes):
        if isinstance(pad, Sequence) and len(pad) != 2:
            raise InvalidArgumentError(f"{name} has {pad!r}; give a number or (before, after)")
        pairs.append(_integers(f"an axis's {name}", pad, 2))
    return tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs)


def _border_value(value: float, borders: Sequence[int]) -> bytes:
    """It passes as a double. The largest 64-bit integers round up, and saturate back."""
    is_integer = isinstance(value, int | np.integer)
    if is_integer and float(value) != int(value) and int(value) not in (2**63 - 1, 2**64 - 1):
        raise UnsupportedError(f"the border's value is {value}; give one that float64 holds")
    try:
        return _DOUBLE.pack(value if BORDERS["constant"] in borders else 0)
    except struct.error:
        raise TypeError(f"the border's value is {value!r}; it must be a number") from None


def _mask(footprint: ArrayLike, kernel: Sizes | None, axes: int) -> tuple[Shape, bytes]:
    if isinstance(footprint, Symbolic):
        raise TypeError("a footprint is part of the plan; close over it, or pass it as a list")
    mask = np.asarray(footprint, bool)
    if mask.ndim != axes:
        raise InvalidArgumentError(
            f"footprint has {mask.ndim} axes, and the window {axes}; name those with axes="
        )
    if kernel is not None and _sizes("kernel", kernel, axes) != mask.shape:
        raise InvalidArgumentError(
            f"kernel is {kernel}, but footprint has shape {mask.shape}; leave the kernel out"
        )
    if not mask.any():
        raise InvalidArgumentError("footprint is all zeros; it needs at least one tap")
    return mask.shape, mask.tobytes()


def _flat_pair(widths: Padding) -> Shape:
    listed = _for_each_axis("widths", widths, 2)
    is_flat = not any(isinstance(each, Sequence | np.ndarray) for each in listed)
    return _integers("widths", listed, 2) if is_flat else ()


def pad_fields(
    axes: int, widths: Padding, mode: Border | Sequence[Border], value: float
) -> PadFields:
    if axes == 2 and (pair := _flat_pair(widths)) and pair[0] != pair[1]:
        raise InvalidArgumentError(
            f"widths is {pair}, which is ambiguous. Write {[pair] * 2} for before and after each "
            f"axis, as in NumPy, or {[(width, width) for width in pair]} for a width for each axis"
        )
    borders = tuple(_choice("mode", each, BORDERS) for each in _for_each_axis("mode", mode, axes))
    return PadFields(*_pads("widths", widths, axes), borders, _border_value(value, borders))


@dataclass(frozen=True)
class Pooling:
    """A pool's settings, with PyTorch's defaults: the stride is the kernel.

    With `output_size` in place of a kernel the windows are adaptive; with neither, there is one
    over the whole plane. `dtype` is the result's: by default the source's, or as in `sum_pool`.
    `ignore_nan` is for any kind but "lp". With it, an average or a sum of fewer than `min_count`
    numbers is NaN.

    A `border` fills the pads, whose cells are then taps like any other. A max or a min with a
    `footprint` reads only the taps that are true in it, and needs no kernel.
    """

    kind: Literal["max", "min", "avg", "sum", "lp"]
    kernel: Sizes | None = None
    stride: Sizes | None = None
    padding: Padding = 0
    dilation: Sizes = 1
    ceil_mode: bool = False
    _: KW_ONLY
    output_size: Sizes | None = None
    count_include_pad: bool = True
    divisor: int | None = None
    p: float | None = None
    ignore_nan: bool = False
    dtype: DTypeLike | None = None
    min_count: int | None = None
    border: Border | None = None
    border_value: float = 0
    footprint: ArrayLike | None = None

    @property
    def _settings(self) -> tuple[Any, ...]:
        return pool_settings(
            self.kind,
            self.kernel,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.border,
            self.border_value,
            self.footprint,
            self.output_size,
            self.count_include_pad,
            self.divisor,
            self.p,
            self.ignore_nan,
            self.dtype,
            self.min_count,
        )


def pool_settings(
    kind: str,
    kernel: Sizes | None = None,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    border: Border | None = None,
    border_value: float = 0,
    footprint: ArrayLike | None = None,
    output_size: Sizes | None = None,
    count_include_pad: bool = True,
    divisor: int | None = None,
    p: float | None = None,
    ignore_nan: bool = False,
    dtype: DTypeLike | None = None,
    min_count: int | None = None,
) -> tuple[Any, ...]:
    """The arguments of `_fields`. A tuple is quicker to make than a `Pooling`, and can be a key."""
    type_ = 0 if dtype is None else int(type_of(dtype))
    window = kernel, stride, padding, dilation, ceil_mode, border, border_value, footprint
    return kind, *window, output_size, count_include_pad, divisor, p, ignore_nan, type_, min_count


def _fields(
    axes: int,
    kind: str,
    kernel: Sizes | None,
    stride: Sizes | None,
    padding: Padding,
    dilation: Sizes,
    ceil_mode: bool,
    border: Border | None,
    border_value: float,
    footprint: ArrayLike | None,
    output_size: Sizes | None = None,
    count_include_pad: bool = True,
    divisor: int | None = None,
    p: float | None = None,
    ignore_nan: bool = False,
    type_: int = 0,
    min_count: int | None = None,
) -> Fields:
    """The library refuses the fields that do not go together."""
    power = None if p is None else ctypes.c_float(p).value
    for name, number in ("p, as a float32,", power), ("divisor", divisor), ("min_count", min_count):
        if number == 0:  # the library would take 0 for its default
            raise InvalidArgumentError(f"{name} must not be 0")
    average = _AVG_INCLUDE_PAD if count_include_pad else _AVG_EXCLUDE_PAD
    kind_number = _choice("kind", kind, _KINDS | {"avg": average})
    if footprint is None:
        taps, mask = () if kernel is None else _sizes("kernel", kernel, axes), b""
    else:
        taps, mask = _mask(footprint, kernel, axes)
    strides = taps if stride is None else _sizes("stride", stride, axes)
    dilations = _sizes("dilation", dilation, axes)
    sizes = () if output_size is None else _sizes("output_size", output_size, axes)
    window_rule = _ADAPTIVE if sizes else _PADDED if taps else _GLOBAL
    pads: tuple[Shape, Shape] = (), ()
    if not isinstance(padding, str):
        pads = _pads("padding", padding, axes)
    else:
        window_rule = _choice("padding", padding, _SAME)
    if border is None and border_value != 0:
        raise InvalidArgumentError('border_value needs border="constant"')
    border_number = 0 if border is None else _choice("border", border, BORDERS)
    return Fields(
        kind_number,
        taps,
        strides,
        () if set(dilations) == {1} else dilations,
        *pads,
        bool(ceil_mode),
        bool(ignore_nan),
        type_,
        window_rule,
        sizes,
        operator.index(divisor or 0),
        power or 0.0,
        operator.index(min_count or 0),
        border_number,
        _border_value(border_value, [border_number]),
        mask,
    )


@functools.lru_cache(MEMO_SIZE)
def _fields_of_literals(key: bytes) -> Fields:
    return _fields(*marshal.loads(key))


def pool_fields(*settings: Any) -> Fields:
    """Takes the arguments of `_fields`, and checks them only once if they are literals."""
    key = literal_key(settings)
    return _fields(*settings) if key is None else _fields_of_literals(key)
