"""A fused function gives what its body would give now, and compiles only what is new."""

import functools
import gc
import operator
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plain_pools import max_pool, random

import tilepool
from tilepool import InvalidArgumentError, Pooling, fuse

X = random((2, 6, 10, 12))
SCALE, BIAS = random((6, 1, 1), seed=1), random((6, 1, 1), seed=2)
GAIN = 2.0


@pytest.fixture(autouse=True)
def empty_cache():
    tilepool.clear_cache()


def test_it_compiles_once_for_each_graph():
    @fuse
    def block(x, kernel, *, bias, gain=1):
        return x.max_pool(kernel) * gain + bias

    assert_array_equal(block(X, 2, bias=BIAS), max_pool(X, 2, 2) + BIAS)
    assert_array_equal(block(-X, 2, bias=SCALE), max_pool(-X, 2, 2) + SCALE)
    assert tilepool.cached_plans() == 1
    assert_array_equal(block(X, gain=2, bias=BIAS, kernel=[3, 3]), max_pool(X, 3, 3) * 2 + BIAS)
    assert tilepool.cached_plans() == 2
    nested = fuse(lambda x: -block(x, 2, bias=BIAS))
    assert_array_equal(nested(X), -(max_pool(X, 2, 2) + BIAS))
    with pytest.raises(TypeError, match="cannot take out"):
        fuse(lambda x: block(x, 2, bias=BIAS, out=X))(X)


def test_a_closed_over_array_is_read_at_each_call():
    bias = BIAS.copy()
    biased = fuse(lambda x: x + bias)
    assert_array_equal(biased(X), X + BIAS)
    bias[3] = 100
    assert_array_equal(biased(X), X + bias)
    bias = SCALE
    assert_array_equal(biased(X), X + SCALE)
    assert tilepool.cached_plans() == 1
    bias = X[0, 0, 0]
    assert_array_equal(biased(X), X + bias)


def test_what_numpy_makes_of_a_closed_over_array_is_made_again():
    weights = np.float32([1, 2])
    scaled = fuse(lambda x: x * float(weights.sum()) + weights.max())
    assert_array_equal(scaled(X), X * 3 + 2)
    weights[0] = 6
    assert_array_equal(scaled(X), X * 8 + 6)


def test_an_array_is_read_when_it_is_used():
    @fuse
    def twice(x):
        term = np.ones(1, np.float32)
        first = x + term
        term[0] = 8
        return first * term

    assert_array_equal(twice(X), (X + 1) * 8)


def test_numbers_in_a_closure_and_in_globals(monkeypatch):
    offset = 1
    shifted = fuse(lambda x: x * GAIN + offset)
    assert_array_equal(shifted(X), X * 2 + 1)
    offset = 5
    assert_array_equal(shifted(X), X * 2 + 5)
    monkeypatch.setitem(globals(), "GAIN", 4.0)
    assert_array_equal(shifted(X), X * 4 + 5)


class Layer:
    def __init__(self):
        self.k, self.is_rectified, self.bias = 2, False, BIAS.copy()

    @fuse
    def __call__(self, x):
        pooled = x.max_pool(self.k) + self.bias
        return pooled.relu() if self.is_rectified else pooled


def test_attributes_of_self():
    layer = Layer()
    assert_array_equal(layer(X), max_pool(X, 2, 2) + BIAS)
    layer.k = 3
    assert_array_equal(layer(X), max_pool(X, 3, 3) + BIAS)
    layer.is_rectified = True
    assert_array_equal(layer(X), np.maximum(max_pool(X, 3, 3) + BIAS, 0))


def test_the_cache_keeps_nothing_of_the_callers_alive():
    layer = Layer()
    layer.bias = tilepool.constant(BIAS)
    layer(X)
    held = weakref.ref(layer), weakref.ref(layer.bias._node.constant)
    del layer
    gc.collect()
    assert [reference() for reference in held] == [None, None]


class Mutable:
    """As a tensor of one element: a number that is hashed by its identity."""

    def __init__(self, number):
        self.number = number

    def __index__(self):
        return self.number


@pytest.mark.parametrize(
    "pooled",
    [
        tilepool.max_pool,
        lambda x, k: tilepool.max_pool(x, (k, k)),
        fuse(lambda x, k: x.max_pool(k)),
        fuse(lambda x, k: x.pool(Pooling("max", [k, k]))),
    ],
)
def test_a_setting_that_changes_in_place(pooled):
    kernel = Mutable(2)
    assert_array_equal(pooled(X, kernel), max_pool(X, 2, 2))
    kernel.number = 3
    assert_array_equal(pooled(X, kernel), max_pool(X, 3, 3))


@pytest.mark.parametrize("op", [operator.truediv, operator.mul, operator.add, operator.sub])
@pytest.mark.parametrize("number", [float, np.float32, np.float64])
def test_the_two_zeros(op, number):
    x, by_argument = np.float32([1, -0.0]), fuse(op)
    by_item = fuse(lambda x, zeros: op(x, zeros[0]))
    for zero in map(number, (0.0, -0.0, 0.0)):
        with np.errstate(all="ignore"):
            expected = op(x, np.float32(zero))
        for got in by_argument(x, zero), by_item(x, (zero,)):
            assert_array_equal(got, expected)
            assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[expected == 0]))


def test_equal_numbers_of_two_types():
    times, small = fuse(operator.mul), np.array([200], np.uint8)
    assert (times(small, 2)[0], times(small, 2.0)[0]) == (255, 400)
    times_first = fuse(lambda x, factors: x * factors[0])
    assert (times_first(small, (2,))[0], times_first(small, (2.0,))[0]) == (255, 400)


def test_a_nan_finds_its_plan_again():
    for _ in range(3):
        assert np.isnan(fuse(operator.mul)(X, float("nan"))).all()
    assert tilepool.cached_plans() == 1


def test_graphs_that_differ_only_in_their_wiring():
    a, b = X, random(X.shape, seed=1)
    for function in (
        lambda a, b: a - b,
        lambda a, b: b - a,
        lambda a, b: a - a,
        lambda a, b: (a - b) - a,
        lambda a, b: (a - b) - (a - b),
        lambda a, b: (a - b) - (b - a),
        lambda a, b: (a - b,),
        lambda a, b: (a, b),
        lambda a, b: (b, a),
    ):
        assert_array_equal(fuse(function)(a, b), function(a, b), strict=True)


def test_equal_values_keep_gradients_of_their_own():
    @fuse
    def slope(x, is_shared):
        first = x * 2
        second = first if is_shared else x * 2
        return tilepool.gradients([first + second], [first])[0]

    assert [slope(X, is_shared).max() for is_shared in (True, False, True)] == [2, 1, 2]


def test_values_that_outlive_a_call():
    kept = []

    @fuse
    def with_all_constants(x, number):
        kept.append(tilepool.constant(np.float32([number])) * 2)
        return functools.reduce(operator.add, kept[-2:], x)

    assert [with_all_constants(np.float32([0]), n)[0] for n in (1, 2, 4)] == [2, 6, 12]

    @fuse
    def with_the_last_argument(x):
        kept.append(x)
        return x + kept[-2]

    with_the_last_argument(X)
    with pytest.raises(InvalidArgumentError, match="not listed"):
        with_the_last_argument(X)


def test_threads_keep_their_own_constants():
    biased = fuse(lambda x, biases: x + biases["now"])
    with ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda n: biased(X, {"now": BIAS * n}), range(200))
        for n, result in enumerate(results):
            assert_array_equal(result, X + BIAS * n)


def test_explain_describes_the_plan_of_a_call_and_runs_nothing():
    @fuse
    def block(x, kernel, *, bias):
        return (x + bias).max_pool(kernel)

    x, bias = tilepool.placeholder_like(X), tilepool.placeholder_like(BIAS)
    plan, out = tilepool.Plan([x, bias], block(x, 2, bias=bias)), np.zeros((2, 6, 5, 6), "f")
    for how in ({}, {"graphviz": True}, {"programs": True}):
        assert block.explain(X, 2, bias=BIAS, **how) == plan.explain(**how)
    block(X, 2, bias=BIAS)
    assert tilepool.cached_plans() == 1
    assert "7 threads" in block.explain(X, 2, bias=BIAS, out=out, device=tilepool.Device(7))
    assert not out.any()
    with pytest.raises(InvalidArgumentError, match="^block: out is"):
        block.explain(X, 3, bias=BIAS, out=out)
    with pytest.raises(TypeError, match="takes arrays"):
        block.explain(x, 2, bias=bias)
