"""How a pool places its windows, and what it makes of each."""

from __future__ import annotations

import ctypes
import functools
import marshal
import operator
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Final, Literal, TypeAlias, get_args

from numpy.typing import DTypeLike

from ._arrays import Shape
from ._errors import InvalidArgumentError
from ._literals import literal_key
from ._native import ENUMERATORS
from ._node import MEMO_SIZE
from ._types import type_of

Sizes: TypeAlias = int | Sequence[int]
"""One for all spatial axes, or one for each."""

Padding: TypeAlias = int | Sequence[int | Sequence[int]] | Literal["same", "same_lower"]
"""For each axis a number or (before, after). "same" puts an odd cell last."""

IndexFormat: TypeAlias = Literal["window", "plane", "tensor", "tensor_reversed"]

Fields: TypeAlias = tuple[
    int, Shape, Shape, Shape, Shape, Shape, bool, int, int, int, Shape, int, float, int
]
"""Those of tp_pooling, in their order."""

DILATION_FIELD: Final = 3
TYPE_FIELD: Final = 8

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


def _choice(name: str, given: str, choices: Mapping[str, int]) -> int:
    if not isinstance(given, str) or given not in choices:
        raise InvalidArgumentError(f"{name} is {given!r}; it must be one of {', '.join(choices)}")
    return choices[given]


def index_format_number(name: IndexFormat) -> int:
    return _choice("the index format", name, _INDEX_FORMATS)


def _for_each_axis(name: str, given: object, axes: int) -> list[object]:
    if not isinstance(given, Sequence):
        return [given] * axes
    if len(given) != axes:
        raise InvalidArgumentError(f"{name} has {len(given)} entries; it needs {axes}")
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


@dataclass(frozen=True)
class Pooling:
    """A pool's settings, with PyTorch's defaults: the stride is the kernel.

    With `output_size` in place of a kernel the windows are adaptive; with neither, there is one
    over the whole plane. `dtype` is the result's. `ignore_nan` is for any kind but "lp".
    With it, an average or a sum of fewer than `min_count` numbers is NaN.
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

    def _describe(self, ndim: int) -> Fields:
        windows = self.kernel, self.stride, self.padding, self.dilation, self.ceil_mode
        type_ = 0 if self.dtype is None else int(type_of(self.dtype))
        rest = self.output_size, self.count_include_pad, self.divisor, self.p, self.ignore_nan
        return describe(ndim, self.kind, *windows, *rest, type_, self.min_count)


def _fields(
    ndim: int,
    kind: str,
    kernel: Sizes | None,
    stride: Sizes | None,
    padding: Padding,
    dilation: Sizes,
    ceil_mode: bool,
    output_size: Sizes | None = None,
    count_include_pad: bool = True,
    divisor: int | None = None,
    p: float | None = None,
    ignore_nan: bool = False,
    type_: int = 0,
    min_count: int | None = None,
) -> Fields:
    """The library refuses the fields that do not go together."""
    if ndim < 3:
        raise InvalidArgumentError(f"a pool needs N, C and 1 to 3 more axes, not {ndim} in all")
    power = None if p is None else ctypes.c_float(p).value
    for name, number in ("p, as a float32,", power), ("divisor", divisor), ("min_count", min_count):
        if number == 0:  # the library would take 0 for its default
            raise InvalidArgumentError(f"{name} must not be 0")
    axes = ndim - 2
    average = _AVG_INCLUDE_PAD if count_include_pad else _AVG_EXCLUDE_PAD
    kind_number = _choice("kind", kind, _KINDS | {"avg": average})
    taps = () if kernel is None else _sizes("kernel", kernel, axes)
    steps = taps if stride is None else _sizes("stride", stride, axes)
    gaps = () if dilation == 1 else _sizes("dilation", dilation, axes)
    sizes = () if output_size is None else _sizes("output_size", output_size, axes)
    window = _ADAPTIVE if sizes else _PADDED if taps else _GLOBAL
    pads: list[Shape] = []
    if not isinstance(padding, str):
        each = _for_each_axis("padding", padding, axes)
        pads = [_integers("an axis's padding", pad, 2) for pad in each]
    else:
        window = _choice("padding", padding, _SAME)
    return (
        kind_number,
        taps,
        steps,
        gaps,
        tuple(pad[0] for pad in pads),
        tuple(pad[1] for pad in pads),
        bool(ceil_mode),
        bool(ignore_nan),
        type_,
        window,
        sizes,
        operator.index(divisor or 0),
        power or 0.0,
        operator.index(min_count or 0),
    )


@functools.lru_cache(MEMO_SIZE)
def _fields_of_literals(key: bytes) -> Fields:
    return _fields(*marshal.loads(key))


def describe(*settings: Any) -> Fields:
    """Takes the arguments of `_fields`, and checks them only once if they are literals."""
    key = literal_key(settings)
    return _fields(*settings) if key is None else _fields_of_literals(key)
