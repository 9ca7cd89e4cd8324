"""Whole models, and the backend's interface."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx_models import assert_close, assert_same, floats, model, normal

import tilepool
import tilepool.onnx
from tilepool import _native

STEM = """(float[N, 8, H, W] x) => (float[N, 8, ?, ?] y) {
    normal = BatchNormalization(x, scale, bias, mean, variance)
    positive = Relu(normal)
    y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(positive)
}"""
STATISTICS = dict(zip(("scale", "bias", "mean", "variance"), np.abs(normal(4, 8)), strict=True))

PYRAMID = """(float[2, 8, 12, 12] x) => (float[2, 24, 12, 12] y, float[2, 24, 1, 1] gate) {
    a = MaxPool<kernel_shape = [5, 5], pads = [2, 2, 2, 2]>(x)
    b = AveragePool<kernel_shape = [3, 3], auto_pad = "SAME_UPPER">(a)
    joined = Concat<axis = 1>(x, a, b)
    mean = GlobalAveragePool(joined)
    gate = HardSigmoid(mean)
    y = Mul(joined, gate)
}"""

QUANTIZED = """(uint8[2, 8, 12, 12] x) => (int8[2, 8, 6, 6] y) {
    zero = Constant<value = uint8 {128}>()
    scale = Constant<value_float = 0.25>()
    real = DequantizeLinear(x, scale, zero)
    pooled = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(real)
    y = QuantizeLinear(pooled, scales, zeros)
}"""

PEAKS = """(float[2, 8, 12, 12] x) => (bool[2, 8, 12, 12] is_peak, float16[2, 4, 12, 12] y) {
    heat = Sigmoid(x)
    highest = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(heat)
    is_peak = Equal(heat, highest)
    wide_zero = Constant<value_int = 0>()
    zero = CastLike(wide_zero, x)
    peaks = Where(is_peak, heat, zero)
    half = Slice(peaks, starts, ends, axes)
    y = Cast<to = 10>(half)
}"""

X = normal(2, 8, 12, 12)
MODELS = {
    "stem": (model(STEM, **STATISTICS), X),
    "pyramid": (model(PYRAMID), X),
    "quantized": (
        model(QUANTIZED, scales=STATISTICS["scale"], zeros=np.arange(8, dtype=np.int8)),
        (X * 30 + 128).astype(np.uint8),
    ),
    "peaks": (model(PEAKS, starts=[2], ends=[6], axes=[1]), X),
}


def reference(proto, **inputs):
    return ReferenceEvaluator(proto).run(None, inputs)


@pytest.fixture
def native_calls(monkeypatch):
    """The names of the library's compiles and runs, in order."""
    calls = []

    def spy(name):
        real = getattr(_native, name)
        monkeypatch.setattr(_native, name, lambda *given: (calls.append(name), real(*given))[1])

    spy("compile")
    spy("run")
    return calls


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_one_plan(name, native_calls):
    proto, x = MODELS[name]
    prepared = tilepool.onnx.prepare(proto)
    first, second = prepared.run(x), prepared.run(x)
    folding = ["compile", "run"] if name == "peaks" else []  # of its CastLike
    assert native_calls == [*folding, "compile", "run", "run"]
    for got, again, wanted in zip(first, second, reference(proto, x=x), strict=True):
        assert_close(got, wanted, 1e-3 if wanted.dtype == np.float16 else 1e-5)
        assert_same(again, got)
        assert not np.shares_memory(again, got)


def test_batch_normalization_folds_to_the_plan_of_a_scale_and_a_bias():
    x, (scale, bias) = tilepool.placeholder(X.shape), normal(2, 8, 1, 1)
    by_hand = tilepool.Plan(x, (x * scale + bias).relu().max_pool(3, 2, 1)).explain()
    assert tilepool.onnx.prepare(MODELS["stem"][0]).explain(X) == by_hand
    assert "program 0:" in tilepool.onnx.prepare(MODELS["stem"][0]).explain(X, programs=True)
    assert "1 stage" in by_hand


def test_dynamic_shapes_share_a_bounded_cache(native_calls):
    proto = MODELS["stem"][0]
    prepared = tilepool.onnx.prepare(proto)
    for width in range(2, 42):
        x = normal(1 + width % 2, 8, 3, width)
        assert_close(prepared.run(x).y, reference(proto, x=x)[0])
        prepared.run(X)
    assert prepared.cached_plans() == 32
    assert native_calls.count("compile") == 41  # the plan that stays in use is kept
    assert prepared.run(X[:0]).y.shape == (0, 8, 6, 6)


def misaligned(x):
    result = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    result[...] = x
    return result


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[..., ::-1],
        lambda x: x[::-1, :, ::2, 1:],
        lambda x: x[:, :, ::3, 1:],
        lambda x: np.broadcast_to(x[:1, :1], x.shape),
        lambda x: x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2),
        np.asfortranarray,
        misaligned,
    ],
)
def test_inputs_may_have_any_strides(view):
    prepared, x = tilepool.onnx.prepare(MODELS["stem"][0]), view(X)
    dense = prepared.run(x.copy()).y
    assert_same(prepared.run(x).y, dense)


def test_channels_last_is_kept():
    x = X.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)
    assert tilepool.onnx.run_model(MODELS["stem"][0], x).y.transpose(0, 2, 3, 1).flags.c_contiguous


def test_parameters_may_be_strided_and_used_at_two_shapes():
    proto = model("""(int8[3, 3] x, float[3] scale) => (float[3, 3] y) {
        rows = DequantizeLinear<axis = 0>(x, scale)
        y = Add(rows, scale)
    }""")
    x, scale = np.arange(9, dtype=np.int8).reshape(3, 3), floats(1, 0, 2, 0, 4)[::2]
    assert_same(tilepool.onnx.run_model(proto, [x, scale]).y, x * scale[:, None] + scale)


def test_ways_to_pass_inputs_and_find_outputs():
    proto = model("(float[2] a, float b) => (float[2] d, float n) { d = Sub(a, b) n = Neg(b) }")
    proto.graph.node[1].output[0] = proto.graph.output[1].name = "/neg:0"
    prepared, a, b = tilepool.onnx.prepare(proto), floats(5, 7), np.float32(1)
    for inputs in [a, b], (a, np.array(b)), {"b": b, "a": a}:
        outputs = prepared.run(inputs)
        assert len(outputs) == 2
        assert outputs[0] is outputs["d"] is outputs.d
        assert_same(outputs[0], a - b)
        assert_same(outputs["/neg:0"], -b)


def test_initializers_listed_as_inputs_are_defaults():
    text = "(float[2] w, float[2] x) => (float[2] y) { n = Neg(w) y = Add(x, n) }"
    proto, x, w = model(text, w=floats(1, 2)), floats(10, 20), floats(3, 4)
    prepared = tilepool.onnx.prepare(proto)
    proto.graph.node[1].op_type = "Mul"
    assert_same(prepared.run([x]).y, floats(9, 18))
    assert_same(prepared.run({"x": x, "w": w}).y, floats(7, 16))
    assert_same(prepared.run([x, w]).y, floats(-7, -16))
    assert_same(prepared.run({"x": x}).y, floats(9, 18))


def test_outputs_that_are_inputs_constants_or_repeats_are_copies():
    text = """(float[2] x, double unused)
        => (float[2] x, int64[1] w, float[2] y, float[2] z, float[2] s) {
        y = Relu(x)
        z = Identity(y)
        s = Sum(x)
    }"""
    prepared, x = tilepool.onnx.prepare(model(text, w=[2**40])), floats(-1, 2)
    for _ in range(2):
        outputs = prepared.run([x, 0.0])
        for got, wanted in zip(outputs, [x, [2**40], floats(0, 2), floats(0, 2), x], strict=True):
            assert_same(got, wanted)
            got[...] = 9
    assert_same(x, floats(-1, 2))


def test_constants_are_folded_into_parameters():
    text = """(float[1, 2, 3] x) => (float[1, 2, 3] y) {
        slope = DequantizeLinear(stored, step)
        shifted = BatchNormalization<epsilon = 0.0>(x, slope, slope, slope, one)
        y = Identity(shifted)
    }"""
    proto = model(text, stored=np.array([2, 6], np.int8), step=np.float32(0.5), one=floats(1, 1))
    x, slope = normal(1, 2, 3), floats(1, 3)[:, None]
    assert_close(tilepool.onnx.run_model(proto, x).y, (x - slope) * slope + slope)


def test_a_computed_scalar_serves_as_a_bound():
    text = """(float[1, 1, 2, 2] a, float[3] x) => (float[3] y) {
        top = GlobalMaxPool(a)
        y = Clip(x, "", top)
    }"""
    a = floats(0, 2, 1, 1).reshape(1, 1, 2, 2)
    assert_same(tilepool.onnx.run_model(model(text), [a, floats(1, 2, 3)]).y, floats(1, 2, 2))


def test_computed_operands_broadcast_along_any_axis():
    text = """(int8[2, 3] q, float[2] s, float[1, 1, 4] x, float[2, 1, 1, 1] z)
        => (float[2, 3] real, float[2, 1, 1, 1] y) {
        scale = Abs(s)
        real = DequantizeLinear<axis = 0>(q, scale)
        top = GlobalMaxPool(x)
        y = Add(top, z)
    }"""
    q, s, x, z = np.ones((2, 3), np.int8), floats(-2, 3), normal(1, 1, 4), normal(2, 1, 1, 1)
    real, y = tilepool.onnx.run_model(model(text), [q, s, x, z])
    assert_same(real, q * abs(s)[:, None])
    assert_same(y, x.max() + z)


def test_pool_and_unpool_with_the_shape_as_an_input():
    text = """(float[2, 3, H, W] x, int64[4] shape) => (float[2, 3, H, W] y) {
        top, places = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(top, places, shape)
    }"""
    prepared = tilepool.onnx.prepare(model(text))
    for size in 4, 5:
        x, wanted = normal(2, 3, size, size), np.zeros((2, 3, size, size), np.float32)
        tops = x[..., :4, :4].reshape(2, 3, 2, 2, 2, 2).max((3, 5)).repeat(2, 2).repeat(2, 3)
        wanted[..., :4, :4] = np.where(x[..., :4, :4] == tops, tops, 0)
        assert_same(prepared.run([x, np.array(x.shape)]).y, wanted)
    with pytest.raises(tilepool.UnsupportedError, match="MaxUnpool.*another channel"):
        prepared.run([x, np.array([2, 3, 6, 6])])


def test_a_parameter_is_read_anew_at_each_run():
    prepared = tilepool.onnx.prepare(model("(float[2] x, float p) => (float[2] y) {y = Pow(x, p)}"))
    p = np.array(2, np.float32)
    assert_close(prepared.run([floats(2, 3), p]).y, floats(4, 9))
    p[...] = 3
    assert_close(prepared.run([floats(2, 3), p]).y, floats(8, 27))


def test_a_prepared_model_keeps_no_input_alive():
    prepared, x = tilepool.onnx.prepare(MODELS["stem"][0]), X.copy()
    prepared.run(x)
    watched = weakref.ref(x)
    del x
    gc.collect()
    assert watched() is None


def test_threads_share_a_prepared_model():
    prepared = tilepool.onnx.prepare(MODELS["stem"][0], tilepool.Device(threads=1))
    inputs = [normal(1, 8, 4, 2 + number % 40, seed=number) for number in range(120)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(prepared.run, inputs))
    for x, result in zip(inputs, results, strict=True):
        assert_same(result.y, prepared.run(x).y)


def test_run_node():
    x = normal(1, 2, 4)
    pool = helper.make_node("MaxPool", ["x"], ["y", ""], kernel_shape=[4])
    [y] = tilepool.onnx.run_node(pool, [x])
    assert_same(y, x.max(2, keepdims=True))
    clip = helper.make_node("Clip", ["x", "", "top"], ["y"])
    for inputs in [x, np.float32(0)], [x, None, np.float32(0)], {"x": x, "top": np.float32(0)}:
        assert_same(tilepool.onnx.run_node(clip, inputs)["y"], np.minimum(x, 0))
    old_clip = helper.make_node("Clip", ["x"], ["y"], min=0.0)
    assert_same(tilepool.onnx.Backend.run_node(old_clip, x, opset_version=6).y, np.maximum(x, 0))
    twice = helper.make_node("Add", ["x", "x"], ["y"], domain="ai.onnx")
    for inputs in [x], [x, x]:
        assert_same(tilepool.onnx.run_node(twice, inputs).y, x + x)


def test_a_model_saved_with_external_data(tmp_path):
    proto, path = model(STEM, **STATISTICS), tmp_path / "stem.onnx"
    onnx.save(proto, path, save_as_external_data=True, size_threshold=0)
    wanted = reference(MODELS["stem"][0], x=X)[0]
    assert_close(tilepool.onnx.run_model(onnx.load(path), X).y, wanted)
    with pytest.raises(tilepool.InvalidArgumentError, match="'scale'.*external data"):
        tilepool.onnx.prepare(onnx.load(path, load_external_data=False))
