"""The sizes of a fused function's results, as formulas in the dynamic sizes of its inputs.

Windows, pads and slices all give (size + offset) // stride, and so does any chain of them. The
formulas are guessed from traces at other sizes. A guard checks them at each call.
"""

import bisect
from collections.abc import Callable, Sequence
from typing import TypeAlias

from .._arrays import Shape

Axis: TypeAlias = tuple[int, int]
"""An input's number, and one of its axes."""

Formula: TypeAlias = tuple[int, int, int, int]
"""An axis, an offset and a stride. With a stride of 0, the size is the offset."""

_STEP = 2**6 * 3**2 * 5 * 7  # which the usual strides divide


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

    def grown(axes: list[Axis], step: int) -> list[int]:
        larger = [
            tuple(size + step * ((tensor, axis) in axes) for axis, size in enumerate(shape))
            for tensor, shape in enumerate(shapes)
        ]
        found = sizes_of(larger)
        return found if len(found) == len(sizes) else sizes

    def fit(axes: list[Axis], place: int, stride: int) -> Formula:
        tensor, axis = axes[0]
        rise = bisect.bisect(range(stride), sizes[place], key=lambda n: grown(axes, n)[place])
        return tensor, axis, (sizes[place] + 1) * stride - rise - shapes[tensor][axis], stride

    # Axes that broadcast together must grow together, and maybe all axes of one size must.
    by_place: dict[int, list[Axis]] = {}
    by_size: dict[int, list[Axis]] = {}
    for tensor, axis in dynamic if sizes else ():
        by_place.setdefault(axis - len(shapes[tensor]), []).append((tensor, axis))
        by_size.setdefault(shapes[tensor][axis], []).append((tensor, axis))
    for axes in (*by_place.values(), *by_size.values()):
        for place, size in enumerate(grown(axes, _STEP)):
            growth = size - sizes[place]
            if growth > 0 and _STEP % growth == 0 and not formulas[place][3]:
                formulas[place] = fit(axes, place, _STEP // growth)
    return formulas
