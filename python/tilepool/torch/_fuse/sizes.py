"""The sizes of a fused function's results, as formulas in the dynamic sizes of its inputs.

Windows, pads and slices all give (size + offset) // stride, and so does any chain of them. The
formulas are guessed from traces at other sizes. A guard checks them at each call.
"""

import bisect
import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ..._arrays import Shape

Axis: TypeAlias = tuple[int, int]
"""An input's number, and one of its axes."""

Formula: TypeAlias = tuple[int, int, int, int]
"""An axis, an offset and a stride. With a stride of 0, the size is the offset."""

_MAX_STRIDE = 64  # the function may make arrays of the sizes that it is given


def evaluate(formulas: Sequence[Formula], shapes: Sequence[Shape]) -> list[int]:
    return [
        (shapes[tensor][axis] + offset) // stride if stride else offset
        for tensor, axis, offset, stride in formulas
    ]


def guess(
    sizes_of: Callable[[list[Shape]], list[int]], shapes: list[Shape], dynamic: list[Axis]
) -> list[Formula]:
    """`sizes_of` gives the sizes of all results in turn, or none if the function refuses."""
    sizes = sizes_of(shapes)
    formulas = [(0, 0, size, 0) for size in sizes]

    @functools.cache
    def growth(axes: tuple[Axis, ...], step: int) -> list[int]:
        larger = [
            tuple(size + step * ((tensor, axis) in axes) for axis, size in enumerate(shape))
            for tensor, shape in enumerate(shapes)
        ]
        found = sizes_of(larger)
        if len(found) != len(sizes):
            return [0] * len(sizes)
        return [new - old for new, old in zip(found, sizes, strict=True)]

    def step_to_grow(axes: tuple[Axis, ...], place: int, by: int) -> int:
        return bisect.bisect_left(range(2 * _MAX_STRIDE), by, key=lambda n: growth(axes, n)[place])

    # Axes that broadcast together must grow together, and maybe all axes of one size must.
    by_place: dict[int, list[Axis]] = {}
    by_size: dict[int, list[Axis]] = {}
    for tensor, axis in dynamic if sizes else ():
        by_place.setdefault(axis - len(shapes[tensor]), []).append((tensor, axis))
        by_size.setdefault(shapes[tensor][axis], []).append((tensor, axis))
    for axes in map(tuple, (*by_place.values(), *by_size.values())):
        tensor, axis = axes[0]
        for place, most in enumerate(growth(axes, 2 * _MAX_STRIDE)):
            if most < 2 or formulas[place][3]:
                continue
            first = step_to_grow(axes, place, 1)
            if stride := step_to_grow(axes, place, 2) - first:
                offset = (sizes[place] + 1) * stride - first - shapes[tensor][axis]
                formulas[place] = tensor, axis, offset, stride
    return formulas
