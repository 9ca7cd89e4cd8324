#!/usr/bin/python3 -B
"""An output file is replaced whole, or left alone."""

import io
import os
import resource
import unittest

import numpy as np
from command import KEPT, CommandTest, sample
from expected import max_pool

X = sample(2, 3, 20, 20)
Y = max_pool(X, 2)
RUN = "run --kernel 2 x.npy"


class Output(CommandTest):
    def setUp(self):
        super().setUp()
        self.save("x.npy", X)

    def test_over_its_own_input(self):
        self.succeed(f"{RUN} x.npy")
        self.same(self.load("x.npy"), Y)
        self.assertEqual(os.listdir(self.dir), ["x.npy"])

    def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(self):
        for umask in (0o027, 0o077):
            self.succeed(f"{RUN} y.npy", umask=umask)
            self.assertEqual((self.dir / "y.npy").stat().st_mode & 0o777, 0o640)

    def test_odd_names(self):
        for name in ("é %s.npy", "-y.npy", "n" * 255):
            self.succeed([*RUN.split(), "--", name])
            self.same(self.load(name), Y)

    def test_a_link_stays_a_link(self):
        (self.dir / "link.npy").symlink_to("target.npy")
        self.refuse(f"{RUN} link.npy", "link to nothing")
        (self.dir / "target.npy").write_bytes(KEPT)
        self.succeed(f"{RUN} link.npy")
        self.assertTrue((self.dir / "link.npy").is_symlink())
        self.same(self.load("target.npy"), Y)

    def test_standard_output_by_name(self):
        (self.dir / "stdout").symlink_to("/proc/self/fd/1")  # as /dev/stdout is
        piped = self.succeed(f"{RUN} stdout")
        self.same(np.load(io.BytesIO(piped)), Y)
        (self.dir / "log").write_bytes(KEPT)
        with open(self.dir / "log", "ab") as log:
            self.succeed(f"{RUN} stdout", stdout=log)
        self.assertEqual((self.dir / "log").read_bytes(), KEPT + piped)

    def test_a_named_pipe(self):
        os.mkfifo(self.dir / "pipe")
        with open(os.open(self.dir / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
            self.succeed(f"{RUN} pipe")
            self.same(np.load(io.BytesIO(pipe.read())), Y)

    def test_a_write_that_fails_midway(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        for name in ("y.npy", "x.npy", "new.npy"):
            self.refuse(f"{RUN} {name}", f"cannot write {name}", "too large", preexec_fn=limit)

    def test_places_that_cannot_hold_a_file(self):
        self.refuse(f"{RUN} missing/y.npy", "missing/y.npy", "No such file")
        self.refuse(f"{RUN} y.npy/y.npy", "Not a directory")
        self.refuse(f"{RUN} .", "Is a directory")

    def test_unwritable_standard_output(self):
        with open(self.dir / "x.npy", "rb") as read_only:
            for line in (f"{RUN} -", "info"):
                self.refuse(line, "cannot write standard output", stdout=read_only)


if __name__ == "__main__":
    unittest.main()
