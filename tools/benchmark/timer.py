"""The client of timer.c, and the method: sides are checked, and then take turns."""

import math
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, cast

ROOT = Path(__file__).resolve().parents[2]
TIMER = f"{ROOT}/bazel-bin/tools/benchmark/timer"
WARM_UP = 2e-3  # seconds: long enough to wake the threads and to fill the caches
LONG_RUN = 20  # a run of this many warm-ups gains nothing from one, so the first is timed
# Each of these sides has a module peer_NAME, which times this package.
PYTHON_SIDES = dict(pytorch="torch", onnxruntime="onnxruntime", halide="halide", inductor="torch")
# images.py times these packages.
IMAGE_SIDES = {"opencv": "opencv-python-headless"}
IMAGE_SIDES |= {name: name for name in ("scipy", "diplib", "tinybrain", "bottleneck")}
# compiled.py times these, which are tilepool's other ways into PyTorch than its back end.
TORCH_SIDES = ("fuse", "replaced")
PEERS = {"onednn", "by_hand", "floor", "openmp", "pthreadpool", *PYTHON_SIDES, *IMAGE_SIDES}


@dataclass
class Entrant:
    """One variant of a side."""

    side: str
    kernel: str
    check: Callable[[], str]  # says how its results are wrong, or nothing
    turn: Callable[[float], float]  # runs for so many seconds, and gives the median time of a run
    times: list[float] = field(default_factory=list)  # one for each round that it ran


@dataclass(frozen=True)
class Timing:
    seconds: float
    ratio: float  # its time over tilepool's
    kernel: str = ""


class Timer:
    def __init__(self, threads: int, release: str | None) -> None:
        command = [TIMER, str(threads), *filter(None, [release])]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._input = cast(IO[bytes], self._process.stdin)
        self.output = cast(IO[bytes], self._process.stdout)
        self.isa, self.onednn, cpus, sides, graphs = self.row().split("\t")
        self.cpus = [int(cpu) for cpu in cpus.split()]
        self.sides, self.graphs = sides.split(), graphs.split()

    def row(self) -> str:
        if line := self.output.readline():
            return line.decode().rstrip("\n")
        raise SystemExit(f"bench: the timer ended with status {self._process.wait()}")

    def ask(self, command: str, payload: bytes = b"") -> str:
        self._input.write(f"{command}\n".encode() + payload)
        self._input.flush()
        return self.row()

    def _turn(self, number: str, seconds: float) -> float:
        return statistics.median(map(float, self.ask(f"turn {number} {WARM_UP} {seconds}").split()))

    def open(self, side: str) -> list[Entrant]:
        variants = [each.split(" ", 1) for each in self.ask(f"open {side}").split("\t") if each]
        return [
            Entrant(side, kernel, partial(self.ask, f"check {number}"), partial(self._turn, number))
            for number, kernel in variants
        ]


def _within(factor: float, entrants: list[Entrant]) -> list[Entrant]:
    """Those whose best turn is within this factor of their side's best."""
    best: dict[str, float] = {}
    for each in entrants:
        best[each.side] = min([best.get(each.side, math.inf), *each.times])
    return [each for each in entrants if min(each.times, default=0) <= factor * best[each.side]]


def shortlist(entrants: list[Entrant]) -> list[Entrant]:
    """Drops a side's hopeless variants after two short turns, and checks the others."""
    for factor in (8, 2):
        for each in entrants:
            if sum(other.side == each.side for other in entrants) > 1:
                each.times.append(each.turn(1e-3))
        entrants = _within(factor, entrants)
    for each in entrants:
        each.times.clear()
        if verdict := each.check():
            sys.exit(f"\nbench: wrong results from {each.side} [{each.kernel}]: {verdict}")
    return entrants


def race(entrants: list[Entrant], rounds: int, seconds: float) -> dict[str, Timing]:
    """Each side's fastest variant, against the first entrant. README.md explains the ratios."""
    own, running = entrants[0].times, entrants
    for number in range(rounds):
        for each in running[:: -1 if number % 2 else 1]:
            each.times.append(each.turn(seconds))
        running = [each for each in running if min(each.times) < max(0.05, 10 * min(own))]
        if number >= 2:  # more turns would not help a slower variant, or a slow side far behind
            patience = max(0.01, 3 * min(own))
            running = [each for each in _within(1.25, running) if min(each.times) < patience]
    timings: dict[str, Timing] = {}
    for each in entrants:
        paired = statistics.median(a / b for a, b in zip(each.times, own, strict=False))
        ratio = min(each.times) / min(own) if each.side in PEERS else paired
        if each.side not in timings or ratio < timings[each.side].ratio:
            timings[each.side] = Timing(min(each.times), ratio, each.kernel)
    return timings
