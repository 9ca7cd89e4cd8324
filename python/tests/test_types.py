"""The types beyond float32, logical ops, views and reductions, against NumPy."""

import itertools
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_windows import DTYPES, draw, scrambled

import tilepool
from tilepool import InvalidArgumentError, UnsupportedError, fuse, placeholder

WIDE = ["uint32", "int64", "uint64"]


def run(function, *arrays):
    return fuse(function)(*arrays)


def sample(dtype, seed=0):
    return draw(np.random.default_rng(seed), (3, 37), dtype)


def converted(x, dtype):
    """With Python's exact integers."""
    if np.dtype(dtype).kind in "fb":
        return x.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([[min(max(round(n), low), high) for n in row] for row in x.tolist()], dtype)


@pytest.mark.parametrize("source", DTYPES)
def test_conversions(source):
    x = sample(source)
    results = run(lambda v: [v.astype(dtype) for dtype in DTYPES], x)
    for dtype, y in zip(DTYPES, results, strict=True):
        assert_array_equal(y, converted(x, dtype), strict=True)


@pytest.mark.parametrize(
    ("a", "b", "promoted"),
    [
        ("float32", "float64", "float64"),
        ("int32", "float64", "float64"),
        ("int64", "float32", "float32"),
        ("uint16", "float32", "float32"),
        ("uint16", "uint16", "uint16"),
        ("uint16", "int16", "int32"),
        ("uint16", "bool", "uint16"),
        ("int8", "bool", "int32"),
        ("bool", "bool", "bool"),
        ("bool", "float32", "float32"),
        ("uint32", "uint8", "uint32"),
        ("uint32", "int8", "int64"),
        ("uint64", "uint64", "uint64"),
        ("uint64", "int64", "float64"),
    ],
)
def test_promotion(a, b, promoted):
    def ops(a, b):
        return a.maximum(b), b.minimum(a), a < b, tilepool.where(a > b, b, a)

    first, second = sample(a), sample(b, 1)
    x, y = first.astype(promoted), second.astype(promoted)
    expected = np.maximum(x, y), np.minimum(x, y), (x < y).astype(promoted), np.minimum(x, y)
    for got, wanted in zip(run(ops, first, second), expected, strict=True):
        assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 0.1 - x * 0.3 / 7,
        lambda x: x + np.full(37, 0.1),
        lambda x: x * (2**40 + 1) + np.array([2**40 + 1]),
        lambda x: x.clip(-0.1, 0.3),
        lambda x: abs(-x) ** 2,
    ],
)
def test_float64_never_passes_through_float32(function):
    x = sample(np.float64)
    assert_array_equal(run(function, x), function(x), strict=True)


def test_parameters_and_constants_beside_float64():
    x, tenth = sample(np.float64), np.full((1, 37), 0.1)
    assert_array_equal(run(lambda v: v.relu(0.1), x), np.where(x > 0, x, x * 0.1))
    assert_array_equal(run(lambda v: v.hardsigmoid(), x), (x * (1 / 6) + 0.5).clip(0, 1))
    assert_array_equal(run(lambda v: tilepool.where(v > 0, v, tenth), x), np.where(x > 0, x, 0.1))
    assert_array_equal(run(lambda v: tilepool.concat([v, tenth], 0), x), np.vstack([x, tenth]))
    assert_array_equal(run(lambda v: v + tilepool.constant(tenth, np.float64), x), x + 0.1)
    assert_array_equal(run(lambda v: tilepool.gradients([v], [v], [x])[0], x), x, strict=True)


def test_wide_constants_leave_float32_as_it_is():
    x = placeholder([3])
    for constant in np.ones(3), np.arange(3), [1.5, 2, 3], tilepool.constant(np.ones(3)):
        assert (x * constant).dtype == np.float32


@pytest.mark.parametrize("dtype", WIDE)
def test_wide_integers_stay_exact(dtype):
    top = np.iinfo(dtype).max
    x = np.array([top, top - 1, top - 2], dtype)
    assert run(lambda v: v == top - 1, x).tolist() == [0, 1, 0]
    assert_array_equal(
        run(lambda v: v.clip(top - 1).minimum(x[::-1]), x), x[[2, 1, 1]], strict=True
    )
    assert_array_equal(run(lambda v: v / 2, x), x / 2, strict=True)


@pytest.mark.parametrize("dtype", WIDE)
def test_arithmetic_on_wide_integers_is_exact_and_saturates(dtype):
    low, top = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [low, low + 1, 0, 1, 3, top // 3, top // 3 + 1, top - 1, top]
    a, b = np.array(numbers, object)[:, None], np.array(numbers, object)
    for op in operator.add, operator.sub, operator.mul:
        wanted = op(a, b).clip(low, top).astype(dtype)
        assert_array_equal(run(op, a.astype(dtype), b.astype(dtype)), wanted, strict=True)


def test_a_sum_of_integers_takes_more_arithmetic():
    x = np.full(2**12, 2**31 - 1, np.int32)
    exact = np.int64(2**12 * (2**31 - 1))
    assert_array_equal(run(lambda v: v.sum() * 4097 + 1, x), exact * 4097 + 1, strict=True)
    assert_array_equal(run(lambda v: abs(v - v.sum()), x), exact - x, strict=True)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_quantization_to_16_bits(dtype):
    x, limits = np.float32([-1e6, -1.25, 0.25, 0.75, 1000.25, 1e6]), np.iinfo(dtype)
    wanted = (np.rint(x * 2) + 301).clip(limits.min, limits.max).astype(dtype)
    assert_array_equal(run(lambda v: v.quantize(0.5, 301, dtype), x), wanted, strict=True)


def test_a_bool_counts_as_uint8_in_arithmetic():
    a, b = sample(bool), sample(bool, 1)
    for function in lambda a, b: a + b, lambda a, b: 3 * a + 2 * b, lambda a, b: (1 - a) * b:
        expected = function(a.astype(np.uint8), b.astype(np.uint8))
        assert_array_equal(run(function, a, b), expected, strict=True)
    counts = a[:, :36].reshape(3, 9, 4).sum(2, np.uint8)
    assert_array_equal(tilepool.sum_pool(a, 4, dtype=np.uint8, axes=1), counts, strict=True)


def test_numbers_that_a_float64_chooses_are_not_rounded_to_float32():
    chosen = run(lambda v: tilepool.where(v > 0, 0.1, 0.2), np.float64([1, -1]))
    assert_array_equal(chosen, [0.1, 0.2], strict=True)


def test_any_byte_but_zero_is_a_true_bool():
    raw = np.uint8([[0, 255, 255, 0, 2, 1] * 8] * 4)
    pillows, mask = raw.view(bool), raw != 0
    assert tilepool.reduce_sum(pillows) == mask.sum()
    assert_array_equal(tilepool.sum_pool(pillows, 2), tilepool.sum_pool(mask, 2))
    assert_array_equal(run(lambda v: v * 2.0, pillows), mask * 2.0)
    assert not run(lambda v: v ^ pillows, mask).view(np.uint8).any()


def test_a_bool_array_passes_for_uint8():
    mask, x = sample(bool), placeholder((3, 37), np.uint8)
    assert_array_equal(tilepool.Plan(x, x * 2)(mask), mask * np.uint8(2), strict=True)
    assert_array_equal(fuse(lambda v: v > 99)(sample("uint8"), out=mask), sample("uint8") > 99)
    out = np.empty((3, 1), np.uint8)
    assert_array_equal(tilepool.max_pool(mask, 37, axes=1, out=out), mask.max(1, keepdims=True))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32", "float64", "int64"])
def test_logical_ops(dtype):
    def ops(a, b):
        return a & b, a | b, a ^ b, ~a, a & True, True ^ b, mask | a

    mask, a, b = sample(bool, 2), sample(dtype) * sample(bool, 3), sample(np.float32) * sample(bool)
    for got, wanted in zip(run(ops, a, b), ops(a != 0, b != 0), strict=True):
        assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("dtype", [each for each in DTYPES if "int" in each])
def test_wrapping_sub(dtype):
    a, b = sample(dtype), sample(dtype, 1)
    results = run(lambda x, y: (x.wrapping_sub(y), x.wrapping_sub(b), x.wrapping_sub(100)), a, b)
    assert_array_equal(results, [a - b, a - b, a - np.array([100], dtype)], strict=True)


@pytest.mark.parametrize("seed", range(30))
def test_transposes_and_reshapes(seed):
    rng = np.random.default_rng(seed)
    x = scrambled(rng, draw(rng, rng.choice([1, 2, 4, 6], seed % 6), DTYPES[seed % 11]))
    order, sizes = rng.permutation(x.ndim), rng.permutation(np.array(x.shape, int))

    def views(v):
        moved = v.transpose(order)
        return moved, v.transpose(), moved.reshape(sizes), v.reshape(-1, *sizes[2:]).transpose()

    for got, wanted in zip(run(views, x), views(x), strict=True):
        assert_array_equal(got, wanted, strict=True)


def test_a_reshape_lets_a_pool_gain_an_axis():
    x, stack = sample(np.float32)[None], np.ones((2, 1, 1, 1), np.float32)
    got = run(lambda v: v.max_pool(37).reshape(1, 1, 3, 1) * stack, x)
    assert_array_equal(got, x.max(2, keepdims=True) * stack)


@pytest.mark.parametrize(
    ("name", "seed"), [*itertools.product(["sum", "mean", "max", "min"], range(16))]
)
def test_reductions(name, seed):
    rng = np.random.default_rng(seed)
    is_extreme = name in ("max", "min")
    dtype = DTYPES[seed % (11 if is_extreme else 6)]
    x = scrambled(rng, draw(rng, rng.choice([1, 2, 3, 5], seed % 7), dtype))
    axis = tuple(a - x.ndim for a in range(x.ndim) if rng.random() < 0.5) if seed % 4 else None
    keepdims = seed % 3 == 0
    results = [getattr(tilepool, f"reduce_{name}")(x, axis, keepdims)]
    if x.ndim <= 5:
        results.append(run(lambda v: getattr(v, name)(axis, keepdims), x))
    for y in results:
        if is_extreme or (name == "sum" and "float" not in dtype):
            assert_array_equal(y, getattr(x, name)(axis, keepdims=keepdims), strict=True)
            continue
        assert y.dtype == (dtype if "float" in dtype else "float32")
        expected = getattr(x, name)(axis, np.float64, keepdims=keepdims)
        size = getattr(np.abs(x, dtype=np.float64), name)(axis, keepdims=keepdims)
        error = {"float32": 2e-6, "float64": 1e-14}[y.dtype.name]
        assert y.shape == expected.shape and (abs(y - expected) <= error * size).all()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32"])
def test_sums_of_integers_are_numpys(dtype):
    x = np.iinfo(dtype).max - np.random.default_rng(0).integers(0, 9, (9, 1001, 1003), dtype)
    for axis in None, 0, (0, 1), (1, 2), (0, 2):
        assert_array_equal(tilepool.reduce_sum(x, axis), x.sum(axis), strict=True)
    assert_allclose(run(lambda v: v / v.sum(), x[0]), x[0] / x[0].sum(), 1e-15, strict=True)


def test_reductions_of_masks_and_to_other_types():
    mask, large = sample(bool), sample(np.int64)
    assert tilepool.reduce_sum(mask) == mask.sum()
    assert_allclose(tilepool.reduce_mean(large, 1), large.mean(1), 1e-12, strict=True)
    assert tilepool.reduce_sum(np.uint8([200, 200]), dtype=np.uint8) == 255
    assert tilepool.reduce_max(np.zeros((3, 0)), 0).shape == (0,)
    assert tilepool.reduce_sum(np.zeros((3, 0)), 1).tolist() == [0] * 3


X, BYTES = placeholder((4, 6)), placeholder((4, 6), np.uint8)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: X + placeholder([5]), InvalidArgumentError, r"^a \+ b: .* 5\), .*broadcast"),
        (lambda: np.asarray(X), TypeError, "no elements"),
        (lambda: X.reshape(2, 3, 4)[..., 2:2], InvalidArgumentError, r"^x\[...\]: the slice"),
        (lambda: X.quantize(1, 0, "u4"), InvalidArgumentError, "dtype is not int8, uint8, int"),
        (lambda: tilepool.Plan(X, X)(np.ones(4)), ValueError, r"^plan.*: an array is float64 \("),
        (lambda: BYTES & 15, InvalidArgumentError, "^a & b: it is logical, not bitwise"),
        (lambda: operator.neg(X.astype(np.uint16)), InvalidArgumentError, "^-x: .*negated"),
        (lambda: X.astype(np.int64).sum(), UnsupportedError, r"int64 .* astype\(np.float64"),
        (lambda: X.astype(np.uint64) > -1, InvalidArgumentError, "-1 does not fit in uint64"),
        (lambda: X.astype(np.float64) ** 0.1, UnsupportedError, "^pow: .*float32"),
        (lambda: X.astype(np.float64).exp(), UnsupportedError, r"^exp: .* astype\(np.float32"),
        (lambda: X.astype(complex), UnsupportedError, "^astype: type complex128"),
        (lambda: BYTES.wrapping_sub(X), InvalidArgumentError, "^wrapping_sub: .* one type"),
        (lambda: X.transpose(0), InvalidArgumentError, "^transpose: .* all 2 axes"),
        (lambda: X.reshape(5, -1), InvalidArgumentError, r"^reshape: shape \(4, 6\) cannot"),
        (lambda: X.reshape(-4, -6), InvalidArgumentError, "cannot become"),
        (lambda: X.sum(2), InvalidArgumentError, "^sum: axis 2"),
        (lambda: tilepool.reduce_max(np.zeros((3, 0))), InvalidArgumentError, "^reduce_max"),
    ],
)
def test_mistakes_name_the_call_and_the_mend(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
