#!/usr/bin/python3 -B
"""Large files are mapped, and are still written whole or not at all."""

import os
import resource
import subprocess
import time
import unittest
from pathlib import Path

import numpy as np
from command import KEPT, TILEPOOL, CommandTest, sample

X = sample(64, 512, 512, dtype="uint16")
Y = np.maximum(X[:, :, 1:], X[:, :, :-1])
RUN = "run --threads 1 --layout dhw --kernel 1x1x2"


class Large(CommandTest):
    def setUp(self):
        super().setUp()
        self.save("x.npy", X)

    def test_neither_array_needs_the_heap(self):
        if b"__sanitizer" in Path(TILEPOOL).read_bytes():
            self.skipTest("a sanitizer's shadow memory is past any such limit")
        try:
            os.close(os.open(self.dir, os.O_TMPFILE | os.O_RDWR))
        except OSError:
            self.skipTest("this file system has no unnamed files")

        def limit():
            resource.setrlimit(resource.RLIMIT_DATA, (24 << 20, 24 << 20))

        for order in "CF":
            self.save("x.npy", np.asarray(X, order=order))
            self.succeed(f"{RUN} x.npy y.npy", preexec_fn=limit)
            self.same(self.load("y.npy"), Y)

    def test_big_endian_and_piped(self):
        self.save("big.npy", X.astype(">u2"))
        (self.dir / "y.npy").write_bytes(self.succeed(f"{RUN} big.npy -"))
        self.same(self.load("y.npy"), Y)

    def test_over_its_own_input_with_its_mode(self):
        (self.dir / "x.npy").chmod(0o640)
        self.succeed(f"{RUN} x.npy x.npy")
        self.same(self.load("x.npy"), Y)
        self.assertEqual(os.listdir(self.dir), ["x.npy"])
        self.assertEqual((self.dir / "x.npy").stat().st_mode & 0o777, 0o640)

    def test_failures_leave_the_output_alone(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

        self.refuse(f"{RUN} x.npy y.npy", "cannot write y.npy", "too large", preexec_fn=limit)
        self.refuse(f"{RUN} --trace missing/trace.json x.npy y.npy", "missing/trace.json")
        os.truncate(self.dir / "x.npy", X.nbytes)
        self.refuse(f"{RUN} x.npy y.npy", "x.npy is cut short")

    def test_an_input_that_shrinks_while_it_is_mapped(self):
        """The command maps its input, and then waits for an operand from a pipe."""
        (self.dir / "y.npy").write_bytes(KEPT)
        self.save("one.npy", np.uint16(1))
        line = [TILEPOOL, *RUN.split(), "--threads", "2", "--post", "add:-", "x.npy", "y.npy"]
        pipe = subprocess.PIPE
        with subprocess.Popen(line, cwd=self.dir, stdin=pipe, stderr=pipe) as command:
            deadline = time.monotonic() + 60
            while "x.npy" not in Path(f"/proc/{command.pid}/maps").read_text():
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.01)
            os.truncate(self.dir / "x.npy", X.nbytes // 2)
            _, message = command.communicate((self.dir / "one.npy").read_bytes(), timeout=60)
        self.assertEqual(command.returncode, 1)
        self.assertIn(b"cut short while in use", message)
        self.assertEqual((self.dir / "y.npy").read_bytes(), KEPT)
        self.assertEqual(sorted(os.listdir(self.dir)), ["one.npy", "x.npy", "y.npy"])


if __name__ == "__main__":
    unittest.main()
