"""tilepool against the best peer of each cell, by job: a chart, a table and the README's lines."""

import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import report
from report import Result, number

PEER_NAMES = dict(onednn="oneDNN", by_hand="oneDNN", pytorch="PyTorch", onnxruntime="ONNX Runtime")
PEER_NAMES |= dict(inductor="Inductor", halide="Halide", opencv="OpenCV", scipy="SciPy")
PEER_NAMES |= dict(diplib="DIPlib")
JOBS: dict[str, tuple[str, Callable[[Result], bool]]] = {  # the suite, and which of its cells
    "Pooling layers, inference": ("layers", lambda e: e.cell.traits["direction"] == "fwd"),
    "Pooling layers, training": ("layers", lambda e: e.cell.traits["direction"] != "fwd"),
    "Graphs around pools": ("graphs", lambda e: "halide" not in e.timings),
    "SSIM maps": ("graphs", lambda e: "halide" in e.timings),
    "Windowed losses, training": ("losses", lambda _: True),
    "Image filters": ("images", lambda e: "opencv" in e.timings),
    "Morphology of volumes": ("images", lambda e: "diplib" in e.timings),
    "Whole networks": ("networks", lambda _: True),
}
SUITES = list(dict.fromkeys(suite for suite, _ in JOBS.values()))


@dataclass(frozen=True, order=True)
class Case:
    speedup: float  # the best peer's time over tilepool's
    name: str
    peer: str


@dataclass
class Job:
    name: str
    peers: list[str]
    cases: list[Case]  # the worst first

    @property
    def median(self) -> float:
        return statistics.median(each.speedup for each in self.cases)

    @property
    def slower(self) -> int:
        return sum(each.speedup < 1 for each in self.cases)


def jobs(suites: dict[str, list[Result]]) -> list[Job]:
    found = []
    for name, (suite, takes) in JOBS.items():
        cells = [
            [Case(e.figure(s), e.cell.name, PEER_NAMES[s]) for s in PEER_NAMES if s in e.timings]
            for e in filter(takes, suites.get(suite, []))
        ]
        if peers := list(dict.fromkeys(case.peer for cell in cells for case in cell)):
            found.append(Job(name, peers, sorted(map(min, filter(None, cells)))))
    return found


def times(speedup: float) -> str:
    return f"{speedup:.{2 if speedup < 1.5 else 1 if speedup < 10 else 0}f}"


def table(jobs: list[Job], machine: str) -> str:
    head = ["", "cells", "slower", "median", "best", "worst", "worst cell", "against"]
    rows = []
    for job in jobs:
        worst, best = job.cases[0], job.cases[-1]
        figures = map(number, (job.median, best.speedup, worst.speedup))
        counts = map(str, (len(job.cases), job.slower))
        rows.append([job.name, *counts, *figures, worst.name, worst.peer])
    return f"On {machine}.\n\n{report.table(head, rows)}"


def headline(jobs: list[Job], machine: str) -> str:
    medians = "; ".join(f"{job.name} {times(job.median)}" for job in jobs)
    worst = min(job.cases[0] for job in jobs)
    slower, count = sum(job.slower for job in jobs), sum(len(job.cases) for job in jobs)
    lines = [
        f"![Median speedups over the best peer: {medians}](docs/speedups.svg)\n",
        f"Measured on {machine}.",
        f"tilepool is the slower in {slower} of these {count} cases,",
        f"and at worst runs at {times(worst.speedup)} times the speed of {worst.peer}.",
    ]
    return "\n".join(lines) + "\n"


def chart(jobs: list[Job]) -> str:
    """The SVG. Each dot's offset in its row follows the golden ratio, which spreads neighbours."""
    rows = "".join(
        f'{row} {job.median} "{job.name}" "{", ".join(job.peers)}" "{times(job.median)}×" '
        f'"{job.slower} of {len(job.cases)} slower"\n'
        for row, job in enumerate(jobs)
    )
    dots = "".join(
        f"{row + 0.5 * ((0.5 + 0.618 * rank) % 1 - 0.5):.3f} {case.speedup:.4g}\n"
        for row, job in enumerate(jobs)
        for rank, case in enumerate(job.cases)
    )
    least = min(0.5, 0.9 * min(job.cases[0].speedup for job in jobs))
    script = f"$jobs <<END\n{rows}END\n$cases <<END\n{dots}END\nleast = {least}\n"
    script += Path(__file__).with_name("chart.gnuplot").read_text()
    return subprocess.check_output("gnuplot", input=script, encoding="utf-8")
