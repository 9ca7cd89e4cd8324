#!/usr/bin/python3 -B
"""Plain images and volumes, with borders, footprints and weights, give what NumPy computes."""

import itertools
import unittest

import numpy as np
from command import CommandTest, sample
from numpy.lib.stride_tricks import sliding_window_view

SIZES = {"d": 5, "h": 11, "w": 19, "c": 3}
BORDERS = ("constant", "edge", "reflect", "symmetric", "wrap")
TYPES = ("?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8")


def taps(x, kernel, border, **fill):
    """The window around each element, along new last axes."""
    widths = [(size // 2, (size - 1) // 2) for size in kernel]
    return sliding_window_view(np.pad(x, widths, border, **fill), kernel)


def maximum(x, kernel, border="edge", **fill):
    return taps(x, kernel, border, **fill).max(tuple(range(x.ndim, 2 * x.ndim)))


def correlate(x, weights, border):
    return np.tensordot(taps(x.astype("float64"), weights.shape, border), weights, x.ndim)


def gaussian(sigma):
    places = np.arange(-int(4 * sigma + 0.5), int(4 * sigma + 0.5) + 1)
    weights = np.exp(-0.5 * (places / sigma) ** 2) if sigma else np.ones(1)
    return weights / weights.sum()


class Layouts(CommandTest):
    def test_each_plain_layout_in_either_order(self):
        for axes, order in itertools.product(("hw", "hwc", "chw", "dhw", "dhwc", "cdhw"), "CF"):
            with self.subTest(axes=axes, order=order):
                x = np.asarray(sample(*(SIZES[axis] for axis in axes)), order=order)
                other = sample(*x.shape, seed=1)
                self.save("other.npy", np.asarray(other, order=order))
                got = self.pool(x, f"--layout {axes} --kernel 3 --border edge --post add:other.npy")
                self.same(got, maximum(x, [1 if axis == "c" else 3 for axis in axes]) + other)

    def test_a_change_of_layout(self):
        x = sample(4, 6, 3)
        flags = "--kind none --layout hwc --out-layout"
        self.same(self.pool(x, f"{flags} chw"), np.moveaxis(x, 2, 0))
        self.same(self.pool(x, f"{flags} nhwc"), x[None])
        self.refuse(f"run {flags} hw x.npy y.npy", "no axis", "3 channels")
        self.refuse(f"run {flags} dhw x.npy y.npy", "3 spatial axes")

    def test_dims_are_those_of_the_array(self):
        self.save("x.npy", sample(9, 11, 3))
        line = "explain --layout hwc --kernel 3"
        self.assertEqual(self.succeed(f"{line} x.npy"), self.succeed(f"{line} --dims 9x11x3"))
        self.refuse(f"{line} --dims 9x11", "each axis", status=2)

    def test_arrays_that_do_not_suit_the_layout(self):
        self.save("x.npy", sample(5, 6, 7))
        self.refuse("run --layout hw --kernel 3 x.npy y.npy", "(5, 6, 7)", "2 axes")
        self.refuse("run --kernel 3x3x3 x.npy y.npy", "1 spatial axis", "dhw")


class Types(CommandTest):
    def test_minima_of_every_type_in_both_byte_orders(self):
        for code, byte_order in itertools.product(TYPES, "<>"):
            with self.subTest(code=code, byte_order=byte_order):
                x = sample(7, 40) > -1 if code == "?" else sample(7, 40, dtype=code)
                flags = "--layout hw --kind min --kernel 3 --border edge"
                got = self.pool(x.astype(byte_order + code), flags)
                self.same(got, taps(x, (3, 3), "edge").min((2, 3)))

    def test_numbers_keep_the_precision_of_the_values(self):
        flags = "--layout hw --kind none --post"
        x = sample(3, 5, dtype="f8")
        self.same(self.pool(x, f"{flags} add:0.1"), x + 0.1)
        self.same(
            self.pool(x, f"{flags} mul:1e300 --post max:1e-320"), np.maximum(x * 1e300, 1e-320)
        )
        self.same(self.pool(x, "--layout hw --weights 1e100"), x * 1e100 * 1e100)
        x = sample(3, 5, dtype="u2")
        self.same(self.pool(x, f"{flags} sub-wrap:40000"), x - np.uint16(40000))
        self.same(self.pool(x, f"{flags} gt:40000 --post not --out-type bool"), x <= 40000)
        self.refuse(f"run {flags} mul:1e300 x.npy y.npy", "1e+300", "must fit f32")
        self.refuse("run --layout hw --weights 1e100 x.npy y.npy", "1e+100", "must fit f32")
        x = 2**40 + np.arange(-3, 3).reshape(2, 3)
        self.same(self.pool(x, f"{flags} max:{2**40 + 1}"), np.maximum(x, 2**40 + 1))
        self.refuse(f"run {flags} max:{2**53 + 1} x.npy y.npy", "as a file")

    def test_generated_input(self):
        for name in ("bool", "u16", "f64", "u64"):
            self.assertIn(
                name.encode(),
                self.succeed(f"explain --layout hw --dims 8x8 --type {name} --kernel 2"),
            )


class Filters(CommandTest):
    def test_borders_keep_the_size(self):
        x = sample(6, 9, dtype="uint16")
        for border, kernel in itertools.product(BORDERS, ((4, 3), (15, 2))):
            with self.subTest(border=border, kernel=kernel):
                flags = f"--layout hw --border {border} --kernel {kernel[0]}x{kernel[1]}"
                self.same(self.pool(x, flags), maximum(x, kernel, border))
        got = self.pool(x, "--layout hw --kernel 3 --border constant --border-value 60000")
        self.same(got, maximum(x, (3, 3), "constant", constant_values=60000))

    def test_a_border_fills_given_pads(self):
        x = sample(4, 5)
        got = self.pool(x, "--layout hw --kernel 1 --pad-begin 2x0 --pad-end 1x3 --border wrap")
        self.same(got, np.pad(x, ((2, 1), (0, 3)), "wrap"))

    def test_named_footprints(self):
        for axes in ("hw", "dhw"):
            x = sample(*(SIZES[axis] for axis in axes))
            offsets = np.abs(np.indices((7,) * x.ndim) - 3)
            for name, mask in {
                "disk" if axes == "hw" else "ball": (offsets**2).sum(0) <= 9,
                "diamond": offsets.sum(0) <= 3,
                "cross": (offsets > 0).sum(0) <= 1,
            }.items():
                with self.subTest(axes=axes, name=name):
                    flags = f"--layout {axes} --footprint {name} --kernel 7 --border reflect"
                    self.same(
                        self.pool(x, flags), taps(x, mask.shape, "reflect")[..., mask].max(-1)
                    )

    def test_a_footprint_from_a_file(self):
        x, mask = sample(8, 20, dtype="uint8"), np.array([[1, 0, 0], [1, 1, 0]], bool)
        for stored in (mask, np.asfortranarray(mask.astype("int64")), mask * -1.0):
            self.save("mask.npy", stored)
            got = self.pool(x, "--layout hw --kind min --footprint mask.npy --border edge")
            self.same(got, taps(x, mask.shape, "edge")[..., mask].min(-1))

    def test_listed_weights_go_along_each_axis(self):
        x, row = sample(9, 21), np.array([-0.25, 0.5, 1])
        want = correlate(x, np.outer(row, row), "reflect")
        flags = "--layout hw --weights -0.25,0.5,1 --border reflect"
        self.close(self.pool(x, flags), want)
        self.close(self.pool(x, f"{flags} --stride 2"), want[::2, ::2])
        self.close(self.pool(x, "--layout hw --weights -0.25,0.5,1"), want[1:-1, 1:-1])

    def test_a_long_list_of_weights(self):
        x, row = sample(1, 1, 400, dtype="uint8").astype("float32"), np.arange(300) % 7
        got = self.pool(x, f"--weights {','.join(map(str, row))}")
        self.same(got, np.correlate(x[0, 0], row)[None, None].astype("float32"))

    def test_weights_from_a_file(self):
        x, weights = sample(9, 21, 3), sample(3, 2, 5, dtype="float64") / 4
        flags = "--layout hwc --weights weights.npy --border wrap"
        for stored, of_channels in ((weights, weights), (weights[0], [weights[0]] * 3)):
            self.save("weights.npy", stored)
            want = [correlate(x[..., c], of_channels[c], "wrap") for c in range(3)]
            self.close(self.pool(x, flags), np.stack(want, -1))

    def test_a_gaussian_is_rounded_once(self):
        x = sample(5, 11, 19, dtype="uint8")
        weights = np.einsum("i,j,k", gaussian(0), gaussian(1.5), gaussian(1))
        want = correlate(x, weights, "symmetric")
        got = self.pool(x, "--layout dhw --sigma 0x1.5x1")
        self.assertEqual(got.dtype, np.uint8)
        self.assertLess(np.abs(got - want).max(), 0.501)
        exact = self.pool(x.astype("float64"), "--layout dhw --sigma 0x1.5x1")
        np.testing.assert_allclose(exact, want, rtol=1e-13)

    def test_flags_that_contradict_each_other(self):
        self.save("x.npy", sample(5, 5))
        for flags, cause in {
            "--kernel 3 --border mirror": "reflect, symmetric",
            "--kernel 3 --border-value 1": "--border constant",
            "--kernel 3 --border constant --border-value one": "not a number",
            "--kernel 4 --footprint disk": "odd",
            "--kernel 3 --footprint disc": "no shape's name",
            "--footprint disk": "--kernel is missing",
            "--kernel 3 --footprint disk --kind sum": "max or min",
            "--sigma 1 --weights 1,1": "not both",
            "--sigma 1 --kind max": "--kind does not apply",
            "--sigma -1": "length",
            "--sigma 1e30": "too large",
            "--weights 1,1 --kernel 2": "--kernel does not apply",
            "--weights 1,1 --window global": "global",
        }.items():
            with self.subTest(flags):
                self.refuse(f"run --layout hw {flags} x.npy y.npy", cause, status=2)

    def test_files_that_do_not_suit_the_input(self):
        self.save("x.npy", sample(5, 5))
        self.save("row.npy", np.ones(3))
        self.save("zeros.npy", np.zeros((3, 3)))
        for flags, cause in {
            "--footprint row.npy": "2 axes",
            "--weights row.npy": "2 axes",
            "--footprint zeros.npy": "footprint",
            "--weights missing.npy": "missing.npy",
            "--sigma 1x1x1": "2 spatial axes",
        }.items():
            with self.subTest(flags):
                self.refuse(f"run --layout hw {flags} x.npy y.npy", cause)


if __name__ == "__main__":
    unittest.main()
