"""How a pool places its windows, and what it makes of each."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from numpy.typing import DTypeLike

from ._arrays import Shape
from ._errors import InvalidArgumentError
from ._types import type_of

if TYPE_CHECKING:
    from ._native import _Pooling

Sizes: TypeAlias = int | Sequence[int]
"""One for all spatial axes, or one for each."""

Padding: TypeAlias = int | Sequence[int | Sequence[int]] | Literal["same", "same_lower"]
"""For each axis a number or (before, after). "same" puts an odd cell last."""

IndexFormat: TypeAlias = Literal["window", "plane", "tensor", "tensor_reversed"]

# In the order of the header's enums.
_INDEX_FORMATS = ("window", "plane", "tensor", "tensor_reversed")
_MAX, _AVG_INCLUDE_PAD, _AVG_EXCLUDE_PAD, _LP = range(4)
_PADDED, _SAME_UPPER, _SAME_LOWER, _GLOBAL, _ADAPTIVE = range(5)


def _choice(name: str, given: str, choices: Sequence[str]) -> int:
    if given not in choices:
        raise InvalidArgumentError(f"{name} is {given!r}; it must be one of {', '.join(choices)}")
    return choices.index(given)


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
    over the whole plane. `dtype` is the result's.
    """

    kind: Literal["max", "avg", "lp"]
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

    def _describe(self, ndim: int) -> _Pooling:
        """As tp_pooling. The library refuses the fields that do not go together."""
        if ndim < 3:
            raise InvalidArgumentError(f"a pool needs N, C and 1 to 3 more axes, not {ndim} in all")
        if 0 in (self.divisor, self.p):
            raise InvalidArgumentError(f"{'p' if self.p == 0 else 'divisor'} must not be 0")
        axes = ndim - 2
        average = _AVG_INCLUDE_PAD if self.count_include_pad else _AVG_EXCLUDE_PAD
        kind = (_MAX, average, _LP)[_choice("kind", self.kind, ("max", "avg", "lp"))]
        kernel = () if self.kernel is None else _sizes("kernel", self.kernel, axes)
        stride = kernel if self.stride is None else _sizes("stride", self.stride, axes)
        dilation = () if self.dilation == 1 else _sizes("dilation", self.dilation, axes)
        sizes = () if self.output_size is None else _sizes("output_size", self.output_size, axes)
        window = _ADAPTIVE if sizes else _PADDED if kernel else _GLOBAL
        pads: list[Shape] = []
        if not isinstance(self.padding, str):
            each = _for_each_axis("padding", self.padding, axes)
            pads = [_integers("an axis's padding", pad, 2) for pad in each]
        else:
            window = _SAME_UPPER + _choice("padding", self.padding, ("same", "same_lower"))
        return (
            kind,
            kernel,
            stride,
            dilation,
            tuple(pad[0] for pad in pads),
            tuple(pad[1] for pad in pads),
            self.ceil_mode,
            self.ignore_nan,
            0 if self.dtype is None else type_of(self.dtype),
            window,
            sizes,
            self.divisor or 0,
            self.p or 0,
        )
