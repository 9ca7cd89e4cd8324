"""Rewrites docs/performance.md. Each `<!-- FORM: OPTIONS -->` there starts a table of a run."""

import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import report
from cells import GRID_TRAITS
from report import Result
from timer import IMAGE_SIDES, PYTHON_SIDES, ROOT, Timer

BLOCK = re.compile(r"<!-- (\w+): ?(.*?) -->\n.*?<!-- end -->", re.S)
TABLES: dict[str, Callable[[list[Result]], str]] = {
    "cells": report.cell_table,
    "cliffs": report.cliff_table,
    "families": lambda results: report.family_table(results, *([each] for each in GRID_TRAITS)),
    "losses": report.loss_table,
    "steps": report.step_table,
    "targets": report.target_table,
}


def machine(timer: Timer, with_onednn: bool = True) -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
    model = f"{cpu.get('model name', 'an unnamed CPU')} (model {cpu.get('model', 'unknown')})"
    onednn = f", oneDNN {timer.onednn}" if with_onednn else ""
    return f"{len(timer.cpus)} threads of {model}, {timer.isa}" + onednn


def headline(results: list[Result]) -> list[list[str]]:
    """The speedups over oneDNN, by layout, on the core layers where it picks a JIT kernel."""
    layouts, rows = list(report.families(results, ["layout"])), []
    core = report.families(results, ["core"]).get("core", [])
    jit = [e for e in core if "onednn" in e.timings and e.timings["onednn"].kernel[:3] == "jit"]
    for name, members in report.families(jit, ["type", "direction"]).items():
        columns = report.families(members, ["layout"])
        means = (report.mean(e.figure("onednn") for e in columns.get(key, [])) for key in layouts)
        rows.append([name, *map(report.number, means)])
    return [["", *layouts], *rows]


def draw(rows: list[list[str]]) -> None:
    data = "".join(",".join(text or "NaN" for text in row) + "\n" for row in rows)
    script = f"$means <<END\n{data}END\n" + Path(__file__).with_name("chart.gnuplot").read_text()
    chart = subprocess.run("gnuplot", input=script, text=True, stdout=subprocess.PIPE, check=True)
    (ROOT / "docs/speedups.svg").write_text(chart.stdout)


def rewrite(run: Callable[[list[str]], list[Result]], timer: Timer, suites: set[str]) -> None:
    """With `suites`, such as --images, only the tables whose options name one of them."""
    more = [each for each in sys.argv[1:] if each not in ("--page", *suites)]  # for every table
    page, measured = ROOT / "docs/performance.md", list[Result]()
    runs = {"": measured}  # tables with the same options share a run

    def block(found: re.Match[str]) -> str:
        command = [*shlex.split(found[2]), *more]
        if suites and suites.isdisjoint(command):
            return found[0]
        is_images = "--images" in command  # they list their own losses
        if found[2] not in runs:
            start = time.monotonic()
            runs[found[2]] = run(command)
            measured.extend([] if is_images else runs[found[2]])
            print(f"bench: {found[2]} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        results = runs[found[2]]
        caption = f"`tools/bench {shlex.join(command)}`" if found[2] else "The runs above"
        with_onednn = {"--images", "--losses", "--networks"}.isdisjoint(command)
        caption += f", on {machine(timer, with_onednn)}"
        for side, package in (PYTHON_SIDES | IMAGE_SIDES).items():
            if side in report.sides_of(results):
                caption += f", {side} {metadata.version(package)}"
        for package in ("kornia", "pytorch-msssim") if "--losses" in command else ():
            caption += f", {package} {metadata.version(package)}"
        if found[1] == "headline":
            rows = headline(results)
            draw(rows)
            table = report.table(rows[0], rows[1:])
        elif found[1] in TABLES:
            table = TABLES[found[1]](results)
        else:
            table = report.family_table(results, found[1].split("_")[1:])
        text = f"{caption}.\n\n{re.sub(' +', ' ', table)}"
        return f"<!-- {found[1]}: {found[2]} -->\n{text}<!-- end -->"

    page.write_text(BLOCK.sub(block, page.read_text()))
