"""Times PyTorch models with their own pooling, and after replace_pooling.

The two take turns, and each figure is a median. Whole steps are timed with no hooks. Pooling is
timed by hooks, in steps of its own, so it meets the caches and the allocator as the model leaves
them.
"""

import argparse
import contextlib
import copy
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tilepool.torch import replace_pooling

POOLS = (nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d)
LAYOUTS = {"NCHW": torch.contiguous_format, "channels-last": torch.channels_last}
WARM_UP_STEPS = 2


@dataclass(frozen=True)
class Workload:
    model: str
    batch: int
    trains: bool
    rounds: int


WORKLOADS = [
    Workload("resnet18.a1_in1k", batch=1, trains=False, rounds=100),
    Workload("resnet18.a1_in1k", batch=16, trains=False, rounds=15),
    Workload("poolformer_s12", batch=8, trains=True, rounds=10),
]


class PoolingClock:
    """Adds up the time in pooling modules, and in the autograd nodes that they make."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._started = 0.0

    def _start(self, *_: object) -> None:
        self._started = time.perf_counter()

    def _stop(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self._started

    def _after_forward(self, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        self._stop()
        node = output.grad_fn
        while node is not None and node is not inputs[0].grad_fn:
            node.register_prehook(self._start)
            node.register_hook(self._stop)
            node = node.next_functions[0][0]

    @contextlib.contextmanager
    def watching(self, model: nn.Module) -> Iterator[None]:
        with contextlib.ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, POOLS):
                    hooks.enter_context(module.register_forward_pre_hook(self._start))
                    hooks.enter_context(module.register_forward_hook(self._after_forward))
            yield


def make_step(model: nn.Module, images: Tensor, trains: bool) -> Callable[[], Tensor]:
    """A step returns its logits."""
    model.train(trains)
    labels = torch.arange(len(images))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def infer() -> Tensor:
        with torch.inference_mode():
            logits: Tensor = model(images)
        return logits

    def train() -> Tensor:
        optimizer.zero_grad()
        logits: Tensor = model(images)
        torch.autograd.backward(F.cross_entropy(logits, labels))
        optimizer.step()
        return logits

    return train if trains else infer


def check(replaced: list[Tensor], stock: list[Tensor], exact: list[Tensor]) -> None:
    """Some gradients nearly cancel, so each tensor is held to stock's own error against float64."""
    for ours, theirs, truth in zip(replaced, stock, exact, strict=True):
        allowed = 4 * torch.dist(theirs, truth) + 1e-5 * torch.linalg.vector_norm(truth)
        if not torch.dist(ours, truth) <= allowed:
            raise SystemExit("bench: the results differ after replace_pooling")


class Side:
    def __init__(self, model: nn.Module, images: Tensor, trains: bool) -> None:
        self._model = model
        self.step = make_step(model, images, trains)
        self.whole: list[float] = []
        self.pooling: list[float] = []

    def results(self) -> list[Tensor]:
        """A step's logits and gradients."""
        logits = self.step()
        return [logits, *(each.grad for each in self._model.parameters() if each.grad is not None)]

    def time_whole(self) -> None:
        started = time.perf_counter()
        self.step()
        self.whole.append(time.perf_counter() - started)

    def time_pooling(self) -> None:
        clock = PoolingClock()
        with clock.watching(self._model):
            self.step()
        self.pooling.append(clock.seconds)


def measure(workload: Workload, layout: torch.memory_format, rounds: int) -> tuple[Side, Side]:
    torch.manual_seed(0)
    model = timm.create_model(workload.model, pretrained=not workload.trains)
    model.to(memory_format=layout)  # type: ignore[call-overload]
    images = torch.randn(workload.batch, 3, 224, 224).contiguous(memory_format=layout)
    stock = Side(copy.deepcopy(model), images, workload.trains)
    replaced = Side(replace_pooling(copy.deepcopy(model)), images, workload.trains)
    exact = Side(model.double(), images.double(), workload.trains).results()
    check(replaced.results(), stock.results(), exact)
    for _ in range(WARM_UP_STEPS):
        stock.step()
        replaced.step()
    for turn in range(rounds):
        for timer in (Side.time_whole, Side.time_pooling):
            for side in (replaced, stock) if turn % 2 else (stock, replaced):
                timer(side)
    return stock, replaced


def comparison(stock: list[float], replaced: list[float]) -> str:
    before, after = statistics.median(stock), statistics.median(replaced)
    return f"{before * 1e3:10.2f}{after * 1e3:10.2f}{before / after:8.2f}x"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser("tools/bench --models", description=__doc__)
    parser.add_argument("--threads", type=positive, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=positive, help="default: 10 to 100, by the model")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    print(f"PyTorch {torch.__version__}, {options.threads} threads, f32, 224x224; times in ms")
    print(f"{'':48}{'whole step':>29}{'its pooling':>29}")
    columns = f"{'stock':>10}{'tilepool':>10}{'speedup':>9}"
    print(f"{'model':18}{'step':10}{'batch':>5}  {'layout':13}{columns}{columns}")
    for workload in WORKLOADS:
        for name, layout in LAYOUTS.items():
            stock, replaced = measure(workload, layout, options.rounds or workload.rounds)
            step = "training" if workload.trains else "inference"
            print(
                f"{workload.model:18}{step:10}{workload.batch:5}  {name:13}"
                + comparison(stock.whole, replaced.whole)
                + comparison(stock.pooling, replaced.pooling),
                flush=True,
            )


if __name__ == "__main__":
    main()
