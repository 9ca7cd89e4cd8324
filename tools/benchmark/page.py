"""Measures the runs that the manual names, keeps them, and writes its figures from them.

Each `<!-- FORM: OPTIONS -->` in a page starts a block, which shows the run with those options.
Run as a script, this writes the pages from the runs that are kept, and measures nothing.
"""

import os
import pickle
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib import metadata
from pathlib import Path

import report
import summary
from cells import GRID_TRAITS
from report import Result
from timer import IMAGE_SIDES, PEERS, PYTHON_SIDES, ROOT, Timer

BLOCK = re.compile(r"(<!-- (\w+):? ?([^\n]*?) -->\n).*?<!-- end -->", re.S)
MAIN = Path(__file__).with_name("main.py")
TABLES: dict[str, Callable[[list[Result]], str]] = {
    "cells": report.cell_table,
    "cliffs": report.cliff_table,
    "families": lambda results: report.family_table(results, *([each] for each in GRID_TRAITS)),
    "lookups": report.lookup_table,
    "steps": report.step_table,
}
RIVALS = {"losses": PEERS - report.OTHER_WORK, "regressions": {"release", "unfused"}}


@dataclass
class Run:
    arguments: list[str]
    machine: str
    versions: list[str]  # of the peers
    results: list[Result]

    def caption(self) -> str:
        setting = ", ".join([self.machine, *self.versions])
        return f"`tools/bench {shlex.join(self.arguments)}`, on {setting}."


def machine(timer: Timer) -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
    numbers = f"family {cpu.get('cpu family', 'unknown')}, model {cpu.get('model', 'unknown')}"
    name = cpu.get("model name", "an unnamed CPU")
    return f"{len(timer.cpus)} threads of {name} ({numbers}) with {timer.isa}"


def save(path: Path, arguments: list[str], results: list[Result], timer: Timer) -> None:
    sides, packages = report.sides_of(results), PYTHON_SIDES | IMAGE_SIDES
    named = [packages[side] for side in sides if side in packages]
    named += ["kornia", "pytorch-msssim"] if "--losses" in arguments else []
    versions = [f"oneDNN {timer.onednn}"] if "onednn" in sides else []
    versions += [f"{each} {metadata.version(each)}" for each in dict.fromkeys(named)]
    partial = path.with_suffix(".partial")
    partial.write_bytes(pickle.dumps(Run(arguments, machine(timer), versions, results)))
    partial.replace(path)


def suite_of(options: str) -> str:
    return options.split()[0].removeprefix("--")


def behind(runs: Collection[Run], rivals: set[str]) -> str:
    results = [
        replace(each, timings={side: each.timings[side] for side in sides})
        for run in runs
        for each in run.results
        if (sides := rivals & each.timings.keys())
    ]
    return report.behind_table(results)


class Manual:
    def __init__(self, root: Path = ROOT) -> None:
        self.pages = root / "README.md", root / "docs/performance.md"
        self.chart, self.kept = root / "docs/speedups.svg", root / ".measurements"
        blocks = BLOCK.findall(self.pages[1].read_text())
        self.runs = list(dict.fromkeys(options for *_, options in blocks if options))
        # The summary reads the first run of each of its suites.
        firsts = {suite_of(options): options for options in reversed(self.runs)}
        self.summarized = [firsts[suite] for suite in summary.SUITES if suite in firsts]

    def file(self, options: str) -> Path:
        digest = sha256(options.encode()).hexdigest()[:8]
        return self.kept / f"{suite_of(options)}-{digest}.pickle"

    def missing(self) -> list[str]:
        """The summary's runs come first, in case the time runs out."""
        ordered = dict.fromkeys([*self.summarized, *self.runs])
        return [options for options in ordered if not self.file(options).exists()]

    def forget(self, suites: Collection[str]) -> None:
        for options in self.runs:
            if suite_of(options) in suites:
                self.file(options).unlink(missing_ok=True)

    def measure(self, more: list[str], program: Path = MAIN) -> None:
        """Each run has a process of its own, so that its failure costs no other run."""
        self.kept.mkdir(exist_ok=True)
        for options in self.missing():
            start = time.monotonic()
            command = [sys.executable, "-B", str(program), *shlex.split(options), *more]
            subprocess.run(command, env={**os.environ, "TILEPOOL_SAVE": str(self.file(options))})
            outcome = "took" if self.file(options).exists() else "FAILED after"
            print(f"bench: {options} {outcome} {time.monotonic() - start:.0f} s", file=sys.stderr)

    def write(self) -> None:
        """A table whose run is not kept stays as it is, under its own caption."""
        present = (each for each in self.runs if self.file(each).exists())
        runs: dict[str, Run] = {e: pickle.loads(self.file(e).read_bytes()) for e in present}
        chosen = {suite_of(each): runs[each] for each in self.summarized if each in runs}
        jobs = summary.jobs({suite: run.results for suite, run in chosen.items()})
        machines = " and ".join(dict.fromkeys(run.machine for run in chosen.values()))

        def text_of(form: str, options: str) -> str:
            if form in ("headline", "jobs"):
                show = summary.headline if form == "headline" else summary.table
                return show(jobs, machines) if jobs else ""
            if form in RIVALS:
                note = "" if len(runs) == len(self.runs) else "Some runs are missing here.\n\n"
                return note + behind(runs.values(), RIVALS[form]) if runs else ""
            if options not in runs:
                return ""
            results, traits = runs[options].results, form.split("_")[1:]
            table = report.family_table(results, traits) if traits else TABLES[form](results)
            return f"{runs[options].caption()}\n\n{table}"

        def block(found: re.Match[str]) -> str:
            text = re.sub(" +", " ", text_of(found[2], found[3]))
            return f"{found[1]}{text}<!-- end -->" if text else found[0]

        written = {page: BLOCK.sub(block, page.read_text()) for page in self.pages}
        written |= {self.chart: summary.chart(jobs)} if jobs else {}
        for path, text in written.items():
            path.write_text(text)


def rewrite(afresh: Collection[str], more: list[str]) -> None:
    """Measures the runs of these suites, and any that is not kept, with `more` arguments."""
    manual = Manual()
    manual.forget(afresh)
    try:
        manual.measure(more)
    finally:
        manual.write()
    if failed := manual.missing():
        sys.exit("\n  ".join(["bench: these runs failed; --page --resume repeats them:", *failed]))


if __name__ == "__main__":
    Manual().write()
