"""Tables of results, in Markdown."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cells import LOOKUP_TWINS, TWINS, Cell
from timer import TORCH_SIDES, Timing

# These sides do not compete with tilepool.
OTHER_WORK = {"floor", "interpreted", "twin", *TWINS, *LOOKUP_TWINS, *TORCH_SIDES}
# These do a part of tilepool's work, so the figure is tilepool's time over theirs.
HEADINGS = {"floor": "over the floor", "bare_pool": "over its bare pool", "twin": "over its twin"}
NOTICEABLE = 1.1  # a smaller ratio of two times may be noise
# On images: the least geometric mean against each peer, and the least figure of any cell.
TARGETS = dict(opencv=(1.5, 0.8), scipy=(30, 0), diplib=(1, 0), tinybrain=(1, 0), bottleneck=(1, 0))
LOSS_TARGET = 3, 1.2  # the same, against the better of eager PyTorch and Inductor


@dataclass
class Result:
    cell: Cell
    timings: dict[str, Timing]
    rerun: "Result | None" = None

    def figure(self, side: str) -> float:
        """The side's time over tilepool's, or its inverse for those in HEADINGS, or NaN."""
        ratio = self.timings[side].ratio if side in self.timings else math.nan
        return 1 / ratio if side in HEADINGS else ratio

    def faster_rivals(self) -> list[str]:
        rivals = self.timings.keys() - OTHER_WORK
        return sorted(side for side in rivals if self.figure(side) < 1 / NOTICEABLE)


def number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.{2 if value < 100 else 0}f}"


def mean(figures: Iterable[float]) -> float:
    known = [figure for figure in figures if not math.isnan(figure)]
    return statistics.geometric_mean(known) if known else math.nan


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = (" | ".join(map(str.ljust, line, widths)) for line in lines)
    return "".join(f"| {line} |\n" for line in padded)


def sides_of(results: list[Result]) -> list[str]:
    return list({side: 0 for each in results for side in each.timings if side != "tilepool"})


def cell_table(results: list[Result]) -> str:
    sides = sides_of(results)
    rows = [
        [each.cell.name, number(each.timings["tilepool"].seconds * 1e6)]
        + [number(each.figure(side)) for side in sides]
        for each in results
    ]
    columns = [[each.figure(side) for each in results if side in each.timings] for side in sides]
    if sides:
        rows.append(["Geometric mean", "", *(number(mean(each)) for each in columns)])
        rows.append(["Median", "", *(number(statistics.median(each)) for each in columns)])
    return table(["", "tilepool, us", *map(HEADINGS.get, sides, sides)], rows)


def step_table(results: list[Result]) -> str:
    """Each side's best time, and the faster rival's over that of each of tilepool's sides."""
    names = dict(pytorch="eager", inductor="Inductor", tilepool="back end")
    names |= {side: side for side in TORCH_SIDES}
    sides = [side for side in names if side in results[0].timings]
    rivals = [side for side in sides if side in ("pytorch", "inductor")]
    own = [side for side in sides if rivals and side not in rivals]
    times = [{side: each.timings[side].seconds for side in sides} for each in results]
    columns = [[min(e[rival] for rival in rivals) / e[side] for e in times] for side in own]
    rows = [
        [each.cell.name, *(number(seconds[side] * 1e3) for side in sides), *map(number, figures)]
        for each, seconds, *figures in zip(results, times, *columns, strict=True)
    ]
    summary = {
        "Geometric mean": [number(mean(column)) for column in columns],
        "Median": [number(statistics.median(column)) for column in columns],
        "Worst": [number(min(column)) for column in columns],
    }
    if "loss" in results[0].cell.traits and len(rivals) == 2:
        least_mean, least = LOSS_TARGET
        summary[f"A mean of {least_mean}, and none under {least}"] = [
            "yes" if mean(each) >= least_mean and min(each) >= least else "no" for each in columns
        ]
    rows += [[name, *[""] * len(sides), *texts] for name, texts in summary.items() if own]
    head = [*(f"{names[side]}, ms" for side in sides), *(f"{names[e]}, speedup" for e in own)]
    return table(["", *head], rows)


def lookup_table(results: list[Result]) -> str:
    """Each side's time, and the fused table's over that of its two twins together."""
    sides, rows = sides_of(results), []
    for each in results:
        own = each.timings["tilepool"].seconds * 1e3
        times = [own, *(own * each.figure(side) for side in sides)]
        rows.append([each.cell.name, *map(number, times)])
        rows[-1].append(number(1 / sum(map(each.figure, LOOKUP_TWINS))))
    names = (f"{side}, ms" for side in ["fused table", *sides])
    return table(["", *names, "over the relu and the table alone"], rows)


def kilobytes(timing: Timing | None) -> str:
    """Of a worker's scratch and the arena together, which tilepool gives as its kernel."""
    return f"{sum(map(int, timing.kernel.split('+'))) / 1e3:.0f}" if timing else ""


def cliff_table(results: list[Result]) -> str:
    """The cells are too unlike to have a mean."""
    sides = sides_of(results)
    own = ["tilepool", *(side for side in ("twin", "release") if side in sides)]
    rows = [
        [each.cell.name, number(each.timings["tilepool"].seconds * 1e6)]
        + [number(each.figure(side)) for side in sides]
        + [kilobytes(each.timings.get(side)) for side in own]
        for each in results
    ]
    memory = (f"{side}, KB" for side in own)
    return table(["", "tilepool, us", *map(HEADINGS.get, sides, sides), *memory], rows)


def families(results: list[Result], traits: Sequence[str]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for each in results:
        name = " ".join(each.cell.traits[key] for key in traits)
        groups.setdefault(name, []).append(each)
    return groups


def family_table(results: list[Result], *groupings: Sequence[str]) -> str:
    """Each family's geometric mean, and the figure that is worst for tilepool. The families whose
    means are worst come first."""
    sides, rows = sides_of(results), []

    def worst_mean(family: tuple[str, list[Result]]) -> tuple[float, str]:
        name, members = family
        ratios = [[e.timings[side].ratio for e in members if side in e.timings] for side in sides]
        return min(map(mean, filter(None, ratios)), default=math.inf), name

    named = [
        (f"{' '.join(traits)} {name}" if len(groupings) > 1 else name, members)
        for traits in groupings
        for name, members in families(results, traits).items()
    ]
    for name, members in [*sorted(named, key=worst_mean), ("All", results)]:
        rows.append([name, str(len(members))])
        for side in sides:
            figures = [each.figure(side) for each in members if side in each.timings] or [math.nan]
            worst = max(figures) if side in OTHER_WORK else min(figures)
            rows[-1] += [number(mean(figures)), number(worst)]
    head = [text for side in sides for text in (HEADINGS.get(side, side), "worst")]
    return table(["", "cells", *head], rows)


def target_table(results: list[Result]) -> str:
    rows = []
    for side in filter(TARGETS.get, sides_of(results)):
        figures = {each.cell.name: each.figure(side) for each in results if side in each.timings}
        average, worst = mean(figures.values()), min(figures, key=figures.__getitem__)
        least_mean, least = TARGETS[side]
        target = f"a mean of {least_mean}" + (f", and no cell under {least}" if least else "")
        is_met = average >= least_mean and figures[worst] >= least
        found = [str(len(figures)), number(average), number(figures[worst]), worst]
        rows.append([side, *found, target, "yes" if is_met else "no"])
    return table(["", "cells", "mean", "worst", "worst cell", "target", "met"], rows)


def behind_table(results: list[Result]) -> str:
    """The cells that were over 10% behind a side both at first and in the rerun, worst first."""
    losses = sorted(
        (each.figure(side), each.cell.name, side)
        for each in results
        for side in each.faster_rivals()
        if each.rerun and side in each.rerun.faster_rivals()
    )
    if not losses:
        return f"None of the {len(results)} cells is over 10% behind.\n"
    rows = [[name, side, number(figure)] for figure, name, side in losses]
    return table([f"Of {len(results)} cells", "Behind", "Its time over tilepool's"], rows)
