"""Ops that move elements or work along axes, against NumPy and PyTorch."""

import numpy as np
import onnx
import pytest
import torch
from ml_dtypes import bfloat16, float8_e5m2
from onnx_models import assert_close, assert_same, floats, model, normal, one_node, run

import tilepool.onnx

TYPES = [np.float32, np.float64, bfloat16, np.bool_, np.int8, np.uint16, np.int64, np.uint64]
SUMMED = [np.int32, np.uint32, np.int64, np.uint64]


def sample(dtype, *shape):
    if np.dtype(dtype).kind not in "iu":
        return normal(*shape) > 0 if dtype is np.bool_ else normal(*shape, dtype=dtype)
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)


def pads_of(widths):
    return np.array(widths, np.int64).T.ravel()


WIDTHS = [
    [(2, 9)],
    [(1, 0), (0, 2)],
    [(0, 0), (2, 1), (0, 0)],
    [(1, 1), (-1, 2), (3, -2)],
    [(0, 0), (0, 0), (-1, 7), (2, 0)],
    [(0, 0), (1, 2), (2, 1), (0, 0)],
    [(1, 0), (0, 1), (1, 1), (-2, 0), (2, 2)],
]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_crops_and_then_pads(mode, dtype):
    for widths in WIDTHS:
        x = sample(dtype, *(3, 4, 5, 4, 3)[: len(widths)])
        fill = x.flat[1]
        kept = x[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in widths)]
        options = {"constant_values": np.array(fill)} if mode == "constant" else {}
        wanted = np.pad(kept, np.maximum(widths, 0), mode, **options)
        for constants in [], [1, 2]:
            got = run("Pad", x, pads_of(widths), fill, mode=mode, constants=constants)
            assert_same(got, wanted)


def test_pad_in_other_forms():
    x, two = normal(2, 3, 4), np.float32(2)
    wanted = np.pad(x, [(1, 0), (0, 0), (0, 2)], constant_values=2)
    assert_same(run("Pad", x, [0, 1, 2, 0], two, np.int32([-1, 0])), wanted)
    assert_same(run("Pad", x, opset=2, pads=[1, 0, 0, 0, 0, 2], value=2.0), wanted)
    assert_same(run("Pad", x, opset=1, paddings=[1, 0, 0, 0, 0, 2], value=2.0), wanted)
    assert_same(run("Pad", floats(1, 1, 1), [-5, 4], two), floats(2, 2))
    assert_same(run("Pad", floats(), [1, 1], two), floats(2, 2))
    assert_same(run("Pad", floats(1, 1), [-1, -1], mode="edge"), floats())


def test_a_zero_pad_is_not_a_max_pools_own_padding():
    text = """(float[2, 3, 6, 6] x) => (float[2, 3, 6, 6] y) {
        padded = Pad(x, pads)
        y = MaxPool<kernel_shape = [3, 3]>(padded)
    }"""
    x = -1 - np.abs(normal(2, 3, 6, 6))
    [y] = tilepool.onnx.run_model(model(text, pads=[0, 0, 1, 1] * 2), x)
    own = run("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)
    assert (own < 0).all()
    assert_same(y, np.pad(own[..., 1:-1, 1:-1], [(0, 0), (0, 0), (1, 1), (1, 1)]))


@pytest.mark.parametrize(
    "body",
    [
        "a = Transpose<perm = [0, 3, 1, 2]>(x) b = MaxPool<{window}>(a)",
        "r = Relu(x) a = Transpose<perm = [0, 3, 1, 2]>(r) p = MaxPool<{window}>(a) b = Abs(p)",
        "p = Pad(x, pads) a = Transpose<perm = [0, 3, 1, 2]>(p) b = MaxPool<{window}>(a)",
    ],
)
def test_transposes_around_a_pool_cost_nothing(body):
    """The plan is that of the same ops on a channels-last array, with no Transpose."""
    head = "(float[N, ?, ?, ?] x) => (float[N, ?, ?, ?] y)"
    body = body.format(window="kernel_shape = [3, 3], strides = [2, 2]")
    text = f"{head} {{ {body} y = Transpose<perm = [0, 2, 3, 1]>(b) }}"
    plain = text.replace("Transpose<perm = [0, 3, 1, 2]>", "Identity")
    plain = plain.replace("Transpose<perm = [0, 2, 3, 1]>", "Identity")
    around = tilepool.onnx.prepare(model(text, pads=[0, 1, 1, 0] * 2))
    without = tilepool.onnx.prepare(model(plain, pads=[0, 0, 1, 1] * 2))
    x = normal(2, 20, 24, 16)
    viewed = x.transpose(0, 3, 1, 2)
    assert_same(around.run(x).y, without.run(viewed).y.transpose(0, 2, 3, 1))
    assert around.run(x).y.flags.c_contiguous
    explained = around.explain(x)
    assert "plan: 1 stage" in explained
    assert explained.splitlines()[1] == without.explain(viewed).splitlines()[1]  # of memory
    assert "copy" not in explained and "reorder" not in explained


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Min"])
def test_reductions_in_each_version(op, dtype):
    x, function = normal(3, 4, 5, 6, dtype=dtype), getattr(np, op.lower())
    tolerance = {np.float16: 1e-3, np.float32: 1e-5, np.float64: 1e-14}[dtype]
    for axes, keepdims in ([1], 1), ([-1, 0], 0), ([2, 3], 0), (None, 0), (None, 1):
        wanted = function(x.astype(np.float64), axes and tuple(axes), keepdims=bool(keepdims))
        for got in (
            run(f"Reduce{op}", x, opset=11, axes=axes, keepdims=keepdims),
            run(f"Reduce{op}", x, axes, keepdims=keepdims),
        ):
            assert_close(got, wanted.astype(dtype), tolerance)
    none = np.array([], np.int64)
    assert_same(run(f"Reduce{op}", x, none, noop_with_empty_axes=1), x)
    assert run(f"Reduce{op}", x, none).shape == (1, 1, 1, 1)
    assert_same(run(f"Reduce{op}", x.flat[0]), x.flat[0])


@pytest.mark.parametrize("dtype", SUMMED)
def test_integer_sums_and_means_are_exact(dtype):
    x = sample(dtype, 40, 7) // dtype(7)
    top = np.iinfo(dtype).max
    x[0], x[1] = [top - 6, *[1] * 6], [top // 2 + 1, top // 2 + 1, *[0] * 5]
    x[1, 2] = -1 if x.dtype.kind == "i" else 0
    x[1, 1] -= x.dtype.kind == "u"
    sums = x.astype(object).sum(1)
    assert_same(run("ReduceSum", x, [1], keepdims=0), sums.astype(dtype))
    means = [abs(each) // 7 * (1 if each > 0 else -1) for each in sums]
    assert_same(run("ReduceMean", x, [1], keepdims=0), np.array(means, dtype))


def test_reductions_of_no_elements():
    for dtype, wanted in (
        (np.float32, [0, np.nan, -np.inf, np.inf]),
        ("i4", [0, 0, -(2**31), 2**31 - 1]),
    ):
        for op, number in zip(["Sum", "Mean", "Max", "Min"], wanted, strict=True):
            got = run(f"Reduce{op}", np.empty((2, 3, 0), dtype), [2], keepdims=0)
            assert_same(got, np.full((2, 3), number, dtype))
    assert_same(run("ReduceMin", np.empty(0, bool)), [True])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8, np.int64])
@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
def test_places_of_extremes_with_ties(op, dtype):
    x, function = np.abs(normal(3, 7, 4, 9) * 2).round().astype(dtype), getattr(np, op.lower())
    for axis, size in enumerate(x.shape):
        assert_same(run(op, x, axis=axis, keepdims=0), function(x, axis))
        last = size - 1 - function(np.flip(x, axis), axis, keepdims=True)
        assert_same(run(op, x, axis=axis, select_last_index=1), last)


@pytest.mark.parametrize("dtype", [*TYPES, float8_e5m2])
@pytest.mark.parametrize("constants", [[], [0]])
def test_moves(dtype, constants):
    x = sample(dtype, 3, 1, 5, 7)

    def moved(op, *inputs, **options):
        return run(op, x, *inputs, constants=constants, **options)

    assert_same(moved("Transpose"), x.T)
    assert_same(moved("Reshape", [0, -1, 7]), x.reshape(3, 5, 7))
    assert_same(moved("Flatten", axis=-1), x.reshape(15, 7))
    assert_same(moved("Squeeze"), x[:, 0])
    assert_same(moved("Unsqueeze", [-2]), x[..., None, :])
    if dtype is not float8_e5m2:
        assert_same(
            moved("Slice", [9, 1, -2], [-9, 9, 0], [0, 2, 3], [-1, 2, -3]),
            x[::-1, :, 1::2, -2:0:-3],
        )
        assert_same(moved("Slice", [2], [2], [2]), x[:, :, 2:2])
        assert_same(moved("Gather", [[1, 2], [-1, 0]], axis=3), x[..., [[1, 2], [-1, 0]]])
        assert_same(moved("Gather", np.int32(-1)), x[-1])
        assert_same(moved("Expand", [2, 1, 4, 1, 1]), np.broadcast_to(x, (2, 3, 4, 5, 7)))
        assert_same(moved("Tile", [2, 1, 1, 3]), np.tile(x, (2, 1, 1, 3)))


def test_many_repeats_and_long_blocks():
    x = normal(2, 3)
    assert_same(run("Tile", x, [1, 300000]), np.tile(x, 300000))
    assert_same(run("Tile", x, [0, 2]), np.tile(x, (0, 2)))
    steps, scales = sample(np.int8, 2, 3), x[:, :1]
    assert_same(run("DequantizeLinear", steps, scales, block_size=2**50), steps * scales)


def test_older_versions_of_moves():
    x = normal(3, 1, 4)
    assert_same(run("Reshape", x, opset=1, shape=[2, -1]), x.reshape(2, 6))
    assert_same(run("Squeeze", x, opset=11, axes=[-2]), x[:, 0])
    assert_same(run("Unsqueeze", x, opset=1, axes=[3, 0]), x[None, :, :, None])
    assert_same(run("Tile", x, np.float32(2), np.float32(2), opset=1), np.tile(x, 2))


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_scatter_nd(depth):
    data, places = normal(4, 5, 6), np.array([[0, 1, 2], [-1, -2, -3], [2, 4, 5]])[:, :depth]
    updates, wanted = normal(3, *data.shape[depth:]), data.copy()
    wanted[tuple(places.T)] = updates
    assert_same(run("ScatterND", data, places, updates), wanted)
    for outside in data.shape[depth - 1], -data.shape[depth - 1] - 1, 2**63 - 1, -(2**63):
        places[0, -1] = outside
        with pytest.raises(tilepool.InvalidArgumentError, match="ScatterND.*outside"):
            run("ScatterND", data, places, updates)


@pytest.mark.parametrize("bounds", [(-0.6, -0.1, 0.1), (-1, -0.4, 0.1), (0, 0.3, 0.1), (1, 0, 0.1)])
def test_a_range_of_floats_has_the_length_that_onnx_infers(bounds):
    proto, _ = one_node("Range", floats(*bounds), constants=[0, 1, 2])
    proto = onnx.shape_inference.infer_shapes(proto)
    [length] = proto.graph.output[0].type.tensor_type.shape.dim
    wanted = bounds[0] + np.arange(length.dim_value, dtype=np.float32) * bounds[2]
    assert_close(tilepool.onnx.run_model(proto, []).y, wanted)


def test_shapes_fold_anew_for_each_input():
    text = """(float[N, C, W] x) => (float[?, ?] y, int64[W] ramp) {
        pooled = MaxPool<kernel_shape = [2], strides = [2]>(x)
        shape = Shape(pooled)
        half = Gather(shape, last)
        width = Mul(half, two)
        ramp = Range(zero, width, one)
        columns = Unsqueeze(half, first)
        target = Concat<axis = 0>(any, columns)
        y = Reshape(pooled, target)
    }"""
    prepared = tilepool.onnx.prepare(
        model(text, last=-1, zero=0, one=1, two=2, first=[0], any=[-1])
    )
    for shape in (2, 3, 8), (1, 5, 4), (0, 2, 6):
        x = normal(*shape)
        y, ramp = prepared.run(x)
        assert_same(y, np.maximum(x[..., ::2], x[..., 1::2]).reshape(-1, shape[2] // 2))
        assert_same(ramp, np.arange(shape[2]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
@pytest.mark.parametrize(("channels", "multiplier"), [(1, 1), (5, 1), (1, 2), (3, 2)])
@pytest.mark.parametrize("n", [1, 2, 3])
def test_depthwise_conv(n, channels, multiplier, dtype):
    x = normal(2, channels, *(9, 8, 7)[:n], dtype=dtype)
    w = normal(channels * multiplier, 1, *(3, 2, 2)[:n], dtype=dtype)
    bias, strides, dilations = normal(len(w), dtype=dtype), [2, 1, 3][:n], [1, 3, 2][:n]
    tolerance = {np.float16: 1e-3, np.float32: 1e-5, np.float64: 1e-14}[dtype]
    for options, widths in [
        ({"pads": [2, 0, 1][:n] + [1, 1, 0][:n]}, [(2, 1), (0, 1), (1, 0)]),
        ({"auto_pad": "SAME_UPPER"}, [(1, 1), (1, 2), (1, 1)]),
        ({"auto_pad": "SAME_LOWER"}, [(1, 1), (2, 1), (1, 1)]),
        ({"auto_pad": "VALID"}, [(0, 0)] * 3),
    ]:
        given = np.pad(x, [(0, 0), (0, 0), *widths[:n]]), w, bias
        conv = getattr(torch, f"conv{n}d")
        wanted = conv(*(torch.tensor(a).double() for a in given), strides, 0, dilations, channels)
        options |= {"strides": strides, "dilations": dilations, "group": channels}
        constants = [] if "pads" in options else [1, 2]
        got = run("Conv", x, w, bias, constants=constants, **options)
        assert_close(got, wanted.numpy().astype(dtype), tolerance)
