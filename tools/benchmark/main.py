"""Times tilepool against its peers and its release. See tools/benchmark/README.md."""

import argparse
import fnmatch
import importlib
import itertools
import os
import random
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cells
import cliffs
import page
import report
from cells import Cell
from report import Result
from timer import IMAGE_SIDES, PYTHON_SIDES, TORCH_SIDES, Entrant, Timer, race, shortlist

SUITES = {  # with their default sides
    "layers": "onednn,floor",
    "grid": "onednn",
    "cliffs": "onednn,pytorch,floor,twin",
    "graphs": "onednn,by_hand,unfused,floor",
    "custom": "relu,table_alone,unfused",
    "launches": "pthreadpool,openmp",
    "compile": "",
    "models": "pytorch",
    "losses": "pytorch,inductor,fuse",
    "networks": "inductor,replaced",
    "images": ",".join(IMAGE_SIDES),
}
GROUPINGS = {  # the default of --by
    "layers": "type,direction,layout",
    "grid": "/".join(cells.GRID_TRAITS),
    "images": "work/window/image/type",
}
TABLES = dict(cliffs=report.cliff_table, losses=report.step_table, networks=report.step_table)
TABLES |= dict(custom=report.lookup_table)


def parse(arguments: list[str]) -> argparse.Namespace:
    lists = "A LIST has commas between its items, which may be patterns such as 'resnet*'."
    parser = argparse.ArgumentParser("tools/bench", None, __doc__, lists, allow_abbrev=False)
    add = parser.add_argument
    for suite, sides in SUITES.items():
        add(f"--{suite}", action="store_true", help=f"time this suite; default sides: {sides}")
    add("--page", action="store_true", help="measure the manual's figures, or those of some suites")
    add("--resume", action="store_true", help="with --page, only the runs that are not kept")
    add("--release", nargs="?", const="0.1.0", metavar="COMMIT", help="a side; alone by default")
    add("--sides", metavar="LIST", help="those to time beside tilepool; '' for none")
    add("--only", metavar="LIST", default="*", help="cells by name, cliffs, or core_graphs")
    add("--shape", help="your own layer: 'KIND DIMS KERNEL STRIDE PAD[:END_PAD] [DILATION]'")
    add("--type", metavar="LIST", default="f32", help=", ".join(cells.TYPES))
    add("--direction", metavar="LIST", default="*", help=", ".join(cells.DIRECTIONS))
    add("--layout", metavar="LIST", help=", ".join(cells.LAYOUTS))
    add("--count", type=int, default=100, help="the cells to draw from the grid")
    add("--seed", type=int, default=1, help="of that sample")
    add("--by", help="the traits that make a family of layers; a slash starts another grouping")
    add("--rounds", type=int, default=21)
    add("--turn", type=float, default=3, metavar="MS", help="the length of a turn")
    add("--threads", type=int, default=0, help="default: all that the process may use")
    options = parser.parse_args(arguments)
    if min(options.rounds, options.turn, options.count) <= 0:
        parser.error("--rounds, --turn and --count must be positive")
    usual = ["layers", "graphs", "launches", "compile"]
    usual = usual if options.release and not options.shape else usual[:1]
    options.suites = [suite for suite in SUITES if getattr(options, suite)] or usual
    return options


def choose(patterns: str, names: Iterable[str]) -> list[str]:
    known = list(names)
    matches = [fnmatch.filter(known, each) for each in patterns.split(",") if each]
    if not all(matches):
        raise SystemExit(f"bench: each of '{patterns}' must be among {', '.join(known)}")
    return list(dict.fromkeys(itertools.chain(*matches)))


def layer_cells(name: str, shape: str, options: argparse.Namespace) -> list[Cell]:
    try:
        base = cells.parse_shape(shape)
    except ValueError as error:
        raise SystemExit(f"bench: shape '{shape}': {error}") from None
    layers = [
        replace(base, type=type_, direction=direction, layout=layout)
        for type_ in choose(options.type, cells.TYPES)
        for direction in choose(options.direction, cells.DIRECTIONS)
        for layout in choose(options.layout, cells.LAYOUTS)
    ]
    return [cells.layer_cell(name, layer) for layer in layers if layer.makes_sense()]


def cells_of(suite: str, options: argparse.Namespace, timer: Timer) -> Iterator[Cell]:
    if suite == "cliffs":
        every = list(cliffs.all_cells())
        chosen = choose(options.only, dict.fromkeys(each.traits["cliff"] for each in every))
        yield from (each for each in every if each.traits["cliff"] in chosen)
        return
    if suite == "images":
        named = {each.name: each for each in cells.image_cells()}
        yield from (named[name] for name in choose(options.only, named))
        return
    if suite == "losses":
        yield from (Cell(e, "", {"loss": e}) for e in choose(options.only, cells.LOSS_SHAPES))
        return
    if suite == "networks":
        yield from (Cell(e, "", {"network": e}) for e in choose(options.only, cells.NETWORKS))
        return
    only = options.only.replace("core_graphs", ",".join(cells.CORE_GRAPHS))
    names = choose(only, [*cells.LAYERS, *timer.graphs, *cells.MODELS])
    layers = {name: cells.LAYERS[name] for name in names if name in cells.LAYERS}
    layers = {"custom": options.shape} if options.shape else layers
    graphs = [name for name in names if name in timer.graphs]
    plain = [layout for layout in choose(options.layout, cells.LAYOUTS) if "blocked" not in layout]
    if suite == "layers":
        for name, shape in layers.items():
            yield from layer_cells(name, shape, options)
    elif suite == "grid":
        for shape in itertools.islice(cells.grid_shapes(options.seed), options.count):
            choices = layer_cells(f"'{shape}'", shape, options)
            yield from random.Random(shape).sample(choices, min(1, len(choices)))
    elif suite == "graphs":
        yield from itertools.starmap(cells.graph_cell, itertools.product(graphs, plain))
    elif suite == "custom":
        numbers = range(len(cells.LOOKUPS))
        yield from itertools.starmap(cells.lookup_cell, itertools.product(numbers, plain))
    elif suite == "compile":
        yield from cells.compile_cells(layers, graphs)
    elif suite == "models":
        for name, layout in itertools.product(filter(cells.MODELS.get, names), plain):
            yield Cell(f"{name} {layout}", "", {"model": name, "layout": layout})
    else:
        yield from cells.LAUNCHES


def enter(cell: Cell, sides: list[str], timer: Timer) -> list[Entrant]:
    if "model" in cell.traits:
        return shortlist(importlib.import_module("models").entrants(cell, len(timer.cpus)))
    if "loss" in cell.traits or "network" in cell.traits:
        return shortlist(importlib.import_module("compiled").entrants(cell, sides, timer.cpus))
    sides = [side for side in sides if cell.sides is None or side in (*cell.sides, "release")]
    if "image" in cell.traits:
        return shortlist(importlib.import_module("images").entrants(cell, sides, timer.cpus))
    timer.ask("clear")
    twins = []
    for side in sides:
        if command := cells.twin_command(cell, side):
            timer.ask(command)
            twins += [replace(each, side=side) for each in shortlist(timer.open("tilepool"))]
    timer.ask(cell.command)
    entrants = timer.open("tilepool")
    if not entrants:
        raise SystemExit(f"bench: tilepool refuses {cell.name}")
    for side in sides:
        if side in PYTHON_SIDES:
            entrants += importlib.import_module(f"peer_{side}").entrants(cell, timer)
        elif side in timer.sides:
            entrants += timer.open(side)
    return shortlist(entrants) + twins


def measure(cell: Cell, sides: list[str], options: argparse.Namespace, timer: Timer) -> Result:
    print(cell.name, end="\t", file=sys.stderr, flush=True)
    timings = race(enter(cell, sides, timer), options.rounds, options.turn / 1e3)
    if "onednn" in timings and "by_hand" in sides and cell.graph:
        # oneDNN's user may also leave the graph as it is.
        chains = [timings[side] for side in ("onednn", "by_hand") if side in timings]
        timings["by_hand"] = min(chains, key=lambda timing: timing.ratio)
    times = (f"{side} {each.seconds * 1e6:.2f} {each.kernel}" for side, each in timings.items())
    print(*map(str.strip, times), sep="\t", file=sys.stderr)
    return Result(cell, timings)


def run_suite(suite: str, options: argparse.Namespace, timer: Timer) -> list[Result]:
    known = [
        *timer.sides[2:],
        *cells.TWINS,
        *cells.LOOKUP_TWINS,
        "twin",
        *PYTHON_SIDES,
        *TORCH_SIDES,
        *IMAGE_SIDES,
    ]  # after tilepool and the release
    default = "" if options.release and suite != "cliffs" else SUITES[suite]
    sides = choose(default if options.sides is None else options.sides, known)
    sides += ["release"] if options.release or suite == "cliffs" else []
    results = [measure(cell, sides, options, timer) for cell in cells_of(suite, options, timer)]
    for each in results:  # a rerun comes long after whatever disturbed the first run
        rivals = each.faster_rivals()
        each.rerun = measure(each.cell, rivals, options, timer) if rivals else None
    return results


def main() -> None:
    options = parse(sys.argv[1:])
    if options.page:
        given = [suite for suite in SUITES if getattr(options, suite)]
        own = ["--page", "--resume", *(f"--{suite}" for suite in given)]
        more = [each for each in sys.argv[1:] if each not in own]
        return page.rewrite([] if options.resume else given or SUITES, more)
    timer = Timer(options.threads, os.getenv("TILEPOOL_RELEASE"))
    # oneDNN is fastest in blocks of one vector.
    options.layout = options.layout or f"ncsp,nspc,blocked{16 if timer.isa == 'avx512' else 8}"
    print(f"{page.machine(timer)}, oneDNN {timer.onednn}.")
    print("A figure is the side's time over tilepool's.\n")
    suites = {suite: run_suite(suite, options, timer) for suite in options.suites}
    if not any(suites.values()):
        raise SystemExit("bench: no cell fits these options")
    if path := os.getenv("TILEPOOL_SAVE"):  # by page.py
        page.save(Path(path), sys.argv[1:], [*itertools.chain(*suites.values())], timer)
    for suite, results in filter(lambda item: item[1], suites.items()):
        print(f"## {suite}\n\n{TABLES.get(suite, report.cell_table)(results)}")
        if suite in GROUPINGS:
            groupings = (options.by or GROUPINGS[suite]).split("/")
            traits = results[0].cell.traits
            print(report.family_table(results, *(choose(each, traits) for each in groupings)))
        elif suite == "graphs":
            print(report.family_table(results, ["core"]))
        if suite == "images":
            print(report.target_table(results))
        print(report.behind_table(results))


if __name__ == "__main__":
    main()
