#!/usr/bin/python3 -B
"""The benchmark's method and reports, on sides whose times are given."""

import itertools
import sys
import unittest

sys.path.insert(0, "tools/benchmark")

import cells
import page
import report
from timer import Entrant, Timing, race, shortlist


def entrant(side, times, kernel="", verdict=""):
    turns = itertools.cycle(times)
    return Entrant(side, kernel, lambda: verdict, lambda _: next(turns))


def result(name, kernel="jit", shape="max 1x16x8x8 2x2 2x2 0x0", **ratios):
    timings = {side: Timing(ratio * 1e-6, ratio, kernel) for side, ratio in ratios.items()}
    cell = cells.layer_cell(name, cells.parse_shape(shape))
    return report.Result(cell, {"tilepool": Timing(1e-6, 1), **timings})


def rows(table):
    return [[text.strip() for text in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


class Method(unittest.TestCase):
    def test_a_wrong_result_stops_the_cell(self):
        sides = [entrant("tilepool", [1]), entrant("release", [1], verdict="element 3")]
        with self.assertRaisesRegex(SystemExit, "from release .*: element 3"):
            shortlist(sides)

    def test_a_variant_survives_one_slow_turn_but_not_two(self):
        variants = {"best": [1], "cold": [5, 1.5], "slow": [3]}
        kept = shortlist([entrant("onednn", times, name) for name, times in variants.items()])
        self.assertEqual([each.kernel for each in kept], ["best", "cold"])

    def test_drift_cancels_against_the_release(self):
        timings = race([entrant("tilepool", [1, 4, 8]), entrant("release", [3, 6, 12])], 3, 0)
        self.assertEqual(timings["release"].ratio, 1.5)

    def test_a_peer_counts_with_the_best_turn_of_its_best_variant(self):
        peers = [entrant("onednn", [4], "steady"), entrant("onednn", [9, 3, 9], "disturbed")]
        timings = race([entrant("tilepool", [2]), *peers], 3, 0)
        self.assertEqual(timings["onednn"], Timing(3, 1.5, "disturbed"))


class Reports(unittest.TestCase):
    def test_means_are_geometric_and_skip_a_side_that_did_not_run(self):
        results = [
            result("a", onednn=2, floor=0.5),
            result("b", onednn=8),
            result("c", floor=1 / 8),
        ]
        self.assertEqual(rows(report.cell_table(results))[1][1:], ["1.00", "8.00", ""])
        summary = rows(report.family_table(results, ["layout"]))
        self.assertEqual(summary[0], ["ncsp", "3", "4.00", "2.00", "4.00", "8.00"])

    def test_a_loss_needs_a_rerun_that_confirms_it(self):
        results = [result(name, onednn=0.8, floor=0.1) for name in ("kept", "noise")]
        results[0].rerun, results[1].rerun = result("", onednn=0.9), result("", onednn=0.95)
        self.assertEqual(
            rows(report.loss_table(results)), [["kept f32 fwd ncsp", "onednn", "0.80"]]
        )

    def test_the_headline_keeps_to_core_layers_with_a_jit_kernel(self):
        few_channels = result("c", shape="max 1x3x8x8 2x2 2x2 0x0", onednn=50)
        results = [result("a", onednn=2), result("b", "routed:nspc", onednn=50), few_channels]
        self.assertEqual(page.headline(results), [["", "ncsp"], ["f32 fwd", "2.00"]])


class Shapes(unittest.TestCase):
    def test_the_grid_is_valid_and_follows_its_seed(self):
        first, again, other = (list(itertools.islice(cells.grid_shapes(s), 300)) for s in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        self.assertEqual({len(cells.parse_shape(shape).kernel) for shape in first}, {1, 2, 3})

    def test_bad_shapes_are_refused(self):
        bad = ["", "min 1x1x8 2 2 0", "max 1x1x8 2x2 2 0", "max 1x1x8 9 1 0", "max 1x1x8 2 0 0"]
        for shape in [*bad, "max 1x1x8 2 1 0:2", "max 1x0x8 2 1 0", "max 1x1x2 2 1 3 3"]:
            with self.subTest(shape), self.assertRaises(ValueError):
                cells.parse_shape(shape)


if __name__ == "__main__":
    unittest.main()
