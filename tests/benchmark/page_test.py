#!/usr/bin/python3 -B
"""The manual's figures, from runs whose times are given."""

import contextlib
import io
import pickle
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

sys.path.insert(0, "tools/benchmark")

import cells
import page
import summary
from report import Result
from timer import Timing

PAGE = """\
<!-- jobs -->
<!-- end -->
<!-- cells: --launches -->
old launches
<!-- end -->
<!-- cells: --graphs --rounds 5 -->
<!-- end -->
<!-- cells: --graphs --sides bare_pool -->
<!-- end -->
<!-- losses -->
<!-- end -->
<!-- regressions -->
<!-- end -->
"""
# It stands for main.py. It logs its arguments, fails on launches, and else saves the run beside it.
PROGRAM = """\
import os, pathlib, shutil, sys
here = pathlib.Path(__file__).parent
print(*sys.argv[1:], file=open(here / "log", "a"))
if "--launches" in sys.argv:
    sys.exit(1)
shutil.copy(here / "run", os.environ["TILEPOOL_SAVE"])
"""


def graph(name, **ratios):
    timings = {side: Timing(each, each) for side, each in dict(tilepool=1, **ratios).items()}
    cell = cells.graph_cell(name, "ncsp")
    return Result(cell, timings, Result(cell, timings))


GRAPHS = [
    graph("a", onednn=9, by_hand=3, inductor=5, floor=0.1, release=0.7),
    graph("b", onednn=2, inductor=0.5),
    graph("c", inductor=900),
    graph("ssim", onednn=12, halide=0.95),
]


class Summary(unittest.TestCase):
    def test_each_cell_meets_its_best_peer_and_an_outlier_moves_no_median(self):
        graphs, ssim = summary.jobs({"graphs": GRAPHS})
        cases = [(each.speedup, each.peer) for each in graphs.cases]
        self.assertEqual(cases, [(0.5, "Inductor"), (3, "oneDNN"), (900, "Inductor")])
        self.assertEqual([graphs.median, graphs.slower, ssim.median, ssim.slower], [3, 1, 0.95, 1])

    def test_images_that_only_scipy_runs_are_left_out(self):
        images = [graph("u8", opencv=2, scipy=90), graph("f64", scipy=20)]
        [job] = summary.jobs({"images": images})
        self.assertEqual([each.speedup for each in job.cases], [2])


class Pages(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.root / "docs").mkdir()
        (self.root / "README.md").write_text("<!-- headline -->\n<!-- end -->\n")
        (self.root / "docs/performance.md").write_text(PAGE)
        (self.root / "main.py").write_text(PROGRAM)
        (self.root / "run").write_bytes(pickle.dumps(page.Run(["--graphs"], "a CPU", [], GRAPHS)))
        self.manual = page.Manual(self.root)
        self.enterContext(mock.patch.object(summary, "chart", return_value="<svg/>"))

    def measure(self):
        """Returns the runs that were started."""
        (self.root / "log").write_text("")
        with contextlib.redirect_stderr(io.StringIO()):
            self.manual.measure([], self.root / "main.py")
        return (self.root / "log").read_text().splitlines()

    def test_a_failed_run_costs_no_other_and_is_alone_repeated(self):
        graphs = ["--graphs --rounds 5", "--graphs --sides bare_pool"]
        self.assertEqual(self.measure(), [graphs[0], "--launches", graphs[1]])
        self.assertEqual(self.measure(), ["--launches"])
        self.manual.forget(["graphs"])
        self.assertEqual(set(self.manual.missing()), {"--launches", *graphs})

    def test_the_pages_are_written_from_the_runs_that_are_kept(self):
        self.measure()
        page.Manual(self.root).write()
        readme, performance = (each.read_text() for each in self.manual.pages)
        self.assertIn("the slower in 2 of these 4 cases", readme)
        self.assertIn("0.50 times the speed of Inductor", readme)
        blocks = performance.split("<!-- end -->")
        self.assertIn("| 3 | 1 | 3.00 | 900 | 0.50 | b ncsp | Inductor |", blocks[0])
        self.assertIn("old launches", blocks[1])
        self.assertIn("`tools/bench --graphs`, on a CPU.", blocks[2])
        self.assertIn("Some runs are missing", blocks[4])
        for row, holder in ("| b ncsp | inductor | 0.50 |", 4), ("| a ncsp | release | 0.70 |", 5):
            self.assertEqual([row in each for each in blocks[4:6]], [holder == 4, holder == 5])


if __name__ == "__main__":
    unittest.main()
