"""Filters of images, volumes and series, through the Python package and through its peers'."""

import contextlib
import functools
import importlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from cells import IMAGE_SHAPES, Cell
from peers import Array, pinned, warm_time
from timer import LONG_RUN, WARM_UP, Entrant

import tilepool
from tilepool import ndimage

Run = Callable[[], Any]  # gives an array, or a list of them
DTYPES = dict(u8="u1", u16="u2", f32="f4", f64="f8")
LEVELS = 4


@functools.lru_cache(1)
def _data(image: str, type_: str) -> Array:
    dice, shape, dtype = np.random.default_rng(1), IMAGE_SHAPES[image], np.dtype(DTYPES[type_])
    if dtype.kind == "f":
        return np.asarray(dice.random(shape, dtype))
    return np.asarray(dice.integers(np.iinfo(dtype).max, size=shape, dtype=dtype, endpoint=True))


@dataclass
class Job:
    work: str
    image: str
    size: int
    x: Array

    @property
    def axes(self) -> tuple[int, ...]:
        some = dict(rgb=(0, 1), rows=(1,), columns=(0,), slices=(1, 2))
        return some.get(self.image, tuple(range(self.x.ndim)))

    @property
    def sigma(self) -> float:
        return self.size / 6

    def ball(self) -> Array:
        offsets = np.indices([self.size] * len(self.axes)) - self.size // 2
        return np.asarray((offsets**2).sum(0) <= (self.size / 2) ** 2)

    def factors(self) -> list[int]:
        return [2 if axis in self.axes else 1 for axis in range(self.x.ndim)]

    def output(self) -> Array:
        """Its pages have been touched."""
        steps = self.factors() if self.work == "halve" else [1] * self.x.ndim
        shape = [size // step for size, step in zip(self.x.shape, steps, strict=True)]
        return np.ones(shape, self.x.dtype)


def _ndimage(module: Any, job: Job) -> Run:
    """SciPy and tilepool take the same call."""
    box = dict(size=job.size)
    calls: dict[str, tuple[str, dict[str, Any]]] = {
        "max": ("maximum_filter", box),
        "min": ("minimum_filter", box),
        "box": ("uniform_filter", box),
        "gaussian": ("gaussian_filter", dict(sigma=job.sigma, radius=job.size // 2)),
        "disk": ("maximum_filter", dict(footprint=job.ball())),
        "ball": ("maximum_filter", dict(footprint=job.ball())),
        "opening": ("grey_opening", box),
        "tophat": ("white_tophat", box),
    }
    name, options = calls[job.work]
    return partial(getattr(module, name), job.x, output=job.output(), axes=job.axes, **options)


def _tilepool(job: Job) -> Run:
    """It allocates its results where its peer has to."""
    if job.work == "halve":
        return partial(tilepool.pyramid, job.x, 1, job.factors(), out=[job.output()])
    if job.work == "pyramid":
        return partial(tilepool.pyramid, job.x, LEVELS, job.factors())
    if job.work.startswith("move"):
        moving = ndimage.maximum_filter1d if job.work == "move_max" else ndimage.uniform_filter1d
        return partial(moving, job.x, job.size, job.axes[0], origin=(job.size - 1) // 2)
    return _ndimage(ndimage, job)


def _scipy(job: Job) -> Run:
    return _ndimage(importlib.import_module("scipy.ndimage"), job)


def _opencv(job: Job) -> Run:
    """Its morphology keeps its default border, which gives the same results as a reflected one."""
    cv2 = importlib.import_module("cv2")
    x, out, window = job.x, job.output(), (job.size, job.size)
    box, border = np.ones(window, np.uint8), cv2.BORDER_REFLECT
    return {
        "max": partial(cv2.dilate, x, box, out),
        "min": partial(cv2.erode, x, box, out),
        "box": partial(cv2.blur, x, window, out, borderType=border),
        "gaussian": partial(cv2.GaussianBlur, x, window, job.sigma, out, borderType=border),
        "disk": partial(cv2.dilate, x, job.ball().astype(np.uint8), out),
        "tophat": partial(cv2.morphologyEx, x, cv2.MORPH_TOPHAT, box, out),
        "halve": partial(cv2.resize, x, out.shape[1::-1], out, interpolation=cv2.INTER_AREA),
    }[job.work]


def _diplib(job: Job) -> Run:
    dip = importlib.import_module("diplib")
    function = dip.Opening if job.work == "opening" else dip.Dilation
    element = dip.SE(job.size, "elliptic" if job.work == "ball" else "rectangular")
    source, out = dip.Image(job.x), dip.Image(job.output())

    def run() -> Array:
        function(source, out=out, se=element)
        return np.asarray(out)

    return run


def _tinybrain(job: Job) -> Run:
    """It works in Fortran's order, so it gets the transpose, which is a view."""
    downsample = importlib.import_module("tinybrain").downsample_with_averaging
    factors = job.factors()[::-1]
    return lambda: [level.T for level in downsample(job.x.T, factors, LEVELS)]


def _bottleneck(job: Job) -> Run:
    moving = getattr(importlib.import_module("bottleneck"), job.work)
    return partial(moving, job.x, job.size, axis=job.axes[0])


PEERS = dict(
    opencv=_opencv, scipy=_scipy, diplib=_diplib, tinybrain=_tinybrain, bottleneck=_bottleneck
)


def _tolerance(job: Job) -> float:
    """SciPy truncates after each axis, tinybrain truncates, and OpenCV has weights of 8 bits."""
    if job.work not in ("box", "gaussian", "halve", "pyramid", "move_mean"):
        return 0
    if job.x.dtype.kind == "u":
        return 1 if job.work == "halve" else 2
    # bottleneck's running sum drifts along a line.
    return float(np.finfo(job.x.dtype).eps) * (2000 if job.work == "move_mean" else 100)


def _compare(job: Job, ours: Any, theirs: Any) -> str:
    lists = (each if isinstance(each, list | tuple) else [each] for each in (ours, theirs))
    for a, b in zip(*lists, strict=True):
        if (a.dtype, a.size) != (b.dtype, b.size):
            return f"it gives {b.dtype} {b.shape}, and tilepool {a.dtype} {a.shape}"
        b = b.reshape(a.shape)
        if job.work.startswith("move"):  # bottleneck has NaNs until a window is full
            a, b = (np.moveaxis(each, job.axes[0], 0)[job.size - 1 :] for each in (a, b))
        if not (error := (np.maximum(a, b) - np.minimum(a, b)).max()) <= _tolerance(job):
            return f"it differs from tilepool by {error}"
    return ""


@contextlib.contextmanager
def _threads_on(side: str, cpus: list[int]) -> Iterator[None]:
    """Starts a peer's threads, so that each can be given a core."""
    image = np.zeros((1024, 1024), np.uint8)
    if side == "opencv":
        cv2 = importlib.import_module("cv2")
        cv2.setNumThreads(len(cpus))
        cv2.GaussianBlur(image, (3, 3), 0.5)
    elif side == "diplib":
        dip = importlib.import_module("diplib")
        dip.SetNumberOfThreads(len(cpus))
        dip.Dilation(image, dip.SE(3, "rectangular"))
    with pinned(cpus) if side != "tilepool" and len(cpus) > 1 else contextlib.nullcontext():
        yield


def _entrant(side: str, cpus: list[int], run: Run, verdict: Callable[[Any], str]) -> Entrant:
    """A long run that was checked is also the next turn, so a slow peer runs just once."""
    long_runs = []

    def check() -> str:
        with _threads_on(side, cpus):
            start = time.perf_counter()
            result = run()
            if (seconds := time.perf_counter() - start) > LONG_RUN * WARM_UP:
                long_runs.append(seconds)
        return verdict(result)

    def turn(seconds: float) -> float:
        if long_runs:
            return long_runs.pop()
        with _threads_on(side, cpus):
            return warm_time(run, seconds)

    return Entrant(side, f"on {len(cpus)}", check, turn)


def entrants(cell: Cell, sides: list[str], cpus: list[int]) -> list[Entrant]:
    os.environ["TILEPOOL_THREADS"] = str(len(cpus))  # for the default device, at the first call
    work, image, type_, window = (cell.traits[key] for key in ("work", "image", "type", "window"))
    job = Job(work, image, int(window[1:]), _data(image, type_))
    ours = _tilepool(job)
    verdict, found = (
        partial(_compare, job, ours()),
        [_entrant("tilepool", cpus, ours, lambda _: "")],
    )
    variants = dict(opencv={len(cpus), 1}, diplib={len(cpus)})  # OpenCV may be faster on one thread
    for side in filter(PEERS.get, sides):
        run = PEERS[side](job)
        found += [_entrant(side, cpus[:count], run, verdict) for count in variants.get(side, [1])]
    return found
