"""A step of a PyTorch model with its own pooling, and after replace_pooling."""

import copy
from functools import partial

import timm
import torch
from cells import MODELS, Cell
from peer_pytorch import awake
from peers import Run, median_time
from timer import Entrant

from tilepool.torch import replace_pooling


def step(model: torch.nn.Module, images: torch.Tensor) -> list[torch.Tensor]:
    """Returns the logits and, in training, the gradients."""
    with torch.inference_mode(not model.training):
        logits = model(images)
        if not model.training:
            return [logits]
        loss = torch.nn.functional.cross_entropy(logits, torch.arange(len(images)))
        return [logits, *torch.autograd.grad(loss, list(model.parameters()))]


def turn(run: Run, seconds: float) -> float:
    with awake(run):
        return median_time(run, seconds)


def entrants(cell: Cell, threads: int) -> list[Entrant]:
    name, batch, trains = MODELS[cell.traits["model"]]
    layout = torch.channels_last if cell.traits["layout"] == "nspc" else torch.contiguous_format
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    model = timm.create_model(name).train(trains)
    model.to(memory_format=layout)  # type: ignore[call-overload]
    images = torch.randn(batch, 3, 224, 224).contiguous(memory_format=layout)
    replaced = partial(step, replace_pooling(copy.deepcopy(model)), images)
    stock = partial(step, copy.deepcopy(model), images)

    def check() -> str:
        """Some gradients nearly cancel, so each tensor is held to stock's own error in float64."""
        exact = step(model.double(), images.double())
        for ours, theirs, truth in zip(replaced(), stock(), exact, strict=True):
            allowed = 4 * torch.dist(theirs, truth) + 1e-5 * torch.linalg.vector_norm(truth)
            if not torch.dist(ours, truth) <= allowed:
                return "the logits or gradients differ after replace_pooling"
        return ""

    sides = [("tilepool", check, replaced), ("pytorch", lambda: "", stock)]
    return [Entrant(side, "", verdict, partial(turn, run)) for side, verdict, run in sides]
