"""Values and plans."""

import math
import operator
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_pools import channels_last, is_channels_last, max_pool, pool, random

import tilepool
from tilepool import (
    InvalidArgumentError,
    Plan,
    Pooling,
    UnsupportedError,
    _arithmetic,
    fuse,
    placeholder,
)
from tilepool._enums import Eltwise

X = random((2, 6, 10, 12))
SCALE, BIAS = random((6, 1, 1), seed=1), random((6, 1, 1), seed=2)


def run(function, *arrays):
    return fuse(function)(*arrays)


@pytest.mark.parametrize("x", [X, channels_last(X)])
def test_a_stem_is_one_pass(x):
    image = tilepool.placeholder_like(x)
    plan = Plan(image, (SCALE * image + BIAS).relu().named("stém").max_pool(3, stride=2, padding=1))
    y = plan(x)
    assert_array_equal(y, max_pool(np.maximum(x * SCALE + BIAS, 0), 3, 2, 1))
    assert is_channels_last(y) == is_channels_last(x)
    assert "1 stage" in plan.explain() and "stém" in plan.explain()
    assert plan.explain(graphviz=True).startswith("digraph")


def gated_peaks(**options):
    image = tilepool.placeholder_like(X)
    return Plan(image, (SCALE * image).tanh().max_pool(3, 1, 1) * image, **options)


def test_no_jit_interprets_and_gives_the_same_bits():
    usual, interpreted = gated_peaks(), gated_peaks(no_jit=True)
    assert "interpreted for" in interpreted.explain() and "generated" not in interpreted.explain()
    assert ("generated for" in usual.explain()) == (tilepool.Device().isa != "portable")
    assert usual(X).tobytes() == interpreted(X).tobytes()


def test_the_environment_turns_generation_off_for_a_device(monkeypatch):
    monkeypatch.setenv("TILEPOOL_JIT", "0")
    text = gated_peaks(device=tilepool.Device()).explain()
    assert "interpreted for" in text and "generated" not in text
    monkeypatch.setenv("TILEPOOL_JIT", "off")
    with pytest.raises(InvalidArgumentError, match="TILEPOOL_JIT"):
        tilepool.Device()


def test_an_explanation_may_have_the_programs():
    plan = gated_peaks()
    assert "program 0:" in plan.explain(programs=True) and "program 0:" not in plan.explain()
    with pytest.raises(InvalidArgumentError, match="graphviz or programs"):
        plan.explain(graphviz=True, programs=True)


OPERATORS = ["add", "sub", "mul", "truediv", "eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("other", [2, 0.3, np.float32(3), SCALE, X[0, 0, 0], channels_last(X)[:1]])
def test_operators_broadcast_as_numpy_does(name, other):
    op = getattr(operator, name)
    assert_array_equal(run(lambda x: op(x, other), X), op(X, other))
    assert_array_equal(run(lambda x: op(other, x), X), op(other, X))
    assert_array_equal(run(op, other, X), op(other, X))


def test_a_channels_last_operand_gains_an_axis():
    smaller = channels_last(X[0])
    assert_array_equal(run(operator.add, X, smaller), X + smaller)
    assert_array_equal(run(operator.neg, X[0, 0, 0, :1].reshape(())), -X[0, 0, 0, 0], strict=True)


def test_the_sign_of_zero_survives_a_number():
    zeros = np.array([0.0, -0.0], np.float32)
    for function in (lambda x: x * 2, lambda x: x - 0, lambda x: 0 - x, operator.neg):
        assert_array_equal(np.signbit(run(function, zeros)), np.signbit(function(zeros)))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


FUNCTIONS = [
    (abs, abs),
    (lambda x: x**2, np.square),
    (lambda x: abs(x) ** 1.5, lambda x: abs(x) ** 1.5),
    (lambda x: x.round(), np.round),
    (lambda x: x.relu(0.1), lambda x: np.where(x > 0, x, x / 10)),
    (lambda x: x.clip(-1, 0.5), lambda x: x.clip(-1, 0.5)),
    (lambda x: x.clip(max=0), lambda x: x.clip(max=0)),
    (lambda x: x.maximum(BIAS).minimum(1), lambda x: np.minimum(np.maximum(x, BIAS), 1)),
    (lambda x: x.tanh(), np.tanh),
    (lambda x: x.sigmoid(), sigmoid),
    (lambda x: x.exp().sqrt(), lambda x: np.exp(x / 2)),
    (lambda x: abs(x).log(), lambda x: np.log(abs(x))),
    (lambda x: x.softplus(), lambda x: np.log1p(np.exp(x))),
    (lambda x: x.mish(), lambda x: x * np.tanh(np.log1p(np.exp(x)))),
    (lambda x: x.silu(), lambda x: x * sigmoid(x)),
    (lambda x: x.elu(2), lambda x: np.where(x > 0, x, 2 * np.expm1(x))),
    (lambda x: x.gelu(), lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5))),
    (lambda x: x.gelu("tanh"), lambda x: x * sigmoid((8 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    (lambda x: x.hardsigmoid(), lambda x: (x / 6 + 0.5).clip(0, 1)),
    (lambda x: x.hardsigmoid(0, 0), np.zeros_like),
    (lambda x: x.hardswish(), lambda x: x * (x / 6 + 0.5).clip(0, 1)),
    (lambda x: tilepool.where(x > 0, 1.5, x), lambda x: np.where(x > 0, 1.5, x)),
    (lambda x: tilepool.where(SCALE > 0, x, -1), lambda x: np.where(SCALE > 0, x, -1)),
]


@pytest.mark.parametrize(("ours", "numpys"), FUNCTIONS)
def test_functions(ours, numpys):
    assert_allclose(run(ours, X), numpys(X.astype(np.float64)), rtol=1e-5, atol=1e-6)


def test_every_eltwise_op_of_the_library_has_a_method_and_a_case():
    with mock.patch.object(_arithmetic, "eltwise", wraps=_arithmetic.eltwise) as eltwise:
        for ours, _ in FUNCTIONS:
            ours(tilepool.placeholder_like(X))
    assert {call.args[1] for call in eltwise.call_args_list} == set(Eltwise) - {Eltwise.NOT}  # ~


@pytest.mark.parametrize(
    ("a", "b", "promoted"),
    [
        (np.uint8, np.float32, np.float32),
        (np.int8, np.float16, np.float16),
        (np.float16, ml_dtypes.bfloat16, np.float32),
        (np.uint8, np.int8, np.int32),
        (np.int32, np.uint8, np.int32),
    ],
)
def test_types_are_promoted_on_either_side(a, b, promoted):
    first, second = random(X.shape, a), random(X.shape, b, seed=1)
    difference = (first.astype(np.float64) - second.astype(np.float64)).astype(promoted)
    assert_array_equal(run(operator.sub, first, second), difference, strict=True)
    assert_array_equal(run(operator.sub, second, first), -difference, strict=True)


def test_numbers_take_the_type_beside_them():
    halves, small = X.astype(np.float16), np.array([3, 200], np.uint8)
    assert_array_equal(run(lambda x: 2 / x, halves), 2 / halves, strict=True)
    assert_array_equal(run(lambda x: x * 2, small), np.array([6, 255], np.uint8), strict=True)
    assert_array_equal(run(lambda x: x / 2, small), np.array([1.5, 100], np.float32), strict=True)
    assert_array_equal(run(lambda x: x + 0.5, small), np.float32([3.5, 200.5]), strict=True)


def test_int32_stays_exact():
    large = np.array([2**24 + 1, -(2**30) - 1, 5001], np.int32)
    for function in (abs, operator.neg, lambda x: x + 2, lambda x: x.clip(-7, 2**24 + 3)):
        assert_array_equal(run(function, large), function(large), strict=True)
    assert run(lambda x: x.square(), large).tolist() == [2**31 - 1, 2**31 - 1, 5001**2]
    assert run(lambda x: x.relu().round(), large).tolist() == [2**24 + 1, 0, 5001]


def test_conversions():
    scale = abs(SCALE) / 50
    stored = run(lambda x: x.quantize(scale, 3, np.int8), X)
    assert_array_equal(stored, (np.round(X / scale) + 3).clip(-128, 127))
    assert_array_equal(
        run(lambda q: q.dequantize(scale, 3), stored), (stored - np.float32(3)) * scale
    )
    huge, e4m3 = np.float32([1000]), ml_dtypes.float8_e4m3fn
    assert np.isnan(run(lambda x: x.astype(e4m3), huge)[0])
    assert run(lambda x: x.astype(e4m3, saturate=True), huge)[0] == 448


def test_slices_and_concats():
    for key in (
        np.s_[1:],
        np.s_[:, 2:-1],
        np.s_[..., -3:],
        np.s_[:1, ..., 2:5, :99],
        np.s_[:, 4:2],
    ):
        assert_array_equal(run(lambda x, key=key: x[key], X), X[key], strict=True)
    joined = run(lambda x: tilepool.concat([x, x.max_pool(3, 1, 1), X[:, :2]], -3), X)
    assert_array_equal(joined, np.concatenate([X, max_pool(X, 3, 1, 1), X[:, :2]], 1))
    shifted = run(lambda x, b: x + tilepool.concat([b[3:], b[:3]], 0), X, BIAS)
    assert_array_equal(shifted, X + np.roll(BIAS, 3, 0))


def test_poolings_beyond_the_methods():
    x = X.copy()
    x[0, 0, 0, 0] = np.nan
    assert np.isnan(run(lambda x: x.pool(Pooling("max")), x)[0, 0, 0, 0])
    skipping = run(lambda x: x.pool(Pooling("max", ignore_nan=True)), x)
    assert_array_equal(skipping, np.nanmax(x, (2, 3), keepdims=True))
    small = random(X.shape, np.uint8)
    sums = run(lambda x: x.pool(Pooling("avg", 2, divisor=1, dtype=np.int32)), small)
    assert_array_equal(sums, pool(np.sum, small, 2, 2))


def test_an_average_may_skip_nans_and_a_norm_may_not():
    x = np.float32([[[1, np.nan, 3, 5]]])
    assert_array_equal(run(lambda x: x.pool(Pooling("avg", 2)), x), [[[np.nan, 4]]])
    for counts_pads in False, True:
        skipping = Pooling("avg", 2, count_include_pad=counts_pads, ignore_nan=True)
        assert_array_equal(fuse(tilepool.Value.pool)(x, skipping), [[[1, 4]]])
    assert_array_equal(run(lambda x: x.pool(Pooling("avg", ignore_nan=True)), x), [[[3]]])
    with pytest.raises(InvalidArgumentError, match="nan"):
        placeholder(x.shape).pool(Pooling("lp", 2, ignore_nan=True))


@pytest.mark.parametrize("index_format", ["window", "plane", "tensor", "tensor_reversed"])
def test_backward_and_unpool_in_each_format(index_format):
    def there_and_back(x):
        pooling = Pooling("max", 2)
        maxima, indices = x.pool_with_indices(pooling, index_format)
        return (
            maxima.pool_backward(pooling, x.shape, indices, index_format),
            maxima.max_unpool(indices, x.shape, index_format, pooling),
        )

    for result in run(there_and_back, X):
        assert_array_equal(result, np.where(np.isin(X, max_pool(X, 2, 2)), X, 0))


def test_gradients_have_their_inputs_shapes():
    def backward(x, scale, seed):
        return tilepool.gradients([(x * scale).avg_pool(2)], [x, scale], [seed])

    seed = random((2, 6, 5, 6), seed=3)
    spread = seed.repeat(2, 2).repeat(2, 3) / 4
    of_x, of_scale = run(backward, X, SCALE, seed)
    assert_allclose(of_x, spread * SCALE, rtol=1e-6, strict=True)
    assert_allclose(of_scale, (spread * X).sum((0, 2, 3))[:, None, None], atol=1e-4, strict=True)
    assert_array_equal(run(lambda g: g.pool_backward(Pooling("avg", 2), X.shape), seed), spread)
    assert_array_equal(run(lambda x: tilepool.gradients([x * x], [x])[0], X), 2 * X)


def test_a_failed_op_spoils_nothing_and_values_serve_many_plans():
    x, unused = placeholder(X.shape), placeholder([3])
    with pytest.raises(InvalidArgumentError, match="broadcast"):
        x + unused
    doubled = x * 2
    assert_array_equal(Plan([unused, x], doubled)(np.zeros(3, np.float32), X), X * 2)
    pooled, same = Plan(x, [doubled.max_pool(2), x])(X)
    assert_array_equal(pooled, max_pool(X * 2, 2, 2))
    assert_array_equal(same, X)


def test_a_plan_with_out():
    x, whole = placeholder(X.shape, channels_last=True), np.zeros((2, 9, 5, 6), np.float32)
    plan = Plan(x, x.max_pool(2), out_like=whole[:, :6])
    plan(channels_last(X), out=whole[:, 3:])
    assert_array_equal(whole[:, 3:], max_pool(X, 2, 2))
    with pytest.raises(InvalidArgumentError, match="strides"):
        plan(X, out=whole[:, 3:])


def test_constants_are_copies():
    x, bias = placeholder(X.shape), BIAS.astype(np.float64)
    plan = Plan(x, x + bias)
    bias[:] = 0
    assert_array_equal(plan(X), X + BIAS)


def test_a_deep_graph():
    x = y = placeholder([4])
    for _ in range(3000):
        y = y + 1
    assert Plan(x, y)(np.zeros(4, np.float32)).tolist() == [3000] * 4


@pytest.mark.parametrize(
    "x", [np.uint8([[[10, 20, 30, 200]]]), np.array([[[True, True, False, True]]])]
)
def test_an_unsigned_value_is_not_negated(x):
    from_zeros = lambda x: 0 - x, lambda x: np.uint8(0) - x
    for negate in (operator.neg, lambda x: x * -1, lambda x: -2 * x, *from_zeros):
        with pytest.raises(InvalidArgumentError, match=r"negated.*min_pool"):
            run(negate, x)
    minima = x.reshape(1, 1, 2, 2).min(-1).astype(np.uint8)
    assert_array_equal(run(lambda x: 255 - (255 - x).max_pool(2), x), minima, strict=True)
    assert_array_equal(run(lambda x: -(-x.astype(np.int32)).max_pool(2), x), minima)
    assert_array_equal(run(lambda x: x * -1.0, x), -x.astype(np.float32), strict=True)
    assert_array_equal(run(abs, x), x)


IMAGE = placeholder(X.shape)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: placeholder([2, -1, 3]), InvalidArgumentError, "a size is -1"),
        (lambda: placeholder([1] * 6), InvalidArgumentError, "6 axes"),
        (lambda: placeholder([1], np.complex64), UnsupportedError, "complex64"),
        (lambda: bool(IMAGE > 0), TypeError, "where"),
        (lambda: IMAGE + None, TypeError, "NoneType"),
        (lambda: IMAGE + np.array([2**40]), InvalidArgumentError, "int32"),
        (lambda: IMAGE[0], UnsupportedError, "slice"),
        (lambda: IMAGE[::2], UnsupportedError, "step"),
        (lambda: IMAGE.elu("2"), TypeError, "elu takes numbers"),
        (lambda: IMAGE.clip(2, 1), InvalidArgumentError, "clip: min is 2"),
        (lambda: IMAGE.pool(Pooling("avg", 2, divisor=0)), InvalidArgumentError, "divisor"),
        (lambda: IMAGE.lp_pool(1e-60, 2), InvalidArgumentError, "p, as a float32, must not be 0"),
        (lambda: IMAGE.lp_pool("2", 2), TypeError, "not str"),
        (lambda: IMAGE.pool(Pooling("median", 2)), InvalidArgumentError, "kind"),
        (lambda: IMAGE.pool(Pooling("max", 2, output_size=2)), InvalidArgumentError, "kernel"),
        (lambda: IMAGE + placeholder([6, 10, 12]).max_pool(1), UnsupportedError, "3 axes"),
        (lambda: tilepool.concat([IMAGE], 4), InvalidArgumentError, "axis 4"),
        (lambda: tilepool.concat([], 0), InvalidArgumentError, "parts"),
        (lambda: Plan([], IMAGE + 1), InvalidArgumentError, "not listed"),
        (lambda: Plan(IMAGE + 1, IMAGE), InvalidArgumentError, "placeholders"),
        (lambda: Plan(IMAGE, X), TypeError, "ndarray"),
        (lambda: Plan(IMAGE, IMAGE)(), TypeError, "takes 1"),
        (lambda: Plan(IMAGE, IMAGE)(X[:1]), InvalidArgumentError, r"\(1, 6, 10, 12\)"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
