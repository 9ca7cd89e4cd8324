"""Halide, on the SSIM graphs: a plain schedule, compiled for the host and the shape."""

import os
from contextlib import nullcontext
from functools import partial

import numpy as np
import peers
from cells import SSIM_C1, SSIM_C2, Cell
from timer import Entrant, Timer

# isort: split
# Imported first, Halide would load the system's libstdc++, which may be too old for PyTorch.
import halide as hl  # type: ignore[import-not-found, import-untyped, unused-ignore]

VECTOR, STRIP = 16, 48  # elements of a row, and rows of a parallel task


def compiled(result: hl.Func, output: peers.Array) -> peers.Run:
    for axis, extent in zip(result.args(), reversed(output.shape), strict=True):
        result.bound(axis, 0, extent)
    return partial(result.compile_to_callable([], hl.get_host_target()), hl.Buffer(output))


def ssim(first: peers.Array, second: peers.Array, kernel: int, step: int) -> hl.Func:
    """The inputs are planes of dense rows, in which neighbouring pixels lie `step` apart."""
    x, y, plane, strip, task = map(hl.Var, ["x", "y", "plane", "strip", "task"])
    inputs = hl.Buffer(first), hl.Buffer(second)
    pairs = [[each[x, y + i, plane] for each in inputs] for i in range(kernel)]
    moments = zip(*([a, b, a * a, b * b, a * b] for a, b in pairs), strict=True)
    columns, result = hl.Func("columns"), hl.Func("ssim")
    columns[x, y, plane] = tuple(sum(taps[1:], taps[0]) for taps in moments)
    sums = ([columns[x + i * step, y, plane][k] for i in range(kernel)] for k in range(5))
    mx, my, mxx, myy, mxy = (sum(taps[1:], taps[0]) * hl.f32(kernel**-2) for taps in sums)
    c1, c2 = hl.f32(SSIM_C1), hl.f32(SSIM_C2)
    numerator = (2 * (mx * my) + c1) * (2 * (mxy - mx * my) + c2)
    denominator = (mx * mx + my * my + c1) * ((mxx - mx * mx) + (myy - my * my) + c2)
    result[x, y, plane] = numerator / denominator

    result.split(y, strip, y, STRIP).fuse(strip, plane, task).parallel(task).vectorize(x, VECTOR)
    columns.compute_at(result, y).store_in(hl.MemoryType.Stack).vectorize(x, VECTOR)
    return result


def entrants(cell: Cell, timer: Timer) -> list[Entrant]:
    if not cell.graph.startswith("ssim"):
        return []
    os.environ["HL_NUM_THREADS"] = str(len(timer.cpus))
    data = peers.operands(timer)
    arrays = [*data.inputs, *data.outputs]
    kernel = arrays[0].shape[2] - arrays[2].shape[2] + 1
    if cell.traits["layout"] == "nspc":
        step = arrays[0].shape[1]
        x, y, out = (np.moveaxis(a, 1, -1).reshape(len(a), a.shape[2], -1) for a in arrays)
    else:
        step = 1
        x, y, out = (a.reshape(-1, *a.shape[2:]) for a in arrays)
    run = compiled(ssim(x, y, kernel, step), out)
    trivial = hl.Func("trivial")
    trivial[hl.Var("x")] = hl.f32(0)
    call = peers.median_time(compiled(trivial, np.ones(1, "f4")), 1e-3)
    # Its idle threads yield a few dozen times and then sleep, so nothing has to stop them.
    return [peers.entrant(("halide", ""), timer, data, lambda: nullcontext(run), call)]
