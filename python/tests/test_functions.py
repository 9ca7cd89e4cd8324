"""The one-call functions."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_pools import channels_last, is_channels_last, max_pool, pool, random

import tilepool

FLOATS = [
    np.float32,
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e5m2,
]
X = random((2, 5, 9, 11))


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.int8, np.uint8])
@pytest.mark.parametrize("shape", [(2, 5, 31), (2, 19, 9, 11), (1, 3, 5, 6, 7)])
@pytest.mark.parametrize("last", [False, True])
def test_max_pool_keeps_the_type_and_the_layout(dtype, shape, last):
    x = random(shape, dtype)
    y = tilepool.max_pool(channels_last(x) if last else x, 3, 2, 1)
    assert y.dtype == dtype
    assert is_channels_last(y) if last else y.flags.c_contiguous
    assert_array_equal(y.astype(np.float32), max_pool(x, 3, 2, 1).astype(np.float32))


def test_the_stride_defaults_to_the_kernel():
    assert_array_equal(tilepool.max_pool(X, 2), max_pool(X, 2, 2))


def test_dilation_uneven_pads_and_lists():
    expected = max_pool(X, 2, 1, [(1, 0), (0, 2)], 2)
    assert_array_equal(tilepool.max_pool(X, [2, 2], 1, [[1, 0], (0, 2)], np.int64(2)), expected)


def test_ceil_mode_and_same_padding():
    after, before = max_pool(X, 2, 2, [(0, 1)] * 2), max_pool(X, 2, 2, [(1, 0)] * 2)
    assert_array_equal(tilepool.max_pool(X, 2, ceil_mode=True), after)
    assert_array_equal(tilepool.max_pool(X, 2, padding="same"), after)
    assert_array_equal(tilepool.max_pool(X, 2, padding="same_lower"), before)


def test_averages_and_norms():
    def close(got, expected):
        assert_allclose(got, expected, rtol=1e-5, atol=1e-6)

    close(tilepool.avg_pool(X, 3, 2, 1), pool(np.mean, X, 3, 2, 1, fill=0))
    close(tilepool.avg_pool(X, 3, 2, 1, count_include_pad=False), pool(np.nanmean, X, 3, 2, 1))
    close(tilepool.lp_pool(X, 3, 2), pool(np.sum, abs(X) ** 3, 2, 2) ** (1 / 3))
    close(tilepool.adaptive_avg_pool(X, 1), X.mean((2, 3), keepdims=True))
    close(tilepool.adaptive_max_pool(X, (3, 1))[..., 0], X.reshape(2, 5, 3, 33).max(3))


def test_indices_lead_back_to_the_maxima():
    maxima, indices = tilepool.max_pool(X, 3, return_indices=True)
    found = np.take_along_axis(X.reshape(2, 5, -1), indices.reshape(2, 5, -1), 2)
    assert_array_equal(found.reshape(maxima.shape), max_pool(X, 3, 3))
    restored = tilepool.max_unpool(maxima, indices, X.shape)
    assert_array_equal(restored, np.where(np.isin(X, maxima), X, 0))
    _, best = tilepool.adaptive_max_pool(X, 1, return_indices=True)
    assert_array_equal(best[..., 0, 0], X.reshape(2, 5, -1).argmax(2))


def test_an_empty_batch():
    assert tilepool.max_pool(X[:0], 2).shape == (0, 5, 4, 5)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((X, 20), tilepool.InvalidArgumentError, "kernel|window"),
        ((X, 0), tilepool.InvalidArgumentError, "kernel is 0"),
        ((X, 2, 0), tilepool.InvalidArgumentError, "stride is 0"),
        ((X, 2, 2, 0, 0), tilepool.InvalidArgumentError, "dilation is 0"),
        ((X, 2, 2, -1), tilepool.InvalidArgumentError, "padding is -1"),
        ((X, 2, 2, "full"), tilepool.InvalidArgumentError, "padding is 'full'"),
        ((X, (2, 2, 2)), tilepool.InvalidArgumentError, "kernel has 3 entries"),
        ((X, 2.5), TypeError, "kernel is 2.5"),
        ((X[None, None], 2), tilepool.InvalidArgumentError, "ndim is 6"),
        ((X.astype(np.complex64), 2), tilepool.UnsupportedError, "complex64"),
        ((np.ma.masked_less(X, 0), 2), TypeError, "mask"),
        (("image.png", 2), TypeError, "not this str"),
    ],
)
def test_bad_arguments_are_named(arguments, error, words):
    with pytest.raises(error, match=words):
        tilepool.max_pool(*arguments)


def test_the_cache_is_used_and_bounded():
    tilepool.clear_cache()
    for _ in range(3):
        tilepool.max_pool(X.copy(), 2)
    assert tilepool.cached_plans() == 1
    row = random((1, 1, 400))
    for kernel in range(1, 300):
        assert tilepool.max_pool(row, kernel)[0, 0, 0] == row[0, 0, :kernel].max()
    assert tilepool.cached_plans() == 256


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.int8, np.uint8])
def test_min_pool(dtype):
    x = random((2, 5, 9, 11), dtype)
    expected = pool(np.nanmin, x, 3, 2, 1)
    assert_array_equal(tilepool.min_pool(x, 3, 2, 1).astype(np.float64), expected)
    minima, places = tilepool.min_pool(x, 3, 2, 1, return_indices=True)
    named = np.take_along_axis(x.reshape(2, 5, -1), places.reshape(2, 5, -1), 2)
    assert minima.dtype == dtype
    assert_array_equal(named.reshape(minima.shape).astype(np.float64), expected)


def test_sum_pool():
    assert_allclose(tilepool.sum_pool(X, 3, 2, 1), pool(np.nansum, X, 3, 2, 1), atol=1e-5)
    bright = np.full((1, 1, 4), 200, np.uint8)
    for sum_pool in tilepool.sum_pool, tilepool.fuse(tilepool.Value.sum_pool):
        assert_array_equal(sum_pool(bright, 2), np.int32([[[400, 400]]]), strict=True)
        assert_array_equal(sum_pool(bright, 2, dtype="u1"), np.uint8([[[255, 255]]]), strict=True)


@pytest.mark.parametrize(
    ("dtype", "taps", "wide"),
    [("u2", 2**15, "i4"), ("u2", 2**15 + 1, "i8"), ("i4", 3, "i8"), ("?", 300, "i4")],
)
def test_a_sum_pool_of_integers_cannot_overflow(dtype, taps, wide):
    x = np.full(taps, True if dtype == "?" else np.iinfo(dtype).max, dtype)
    assert_array_equal(tilepool.sum_pool(x, taps), x.sum(0, wide, keepdims=True), strict=True)
    assert tilepool.pool(x, tilepool.Pooling("sum")) == x.sum()


def test_an_infinite_p_gives_the_largest_magnitude():
    assert_array_equal(tilepool.lp_pool(X, np.inf, 3, 2, 1), max_pool(abs(X), 3, 2, 1))


def test_too_few_numbers_give_nan():
    pooling = tilepool.Pooling("avg", 3, 1, ignore_nan=True, min_count=2)
    x = np.array([[[1, 3, np.nan, np.nan, 5, 7]]], np.float32)
    assert_array_equal(tilepool.fuse(lambda v: v.pool(pooling))(x), [[[2, np.nan, np.nan, 6]]])
