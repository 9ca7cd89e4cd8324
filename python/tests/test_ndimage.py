"""tilepool.ndimage on seeded random calls, against SciPy and against plain loops."""

import functools
import inspect
import os
import subprocess
import sys

import numpy as np
import plain_filters
import pytest
import scipy.ndimage
from numpy.testing import assert_array_equal
from plain_filters import DTYPES, PADS, choose, random_array, random_shape

import tilepool
from tilepool import ndimage

CASES = int(os.getenv("TILEPOOL_TEST_SCALE", "100")) * 22 // 100  # for each rank: each type twice
GREY = ["maximum_filter", "minimum_filter", "grey_erosion", "grey_dilation", "grey_opening"]
GREY += ["grey_closing", "white_tophat", "black_tophat", "morphological_gradient"]
BINARY = ["binary_erosion", "binary_dilation", "binary_opening", "binary_closing"]
MODES = [*PADS, "grid-mirror", "grid-wrap", "grid-constant"]
each_rank = pytest.mark.parametrize("rank", range(1, 6))


def cases(rank, salt, limit=2**52):
    """SciPy holds integers in doubles, so the usual limit is theirs."""
    for seed in range(CASES):
        dice = np.random.default_rng([rank, salt, seed])
        x = random_array(dice, random_shape(dice, rank), DTYPES[seed % len(DTYPES)], limit)
        count = choose(dice, [rank, dice.integers(1, rank + 1)])
        yield dice, x, [int(axis) for axis in dice.permutation(rank)[:count]]


def random_sizes(dice, x, axes, may_be_long=True):
    longest = [40, 12, 7, 4, 3][len(axes) - 1]
    limits = [longest if may_be_long else min(longest, x.shape[axis]) for axis in axes]
    return [int(dice.integers(1, limit + 1)) for limit in limits]


def random_origins(dice, sizes):
    return [int(dice.integers(size)) - size // 2 for size in sizes]


def random_footprint(dice, sizes):
    footprint = dice.random(sizes) < choose(dice, [0.3, 0.8])
    footprint.flat[dice.integers(footprint.size)] = True
    return footprint


def random_cval(dice, x):
    return float(choose(dice, [0, 1, x.flat[0]]))


def assert_same(ours, theirs, *call):
    assert_array_equal(ours, theirs, err_msg=repr(call), strict=True)


def assert_rounded(ours, exact, dtype, scale, *call, wraps=False):
    """An integer is the nearest one, but for the error of the float that it came from."""
    assert (ours.dtype, ours.shape) == (dtype, exact.shape), call
    error = scale * (1e-14 if dtype.itemsize >= 4 and dtype != "f4" else 3e-6)
    if wraps and dtype.kind in "iu":
        assert plain_filters.wrapped_error(ours, exact) <= error + 0.5, call
        return
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        exact, error = exact.clip(low, high), error + 0.5
    assert np.abs(ours - exact).max() <= error, call


def native(x):
    return x.dtype.newbyteorder("=")


def test_the_signatures_are_scipys():
    for name in ndimage.__all__:
        ours, theirs = (
            [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]
            for function in (getattr(ndimage, name), getattr(scipy.ndimage, name))
        )
        assert ours == theirs, name


def test_it_never_imports_scipy():
    program = """import sys, tilepool.ndimage as n
n.gaussian_filter(n.binary_opening([[1.0, 2.0]]), 1, 1, float)
assert not {"scipy", "skimage", "dask"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", program], check=True)


@each_rank
@pytest.mark.parametrize("has_footprint", [False, True])
def test_grey_morphology_equals_scipys(rank, has_footprint):
    for dice, x, axes in cases(rank, has_footprint):
        name = choose(dice, GREY[:-1] if x.dtype == bool else GREY)
        call = dict(cval=random_cval(dice, x))
        if has_footprint:  # SciPy reflects these wrongly far beyond an axis
            axes.sort()
            sizes = random_sizes(dice, x, axes, may_be_long=False)
            call |= dict(footprint=random_footprint(dice, sizes), mode=choose(dice, MODES[:5]))
        else:
            sizes = random_sizes(dice, x, axes)
            modes = [choose(dice, MODES) for _ in axes]
            call |= dict(size=sizes, mode=choose(dice, [modes, modes[0]]))
        call |= dict(origin=random_origins(dice, sizes), axes=axes)
        ours, theirs = (getattr(module, name)(x, **call) for module in (ndimage, scipy.ndimage))
        assert_same(ours, theirs, name, x.shape, x.strides, call)


@each_rank
def test_footprints_equal_plain_loops_on_long_windows_and_all_64_bits(rank):
    for dice, x, axes in cases(rank, 2, limit=2**64):
        axes.sort()
        sizes, mode = random_sizes(dice, x, axes), choose(dice, list(PADS))
        footprint, origins = random_footprint(dice, sizes), random_origins(dice, sizes)
        footprint |= dice.random() < 0.3
        for ours, pick in (
            (ndimage.maximum_filter, np.maximum),
            (ndimage.minimum_filter, np.minimum),
        ):
            taps = plain_filters.taps(x.astype(native(x)), axes, footprint, origins, mode, 1)
            result = ours(x, None, footprint, None, mode, 1, origins, axes=axes)
            call = x.shape, x.strides, axes, footprint, origins, mode
            assert_same(result, functools.reduce(pick, taps), *call)


@each_rank
def test_binary_morphology_equals_scipys(rank):
    for dice, x, axes in cases(rank, 3, limit=2):
        axes.sort()
        name, sizes = choose(dice, BINARY), random_sizes(dice, x, axes, may_be_long=False)
        sizes = [min(size, 5) for size in sizes]
        structure, origins = random_footprint(dice, sizes), random_origins(dice, sizes)
        structure |= dice.random() < 0.25
        iterations = choose(dice, [1, 1, 2, 3, 9, 0])
        if iterations == 0:  # with its centre, it settles
            structure[tuple(n // 2 + at for n, at in zip(sizes, origins, strict=True))] = True
        call = choose(dice, [{}, *[dict(structure=structure, origin=origins)] * 3])
        call |= dict(iterations=iterations, border_value=int(dice.integers(2)), axes=axes)
        call |= dict(mask=choose(dice, [None, dice.random(x.shape) < 0.7]))
        theirs = getattr(scipy.ndimage, name)(x, brute_force=True, **call)
        assert_same(getattr(ndimage, name)(x, **call), theirs, name, x.shape, x.strides, call)


@each_rank
def test_a_uniform_filter_is_the_mean_rounded_once(rank):
    for dice, x, axes in cases(rank, 4):
        sizes, modes = random_sizes(dice, x, axes), [choose(dice, list(PADS)) for _ in axes]
        modes = choose(dice, [modes, modes[:1] * len(axes)])
        origins, cval = random_origins(dice, sizes), choose(dice, [0, 1, -2.5])
        exact = x.astype(float)
        for axis, size, origin, mode in zip(axes, sizes, origins, modes, strict=True):
            exact = plain_filters.correlate(exact, axis, [1 / size] * size, origin, mode, cval)
        dtype = choose(dice, [native(x), native(x), np.dtype("f4"), np.dtype("f8")])
        call, scale = (sizes, dtype, modes, cval, origins), np.abs(x.astype(float)).max() + 3
        ours = ndimage.uniform_filter(x, *call, axes=axes)
        assert_rounded(ours, exact, dtype, scale, x.shape, x.strides, x.dtype, axes, call)
        if max(x.shape) < 1000:  # SciPy's running sum drifts along a line
            theirs = scipy.ndimage.uniform_filter(x, sizes, float, *call[2:], axes=axes)
            assert_rounded(ours, theirs, dtype, scale, x.shape, axes, call)


@pytest.mark.parametrize("mode", PADS)
@pytest.mark.parametrize("size", [(301, 200), (777, 600), (5, 1000)])
def test_boxes_whose_sums_outgrow_32_bits_or_that_pad_by_axis(size, mode):
    x = np.random.default_rng(7).integers(50000, 65536, (37, 45), np.uint16)
    exact = scipy.ndimage.uniform_filter(x, size, float, mode, cval=9)
    assert np.abs(ndimage.uniform_filter(x, size, mode=mode, cval=9) - exact).max() < 0.5 + 1e-6
    assert_array_equal(
        ndimage.minimum_filter(x, size, mode=mode, cval=9),
        scipy.ndimage.minimum_filter(x, size, mode=mode, cval=9),
    )


def test_a_large_box_of_int32_slides_in_float64():
    x = np.random.default_rng(8).integers(-(2**31), 2**31, (9, 10, 11), np.int32)
    exact = scipy.ndimage.uniform_filter(x, 70, float)
    assert np.abs(ndimage.uniform_filter(x, 70) - exact).max() < 0.5 + 1e-4
    volume = tilepool.placeholder_like(x)
    assert "f64" in tilepool.Plan([volume], [ndimage.uniform_filter(volume, 70)]).explain()


@each_rank
def test_a_gaussian_is_scipys_in_float64_rounded_once(rank):
    for dice, x, axes in cases(rank, 5):
        sigmas = [choose(dice, [0, 0.7, 1, 2.5, 4.5]) for _ in axes]
        orders = choose(dice, [0, [int(dice.integers(4)) for _ in axes]])
        call = dict(mode=[choose(dice, MODES) for _ in axes], cval=choose(dice, [0, 1, -2.5]))
        call |= dict(axes=axes) | choose(dice, [{}, dict(truncate=1.7), dict(radius=2)])
        dtype = choose(dice, [native(x), native(x), np.dtype("f4"), np.dtype("f8")])
        exact = scipy.ndimage.gaussian_filter(x, sigmas, orders, float, **call)
        ours = ndimage.gaussian_filter(x, sigmas, orders, dtype, **call)
        scale = (np.abs(x.astype(float)).max() + 3) * 2.0 ** np.sum(orders)
        wraps = bool(np.any(np.multiply(sigmas, orders)))
        about = x.shape, x.strides, x.dtype, sigmas, orders, call
        assert_rounded(ours, exact, dtype, scale, *about, wraps=wraps)


@each_rank
def test_the_filters_of_one_axis(rank):
    for dice, x, (axis, *_) in cases(rank, 6):
        weights = dice.standard_normal(random_sizes(dice, x, [axis]))
        size, mode, cval = len(weights), choose(dice, list(PADS)), random_cval(dice, x)
        (origin,) = random_origins(dice, [size])
        call = dict(axis=axis - choose(dice, [0, rank]), mode=mode, cval=cval, origin=origin)
        about = x.shape, x.strides, x.dtype, size, call
        scale = (np.abs(x.astype(float)).max() + 1) * (np.abs(weights).sum() + 1)
        exact = plain_filters.correlate(x, axis, weights, origin, mode, cval)
        ours = ndimage.correlate1d(x, weights, **call)
        assert_rounded(ours, exact, native(x), scale, *about, wraps=True)
        for name, window in ("convolve1d", weights), ("uniform_filter1d", size):
            exact = getattr(scipy.ndimage, name)(x, window, output=float, **call)
            ours = getattr(ndimage, name)(x, window, **call)
            assert_rounded(ours, exact, native(x), scale, name, *about, wraps=window is weights)
        name = choose(dice, ["maximum_filter1d", "minimum_filter1d"])
        ours, theirs = (getattr(each, name)(x, size, **call) for each in (ndimage, scipy.ndimage))
        assert_same(ours, theirs, name, *about)


IMAGE = np.random.default_rng(0).integers(0, 100, (9, 11, 6)).astype(np.uint8)
CROSS = scipy.ndimage.generate_binary_structure(3, 1)


@pytest.mark.parametrize("name", GREY)
@pytest.mark.parametrize("given, wanted", [("u1", "f4"), ("u1", ">i4"), ("f4", "f8"), ("i2", "i1")])
def test_output_may_be_a_dtype_or_an_array(name, given, wanted):
    ours, theirs, x = getattr(ndimage, name), getattr(scipy.ndimage, name), IMAGE.astype(given)
    assert_same(ours(x, 3, output=wanted), theirs(x, 3, output=wanted))
    out, expected = np.zeros((*x.shape, 2), wanted), np.zeros((*x.shape, 2), wanted)
    view = out[::-1, ..., 1]
    assert ours(x, 3, output=view) is view
    theirs(x, 3, output=expected[::-1, ..., 1])
    assert_same(out, expected)


@pytest.mark.parametrize("shape", [(50, 60), (5, 4, 6, 7)])
@pytest.mark.parametrize("name", [*GREY, "uniform_filter", "gaussian_filter", "binary_closing"])
def test_output_may_be_the_input(name, shape):
    x, function = np.random.default_rng(1).random(shape, np.float32).round(), getattr(ndimage, name)
    window = None if name.startswith("binary") else 3
    expected = function(x, window)
    assert function(x, window, output=x) is x
    assert_array_equal(x, expected)


def test_the_maximum_of_floats_is_truncated_to_an_integer_output():
    x = np.float32([-2.7, -1.5, -0.5, 0.5, 1.5, 2.7, 3])
    assert_same(ndimage.maximum_filter(x, 2, output="i2"), np.int16([-2, -1, 0, 0, 1, 2, 3]))


@pytest.mark.parametrize("output", [None, "f8"])
@pytest.mark.parametrize(
    "name, cval",
    [("maximum_filter", c) for c in (-1, -np.inf, 70.9)]
    + [("minimum_filter", c) for c in (300, np.inf, 20.9)],
)
def test_a_cval_that_the_dtype_cannot_hold(name, cval, output):
    call = dict(size=3, mode="constant", cval=cval, output=output)
    assert_same(getattr(ndimage, name)(IMAGE, **call), getattr(scipy.ndimage, name)(IMAGE, **call))


def test_a_cval_out_of_range_saturates_where_it_wins():
    assert ndimage.maximum_filter(IMAGE, 3, mode="constant", cval=1e3)[0, 0, 0] == 255
    assert ndimage.minimum_filter(IMAGE, None, CROSS, mode="constant", cval=-5)[0, 0, 0] == 0


def test_integer_differences_wrap():
    x = np.int8([-128, 127, -128, 0, 5])
    assert_same(ndimage.morphological_gradient(x, 3), np.int8([-1, -1, -1, -123, 5]))
    assert_same(ndimage.white_tophat(x, 3), scipy.ndimage.white_tophat(x, 3))
    for dtype in DTYPES[1:]:
        x = np.array([5, 3, 100, 0], dtype)
        assert_same(ndimage.correlate1d(x, [-2, 2]), np.array([0, -4, 194, -200]).astype(dtype))


def test_any_byte_but_zero_is_a_true_bool():
    clean = IMAGE > 20
    odd = (clean * np.uint8(255)).view(bool)
    for function in ndimage.binary_erosion, tilepool.block_reduce, ndimage.uniform_filter:
        assert function(odd).tobytes() == function(clean).tobytes()


def test_the_gradient_of_bools_is_their_outline():
    assert_same(ndimage.morphological_gradient(np.arange(6) > 2, 3), np.isin(range(6), [2, 3]))


@pytest.mark.parametrize("name", ["uniform_filter", "maximum_filter", "minimum_filter"])
def test_a_nan_reaches_only_the_windows_that_hold_it(name):
    x = np.ones((20, 20))
    x[5, 6] = np.nan
    assert_same(np.isnan(getattr(ndimage, name)(x, 3)), scipy.ndimage.maximum_filter(x != x, 3))


@pytest.mark.parametrize("axes", [(2, 0), (2, 0, 1)])
def test_unsorted_axes_lay_a_footprint_as_scipy_does(axes):
    footprint = random_footprint(np.random.default_rng(2), (3, 4, 5)[: len(axes)])
    call = dict(footprint=footprint, origin=(1, 0, -1)[: len(axes)], axes=axes)
    assert_same(ndimage.grey_erosion(IMAGE, **call), scipy.ndimage.grey_erosion(IMAGE, **call))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 2, 3, 4)])
def test_arrays_with_no_axes_or_no_elements(shape):
    x = np.ones(shape, np.float32)
    for name in "uniform_filter", "gaussian_filter", "grey_opening":
        assert_same(getattr(ndimage, name)(x, 3), x)
    assert_same(ndimage.binary_dilation(x, iterations=0), x != 0)


def test_a_structure_of_zeros_is_flat():
    call = dict(footprint=CROSS, structure=np.zeros(CROSS.shape))
    assert_same(ndimage.grey_closing(IMAGE, **call), scipy.ndimage.grey_closing(IMAGE, **call))


def test_iterations_that_cycle_end_or_raise():
    x = np.arange(9) == 4
    assert_same(ndimage.binary_dilation(x, [1, 0, 1], 10**9 + 1), np.arange(9) % 2 == 1)
    with pytest.raises(tilepool.InvalidArgumentError, match="never stops"):
        ndimage.binary_dilation(x, [1, 0, 1], 0)


@pytest.mark.parametrize("name", [*GREY[4:], "gaussian_filter", "binary_opening"])
def test_a_compound_filter_is_one_plan(name):
    tilepool.clear_cache()
    for _ in range(2):
        getattr(ndimage, name)(IMAGE, *([CROSS, 2] if name.startswith("binary") else [3]))
    assert tilepool.cached_plans() == 1


def test_filters_of_values_fuse():
    def peaks(x):
        smooth = ndimage.gaussian_filter(ndimage.white_tophat(x, 5), 1, output=np.float32)
        return ndimage.maximum_filter(smooth, 3) - smooth

    assert np.allclose(tilepool.fuse(peaks)(IMAGE), peaks(IMAGE), atol=1e-4)


@pytest.mark.parametrize(
    "name, call",
    [
        ("maximum_filter", {}),
        ("maximum_filter", dict(size=(3, 3))),
        ("maximum_filter", dict(size=3, origin=2)),
        ("maximum_filter", dict(size=3, mode="edge")),
        ("maximum_filter", dict(size=3, axes=3)),
        ("maximum_filter", dict(size=3, axes=(1, -2))),
        ("maximum_filter", dict(size=3, output=np.zeros(3))),
        ("maximum_filter", dict(footprint=CROSS[1])),
        ("maximum_filter", dict(footprint=CROSS, mode=["wrap"] * 3)),
        ("maximum_filter", dict(footprint=~np.ones((3, 3, 3), bool))),
        ("maximum_filter1d", dict(size=0)),
        ("minimum_filter1d", dict(size=3, axis=3)),
        ("grey_dilation", {}),
        ("white_tophat", dict(size=3, output=bool)),
        ("correlate1d", dict(weights=[])),
        ("convolve1d", dict(weights=[1, 2], origin=1)),
        ("gaussian_filter", dict(sigma=1, order=-1)),
        ("gaussian_filter1d", dict(sigma=1, radius=1.5)),
        ("binary_erosion", dict(iterations=1.5)),
        ("binary_erosion", dict(mask=CROSS)),
        ("binary_erosion", dict(structure=CROSS[1])),
    ],
)
def test_a_bad_argument_raises_what_scipy_does(name, call):
    with pytest.raises((RuntimeError, ValueError, TypeError, IndexError)) as theirs:
        getattr(scipy.ndimage, name)(IMAGE, **call)
    kinds = tuple(k for k in (RuntimeError, ValueError, TypeError) if theirs.errisinstance(k))
    with pytest.raises(kinds or IndexError):
        getattr(ndimage, name)(IMAGE, **call)


@pytest.mark.parametrize(
    "argument, call",
    [
        ("input", lambda: ndimage.gaussian_filter(IMAGE + 1j, 1)),
        ("input", lambda: ndimage.maximum_filter(IMAGE.astype("f2"), 3)),
        ("output", lambda: ndimage.uniform_filter(IMAGE, output=complex)),
        ("weights", lambda: ndimage.convolve1d(IMAGE, [1j])),
        ("structure", lambda: ndimage.grey_erosion(IMAGE, structure=CROSS)),
        ("iterations", lambda: tilepool.fuse(ndimage.binary_erosion)(IMAGE, None, 0)),
    ],
)
def test_what_is_not_built_is_refused_by_name(argument, call):
    with pytest.raises(tilepool.UnsupportedError, match=argument):
        call()


def test_an_output_that_is_not_in_memory_is_refused():
    class Stored:
        def __array__(self, dtype=None, copy=None):
            return np.zeros(4)

    with pytest.raises(TypeError, match="in memory, not Stored"):
        ndimage.uniform_filter(np.ones(4), output=Stored())


def test_a_cval_of_either_zero_gives_one_result_whatever_ran_before():
    for cval in -0.0, 0.0:
        assert not np.signbit(ndimage.maximum_filter([-1.0], 11, mode="constant", cval=cval))
        assert not np.signbit(tilepool.block_reduce([-1.0], 11, np.max, cval))
