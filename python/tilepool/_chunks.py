"""Where an axis may be cut, and what each chunk needs of its neighbours. It imports no dask.

A block is a chunk with its halo. Each is the whole axis less a whole number of strides, so windows
fall on it as they do on the axis, under any rule of padding. At an end of the axis a block ends
too, and the graph applies its own border. If that wraps, the block takes in the other end:

    axis     a b c d e f g h
    block    a b c         h      for the chunk a b, with a halo of 1
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ._arrays import Shape
from ._cache import Outputs
from ._halo import Halo, halos, merge
from ._node import graph_key, without_sizes
from ._plan import nodes_of
from ._types import DType
from ._value import Value


def refuse_out(out: object) -> None:
    if out is not None:
        raise TypeError("a dask array gives a lazy result, so leave out out=; see dask.array.store")


class Survey(NamedTuple):
    """What a function does to inputs of some shapes, which broadcast."""

    shapes: list[Shape]  # of the results
    dtypes: list[DType]
    is_single: bool
    graph: Hashable  # which leaves out the inputs' sizes
    halos: list[tuple[Halo, ...] | None]  # for each axis, those of all results if it can be cut

    def unfolded(self, shapes: list[Shape], spatial: Shape) -> Survey:
        """The same for the caller's axes. The function treats all but `spatial` elementwise."""
        found: list[tuple[Halo, ...] | None] = [
            (Halo(0, 0, 1, axis, False),) * len(shapes) for axis in range(len(shapes[0]))
        ]
        for place, axis in enumerate(spatial, 2):
            known = self.halos[place]
            stays = known and all(each.axis == place for each in known)
            found[axis] = (
                tuple(each._replace(axis=axis) for each in known) if known and stays else None
            )
        return self._replace(shapes=shapes, halos=found)


def survey(inputs: Sequence[Value], built: Outputs) -> Survey:
    sources, results = nodes_of("inputs", inputs), nodes_of("the results", built)
    each_result = [halos(result, sources) for result in results]
    found: list[tuple[Halo, ...] | None] = []
    for axis in range(-max(value.ndim for value in inputs), 0):
        sizes = [value.shape[axis] if value.ndim >= -axis else 1 for value in inputs]
        merged = [
            merge([row[axis] for row, size in zip(rows, sizes, strict=True) if row and size > 1])
            for rows in each_result
        ]
        known = tuple(each for each in merged if each is not None)
        found.append(known if len(known) == len(results) and len({1, *sizes}) == 2 else None)
    values = [*map(Value, results)]
    graph = tuple(map(without_sizes, graph_key(sources, results)))
    is_single = isinstance(built, Value)
    return Survey([v.shape for v in values], [v.dtype for v in values], is_single, graph, found)


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _starts(chunks: Shape, multiple: int, least: int) -> Shape:
    """Aligned starts near those of these chunks, and then the length of the axis."""
    length, starts = sum(chunks), [0]
    for end in itertools.accumulate(chunks):
        start = end // multiple * multiple
        if start - starts[-1] >= least and length - start >= least:
            starts.append(start)
    return *starts, length


class Cut(NamedTuple):
    """An axis in several chunks."""

    starts: Shape  # with the length of the axis last
    before: int
    after: int
    wraps: bool
    halos: tuple[Halo, ...]  # for each result
    lengths: Shape  # of each result

    @property
    def chunks(self) -> Shape:
        return tuple(end - start for start, end in itertools.pairwise(self.starts))

    @property
    def block_lengths(self) -> set[int]:
        first, *middle, last = self.chunks
        far_end = self.before if self.wraps else 0
        ends = {first + self.after + far_end, far_end + self.before + last}
        return ends | {self.before + size + self.after for size in middle}

    def result_chunks(self, result: int) -> Shape:
        starts = [start // self.halos[result].stride for start in self.starts[:-1]]
        return tuple(b - a for a, b in itertools.pairwise([*starts, self.lengths[result]]))

    def pieces(self, chunk: int) -> list[slice]:
        """The slices that make a block, from its chunk with `after` wrapped cells at each end."""
        spare = self.after - self.before
        if chunk == 0:
            return [slice(self.after, None), slice(spare, self.after)]
        if chunk == len(self.starts) - 2:
            return [slice(-self.after, -spare or None), slice(spare, -self.after)]
        return [slice(spare, None)]

    def kept(self, chunk: int, result: int) -> slice:
        """The chunk's own part of a block's result."""
        stride, is_last = self.halos[result].stride, chunk == len(self.starts) - 2
        skipped = 0 if chunk == 0 else self.before * (2 if self.wraps and is_last else 1)
        end = skipped + self.starts[chunk + 1] - self.starts[chunk]
        return slice(skipped // stride, None if is_last else end // stride)


def cut(
    chunks: Shape, of_results: tuple[Halo, ...], shapes: Sequence[Shape], least: int
) -> Cut | None:
    """The chunks grow where they must. None if only one is left."""
    length, stride = sum(chunks), math.lcm(*(each.stride for each in of_results))
    lengths = tuple(shape[each.axis] for each, shape in zip(of_results, shapes, strict=True))
    growths = [size * each.stride - length for each, size in zip(of_results, lengths, strict=True)]
    before = max(each.before for each in of_results)
    after = max(
        0, *(each.after - each.stride + 1 for each in of_results), *(-growth for growth in growths)
    )
    # A border may turn a window back, and one at a pad reads further still.
    reach = before + after + max(0, *growths) + stride
    wraps = any(each.wraps for each in of_results)
    if wraps:
        before = after = _round_up(reach, stride)
    before, after = _round_up(before, stride), after + (length - after) % stride
    starts = _starts(chunks, stride, max(least, reach, before, after + stride))
    return Cut(starts, before, after, wraps, of_results, lengths) if len(starts) > 2 else None
