"""Steps of losses and of whole networks, under torch.compile with and without tilepool."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from unittest import mock

import losses
import losses_fused
import models
import timm
import torch
from cells import LOSS_SHAPES, NETWORKS, Cell
from peer_pytorch import awake
from peers import pinned, warm_time
from timer import Entrant
from torch import Tensor, nn

import tilepool.torch

Step = Callable[[], Sequence[Tensor]]


def compile_alone(function: Callable[..., Tensor], backend: str) -> Callable[..., Tensor]:
    """Dynamo keeps its entries on a code object, so each side gets one of its own."""

    def call(*inputs: Tensor) -> Tensor:
        return function(*inputs)

    call.__code__ = call.__code__.replace()
    return torch.compile(call, backend=backend, fullgraph=True, dynamic=False)


def entrant(
    side: str, step: Step, expected: Sequence[Tensor], allowed: Sequence[Tensor], cpus: list[int]
) -> Entrant:
    """Compiles at once. `allowed` is how far each result may lie from the expected one."""
    step()
    run_at = tilepool.Plan._run_at
    with mock.patch.object(tilepool.Plan, "_run_at", autospec=True, side_effect=run_at) as plans:
        results = step()

    def check() -> str:
        if side in ("pytorch", "inductor") and plans.called:
            return "it runs tilepool's plans, so a cache gave it another side's code"
        for number, (ours, theirs) in enumerate(zip(results, expected, strict=True)):
            if ours.shape != theirs.shape:
                return f"result {number} has shape {tuple(ours.shape)}"
            if not (error := torch.dist(ours, theirs)) <= allowed[number]:
                return f"result {number} is off by {error:.3g}, of {theirs.norm():.3g}"
        return ""

    def turn(seconds: float) -> float:
        with awake(step), pinned(cpus):
            return warm_time(step, seconds)

    return Entrant(side, f"({plans.call_count} plans)" if plans.called else "", check, turn)


def loss_entrants(name: str, sides: list[str], cpus: list[int]) -> list[Entrant]:
    loss, inputs = losses.MAKERS[name](), losses.inputs(name, LOSS_SHAPES[name])
    forms: dict[str, Callable[[], Any]] = {
        "tilepool": partial(compile_alone, loss, "tilepool"),
        "pytorch": lambda: loss,
        "inductor": partial(compile_alone, loss, "inductor"),
        "fuse": partial(tilepool.torch.fuse, losses_fused.FUNCTIONS[name]),
    }
    expected = losses.step(loss, *inputs)
    allowed = [1e-4 * each.norm() for each in expected]
    return [
        entrant(side, partial(losses.step, forms[side](), *inputs), expected, allowed, cpus)
        for side in filter(forms.get, sides)
    ]


def network(name: str, batch: int) -> tuple[nn.Module, Tensor]:
    if name == "head":  # Inductor makes one loop of these, which a call to a pool would split
        layers = nn.BatchNorm2d(256), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        return nn.Sequential(*layers), torch.randn(batch, 256, 28, 28)
    return timm.create_model(name), torch.randn(batch, 3, 224, 224)


def network_entrants(name: str, sides: list[str], cpus: list[int]) -> list[Entrant]:
    model_name, batch, trains = NETWORKS[name]
    torch.manual_seed(0)
    model, images = network(model_name, batch)
    model.train(trains)
    backends = dict(tilepool="tilepool", pytorch="", inductor="inductor", replaced="inductor")

    def step_of(side: str) -> Step:
        own = copy.deepcopy(model)
        own = tilepool.torch.replace_pooling(own) if side == "replaced" else own
        if backends[side]:
            own.forward = compile_alone(own.forward, backends[side])
        return partial(models.step, own, images)

    # Some gradients nearly cancel, so stock's own error in float64 is allowed for. A relu whose
    # input rounds to the other side of zero moves all gradients before it, but not the logits.
    exact = models.step(copy.deepcopy(model).double(), images.double())
    shares = [1e-5] + [1e-2] * (len(exact) - 1)
    allowed = [
        4 * torch.dist(stock, truth) + share * truth.norm()
        for stock, truth, share in zip(step_of("pytorch")(), exact, shares, strict=True)
    ]
    return [
        entrant(side, step_of(side), exact, allowed, cpus) for side in sides if side in backends
    ]


def entrants(cell: Cell, sides: list[str], cpus: list[int]) -> list[Entrant]:
    torch.set_num_threads(len(cpus))
    torch.compiler.reset()  # which frees the code of earlier cells
    enter = loss_entrants if "loss" in cell.traits else network_entrants
    return enter(cell.name, ["tilepool", *sides], cpus)
