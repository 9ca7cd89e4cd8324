"""block_reduce against scikit-image, and pyramids against plain NumPy."""

import os
import warnings

import numpy as np
import pytest
import skimage.measure
from numpy.testing import assert_allclose, assert_array_equal
from plain_filters import DTYPES, choose, random_array, random_shape

import tilepool

CASES = int(os.getenv("TILEPOOL_TEST_SCALE", "100")) * 33 // 100
FUNCTIONS = [np.sum, np.mean, np.max, np.min, np.nansum, np.nanmean, np.nanmax, np.nanmin]
each_rank = pytest.mark.parametrize("rank", range(1, 6))


def assert_agree(ours, theirs, scale, *call):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), call
    if ours.dtype.kind == "f" and scale:
        error = 20 * np.finfo(ours.dtype).eps * scale
        assert_allclose(ours, theirs, 0, error, err_msg=repr(call))
    else:
        assert_array_equal(ours, theirs, repr(call))


def scikit_image(x, *call):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty blocks
        return skimage.measure.block_reduce(x.astype(x.dtype.newbyteorder("=")), *call)


@each_rank
def test_block_reduce_agrees_with_scikit_image(rank):
    for seed in range(CASES):
        dice = np.random.default_rng([rank, seed])
        x = random_array(dice, random_shape(dice, rank), DTYPES[seed % len(DTYPES)], 2**64)
        sizes = tuple(int(size) for size in dice.integers(1, [30, 8, 5, 4, 4][rank - 1], rank))
        func, cval = choose(dice, FUNCTIONS), choose(dice, [0, 1, 7.5])
        scale = (np.abs(x.astype(float)).max() + 8) * (np.prod(sizes) if "sum" in str(func) else 1)
        if x.dtype.kind == "f" and "nan" in func.__name__:
            x[dice.random(x.shape) < choose(dice, [0.2, 0.9])] = np.nan
            cval = choose(dice, [cval, np.nan])
        call = choose(dice, [sizes, sizes, 2]), func, cval
        scale = 0 if func.__name__.endswith(("max", "min")) else scale * 2**rank
        ours = tilepool.block_reduce(x, *call)
        assert_agree(ours, scikit_image(x, *call), scale, x.shape, x.strides, x.dtype, call)


@pytest.mark.parametrize("func", FUNCTIONS)
def test_blocks_of_infinities_and_nans(func):
    x = np.float32([-np.inf, -np.inf, np.inf, np.nan, np.nan, np.nan, -np.inf, np.nan, 1, np.nan])
    assert_agree(tilepool.block_reduce(x, 2, func), scikit_image(x, 2, func), 0)


@pytest.mark.parametrize(
    "given, func, dtype",
    [("u1", np.mean, "f4"), ("u1", np.mean, "f2"), ("u1", np.sum, "u2"), ("f2", np.sum, "f8")],
)
def test_func_kwargs_gives_the_dtype(given, func, dtype):
    x, call = np.arange(35).reshape(5, 7).astype(given), (2, func, 0, dict(dtype=dtype))
    assert_agree(tilepool.block_reduce(x, *call), scikit_image(x, *call), 0)


def next_level(x, factors, reduction):
    """By reduceat, in Python's own numbers."""
    ufunc = dict(mean=np.add, max=np.maximum, min=np.minimum)[reduction]
    result, counts = x.astype(object), np.ones(x.shape, int)
    for axis, factor in enumerate(factors):
        starts = range(0, x.shape[axis], factor)
        result, counts = ufunc.reduceat(result, starts, axis), np.add.reduceat(counts, starts, axis)
    if reduction == "mean":
        result = (result / counts).astype(float)
        result = result if x.dtype.kind == "f" else result.round()
    return result.astype(x.dtype.newbyteorder("="))


@each_rank
def test_each_level_of_a_pyramid_reduces_the_one_before(rank):
    for seed in range(CASES):
        dice = np.random.default_rng([rank, 1, seed])
        reduction = choose(dice, ["mean", "mean", "max", "min"])
        limit = 2**32 if reduction == "mean" else 2**64
        x = random_array(dice, random_shape(dice, rank), DTYPES[seed % len(DTYPES)], limit)
        factors = choose(dice, [[2] * rank, [int(each) for each in dice.integers(1, 4, rank)]])
        count = int(dice.integers(1, 5))
        levels = tilepool.pyramid(x, count, factors, reduction)
        assert len(levels) == count
        for before, level in zip([x, *levels], levels, strict=False):
            expected, scale = next_level(before, factors, reduction), 4 * (reduction == "mean")
            assert_agree(level, expected, scale, x.shape, x.strides, x.dtype, factors, reduction)


def test_ties_go_to_even_over_four_axes_too():
    x = np.random.default_rng(0).integers(-128, 128, (31, 24, 25, 30), np.int8)
    (level,) = tilepool.pyramid(x, 1, (3, 2, 2, 3))
    assert_array_equal(level, next_level(x, (3, 2, 2, 3), "mean"))


def test_a_pyramid_over_four_axes_may_have_all_its_levels():
    """Each level reads the one before twice, so there are 2**64 paths to the first."""
    x = np.random.default_rng(0).integers(0, 256, (3, 3, 3, 3), np.uint8)
    levels = tilepool.pyramid(x, 64)
    assert_array_equal(levels[-1], next_level(levels[0], (2, 2, 2, 2), "mean"))


def test_by_default_a_pyramid_goes_on_until_nothing_shrinks():
    levels = tilepool.pyramid(np.ones((5, 12, 3), np.uint8), factor=(2, 2, 1))
    assert [each.shape for each in levels] == [(3, 6, 3), (2, 3, 3), (1, 2, 3), (1, 1, 3)]
    assert tilepool.pyramid(np.ones((1, 1))) == []


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_pyramid_is_one_pass(dtype):
    image = tilepool.placeholder((1, 1, 1001, 2048), dtype)
    plan = tilepool.Plan([image], tilepool.pyramid(image, 4, (1, 1, 2, 2)))
    assert "1 stage" in plan.explain()


@pytest.mark.parametrize("dtype", ["u1", "i8"])
def test_an_empty_axis_stays_empty(dtype):
    x = np.ones((0, 5), dtype)
    assert_agree(tilepool.block_reduce(x), scikit_image(x), 0)
    assert [level.shape for level in tilepool.pyramid(x)] == [(0, 3), (0, 2), (0, 1)]


def test_a_cval_of_64_bits_is_never_rounded():
    x = np.zeros(3, np.int64)
    for cval in 2**60, 2**63 - 1:
        assert tilepool.block_reduce(x, 2, np.max, cval).tolist() == [0, cval]
    with pytest.raises(tilepool.UnsupportedError, match=str(2**60 + 1)):
        tilepool.block_reduce(x, 2, np.max, 2**60 + 1)


def test_results_go_to_out():
    x, out = np.arange(48.0).reshape(6, 8), [np.empty((3, 4)), np.empty((2, 2))]
    assert all(a is b for a, b in zip(tilepool.pyramid(x, 2, out=out), out, strict=True))
    assert_array_equal(out[1], next_level(next_level(x, (2, 2), "mean"), (2, 2), "mean"))
    assert tilepool.block_reduce(x, out=out[0]) is out[0]
    assert_array_equal(out[0], scikit_image(x))


@pytest.mark.parametrize(
    "error, argument, function, call",
    [
        (ValueError, "block_size", tilepool.block_reduce, dict(block_size=0)),
        (ValueError, "block_size", tilepool.block_reduce, dict(block_size=(2, 2, 2))),
        (tilepool.UnsupportedError, "func", tilepool.block_reduce, dict(func=np.median)),
        (tilepool.UnsupportedError, "func_kw", tilepool.block_reduce, dict(func_kwargs={"out": 1})),
        (ValueError, "levels", tilepool.pyramid, dict(levels=-1)),
        (ValueError, "factor", tilepool.pyramid, dict(factor=(2,))),
        (ValueError, "reduction", tilepool.pyramid, dict(reduction="mode")),
        (ValueError, "out", tilepool.pyramid, dict(levels=2, out=[np.empty((2, 2))])),
    ],
)
def test_a_bad_argument_is_named(error, argument, function, call):
    with pytest.raises(error, match=argument):
        function(np.ones((4, 4)), **call)
