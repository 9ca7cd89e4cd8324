"""Lazy results for dask's arrays. It is imported only once a call is given one."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, Shape, as_array, as_tuple, is_dask
from ._chunks import Cut, Survey, cut
from ._errors import InvalidArgumentError
from ._folding import MAX_PIXEL

_Surveyor: TypeAlias = Callable[[Sequence[Shape]], Survey]
_Cuts: TypeAlias = dict[int, Cut]
"""By axis, counted from the end, as broadcasting does."""

_MIN_CHUNKS = 1, 2, MAX_PIXEL + 1
"""Tried in turn. A short axis folds otherwise, which looks as if the function read its length."""


def _spans(shape: Shape, axis: int) -> bool:
    return len(shape) >= -axis and shape[axis] > 1


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis:][1:])


def _holds_for_blocks(
    surveyor: _Surveyor, shapes: Sequence[Shape], whole: Survey, axis: int, parts: Cut
) -> bool:
    """A function that reads a size, or an array of its own along this axis, needs all of it."""
    for length in parts.block_lengths:
        resized = [_resized(each, axis, length) if _spans(each, axis) else each for each in shapes]
        try:
            block = surveyor(resized)
        except Exception:  # it took the whole axis, so only the length can be at fault
            return False
        lost = parts.starts[-1] - length
        expected = [
            _resized(shape, halo.axis, shape[halo.axis] - lost // halo.stride)
            for shape, halo in zip(whole.shapes, parts.halos, strict=True)
        ]
        if (block.graph, block.shapes) != (whole.graph, expected):
            return False
    return True


def _find_cuts(surveyor: _Surveyor, arrays: Sequence[Array], whole: Survey) -> _Cuts:
    shapes = [array.shape for array in arrays]
    cuts: _Cuts = {}
    if any(0 in shape for shape in (*shapes, *whole.shapes)):
        return {}
    for axis, of_results in enumerate(whole.halos, -len(whole.halos)):
        given = [each.chunks[axis] for each in arrays if is_dask(each) and _spans(each.shape, axis)]
        if not given or not of_results:
            continue
        for least in _MIN_CHUNKS:
            parts = cut(max(given, key=len), of_results, whole.shapes, least)
            if parts and _holds_for_blocks(surveyor, shapes, whole, axis, parts):
                break
        else:
            continue
        pairs = (zip(parts.halos, other.halos, strict=True) for other in cuts.values())
        if all(ours.axis != theirs.axis for each in pairs for ours, theirs in each):
            cuts[axis] = parts
    return cuts


def _chunked(array: Array, cuts: _Cuts, ndim: int) -> Any:
    """A dask array of `ndim` axes, with the chunks of the cuts."""
    lazy = array if is_dask(array) else da.from_array(array, chunks=-1, name=False)
    chunks = [
        cuts[axis].chunks if axis in cuts and _spans(array.shape, axis) else -1
        for axis in range(-ndim, 0)
    ]
    return lazy[(None,) * (ndim - array.ndim)].rechunk(tuple(chunks))


def _block(overlapped: Array, shape: Shape, cuts: _Cuts, place: Shape) -> Array:
    block = as_array(overlapped)
    block = block.reshape(block.shape[block.ndim - len(shape) :])
    for axis, parts in cuts.items():
        if parts.wraps and _spans(shape, axis):
            rest = (slice(None),) * (-axis - 1)
            pieces = [block[..., piece, *rest] for piece in parts.pieces(place[axis])]
            block = np.concatenate(pieces, axis) if pieces[1:] else pieces[0]
    return block


def _run_chunk(
    run: Callable[..., Any], shapes: Sequence[Shape], cuts: _Cuts, *given: Array, block_id: Shape
) -> tuple[NDArray[Any], ...]:
    blocks = (_block(*pair, cuts, block_id) for pair in zip(given, shapes, strict=True))
    trimmed = []
    for place, result in enumerate(as_tuple(run(*blocks))):
        kept = [slice(None)] * result.ndim
        for axis, parts in cuts.items():
            kept[parts.halos[place].axis] = parts.kept(block_id[axis], place)
        trimmed.append(result[*kept, ...])
    return tuple(trimmed)


def _pick(results: Any, place: int) -> Any:
    while isinstance(results, list):  # for each axis that the result lacks
        (results,) = results
    return results[place]


def _unpack(packed: Any, place: int, whole: Survey, cuts: _Cuts) -> Any:
    """One result, of an array whose every chunk is a tuple of all."""
    shape, dtype = whole.shapes[place], whole.dtypes[place]
    names = [f"uncut {axis}" for axis in range(packed.ndim)]
    chunks = {}
    for axis, parts in cuts.items():
        names[axis] = str(parts.halos[place].axis)
        chunks[names[axis]] = parts.result_chunks(place)
    return da.blockwise(
        _pick,
        tuple(map(str, range(len(shape)))),
        packed,
        tuple(names),
        place=place,
        new_axes={str(axis): size for axis, size in enumerate(shape) if str(axis) not in chunks},
        adjust_chunks=chunks,
        meta=np.empty((0,) * len(shape), dtype),
        token="tilepool-result",
    )


def check_sizes(arrays: Sequence[Array]) -> list[Shape]:
    shapes = [array.shape for array in arrays]
    if any(math.isnan(size) for shape in shapes for size in shape):
        raise InvalidArgumentError("the chunks' sizes are unknown; call compute_chunk_sizes()")
    return shapes


def map_chunks(run: Callable[..., Any], surveyor: _Surveyor, arrays: Sequence[Array]) -> Any:
    """`run` takes a block of each array, and pickles. `surveyor` traces it for any shapes."""
    shapes = check_sizes(arrays)
    whole = surveyor(shapes)
    cuts, ndim = _find_cuts(surveyor, arrays, whole), max(1, *map(len, shapes))
    depths, boundaries = [], []
    for shape in shapes:
        spanned = {ndim + axis: parts for axis, parts in cuts.items() if _spans(shape, axis)}
        depths.append({a: p.after if p.wraps else (p.before, p.after) for a, p in spanned.items()})
        boundaries.append({a: "periodic" if p.wraps else "none" for a, p in spanned.items()})
    packed = da.map_overlap(
        functools.partial(_run_chunk, run, shapes, cuts),
        *[_chunked(array, cuts, ndim) for array in arrays],
        depth=depths,
        boundary=boundaries,
        trim=False,
        align_arrays=False,
        allow_rechunk=False,
        chunks=(1,) * ndim,
        meta=np.empty((0,) * ndim, object),
        token="tilepool",
    )
    results = tuple(_unpack(packed, place, whole, cuts) for place in range(len(whole.shapes)))
    return results[0] if whole.is_single else results
