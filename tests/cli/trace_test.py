#!/usr/bin/python3 -B
"""The timeline of --trace, and the counts of --stats."""

import io
import json
import os
import re
import resource
import unittest
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np
from command import KEPT, CommandTest, sample
from expected import max_pool

X = sample(2, 16, 56, 56)
Y = np.abs(max_pool(X, 3))
TWO_STAGES = "--kernel 3 --post abs --no-fusion --tile-bytes 20000"
RUN = f"run {TWO_STAGES}"
MAX_SPANS = 262144
COLUMNS = ["worker", "node", "tiles", "local steals", "remote steals", "sleeps"]


def parse(text):
    return json.loads(text, parse_float=Decimal)


def spans(trace, category=None):
    found = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    return [span for span in found if category in (None, span["cat"])]


def end(span):
    return span["ts"] + span["dur"]


def stage(span):
    return int(re.match(r"stage (\d+)", span["name"])[1])


class TraceTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.save("x.npy", X)

    def trace(self):
        return parse((self.dir / "t.json").read_bytes())

    def planned_tiles(self, flags):
        plan = self.succeed(f"explain {flags}").decode()
        return [int(tiles) for tiles in re.findall(r"(?m)^stage \d+: (\d+) tile", plan)]

    def check_runs(self, trace, tiles, runs):
        """Each stage must have run each of its tiles once a run, within the stage's own span."""
        self.assertEqual(trace["otherData"]["dropped_spans"], 0)
        grids = sorted(spans(trace, "grid"), key=lambda span: span["ts"])
        self.assertEqual([stage(grid) for grid in grids], list(range(len(tiles))) * runs)
        left = iter(sorted(spans(trace, "tile"), key=lambda span: span["ts"]))
        for grid in grids:
            count = tiles[stage(grid)]
            self.assertEqual(grid["args"]["tiles"], count)
            own = [next(left) for _ in range(count)]
            self.assertEqual(sorted(span["args"]["tile"] for span in own), list(range(count)))
            self.assertEqual({span["name"] for span in own}, {grid["name"]})
            self.assertLessEqual(grid["ts"], own[0]["ts"])
            self.assertLessEqual(max(map(end, own)), end(grid))
        self.assertEqual(list(left), [])
        self.check_nesting(trace)

    def check_nesting(self, trace):
        named = {event["tid"] for event in trace["traceEvents"] if event["name"] == "thread_name"}
        stacks = defaultdict(list)
        for span in sorted(spans(trace), key=lambda span: (span["ts"], -span["dur"])):
            stack = stacks[span["tid"]]
            while stack and end(stack[-1]) <= span["ts"]:
                stack.pop()
            self.assertGreaterEqual(span["dur"], 0)
            if stack:
                self.assertEqual(stack[-1]["cat"], "grid")
                self.assertLessEqual(end(span), end(stack[-1]))
            stack.append(span)
        self.assertEqual(named, set(stacks))


class Timelines(TraceTest):
    def test_a_run_into_a_file(self):
        for threads in (1, 2, 7):
            with self.subTest(threads):
                flags = f"{TWO_STAGES} --threads {threads} x.npy"
                tiles = self.planned_tiles(flags)
                self.assertEqual([count > threads for count in tiles], [True, True])
                self.assertEqual(self.succeed(f"run --trace t.json {flags} y.npy"), b"")
                self.check_runs(self.trace(), tiles, 1)
                self.same(self.load("y.npy"), Y)

    def test_timed_runs_and_their_warm_up(self):
        # So few tiles that 10,001 runs fit.
        self.save("x.npy", sample(1, 8, 224, 224))
        for source in ("x.npy", "--dims 1x8x224x224"):
            with self.subTest(source):
                flags = (
                    f"--kernel 3 --post abs --no-fusion --threads 2 --tile-bytes 999999 {source}"
                )
                printed = self.succeed(f"run --trace t.json {flags}").decode()
                timed = int(re.search(r"median of (\d+) runs", printed)[1])
                self.check_runs(self.trace(), self.planned_tiles(flags), timed + 1)

    def test_an_empty_tensor(self):
        self.save("x.npy", sample(0, 3, 9, 9))
        self.succeed(f"{RUN} --trace t.json x.npy y.npy")
        self.assertEqual(spans(self.trace(), "tile"), [])

    def test_between_pipes(self):
        piped = self.succeed(f"{RUN} --trace - - y.npy", input=(self.dir / "x.npy").read_bytes())
        self.check_runs(parse(piped), self.planned_tiles(f"{TWO_STAGES} x.npy"), 1)

    def test_dropped_spans_are_counted_aloud(self):
        self.save("x.npy", sample(MAX_SPANS + 100, 1, 2))
        flags = "--kernel 2 --tile-bytes 1 x.npy"
        (tiles,) = self.planned_tiles(flags)
        done = self.start(f"run --trace t.json {flags} y.npy")
        self.assertEqual(done.returncode, 0)
        self.assertIn(f"; {tiles + 1 - MAX_SPANS} more were dropped", done.stderr.decode())
        trace = self.trace()
        self.assertEqual(len(spans(trace)), MAX_SPANS)
        self.check_nesting(trace)


class Refusals(TraceTest):
    def test_the_commands_other_files_by_any_name(self):
        self.save("bias.npy", sample(16))
        (self.dir / "soft").symlink_to("x.npy")
        (self.dir / "here").symlink_to(".")
        os.link(self.dir / "bias.npy", self.dir / "hard")
        for words, cause in {
            "x.npy x.npy y.npy": "overwrite the input",
            "soft x.npy": "overwrite the input",
            "hard --post add:bias.npy x.npy y.npy": "an operand of --post",
            "./y.npy x.npy y.npy": "where the output goes",
            "here/new x.npy new": "where the output goes",
            "- x.npy -": "where the output goes",
            "- x.npy": "where the plan goes",
            "- --dims 1x1x9x9": "where the plan goes",
        }.items():
            with self.subTest(words):
                self.refuse(f"{RUN} --trace {words}", cause, status=2)

    def test_redirected_files(self):
        with open(self.dir / "x.npy", "rb") as source:
            self.refuse(f"{RUN} --trace x.npy - y.npy", "the input", status=2, stdin=source)
        with open(self.dir / "log", "wb") as log:
            self.refuse(f"{RUN} --trace log x.npy", "the plan", status=2, stdout=log)
            self.refuse(f"{RUN} --trace log x.npy -", "the output", status=2, stdout=log)

    def test_one_name_in_two_directories_is_no_clash(self):
        (self.dir / "out").mkdir()
        self.succeed(f"{RUN} --trace t.json x.npy out/t.json")
        self.same(self.load("out/t.json"), Y)
        self.assertTrue(spans(self.trace()))

    def test_a_forgotten_name(self):
        self.save("z.npy", X)
        self.refuse(f"{RUN} --trace x.npy z.npy", "writes JSON", status=2)
        self.refuse(f"{RUN} --trace= x.npy y.npy", "needs a file's name", status=2)

    def test_commands_that_run_nothing(self):
        for line in ("info", "explain --kernel 3 x.npy", "explain --graph sppf"):
            for flag in ("--trace t.json", "--stats"):
                self.refuse(f"{line} {flag}", f"{flag.split()[0]} does not apply", status=2)

    def test_a_failure_changes_neither_file(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        (self.dir / "t.json").write_bytes(KEPT)
        for name in ("t.json", "new.json"):
            line = f"{RUN} --trace {name} x.npy y.npy"
            self.refuse(line, f"cannot write {name}", "too large", preexec_fn=limit)
        self.refuse(f"{RUN} --trace missing/t.json x.npy x.npy", "missing/t.json")
        self.refuse(f"{RUN} --trace t.json --out-type bf16 x.npy y.npy", "cannot hold bf16")


class Stats(TraceTest):
    def table(self, text):
        header, *rows = (re.split(r"  +", line.strip()) for line in text.decode().splitlines())
        self.assertEqual(header, COLUMNS)
        return [dict(zip(COLUMNS, row, strict=True)) for row in rows]

    def test_the_counts_are_those_of_the_trace(self):
        for threads in (1, 2, 7):
            line = f"{RUN} --threads {threads} --stats --trace t.json x.npy y.npy"
            rows = self.table(self.succeed(line))
            self.assertEqual([row["worker"] for row in rows[:1]], ["caller"])
            workers = [0] + [int(row["worker"]) for row in rows[1:]]
            self.assertIn(len(set(workers)), (1,) if threads == 1 else (threads, threads + 1))
            tiles = [span["args"] for span in spans(self.trace(), "tile")]
            for worker, row in zip(workers, rows, strict=True):
                taken = Counter(tile["taken"] for tile in tiles if tile["worker"] == worker)
                self.assertEqual(int(row["tiles"]), taken.total())
                self.assertEqual(int(row["local steals"]), taken["local steal"])
                self.assertEqual(int(row["remote steals"]), taken["remote steal"])
                self.assertRegex(row["sleeps"], r"^\d+$")
            self.assertEqual(sum(int(row["tiles"]) for row in rows), len(tiles))

    def test_they_follow_the_speed_and_count_every_run(self):
        flags = f"{TWO_STAGES} --dims 2x16x56x56"
        printed = self.succeed(f"run --stats {flags}")
        timed, table = re.search(rb"(?s)median of (\d+) runs.*?\n(.*)", printed).groups()
        tiles = sum(int(row["tiles"]) for row in self.table(table))
        self.assertEqual(tiles, (int(timed) + 1) * sum(self.planned_tiles(flags)))

    def test_nodes(self):
        machine = {**os.environ, "HWLOC_SYNTHETIC": "node:2 core:2 pu:1"}
        rows = self.table(self.succeed(f"{RUN} --threads 4 --stats x.npy y.npy", env=machine))
        self.assertEqual(rows[0]["node"], "-")
        self.assertEqual({row["node"] for row in rows[1:]}, {"0", "1"})

    def test_they_keep_out_of_a_piped_file(self):
        done = self.start(f"{RUN} --stats x.npy -")
        self.assertEqual(done.stdout, self.succeed(f"{RUN} x.npy -"))
        self.same(np.load(io.BytesIO(done.stdout)), Y)
        self.assertTrue(self.table(done.stderr))
        done = self.start(f"{RUN} --stats --trace - x.npy y.npy")
        self.assertTrue(spans(parse(done.stdout)))
        self.assertTrue(self.table(done.stderr))


if __name__ == "__main__":
    unittest.main()
