"""PyTorch, through the ops that torch.nn.functional and autograd call, into given outputs."""

import contextlib
import ctypes
import math
import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import peers
import torch
from cells import Cell, Layer
from timer import Entrant, Timer

OPS: Any = torch._C._nn  # its stubs lack the `out` arguments
OPENMP = ctypes.CDLL("libomp.so")
USUAL_SPIN_MS = OPENMP.kmp_get_blocktime()
# Inductor's vector code calls SLEEF, and does not link to conda-forge's separate copy.
ctypes.CDLL("libsleef.so.3", ctypes.RTLD_GLOBAL)


@contextlib.contextmanager
def awake(run: peers.Run) -> Iterator[peers.Run]:
    OPENMP.kmp_set_blocktime(USUAL_SPIN_MS)
    yield run
    OPENMP.kmp_set_blocktime(0)
    torch.ones(1 << 17)  # the threads take up the new time in their next parallel region


def tensor(array: peers.Array) -> torch.Tensor:
    """PyTorch pools a line as a plane of one row."""
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))  # it cannot take NumPy's bf16
    own = bits.view(getattr(torch, array.dtype.name))
    return own.unsqueeze(2) if own.dim() == 3 else own


def has_op(layer: Layer) -> bool:
    is_float, plane = "f" in layer.type, layer.dims[2:]
    overhangs = any(2 * pad > kernel for pad, kernel in zip(layer.pad, layer.kernel, strict=True))
    if overhangs or layer.pad != layer.end_pad or "blocked" in layer.layout or "f8" in layer.type:
        return False
    if layer.kind == "max":  # with channels last, it indexes a plane of bytes with a signed byte
        overflows = layer.layout == "nspc" and "8" in layer.type and math.prod(plane) > 127
        return not overflows and (is_float or layer.direction != "bwd")
    fits = layer.type == "f32" and all(map(operator.le, layer.kernel, plane))
    return is_float and max(layer.dilation) == 1 and (len(plane) < 3 or fits)


def call_seconds() -> float:
    one = torch.ones(1, 1, 1, 1)
    return peers.median_time(partial(OPS.avg_pool2d, one, [1, 1], out=one.clone()), 1e-3)


def batch_sum(timer: Timer) -> Entrant:
    data = peers.operands(timer)
    x, y = tensor(data.inputs[0]), tensor(data.outputs[0])
    run = partial(awake, lambda: torch.sum(x, 0, keepdim=True, out=y).mul_(2**-10))
    return peers.entrant(("pytorch", "sum"), timer, data, run, call_seconds())


def entrants(cell: Cell, timer: Timer) -> list[Entrant]:
    layer = cell.layer
    torch.set_num_threads(len(timer.cpus))
    if cell.graph.startswith("batch_sum"):
        return [batch_sum(timer)]
    if not layer or not has_op(layer):
        return []
    data = peers.operands(timer)
    x, y = tensor(data.inputs[0]), tensor(data.outputs[0])
    row, axes, is_backward = len(layer.dims) == 3, x.dim() - 2, layer.direction == "bwd"
    window = [[1] * row + layer.kernel, [1] * row + layer.stride, [0] * row + layer.pad]
    indices = torch.empty_like(x if is_backward else y, dtype=torch.int64)
    name = f"max_pool{axes}d_with_indices" if layer.kind == "max" else f"avg_pool{axes}d"
    rest: list[Any] = [False, layer.kind == "avg_include", None]
    rest = [[1] * row + layer.dilation, False] if layer.kind == "max" else rest
    # A 3D average writes NCSP alone, so with channels last its result is copied.
    out = y.contiguous() if name == "avg_pool3d" else y
    if is_backward:
        if layer.kind == "max":
            rest.append(indices.copy_(tensor(peers.flat_indices(layer, data.inputs[1]))))
        backward = getattr(torch.ops.aten, f"{name}_backward").grad_input
        pool = partial(backward, x, torch.empty_like(y), *window, *rest, grad_input=out)
    else:
        outputs = (out, indices) if layer.kind == "max" else out
        pool = partial(getattr(OPS, name), x, *window, *rest, out=outputs)
    runs: dict[str, peers.Run] = {name: pool if out is y else lambda: y.copy_(pool())}
    if layer.form == "unpool":
        runs = {"max_unpool2d": partial(OPS.max_unpool2d, x, indices, layer.dims[2:], out=y)}
    if layer.direction == "fwd" and "f" in layer.type:
        if layer.kind == "max" and row and layer.layout == "ncsp":
            line = layer.kernel, layer.stride, layer.pad, layer.dilation
            runs["max_pool1d"] = partial(torch.max_pool1d, x.squeeze(2), *line)
        if layer.kind != "max" and layer.kernel == layer.dims[2:] and not any(layer.pad):
            runs["mean"] = partial(torch.mean, x, list(range(2, x.dim())), True, out=y)

    def collect(kernel: str, returned: torch.Tensor) -> None:
        if kernel == "max_pool1d":
            y.copy_(returned.unsqueeze(2))
        if layer.direction == "train":
            flat = indices.numpy().reshape(data.outputs[1].shape)
            data.outputs[1][...] = peers.window_indices(layer, flat)

    call = call_seconds()
    return [
        peers.entrant(("pytorch", op), timer, data, partial(awake, run), call, partial(collect, op))
        for op, run in runs.items()
    ]
