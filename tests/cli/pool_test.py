#!/usr/bin/python3 -B
"""Windows, layouts and post-ops give what NumPy computes."""

import itertools
import unittest

import numpy as np
from command import CommandTest, sample
from expected import max_pool, sum_pool, to_layout

LAYOUTS = ("ncsp", "nspc", "blocked8", "blocked16")


class Windows(CommandTest):
    def test_max_in_each_rank(self):
        for shape in ((2, 3, 17), (2, 3, 9, 17), (2, 3, 5, 9, 17)):
            x = sample(*shape)
            self.same(self.pool(x, "--kernel 3 --stride 2 --pad 1"), max_pool(x, 3, 2, 1, 1, 1))

    def test_each_axis_has_its_own_numbers(self):
        x = sample(2, 3, 14, 23)
        flags = "--kernel 2x3 --stride 3,2 --dilation 2x3 --pad-begin 1x0 --pad-end 0x2"
        self.same(self.pool(x, flags), max_pool(x, (2, 3), (3, 2), (2, 3), (1, 0), (0, 2)))

    def test_ceil_adds_the_partial_window(self):
        x = sample(1, 2, 7, 7)
        self.same(self.pool(x, "--kernel 2 --stride 2 --ceil"), max_pool(x, 2, 2, end=1))

    def test_negative_end_pad_shortens(self):
        x = sample(1, 2, 9)
        self.same(self.pool(x, "--kernel 2 --pad-end -3"), max_pool(x, 2)[..., :-3])

    def test_averages(self):
        x = sample(2, 3, 8, 9)
        sums, taps = (sum_pool(values, 3, begin=1, end=1) for values in (x, np.ones_like(x)))
        self.close(self.pool(x, "--kind avg-include-pad --kernel 3 --pad 1"), sums / 9)
        self.close(self.pool(x, "--kind avg-exclude-pad --kernel 3 --pad 1"), sums / taps)

    def test_nan_rules(self):
        x = np.float32([[[1, np.nan, 3, 2]]])
        flags = "--kernel 2 --stride 2"
        self.same(self.pool(x, flags), np.float32([[[np.nan, 3]]]))
        self.same(self.pool(x, f"{flags} --nan ignore"), np.float32([[[1, 3]]]))
        for kind in "avg-include-pad", "avg-exclude-pad":
            self.same(self.pool(x, f"{flags} --kind {kind} --nan ignore"), np.float32([[[1, 2.5]]]))
        self.refuse(f"run {flags} --kind lp --nan ignore x.npy y.npy", "--nan", "lp", status=2)


class Layouts(CommandTest):
    def test_any_in_and_any_out_with_a_channel_tail(self):
        x = sample(2, 19, 6, 7)
        for source, result in itertools.product(LAYOUTS, LAYOUTS):
            with self.subTest(source=source, result=result):
                flags = f"--kernel 3 --layout {source} --out-layout {result}"
                flags += " --channels 19" if "blocked" in source else ""
                got = self.pool(to_layout(x, source, padding=np.nan), flags)
                self.same(got, to_layout(max_pool(x, 3), result))

    def test_the_output_keeps_the_input_layout(self):
        x = sample(1, 32, 4, 5, 6)
        for layout in (*LAYOUTS, "nchw", "nhwc"):
            got = self.pool(to_layout(x, layout), f"--kernel 2 --layout {layout}")
            self.same(got, to_layout(max_pool(x, 2), layout))

    def test_layout_change_alone(self):
        x = sample(2, 11, 5, 6)
        self.same(self.pool(x, "--kind none --out-layout blocked8"), to_layout(x, "blocked8"))

    def test_plan_flags_do_not_change_a_max(self):
        x = sample(2, 19, 12, 13)
        policies = (f"--policy {name}" for name in ("auto", "blocked8", "blocked16", "as-given"))
        for flag in (*policies, "--isa portable", "--threads 3", "--no-fusion", "--tile-bytes 999"):
            with self.subTest(flag):
                self.same(self.pool(x, f"--kernel 3 --post abs {flag}"), abs(max_pool(x, 3)))

    def test_no_jit_gives_the_same_bits(self):
        x = sample(2, 19, 12, 70)
        flags = "--kind avg-exclude-pad --kernel 3 --pad 1 --post tanh --post mul:3"
        self.assertEqual(self.pool(x, f"{flags} --no-jit").tobytes(), self.pool(x, flags).tobytes())


class PostOps(CommandTest):
    def test_eltwise(self):
        x = sample(2, 3, 8, 8)
        y = max_pool(x, 2).astype("float64")
        for op, want in {
            "relu": np.maximum(y, 0),
            "relu:0.25": np.where(y > 0, y, y / 4),
            "linear:2,-3": 2 * y - 3,
            "clip:-0.5,1": y.clip(-0.5, 1),
            "clip:-inf,1": y.clip(None, 1),
            "tanh": np.tanh(y),
            "sigmoid": 1 / (1 + np.exp(-y)),
        }.items():
            with self.subTest(op):
                self.close(self.pool(x, f"--kernel 2 --post {op}"), want)

    def test_a_zero_is_not_taken_for_the_default(self):
        x = sample(1, 2, 8)
        for op, want in {
            "swish:0": x / 2,
            "hardsigmoid:0,0": x * 0,
            "hardswish:0,0": x * 0,
        }.items():
            with self.subTest(op):
                self.same(self.pool(x, f"--kind none --post {op}"), want)

    def test_unsigned_values_are_not_negated(self):
        x, flags = np.uint8([[[10, 20, 30, 200]]]), "--kernel 2 --stride 2"
        self.same(self.pool(x, f"{flags} --post linear:-1,255"), np.uint8([[[235, 55]]]))
        for op in "mul:-1", "div:-1", "linear:-1,0":
            self.refuse(f"run {flags} --post {op} x.npy y.npy", "negates u8", "--pool-type s32")
            self.same(
                self.pool(x, f"{flags} --pool-type s32 --post {op}"), np.int32([[[-20, -200]]])
            )

    def test_binary_with_a_scalar(self):
        x = sample(2, 3, 8, 8)
        y = max_pool(x, 2)
        ops = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
        for name, op in {**ops, "max": np.maximum, "min": np.minimum}.items():
            with self.subTest(name):
                self.same(self.pool(x, f"--kernel 2 --post {name}:1.5"), op(y, np.float32(1.5)))

    def test_a_chain_runs_in_order_and_a_vector_is_one_value_a_channel(self):
        x, bias = sample(2, 5, 6, 6), sample(5, seed=1)  # the result is 5 wide too
        self.save("bias.npy", bias)
        want = np.maximum(max_pool(x, 2) * 2 - bias[:, None, None], 0)
        for layout in ("ncsp", "nspc"):
            flags = f"--layout {layout} --kernel 2 --post mul:2 --post sub:bias.npy --post relu"
            self.same(self.pool(to_layout(x, layout), flags), to_layout(want, layout))

    def test_an_operand_has_the_axes_of_the_input(self):
        x = sample(2, 8, 5, 7)
        shapes = ((2, 8, 4, 6), (1, 8, 1, 1), (2, 1, 4, 1))
        for shape, layout in itertools.product(shapes, ("ncsp", "nspc", "blocked8")):
            with self.subTest(shape=shape, layout=layout):
                other = sample(*shape, seed=1)
                self.save("other.npy", to_layout(other, "nspc") if layout == "nspc" else other)
                flags = f"--layout {layout} --kernel 2 --post add:other.npy"
                got = self.pool(to_layout(x, layout), flags)
                self.same(got, to_layout(max_pool(x, 2) + other, layout))

    def test_an_operand_with_no_axes(self):
        x = sample(1, 2, 4)
        self.save("half.npy", np.float32(0.5))
        self.same(self.pool(x, "--kernel 2 --post mul:half.npy"), max_pool(x, 2) / 2)

    def test_an_operand_that_does_not_broadcast(self):
        self.save("x.npy", sample(2, 3, 5, 5))
        for shape in ((4,), (4, 4), (2, 3, 5, 5)):
            self.save("other.npy", sample(*shape))
            line = "run --kernel 2 --post add:other.npy x.npy y.npy"
            self.refuse(line, f"other.npy has shape {shape}", "(3,) or (2, 3, 4, 4)")


if __name__ == "__main__":
    unittest.main()
