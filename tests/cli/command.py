"""Runs the tilepool command in a scratch directory."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

TILEPOOL = os.path.abspath("tools/cli/tilepool")
KEPT = b"an earlier result"


def sample(*shape, dtype="float32", seed=0):
    random = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return random.standard_normal(shape).astype(dtype)


class CommandTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR"))
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)

    def start(self, line, **how):
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **how}
        words = line.split() if isinstance(line, str) else line
        return subprocess.run([TILEPOOL, *words], cwd=self.dir, timeout=120, **how)

    def succeed(self, line, **how):
        done = self.start(line, **how)
        self.assertEqual((done.returncode, done.stderr), (0, b""), line)
        return done.stdout

    def save(self, name, values):
        np.save(self.dir / name, values)

    def load(self, name):
        return np.load(self.dir / name)

    def pool(self, values, flags):
        self.save("x.npy", values)
        self.assertEqual(self.succeed(f"run {flags} x.npy y.npy"), b"")
        return self.load("y.npy")

    def refuse(self, line, *words, status=1, **how):
        """The command must fail, say these words, and change no file, y.npy included."""
        (self.dir / "y.npy").write_bytes(KEPT)
        before = self.snapshot()
        done = self.start(line, **how)
        message = done.stderr.decode()
        self.assertEqual(done.returncode, status, message)
        self.assertFalse(done.stdout)
        for word in ("tilepool: ", *words):
            self.assertIn(word, message)
        self.assertEqual(self.snapshot(), before)
        return message

    def snapshot(self):
        return {path: path.is_file() and path.read_bytes() for path in self.dir.rglob("*")}

    def same(self, got, want):
        self.assertEqual((got.dtype, got.shape), (want.dtype, want.shape))
        np.testing.assert_array_equal(got, want)

    def close(self, got, want):
        self.assertEqual((got.dtype, got.shape), (np.float32, want.shape))
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)
