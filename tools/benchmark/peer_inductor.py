"""torch.compile in its default mode, on the graphs of tools/graphs as a user would write them."""

from collections.abc import Callable
from functools import cache, partial

import peers
import torch
import torch.nn.functional as F
from cells import SSIM_C1, SSIM_C2, Cell
from peer_pytorch import awake, tensor
from timer import Entrant, Timer
from torch import Tensor

Graph = Callable[..., list[Tensor]]


def maximum(x: Tensor, kernel: int, stride: int = 1) -> Tensor:
    pool: Callable[..., Tensor] = F.max_pool2d if x.dim() == 4 else F.max_pool3d
    return pool(x, kernel, stride, kernel // 2)


def average(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)


def stem(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return maximum((x * scale + bias).relu(), 3, 2)


def stem_train(x: Tensor, scale: Tensor, bias: Tensor, dy: Tensor) -> list[Tensor]:
    y, backward, *_ = torch.func.vjp(lambda x: stem(x, scale, bias), x)
    return [y, *backward(dy)]


def cascade(x: Tensor, pool: Callable[[Tensor], Tensor]) -> list[Tensor]:
    once = pool(x)
    twice = pool(once)
    return [once, twice, pool(twice)]


def ssim(kernel: int, x: Tensor, y: Tensor) -> list[Tensor]:
    mx, my, mxx, myy, mxy = (F.avg_pool2d(each, kernel, 1) for each in (x, y, x * x, y * y, x * y))
    numerator = (2 * (mx * my) + SSIM_C1) * (2 * (mxy - mx * my) + SSIM_C2)
    denominator = (mx * mx + my * my + SSIM_C1) * ((mxx - mx * mx) + (myy - my * my) + SSIM_C2)
    return [numerator / denominator]


def int8_branch(x: Tensor, scale: Tensor, zero: Tensor, bias: Tensor) -> list[Tensor]:
    active = (average((x.float() - zero) * scale) + bias).relu()
    return [((active / scale).round() + zero).clamp(0, 255).to(torch.uint8)]


def blocked_to_plain(x: Tensor) -> list[Tensor]:
    """Each block of 16 channels is an image with its channels last."""
    y = maximum(x.view(-1, *x.shape[2:], 16).permute(0, 3, 1, 2), 3, 2)
    return [y.reshape(*x.shape[:2], *y.shape[2:])]


def arithmetic(x: Tensor, y: Tensor) -> list[Tensor]:
    value = x
    for _ in range(5):
        value = value * y + x - y
    return [value]


def keypoints(scores: Tensor) -> list[Tensor]:
    is_kept = scores == maximum(scores, 9)
    for _ in range(2):
        is_near = maximum(is_kept.float(), 9) > 0
        rest = torch.where(is_near, 0, scores)
        is_kept = torch.where(is_near, is_kept, rest == maximum(rest, 9))
    return [torch.where(is_kept, scores, 0)]


def skeleton(x: Tensor) -> list[Tensor]:
    deltas = []
    for _ in range(3):
        eroded = -maximum(-x, 3)
        deltas.append((x - maximum(eroded, 3)).relu())
        x = eroded
    total = deltas[0]
    for delta in deltas[1:]:
        total = total + (delta - total * delta).relu()
    return [total]


GRAPHS: dict[str, Graph] = {
    "stem": lambda *inputs: [stem(*inputs)],
    "stem_train": stem_train,
    "sppf": lambda x: [torch.cat([x, *cascade(x, lambda each: maximum(each, 5))], 1)],
    "spp": lambda x: [torch.cat([x, *(maximum(x, kernel) for kernel in (5, 9, 13))], 1)],
    "poolformer": lambda x: [average(x) - x],
    "centernet": lambda x: [x * (maximum(x, 3) == x)],
    "cbam": lambda x: [x.mean((2, 3), True), x.amax((2, 3), True)],
    "psp": lambda x: [F.adaptive_avg_pool2d(x, side) for side in (1, 2, 3, 6)],
    "pyramid": lambda x: cascade(x, lambda each: F.avg_pool2d(each, 2)),
    "ssim": partial(ssim, 3),
    "int8_branch": int8_branch,
    "blocked_to_plain": blocked_to_plain,
    "ssim_k7": partial(ssim, 7),
    "ssim_k11": partial(ssim, 11),
    "arithmetic": arithmetic,
    "keypoints": keypoints,
    "skeleton": skeleton,
}


def compiled(graph: Graph, inputs: list[Tensor], layout: str) -> peers.Run:
    """Compiles at once. The outputs get the cell's layout, as tilepool's do."""
    last = torch.channels_last if inputs[0].dim() == 4 else torch.channels_last_3d
    order = last if layout == "nspc" else torch.contiguous_format

    def whole(*inputs: Tensor) -> list[Tensor]:
        return [each.contiguous(memory_format=order) for each in graph(*inputs)]

    torch.compiler.reset()  # or each call would first try the guards of earlier cells
    run = partial(torch.compile(whole, fullgraph=True, dynamic=False), *inputs)
    with awake(run):
        run()
    return run


@cache
def call_seconds(input_count: int) -> float:
    ones = [torch.ones(1, 1, 1, 1) for _ in range(input_count)]
    run = compiled(lambda *inputs: [sum(inputs[1:], -inputs[0])], ones, "ncsp")
    return min(peers.median_time(run, 3e-3) for _ in range(5))


def entrants(cell: Cell, timer: Timer) -> list[Entrant]:
    if not cell.graph:
        return []
    torch.set_num_threads(len(timer.cpus))
    data = peers.operands(timer)
    call = call_seconds(len(data.inputs))
    run = compiled(GRAPHS[cell.graph], list(map(tensor, data.inputs)), cell.traits["layout"])

    def collect(results: list[Tensor]) -> None:
        for output, result in zip(data.outputs, results, strict=True):
            output[...] = result.numpy()

    return [peers.entrant(("inductor", ""), timer, data, partial(awake, run), call, collect)]
