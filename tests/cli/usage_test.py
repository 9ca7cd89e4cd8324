#!/usr/bin/python3 -B
"""What the command prints, and the command lines that it refuses."""

import os
import re
import unittest
from pathlib import Path

from command import CommandTest, sample

STEM = "--dims 1x64x112x112 --kernel 3 --stride 2 --pad 1"


class Reports(CommandTest):
    def text(self, line, **how):
        return self.succeed(line, **how).decode()

    def test_the_manual_has_every_flag_of_the_help(self):
        flags = set(re.findall(r"^  (--[a-z-]+)", self.text("--help"), re.MULTILINE))
        manual = set(re.findall(r"`(--[a-z-]+)", Path("docs/command.md").read_text()))
        self.assertIn("--kernel", flags)
        self.assertEqual(flags, manual)

    def test_info(self):
        text = self.text("info --threads 3", env={**os.environ, "TILEPOOL_MAX_ISA": "portable"})
        for line in ("isa +portable", "threads +3", r"numa nodes +[1-9]\d*", "l2 cache +.+"):
            self.assertRegex(text, f"(?m)^{line}$")

    def test_the_environment_sets_the_default_threads(self):
        def threads(value, flags=""):
            text = self.text(f"info {flags}", env={**os.environ, "TILEPOOL_THREADS": value})
            return int(re.search(r"threads +(\d+)", text)[1])

        self.assertEqual((threads("5"), threads("1024")), (5, 1024))
        self.assertEqual(threads("5", "--threads 3"), 3)
        self.assertEqual(threads("0"), threads(""))
        for value in ("two", "-1", "1025"):
            self.refuse("info", "TILEPOOL_THREADS", env={**os.environ, "TILEPOOL_THREADS": value})

    def test_plan_flags_reach_the_plan(self):
        line = f"explain {STEM} --post relu --policy as-given"
        flags = ("", "--policy blocked8", "--policy blocked16", "--no-fusion", "--tile-bytes 9999")
        self.assertEqual(len({self.text(f"{line} {flag}") for flag in flags}), len(flags))
        self.assertIn("portable", self.text(f"{line} --isa portable"))

    def test_the_flag_or_the_environment_turns_generation_off(self):
        line = "explain --graph stem"
        usual, interpreted = self.text(line), self.text(f"{line} --no-jit")
        self.assertIn("interpreted for", interpreted)
        self.assertEqual("generated for" in usual, "isa portable" not in usual)
        self.assertNotIn("generated", interpreted)
        self.assertEqual(self.text(line, env={**os.environ, "TILEPOOL_JIT": "0"}), interpreted)
        self.refuse("info --no-jit", "--no-jit does not apply", status=2)
        for name in ("TILEPOOL_JIT", "TILEPOOL_PERF_MAP"):
            self.refuse(line, name, "0 or 1", env={**os.environ, name: "yes"})

    def test_a_file_has_the_plan_of_its_dims(self):
        self.save("x.npy", sample(2, 9, 11, 5))
        line = "explain --layout nspc --kernel 3"
        self.assertEqual(self.text(f"{line} x.npy"), self.text(f"{line} --dims 2x5x9x11"))

    def test_explain_allocates_no_tensor(self):
        self.assertIn("max", self.text("explain --dims 1000000x64x1000x1000 --kernel 3"))

    def test_run_without_an_output_prints_the_plan_and_the_speed(self):
        self.save("x.npy", sample(1, 2, 9))
        for flags in (STEM, "--kernel 2 x.npy"):
            plan, speed = self.text(f"run --threads 2 {flags}").split("speed: ")
            self.assertEqual(plan, self.text(f"explain --threads 2 {flags}"))
            self.assertRegex(speed, r"^[\d.]+ us a run, [\d.]+ GB/s .* on 2 threads")
        self.assertEqual(os.listdir(self.dir), ["x.npy"])


class Refusals(CommandTest):
    def setUp(self):
        super().setUp()
        self.save("x.npy", sample(1, 2, 5, 5))

    def test_wrong_commands(self):
        for line, cause in {
            "": "name a command",
            "pool": "'pool' is not a command",
            "info x.npy": "too many",
            "info --kernel 3": "--kernel does not apply",
            "run --kernel 2": "needs a .npy file",
            "run x.npy y.npy": "--kernel is missing",
            "explain --kernel 2 x.npy y.npy": "'y.npy' is one file too many",
            "run --kernel 2 --dims 1x1x4 y.npy": "not both",
            "run --kernel 2 --dims 4x4": "--dims needs",
            "run --kernel 2 --dims 1x1x1x1x1x1": "--dims is",
        }.items():
            with self.subTest(line):
                self.refuse(line, cause, status=2)

    def test_wrong_flags(self):
        for flags, cause in {
            "--nope": "--nope is not a flag",
            "-z": "-z is not a flag",
            "--stride": "--stride needs a value",
            "--ceil=1": "--ceil takes no value",
            "--kernel 0": "--kernel must be at least 1",
            "--stride 0": "--stride must be at least 1",
            "--pad -1": "--pad must be at least 0",
            "--kernel 3x": "--kernel is '3x'",
            "--kernel 2.5": "--kernel is '2.5'",
            f"--kernel {2**63}": "64-bit",
            f"--threads {2**32 + 1}": "--threads must be at most",
            "--p 0": "positive",
            "--kind avg": "avg-include-pad, avg-exclude-pad",
            "--kind none": "--kernel does not apply",
            "--output-size 2": "--window adaptive",
            "--type u8": "--type is for --dims",
            "--channels 2": "--channels is for a blocked",
            "--post rel": "names no op",
            "--post clip": "clip:LOW,HIGH",
            "--post clip:1": "clip:LOW,HIGH",
            "--post linear:1e39,0": "linear:ALPHA,BETA",
            "--post relu:x": "relu[:SLOPE]",
            "--post tanh:1": "form tanh",
            "--post add": "add:NUMBER or add:FILE",
            "--post relu " * 65: "at most 64",
        }.items():
            with self.subTest(flags):
                self.refuse(f"run --kernel 2 x.npy y.npy {flags}", cause, status=2)

    def test_flags_that_do_not_suit_the_input(self):
        for flags, cause in {
            "--kernel 2x2x2": "2 spatial axes",
            "--kernel 6": "axis",
            "--kernel 2 --post clip:1,0": "alpha",
            "--kernel 2 --post add:missing.npy": "missing.npy",
        }.items():
            with self.subTest(flags):
                self.refuse(f"run {flags} x.npy y.npy", cause)
        self.refuse(f"run --kernel 1 --dims {2**40}x{2**40}x4", "dims")


if __name__ == "__main__":
    unittest.main()
