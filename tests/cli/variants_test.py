#!/usr/bin/python3 -B
"""The other types, window rules and ops."""

import math
import unittest

import numpy as np
from command import CommandTest, sample
from expected import max_pool, sum_pool


class Types(CommandTest):
    def test_max_keeps_the_type_in_any_order(self):
        for dtype in ("float16", "int32", "int8", "uint8"):
            with self.subTest(dtype):
                x = sample(2, 3, 7, 9, dtype=dtype)
                for saved in (x, np.asfortranarray(x), x.astype(x.dtype.newbyteorder(">"))):
                    self.same(self.pool(saved, "--kernel 3 --pad 1"), max_pool(x, 3, 1, 1, 1, 1))

    def test_pool_type_comes_before_the_post_ops_and_out_type_after(self):
        x = sample(1, 3, 8, 8, dtype="uint8")
        mean = sum_pool(x, 2) / 4
        flags = "--kind avg-include-pad --kernel 2"
        self.same(self.pool(x, flags), mean.round().astype("uint8"))
        self.same(self.pool(x, f"{flags} --pool-type f32"), mean.astype("float32"))
        got = self.pool(x, f"{flags} --pool-type f32 --post mul:4 --out-type s32")
        self.same(got, (mean * 4).astype("int32"))

    def test_a_whole_scalar_beside_int32_is_exact(self):
        x = np.int32([[[2**24 + 1, 2**30 + 1]]])
        self.same(self.pool(x, "--kernel 1 --post add:16777217"), x + np.int32(2**24 + 1))

    def test_a_type_that_numpy_lacks_is_not_saved(self):
        self.save("x.npy", sample(1, 2, 4))
        self.refuse("run --kernel 2 --pool-type bf16 x.npy y.npy", "bf16", "--out-type f32")

    def test_every_type_can_be_generated(self):
        for name in ("bf16", "f16", "f8_e4m3", "f8_e5m2", "s32", "s8", "u8"):
            printed = self.succeed(f"run --dims 1x3x9x9 --kernel 3 --type {name}")
            self.assertIn(name, printed.decode())


class Windows(CommandTest):
    def test_same(self):
        x = sample(1, 2, 7, 7)
        self.same(self.pool(x, "--kernel 2 --window same-upper"), max_pool(x, 2, end=1))
        self.same(self.pool(x, "--kernel 2 --window same-lower"), max_pool(x, 2, begin=1))

    def test_global(self):
        x = sample(2, 3, 5, 7)
        self.same(self.pool(x, "--window global"), x.max((2, 3), keepdims=True))

    def test_adaptive(self):
        x = sample(2, 3, 6, 12)
        self.same(self.pool(x, "--window adaptive --output-size 3x4"), max_pool(x, (2, 3), (2, 3)))

    def test_divisor(self):
        x = sample(2, 3, 9)
        self.close(
            self.pool(x, "--kind avg-include-pad --kernel 3 --divisor 5"), sum_pool(x, 3) / 5
        )

    def test_lp(self):
        x = sample(2, 3, 9)
        self.close(self.pool(x, "--kind lp --kernel 3"), sum_pool(x**2, 3) ** 0.5)
        self.close(self.pool(x, "--kind lp --p 3 --kernel 3"), sum_pool(abs(x) ** 3, 3) ** (1 / 3))

    def test_min_sum_and_an_infinite_p(self):
        x = np.array([[[1, -4, 2, np.nan, 3, 5]]], np.float32)
        pairs = "--kernel 2 --stride 2"
        for flags, expected in {
            "--kind min --nan ignore": [-4, 2, 3],
            "--kind sum --nan ignore": [-3, 2, 8],
            "--kind sum --nan ignore --min-count 2": [-3, np.nan, 8],
            "--kind lp --p inf": [4, np.nan, 5],
        }.items():
            np.testing.assert_array_equal(self.pool(x, f"{flags} {pairs}"), [[expected]])


class Ops(CommandTest):
    def test_eltwise(self):
        x = sample(2, 3, 40) * 2
        y = x.astype("float64")
        softplus = np.log1p(np.exp(y))
        for op, want in {
            "square": y * y,
            "abs --post sqrt": abs(y) ** 0.5,
            "exp": np.exp(y),
            "abs --post log": np.log(abs(y)),
            "pow:3": y**3,
            "elu": np.where(y > 0, y, np.expm1(y)),
            "elu:2": np.where(y > 0, y, 2 * np.expm1(y)),
            "softplus": softplus,
            "gelu-erf": y / 2 * (1 + np.vectorize(math.erf)(y / 2**0.5)),
            "gelu-tanh": y / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (y + 0.044715 * y**3))),
            "swish": y / (1 + np.exp(-y)),
            "swish:2": y / (1 + np.exp(-2 * y)),
            "mish": y * np.tanh(softplus),
            "hardsigmoid": (y / 6 + 0.5).clip(0, 1),
            "hardsigmoid:0.25,0.75": (y / 4 + 0.75).clip(0, 1),
            "hardswish": y * (y / 6 + 0.5).clip(0, 1),
            "round": y.round(),
        }.items():
            with self.subTest(op):
                self.close(self.pool(x, f"--kind none --post {op}"), want)

    def test_comparisons(self):
        x = np.float32([[[0, 1, 2]]])
        wanted = {"eq": x == 1, "ne": x != 1, "lt": x < 1, "le": x <= 1, "gt": x > 1, "ge": x >= 1}
        for op, want in wanted.items():
            with self.subTest(op):
                self.same(self.pool(x, f"--kind none --post {op}:1"), want.astype("float32"))


if __name__ == "__main__":
    unittest.main()
