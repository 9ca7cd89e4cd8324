"""What the peers in Python share: the cell's data, turns, and flat indices."""

import contextlib
import ctypes
import itertools
import math
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from cells import Layer
from timer import LONG_RUN, WARM_UP, Entrant, Timer

Array = np.ndarray[Any, Any]
Run = Callable[[], object]
DTYPES = dict(f32="f4", bf16=ml_dtypes.bfloat16, f16="f2", s32="i4", s8="i1", u8="u1")

# Freed pages are kept, as in the timer, so that a peer's fresh outputs cost it no page faults.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)


@dataclass
class Operands:
    """Views of copies of the timer's buffers, with axes N, C and then spatial in NCSP and NSPC.
    A blocked tensor has that shape too, but keeps the order of its memory."""

    inputs: list[Array]
    outputs: list[Array]
    output_bytes: list[Array]


def _allocate(description: str) -> tuple[Array, Array]:
    """Aligned bytes, and the tensor's view of them."""
    type_, layout, *words = description.split()
    dtype, (n, c, *plane) = np.dtype(DTYPES[type_]), map(int, words)
    size = n * c * math.prod(plane) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    raw = raw[-raw.ctypes.data % 64 :][:size]
    channels_last = np.moveaxis(raw.view(dtype).reshape(n, *plane, c), -1, 1)
    return raw, channels_last if layout == "nspc" else raw.view(dtype).reshape(n, c, *plane)


def operands(timer: Timer) -> Operands:
    rows = timer.ask("operands"), timer.row()
    inputs, outputs = (list(map(_allocate, row.split("\t")[1:])) for row in rows)
    for raw, _ in inputs:
        raw[:] = np.frombuffer(timer.output.read(raw.size), np.uint8)
    timer.row()
    return Operands([x for _, x in inputs], [y for _, y in outputs], [raw for raw, _ in outputs])


def _origins(layer: Layer, like: Array) -> Iterator[tuple[Array, int]]:
    """For each spatial axis, where each window starts, and the dilation."""
    grid = np.indices(like.shape[2:], sparse=True)
    for at, stride, pad, step in zip(grid, layer.stride, layer.pad, layer.dilation, strict=True):
        yield at * stride - pad, step


def flat_indices(layer: Layer, taps: Array) -> Array:
    """Turns indices within windows into indices within a plane."""
    axes = zip(np.unravel_index(taps, layer.kernel), _origins(layer, taps), strict=True)
    places = [origin + tap * step for tap, (origin, step) in axes]
    return np.asarray(np.ravel_multi_index(places, layer.dims[2:]))


def window_indices(layer: Layer, flat: Array) -> Array:
    places = np.unravel_index(flat % math.prod(layer.dims[2:]), layer.dims[2:])
    axes = zip(places, _origins(layer, flat), strict=True)
    taps = [(place - origin) // step for place, (origin, step) in axes]
    return np.asarray(np.ravel_multi_index(taps, layer.kernel))


def median_time(run: Run, seconds: float) -> float:
    stamps = [time.perf_counter()]
    while len(stamps) < 2 or stamps[-1] < stamps[0] + seconds:
        run()
        stamps.append(time.perf_counter())
    return float(statistics.median(np.diff(stamps)))


def warm_time(run: Run, seconds: float) -> float:
    first = median_time(run, WARM_UP)
    return first if first > LONG_RUN * WARM_UP else median_time(run, seconds)


@contextlib.contextmanager
def pinned(cpus: list[int]) -> Iterator[None]:
    """Gives the threads of this process the cores that oneDNN's get."""
    mask, threads = os.sched_getaffinity(0), list(map(int, os.listdir("/proc/self/task")))
    places = itertools.chain(cpus[:1], itertools.cycle(cpus[1:] or cpus))
    for thread, cpu in zip(threads, places, strict=False):
        os.sched_setaffinity(thread, {cpu})
    yield
    for thread in threads:
        os.sched_setaffinity(thread, mask)


def entrant(
    name: tuple[str, str],
    timer: Timer,
    data: Operands,
    awake: Callable[[], contextlib.AbstractContextManager[Run]],
    call_seconds: float,
    collect: Callable[[Any], None] = lambda _: None,
) -> Entrant:
    """`name` is the side and its kernel. Its threads may spin only within `awake`. `collect` takes
    what a run returned, and completes the outputs. `call_seconds` is Python's share of a run."""

    def check() -> str:
        for raw in data.output_bytes:
            raw.fill(0xFF)
        with awake() as run:
            collect(run())
        return timer.ask("outputs", b"".join(raw.tobytes() for raw in data.output_bytes))

    def turn(seconds: float) -> float:
        with awake() as run, pinned(timer.cpus):
            whole = warm_time(run, seconds)
        return max(whole - call_seconds, whole / 2)

    return Entrant(*name, check, turn)
