#!/usr/bin/python3 -B
"""Files as NumPy saves them give the same result as a clean one, or a message with the cause."""

import gzip
import io
import itertools
import pickle
import unittest

import numpy as np
from command import CommandTest, sample
from expected import max_pool, to_layout

X = sample(2, 3, 5, 7)
RUN = "run --kernel 2 x.npy y.npy"


def saved(values, save=np.save):
    file = io.BytesIO()
    save(file, values)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


class Accepted(CommandTest):
    def test_every_version_order_and_byte_order(self):
        for major, order, dtype in itertools.product((1, 2, 3), "CF", ("<f4", ">f4")):
            with self.subTest(major=major, order=order, dtype=dtype):
                with open(self.dir / "x.npy", "wb") as file:
                    np.lib.format.write_array(file, X.astype(dtype, order), (major, 0))
                self.succeed(RUN)
                self.same(self.load("y.npy"), max_pool(X, 2))

    def test_fortran_order_in_every_layout(self):
        x = sample(2, 16, 3, 4, 5)
        for layout in ("ncsp", "nspc", "blocked8", "blocked16"):
            got = self.pool(
                np.asfortranarray(to_layout(x, layout)), f"--kernel 2 --layout {layout}"
            )
            self.same(got, to_layout(max_pool(x, 2), layout))

    def test_empty_arrays(self):
        for n, c in ((0, 3), (2, 0)):
            self.same(self.pool(sample(n, c, 5, 7), "--kernel 2"), sample(n, c, 4, 6))

    def test_headers_of_other_writers(self):
        for text in (
            "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L, 5L, 7L), }  \n",
            '{"shape":(2,3,5,7,),"fortran_order":False,"descr":"=f4"}',
        ):
            (self.dir / "x.npy").write_bytes(with_header(text, X.tobytes()))
            self.succeed(RUN)
            self.same(self.load("y.npy"), max_pool(X, 2))

    def test_a_pipe(self):
        self.assertEqual(self.succeed("run --kernel 2 - -", input=saved(X)), saved(max_pool(X, 2)))


class Refused(CommandTest):
    def refuse_file(self, contents, *words):
        (self.dir / "x.npy").write_bytes(contents)
        return self.refuse(RUN, "x.npy", *words)

    def test_other_types(self):
        for dtype, words in {
            "longdouble": ("extended floats", "astype('float64')"),
            "complex64": ("complex",),
            "object": ("Python objects",),
            "V2": ("bfloat16",),
            "U3": ("not numbers",),
            "datetime64[ns]": ("not numbers",),
            "f4,i4": ("structured",),
        }.items():
            with self.subTest(dtype):
                self.refuse_file(saved(np.zeros((1, 1, 4), dtype)), *words)
        self.refuse_file(saved(np.zeros((1, 1, 4), "u1")).replace(b"|u1", b"<f1"), "float8")

    def test_other_formats(self):
        self.refuse_file(saved(X, np.savez), ".npz", "numpy.save")
        self.refuse_file(saved(X, np.savez_compressed), ".npz")
        self.refuse_file(gzip.compress(saved(X)), "gunzip")
        self.refuse_file(pickle.dumps(X), "pickle")
        self.refuse_file(saved(X[0, 0], np.savetxt), "not a .npy file")
        self.refuse_file(b"", "empty")
        self.refuse_file(saved(X).replace(b"NUMPY\x01", b"NUMPY\x04"), "version 4.0")

    def test_truncated(self):
        whole = saved(X)
        for length in (6, 7, 8, 9, 10, 60, 127, 128, 129, len(whole) - 1):
            self.refuse_file(whole[:length], "cut short")
            self.refuse("run --kernel 2 - y.npy", "cut short", input=whole[:length])

    def test_two_arrays_in_one_file(self):
        self.refuse_file(saved(X) + saved(X), "one array")

    def test_damaged_headers(self):
        start = "{'descr': '<f4', 'fortran_order': False, "
        for text, cause in {
            "": "damaged header",
            "{'descr": "damaged header",
            "{'descr': '" + "f" * 99 + "'}": "damaged header",
            "{'fortran_order': 0}": "True or False",
            start + "}": "no shape",
            start + "'size': 3}": "descr, fortran_order or shape",
            start + "'shape': (1, 1, -4)}": "a size",
            start + "'shape': (1, 1 4)}": "a comma",
            start + "'shape': (1, 1, 4)} x": "its end",
            start + f"'shape': (1, 1, {2**63})}}": "a size",
            start + f"'shape': {(1,) * 65}}}": "fewer axes",
            start + f"'shape': (1, {2**40}, {2**40})}}": "overflows",
            start + f"'shape': (1, 1, {2**50})}}": "cut short",
        }.items():
            with self.subTest(text):
                self.refuse_file(with_header(text), cause)
        self.refuse_file(b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "damaged header")

    def test_control_characters_do_not_reach_the_terminal(self):
        self.assertNotIn("\x1b", self.refuse_file(with_header("{\x1b[2J"), "[2J"))

    def test_wrong_rank(self):
        for shape in ((), (7,), (5, 7)):
            self.refuse_file(saved(sample(*shape)), f"shape {shape}", "--layout hw")
        self.refuse_file(saved(sample(1, 1, 1, 2, 2, 2)), "reshape")

    def test_the_layout_of_an_image_never_means_three_axes(self):
        image = sample(48, 64, 3)
        for name, general in ("nhwc", "nspc"), ("NHWC", "nspc"), ("nchw", "ncsp"):
            for flag in "--layout", "--out-layout":
                self.save("x.npy", image)
                self.refuse(f"{RUN} {flag} {name}", "x.npy", "x[None]", f"{flag} {general}")
                self.refuse(f"explain --kernel 2 --dims 3x48x64 {flag} {name}", "--dims 1xCxHxW")
        flags = "--kernel 2 --stride 2 --layout"
        self.assertEqual(self.pool(image[None], f"{flags} nhwc").shape, (1, 24, 32, 3))
        self.assertEqual(self.pool(image, f"{flags} nhwc --layout nspc").shape, (48, 32, 3))

    def test_blocks_that_do_not_fit(self):
        self.save("x.npy", sample(1, 2, 5, 8))
        self.refuse(f"{RUN} --layout blocked16", "(1, 2, 5, 8)", "--policy")
        for channels in (8, 17):
            self.refuse(f"{RUN} --layout blocked8 --channels {channels}", "--channels", "2 blocks")

    def test_no_such_file(self):
        self.refuse(RUN, "x.npy", "No such file")
        self.refuse("run --kernel 2 . y.npy", "Is a directory")


if __name__ == "__main__":
    unittest.main()
