"""Single ops, where ONNX's suite is thin: limits, ties, other types and older versions."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from onnx import helper, shape_inference
from onnx_models import TO, assert_close, assert_same, floats, normal, one_node, run

import tilepool.onnx

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = [np.float32, np.float16, bfloat16]
FLOAT8S = [float8_e4m3fn, float8_e5m2]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
CAST = [*FLOATS, np.float64, *FLOAT8S, *INTEGERS, np.bool_]
INF, NAN = np.inf, np.nan


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def samples(dtype):
    """Every value of a narrow type; the awkward ones, and random ones, of a wide one."""
    dtype = np.dtype(dtype)
    if dtype == np.bool_:
        return np.array([False, True])
    if dtype.itemsize < 4:
        return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    bits = np.frombuffer(np.random.default_rng(0).bytes(2**14), dtype)
    if dtype.kind in "iu":
        near = [sign * 2**n + step for n in range(65) for sign in (1, -1) for step in (-1, 0, 1)]
        limits = np.iinfo(dtype)
        edges = [each for each in (*range(-600, 600), *near) if limits.min <= each <= limits.max]
    else:
        halves = np.arange(-600, 600, dtype=dtype) / 2
        edges = [*halves, *np.nextafter(halves, INF), *np.nextafter(halves, -INF), INF, -INF, NAN]
    return np.concatenate([bits, np.array(edges, dtype)])


def rounded_once(x, dtype):
    """NumPy would go by way of a nearest float32, and so round twice. An odd one does no harm."""
    if dtype in (np.float32, np.float64):
        return x.astype(dtype)
    near = x.astype(np.float32)
    exact = (x if x.dtype.kind in "iu" else x.astype(np.float64)).astype(object)
    is_above, is_below = exact > near.astype(object), exact < near.astype(object)
    other = np.nextafter(near, np.where(is_above, INF, -INF).astype(np.float32))
    is_even = near.view(np.uint32) % 2 == 0
    return np.where((is_above | is_below) & is_even, other, near).astype(dtype)


@pytest.mark.parametrize("to", CAST)
@pytest.mark.parametrize("source", CAST)
def test_cast(source, to):
    x = samples(source)
    wide = x.astype(np.float64)
    if to is np.bool_:
        wanted = wide != 0
    elif to in INTEGERS and source in INTEGERS:
        wanted = x.astype(to)
    elif to in INTEGERS:
        limits, whole = np.iinfo(to), np.trunc(np.nan_to_num(wide))
        wanted = np.where(whole >= limits.max, to(limits.max), whole.clip(limits.min).astype(to))
    else:
        wanted = rounded_once(x, to)
    assert_same(run("Cast", x, to=code(to), saturate=0), wanted)
    if to in FLOAT8S:
        largest = 448 if to is float8_e4m3fn else 57344
        assert_same(run("Cast", x, to=code(to)), rounded_once(wide.clip(-largest, largest), to))


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_an_unsigned_constant_of_zero_is_not_taken_for_a_negation(dtype):
    zero, x = dtype(0), np.array([1, 2], dtype)
    assert_same(run("Sub", zero, x, constants=[0]), zero - x)
    assert_same(run("Mod", zero, x, constants=[0]), zero % x)
    assert_same(run("Cast", zero, constants=[0], to=TO.INT8), np.int8(0))
    assert_same(run("ReduceSum", zero, constants=[0]), zero)


def test_cast_of_constants_in_wider_types():
    assert_same(run("Cast", np.array([0.1, 1e300]), constants=[0], to=TO.FLOAT), floats(0.1, INF))
    assert_same(run("CastLike", np.int64(3), floats(1, 2), constants=[0]), np.float32(3))
    assert_same(run("Cast", floats(-2.9), constants=[0], to=TO.INT64), np.array([-2]))


ARITHMETIC = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
}
COMPARISONS = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_bytes_wrap(dtype):
    a, b = samples(dtype)[:, None], samples(dtype)
    for op, function in (ARITHMETIC | COMPARISONS).items():
        assert_same(run(op, a, b), function(a, b))
    assert_same(run("Div", a, b[1:]), np.trunc(a / b[1:]).astype(np.int32).astype(dtype))
    assert_same(run("Abs", b), np.abs(b))
    if dtype is np.int8:
        assert_same(run("Neg", b), -b)
        assert_same(run("Relu", b), np.maximum(b, 0))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_and_overflow_as_documented(dtype):
    limits, some = np.iinfo(dtype), np.random.default_rng(0).choice(samples(dtype), 80)
    b = np.concatenate([some, np.array([limits.min, limits.max, 1], dtype), ~np.zeros(1, dtype)])
    a, b = b[:, None], b[b != 0]
    x, y = a.astype(object), b.astype(object)
    quotient = abs(x) // abs(y) * np.sign(x * y)
    for op, exact in {"Add": x + y, "Sub": x - y, "Mul": x * y, "Div": quotient}.items():
        if dtype in (np.int32, np.int64) or (dtype, op) == (np.uint64, "Mul"):
            wanted = exact.clip(limits.min, limits.max)
        else:
            wanted = (exact - limits.min) % 2**limits.bits + limits.min
        assert_same(run(op, a, b), wanted.astype(dtype))
    assert_same(run("Mod", a, b), (x % y).astype(dtype))
    assert_same(run("Mod", a, b, fmod=1), (x - quotient * y).astype(dtype))
    assert_same(run("Sign", a), np.sign(a))
    for op, function in COMPARISONS.items():
        assert_same(run(op, a, b), function(a, b))


@pytest.mark.parametrize("dtype", [*FLOATS, np.float64])
def test_sign_floor_and_ceil(dtype):
    x = samples(dtype)
    for op in "Sign", "Floor", "Ceil":
        assert_same(run(op, x), getattr(np, op.lower())(x))


def test_double_never_passes_through_float():
    x, (scale, bias, mean, variance) = normal(2, 3, 8, dtype="f8"), abs(normal(4, 3, 1, dtype="f8"))
    statistics = [each[:, 0] for each in (scale, bias, mean, variance)]
    normalized = (x - mean) / np.sqrt(variance + 0.5) * scale + bias
    pairs = {"kernel_shape": [2], "strides": [2]}
    for got, wanted in [
        (run("BatchNormalization", x, *statistics, epsilon=0.5), normalized),
        (
            run("BatchNormalization", x, *statistics, epsilon=0.5, constants=[1, 2, 3, 4]),
            normalized,
        ),
        (run("Mean", x, scale, bias), (x + scale + bias) / 3),
        (run("Clip", x, -0.1, 0.1, constants=[1, 2]), x.clip(-0.1, 0.1)),
        (run("LeakyRelu", x, alpha=0.25), np.maximum(x, x / 4)),
        (run("Pow", abs(x), 0.5), np.sqrt(abs(x))),
        (run("AveragePool", x, **pairs), (x[..., ::2] + x[..., 1::2]) / 2),
        (run("LpPool", x, **pairs), np.hypot(x[..., ::2], x[..., 1::2])),
    ]:
        assert_close(got, wanted, 1e-14)


def test_int32_is_exact_beyond_float32():
    a = np.array([2**24 + 1, -(2**24) - 3, 2**30 + 1, -11], np.int32)
    b = np.array([2**24, -(2**24) - 4, 2**30 - 2, 3], np.int32)
    for op, function in (ARITHMETIC | COMPARISONS).items():
        other = np.int32(-1) if op == "Mul" else b
        assert_same(run(op, a, other), function(a, other))
    assert_same(run("Div", a, np.int32(3)), np.trunc(a / 3).astype(np.int32))
    assert_same(run("Where", a > 0, a, b), np.where(a > 0, a, b))
    assert_same(run("Abs", a), np.abs(a))
    assert_same(run("PRelu", a, np.int32(3)), np.where(a < 0, a * 3, a))
    for constants in [], [1, 2]:
        assert_same(
            run("Clip", a, a[1] + 2, a[0] + 2, constants=constants), a.clip(-(2**24) - 1, 2**24 + 3)
        )


def test_undefined_integer_results_are_as_documented():
    most, least = 2**31 - 1, -(2**31)
    assert run("Add", np.int32(most), np.int32(1)) == most
    assert run("Div", np.array([5, -5, 0], np.int32), np.int32(0)).tolist() == [most, least, 0]
    assert run("Div", np.array([5, -5, 0], np.int8), np.int8(0)).tolist() == [-1, 0, 0]


def test_undefined_windows_are_as_documented():
    x, windows = floats(NAN, 1, 2, 3)[None, None], {"kernel_shape": [2], "strides": [2]}
    built = one_node("MaxPool", [x], outputs=("y", "i"), pads=[2, 0], **windows)
    y, indices = tilepool.onnx.run_model(*built)
    assert_same(y[0, 0], floats(-INF, NAN, 3))
    assert indices.ravel().tolist() == [-1, 0, 3]
    assert_same(run("AveragePool", x, pads=[2, 0], **windows)[0, 0], floats(0, NAN, 2.5))
    assert run("MaxPool", x, opset=10, pads=[0, 1], ceil_mode=1, **windows).shape == (1, 1, 2)


@pytest.mark.parametrize("dtype", [*FLOATS, np.float64])
@pytest.mark.parametrize("op", [*ARITHMETIC, "Div", *COMPARISONS])
def test_floats_with_arrays_and_lone_constants(op, dtype):
    function = (ARITHMETIC | COMPARISONS | {"Div": np.divide})[op]
    x = floats(-INF, -3.3, -0.0, 0, 1e-40, 0.1, 7, 60000, INF, NAN).astype(dtype)
    assert_same(run(op, x[:, None], x), function(x[:, None], x))
    for number in x:
        assert_same(run(op, x, number, constants=[1]), function(x, number))
        assert_same(run(op, number, x, constants=[0]), function(number, x))
    deep = x[5].reshape(1, 1, 1, 1)
    assert_same(run(op, x, deep, constants=[1]), function(x, deep))


ACTIVATIONS = [
    ("Abs", {}, np.abs),
    ("Elu", {"alpha": 0.0}, lambda x: np.maximum(x, 0)),
    ("HardSigmoid", {}, lambda x: (0.2 * x + 0.5).clip(0, 1)),
    ("HardSigmoid", {"alpha": 0.0, "beta": 0.0}, np.zeros_like),
    ("HardSwish", {}, lambda x: x * (x / 6 + 0.5).clip(0, 1)),
    ("LeakyRelu", {"alpha": -2.0}, lambda x: np.where(x < 0, -2 * x, x)),
    ("LeakyRelu", {"alpha": 0.0}, lambda x: np.maximum(x, 0)),
    ("Neg", {}, np.negative),
    ("Reciprocal", {}, np.reciprocal),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}, lambda x: 3 * np.where(x > 0, x, 2 * np.expm1(x))),
    ("Swish", {"alpha": 0.0}, lambda x: x / 2),
    ("Swish", {"alpha": 1.5}, lambda x: x / (1 + np.exp(-1.5 * x))),
]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("op", "attributes", "function"), ACTIVATIONS)
def test_activation(op, attributes, function, dtype):
    x = normal(3, 50, dtype=dtype) * dtype(3)
    wanted = function(x.astype(np.float64)).astype(dtype)
    assert_close(run(op, x, opset=24, **attributes), wanted, 1e-6 if dtype is np.float32 else 1e-2)


def test_sum_and_mean_round_once():
    big = np.full(3, 60000, np.float16)
    assert_same(run("Mean", big, big, big[:1]), big)
    assert_same(run("Sum", big, big, -big), big)


@pytest.mark.parametrize("constants", [[], [1], [1, 2]])
def test_clip_bounds(constants):
    x, one, two = floats(-INF, 0, 1.5, INF, NAN), np.float32(1), np.float32(2)
    assert_same(run("Clip", x, one, two, constants=constants), floats(1, 1, 1.5, 2, NAN))
    assert_same(run("Clip", x, two, one, constants=constants), floats(1, 1, 1, 1, NAN))


@pytest.mark.parametrize(("dtype", "largest"), [(np.float16, 65504), (bfloat16, 255 * 2.0**120)])
def test_clip_defaults_to_the_finite_limits(dtype, largest):
    x = floats(-INF, 0, INF).astype(dtype)
    assert_same(run("Clip", x, None, dtype(1)), floats(-largest, 0, 1).astype(dtype))
    assert_same(run("Clip", x), floats(-largest, 0, largest).astype(dtype))


@pytest.mark.parametrize(
    "exponent", [np.int64(3), np.float64(2), np.float32(0), floats(-0.5)[None]]
)
@pytest.mark.parametrize("constants", [[], [1]])
def test_pow(exponent, constants):
    x = floats(-2, 0, 0.3, 5)
    assert_close(run("Pow", x, exponent, constants=constants), (x**exponent).astype(np.float32))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("to", [np.int8, np.uint8, np.int16, np.uint16])
@pytest.mark.parametrize("constants", [[], [1, 2]])
def test_quantize_divides_in_the_scales_type(dtype, to, constants):
    scale, zero = floats(0.1, 0.37, 3).astype(dtype), np.array([0, 3, 100], to)
    x = (np.arange(-600, 600)[:, None] / 2 * scale.astype(np.float64)).astype(dtype)
    whole = np.rint((x / scale).astype(np.float64)) + zero
    wanted = whole.clip(np.iinfo(to).min, np.iinfo(to).max).astype(to)
    assert_same(run("QuantizeLinear", x, scale, zero, constants=constants, axis=-1), wanted)
    assert_same(run("QuantizeLinear", x.T, scale, zero, constants=constants, axis=0), wanted.T)
    real = ((wanted.astype(np.float64) - zero) * scale.astype(np.float64)).astype(dtype)
    assert_same(run("DequantizeLinear", wanted, scale, zero, constants=constants), real)


def test_quantize_attributes():
    x, one = floats(2.5004, 1000, -1000), np.float32(1)
    assert_same(run("QuantizeLinear", x, one), np.array([3, 255, 0], np.uint8))
    narrow = run("QuantizeLinear", x, one, precision=TO.FLOAT16, output_dtype=TO.INT8)
    assert_same(narrow, np.array([2, 127, -128], np.int8))
    for saturate, wanted in (1, floats(3.5, 448, -448)), (0, floats(3.5, NAN, NAN)):
        got = run("QuantizeLinear", x, one, float8_e4m3fn(1), saturate=saturate)
        assert_same(got, wanted.astype(float8_e4m3fn))
    half = run("DequantizeLinear", np.int32(10**6), floats(1e-3), output_dtype=TO.FLOAT16)
    assert_same(half, np.float16(1000))


@pytest.mark.parametrize("shape", [(5,), (2, 3), (2, 3, 4), (2, 3, 4, 5), (2, 3, 2, 4, 5)])
@pytest.mark.parametrize("constants", [[], [1, 3], [1, 2, 3, 4]])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 1e-3)])
def test_batch_normalization(shape, constants, dtype, tolerance):
    x = normal(*shape, dtype=dtype)
    statistics = np.abs(normal(4, (*shape, 1)[1]))
    scale, bias, mean, variance = statistics.reshape(4, -1, *[1] * (len(shape) - 2))
    wanted = (x - mean) / np.sqrt(variance + 0.01) * scale + bias
    got = run("BatchNormalization", x, *statistics, constants=constants, epsilon=0.01)
    assert_close(got, wanted.astype(dtype), tolerance)


@pytest.mark.parametrize("constants", [[], [1, 2, 3, 4]])
def test_batch_normalization_of_offset_data(constants):
    x, statistics = 1e5 + floats(0, 1, 2)[None, None] / 128, floats(1, 0, 1e5, 1e-4)[:, None]
    got = run("BatchNormalization", x, *statistics, constants=constants, epsilon=0.0)
    assert_close(got, floats(0, 100 / 128, 200 / 128)[None, None], 1e-6)


@pytest.mark.parametrize("constants", [[], [1]])
def test_older_versions_broadcast_from_an_axis(constants):
    x, middle, channel = normal(2, 3, 4, 3), normal(3, 4), normal(3)
    old = {"opset": 6, "constants": constants}
    assert_same(run("Sub", x, middle, broadcast=1, axis=1, **old), x - middle[..., None])
    assert_same(run("Less", x, channel, broadcast=1, axis=1, **old), x < channel[:, None, None])
    assert_same(run("Mul", x, channel, broadcast=1, **old), x * channel)
    assert_same(run("PRelu", x, channel, **old), np.where(x < 0, x * channel[:, None, None], x))
    assert_same(run("PRelu", x, channel, opset=7), np.where(x < 0, x * channel, x))


def test_older_versions_take_attributes():
    x = normal(2, 3, 4)
    assert_same(run("Clip", x, opset=6, min=0.0), np.maximum(x, 0))
    assert_same(run("Clip", x, opset=1, max=0.5), np.minimum(x, 0.5))
    assert_same(run("Slice", x, opset=9, starts=[-3], ends=[99], axes=[2]), x[..., 1:])
    assert_same(run("Concat", x, x, opset=1), np.concatenate([x, x], 1))
    assert_same(run("Cast", x, opset=1, to="FLOAT16"), x.astype(np.float16))
    norm = (np.abs(x) ** 1.5).sum(2, keepdims=True) ** (1 / 1.5)
    assert_close(run("GlobalLpPool", x, opset=1, p=1.5), norm)
    scale, bias, mean, variance = statistics = np.abs(normal(4, 3, 4))
    wanted = (x - mean) / np.sqrt(variance + 1e-5) * scale + bias
    for constants in [], [1, 2, 3, 4]:
        got = run("BatchNormalization", x, *statistics, opset=7, spatial=0, constants=constants)
        assert_close(got, wanted)


def test_global_lp_pool_defaults_to_the_euclidean_norm():
    x = normal(2, 3, 4, 5)
    assert_close(run("GlobalLpPool", x), np.sqrt((x * x).sum((2, 3), keepdims=True)))


@pytest.mark.parametrize(
    ("op", "auto_pad", "floor", "ceil"),
    [
        ("MaxPool", "VALID", [2, 4], [2, 4, 5]),
        ("AveragePool", "VALID", [1.5, 3.5], [1.5, 3.5, 5]),
        ("LpPool", "VALID", [5**0.5, 5], [5**0.5, 5, 5]),
        ("MaxPool", "SAME_UPPER", [2, 4, 5], [2, 4, 5]),
        ("MaxPool", "SAME_LOWER", [1, 3, 5], [1, 3, 5]),
    ],
)
def test_auto_pad_with_ceil_mode_has_the_shape_that_onnx_infers(op, auto_pad, floor, ceil):
    x, windows = floats(1, 2, 3, 4, 5)[None, None], {"kernel_shape": [2], "strides": [2]}
    for ceil_mode, wanted in enumerate([floor, ceil]):
        model, inputs = one_node(op, [x], auto_pad=auto_pad, ceil_mode=ceil_mode, **windows)
        model = shape_inference.infer_shapes(model)
        assert model.graph.output[0].type.tensor_type.shape.dim[2].dim_value == len(wanted)
        compare = assert_close if op == "LpPool" else assert_same
        compare(tilepool.onnx.run_model(model, inputs)[0], floats(*wanted)[None, None])


@pytest.mark.parametrize("order", [0, 1])
def test_indices_count_over_images_and_channels(order):
    x = normal(2, 3, 5, 4)
    built = one_node("MaxPool", [x], outputs=("y", "i"), kernel_shape=[2, 3], storage_order=order)
    y, indices = tilepool.onnx.run_model(*built)
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 3), (2, 3))
    assert_same(y, windows.max((4, 5)))
    assert indices.dtype == np.int64
    assert_same((x.swapaxes(2, 3) if order else x).ravel()[indices], y)


def test_unpool_infers_its_shape_from_the_pads():
    values, indices = floats(1, 2, 3, 4).reshape(1, 2, 2), np.array([[[0, 3], [5, 6]]])
    got = run("MaxUnpool", values, indices, None, kernel_shape=[3], strides=[2], pads=[1, 0])
    assert_same(got, floats(1, 0, 0, 2, 0, 3, 4, 0).reshape(1, 2, 4))


@pytest.mark.parametrize("dtype", [np.int64, np.bool_])
def test_concat_and_slice_keep_every_bit(dtype):
    x = (np.arange(12).reshape(3, 4) % 5 * (2**40 + 1)).astype(dtype)
    joined = run("Concat", x, x[:, :0], x[:, :2], constants=[2], axis=-1)
    assert_same(joined, np.concatenate([x, x[:, :2]], 1))
    assert_same(run("Slice", x, [1, -3], [2**63 - 1, -1], None, [1, 1]), x[1:, -3:-1])


@pytest.mark.parametrize("dtype", FLOATS)
def test_pads_list_all_beginnings_then_all_ends(dtype):
    x = normal(2, 3, 6, 7, dtype=dtype)
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 0), (2, 1)], constant_values=NAN)
    taps = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, :, ::2]
    windows = {"kernel_shape": [2, 3], "strides": [2, 1], "dilations": [2, 1], "pads": [1, 2, 0, 1]}
    for op, attributes, wanted in [
        ("MaxPool", {}, np.nanmax(taps, (4, 5))),
        ("AveragePool", {}, np.nanmean(taps, (4, 5))),
        ("AveragePool", {"count_include_pad": 1}, np.nansum(taps, (4, 5)) / 6),
        ("LpPool", {"p": 3}, np.cbrt(np.nansum(np.abs(taps) ** 3, (4, 5)))),
    ]:
        got = run(op, x, **windows, **attributes)
        assert_close(got, wanted.astype(dtype), 1e-6 if dtype is np.float32 else 1e-2)


def test_same_padding_is_never_negative():
    x = floats(1, 2, 3, 4, 5, 6)[None, None]
    y = run("MaxPool", x, kernel_shape=[1], strides=[3], auto_pad="SAME_UPPER")
    assert_same(y, floats(1, 4)[None, None])


def test_an_old_clip_defaults_to_the_limits_of_float():
    assert_same(run("Clip", np.float16([np.inf]), opset=6, min=0.0), np.float16([np.inf]))


def test_an_old_broadcast_must_fit_from_its_axis():
    with pytest.raises(tilepool.InvalidArgumentError, match="from axis 2"):
        run("Add", normal(2, 3, 4), normal(3, 4), opset=6, broadcast=1, axis=2)
