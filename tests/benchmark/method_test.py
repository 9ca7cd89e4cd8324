#!/usr/bin/python3 -B
"""The benchmark's method and reports, on sides whose times are given."""

import itertools
import sys
import unittest

sys.path.insert(0, "tools/benchmark")

import cells
import cliffs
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

    def test_a_slow_side_far_behind_takes_one_turn(self):
        sides = [entrant("tilepool", [0.01]), entrant("pytorch", [0.2]), entrant("onednn", [0.06])]
        self.assertEqual(race(sides, 5, 0)["pytorch"].ratio, 20)
        self.assertEqual([len(each.times) for each in sides], [5, 1, 3])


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

    def test_a_graph_is_set_over_its_bare_pool_and_never_loses_to_it(self):
        results = [result("a", bare_pool=0.5, interpreted=2), result("b", bare_pool=1 / 8)]
        self.assertIn("over its bare pool", report.cell_table(results))
        self.assertEqual(rows(report.family_table(results, ["core"]))[0][2:4], ["4.00", "8.00"])
        self.assertEqual(results[0].faster_rivals(), [])

    def test_the_core_graphs_keep_a_mean_of_their_own(self):
        ratios = {**dict.fromkeys(cells.CORE_GRAPHS, 2), "ssim_k7": 50}
        results = [result(name, release=ratio) for name, ratio in ratios.items()]
        for each, name in zip(results, ratios, strict=True):
            each.cell = cells.graph_cell(name, "ncsp")
        summary = rows(report.family_table(results, ["core"]))
        self.assertEqual(summary[0], ["core", "12", "2.00", "2.00"])

    def test_the_families_of_each_trait_come_worst_first(self):
        wide = result("b", shape="max 1x16x8x8 3x3 2x2 0x0", onednn=8, release=0.5)
        results = [result("a", onednn=2, release=8), wide]
        summary = rows(report.family_table(results, ["stride"], ["window"]))
        self.assertEqual(
            [row[0] for row in summary], ["window k3", "stride s2", "window k2", "All"]
        )
        self.assertEqual(summary[1][1:], ["2", "4.00", "2.00", "2.00", "0.50"])

    def test_a_cliff_is_set_over_its_twin_with_the_memory_of_both(self):
        cliff = result("a", "1000+0", twin=0.1)
        cliff.timings["tilepool"] = Timing(1e-6, 1, "2000+3000")
        self.assertEqual(rows(report.cliff_table([cliff]))[0][2:], ["10.00", "5", "1"])
        self.assertEqual(cliff.faster_rivals(), [])

    def test_a_loss_needs_a_rerun_that_confirms_it(self):
        results = [result(name, onednn=0.8, floor=0.1) for name in ("kept", "noise")]
        results[0].rerun, results[1].rerun = result("", onednn=0.9), result("", onednn=0.95)
        self.assertEqual(
            rows(report.behind_table(results)), [["kept f32 fwd ncsp", "onednn", "0.80"]]
        )

    def test_a_target_needs_its_mean_and_its_worst_cell(self):
        def verdict(*ratios):
            timings = [{"tilepool": Timing(1, 1), "opencv": Timing(r, r)} for r in ratios]
            results = list(map(report.Result, cells.image_cells(), timings))
            return report.target_table(results).split("|")[-2].strip()

        self.assertEqual([verdict(0.9, 3), verdict(0.7, 9), verdict(1, 2)], ["yes", "no", "no"])

    def test_a_step_is_set_against_the_faster_of_eager_and_inductor(self):
        def step(name, **milliseconds):
            timings = {side: Timing(each / 1e3, 0) for side, each in milliseconds.items()}
            return report.Result(cells.Cell(name, "", {"loss": name}), timings)

        first = step("a", tilepool=1, pytorch=20, inductor=16, fuse=2)
        second = step("b", tilepool=4, pytorch=4, inductor=9, fuse=2)
        table = rows(report.step_table([first, second]))
        self.assertEqual(table[1][1:5], ["4.00", "9.00", "4.00", "2.00"])
        self.assertEqual([row[5] for row in table], ["16.00", "1.00", "4.00", "8.50", "1.00", "no"])
        self.assertEqual([row[6] for row in table], ["8.00", "2.00", "4.00", "5.00", "2.00", "yes"])


class Cells(unittest.TestCase):
    def test_a_bare_pool_takes_the_layout_of_its_graph(self):
        bare_pool = cells.TWINS["bare_pool"]
        for name in cells.BARE_POOLS:
            self.assertEqual(bare_pool(cells.graph_cell(name, "nspc")).layout, "nspc")
        self.assertIsNone(bare_pool(cells.graph_cell("ssim", "nspc")))
        self.assertIsNone(bare_pool(result("stem").cell))

    def test_the_twins_of_layers_skip_a_graph(self):
        stem = cells.graph_cell("stem", "ncsp")
        self.assertEqual([side for side, twin in cells.TWINS.items() if twin(stem)], ["bare_pool"])

    def test_each_cliff_has_a_name_of_its_own_and_differs_from_its_twin(self):
        found = list(cliffs.all_cells())
        self.assertEqual(len({each.name for each in found}), len(found))
        for each in found:
            twin = cells.twin_command(each, "twin")
            self.assertNotEqual(twin, each.command)
            self.assertEqual(bool(twin), "twin" in each.sides)

    def test_each_compile_is_timed_with_and_without_cached_code(self):
        found = cells.compile_cells({"pool": "max 1x1x8 2 2 0"}, ["ssim"])
        layer = "1 1 0 0 3 1 1 8 2 2 0 0 1"
        expected = {}
        for state, number in [("uncached", 1), ("cached", 2)]:
            expected[f"pool, {state}"] = f"layer {number} {layer} 0 0 0 0"
            expected[f"pool + relu, {state}"] = f"layer {number} {layer} 0 1 0 0"
            expected[f"ssim, {state}"] = f"graph {number} 1 ssim"
        self.assertEqual({each.name: each.command for each in found}, expected)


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
