"""Pools, pads and correlations along any axes, as one call and on values, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_pools import channels_last, is_channels_last, random
from plain_windows import BORDERS, DTYPES, draw, draw_window, memory_order, padded, scrambled, taps

import tilepool
from tilepool import InvalidArgumentError, Plan, Pooling, UnsupportedError, Value, fuse, windows

SEEDS = range(66)


def both_ways(name, x, *arguments, **keywords):
    """The result of one call, which keeps the order in memory, and that of the method."""
    y = getattr(tilepool, name)(x, *arguments, **keywords)
    common = [axis for axis in memory_order(x) if y.shape[axis] > 1]
    assert [axis for axis in memory_order(y) if x.shape[axis] > 1] == common
    if x.ndim > 5:
        return [y]
    return [y, fuse(lambda v: getattr(v, name)(*arguments, **keywords))(x)]


@pytest.mark.parametrize("seed", SEEDS)
def test_extremes(seed):
    rng = np.random.default_rng(seed)
    shape, axes, kernel, stride, widths = draw_window(rng)
    x, border = scrambled(rng, draw(rng, shape, DTYPES[seed % 11])), BORDERS[seed % 5]
    name, footprint = str(rng.choice(["max", "min"])), rng.random(kernel) < rng.choice([0.6, 1])
    footprint.flat[-1] = True
    picked = taps(x, axes, kernel, stride, widths, border, 1)[..., footprint.ravel()]
    settings = {"border": border, "border_value": 1, "footprint": footprint, "axes": axes}
    for y in both_ways(f"{name}_pool", x, None, stride, widths, **settings):
        assert_array_equal(y, getattr(picked, name)(-1), strict=True)


@pytest.mark.parametrize("seed", SEEDS[:40])
def test_averages(seed):
    rng = np.random.default_rng(seed + 100)
    shape, axes, kernel, stride, widths = draw_window(rng)
    x, border = scrambled(rng, draw(rng, shape, DTYPES[seed % 8])), BORDERS[seed % 5]
    means = taps(x, axes, kernel, stride, widths, border).mean(-1, np.float64)
    for y in both_ways("avg_pool", x, kernel, stride, widths, border=border, axes=axes):
        assert y.dtype == (np.uint8 if x.dtype == bool else x.dtype)
        if x.dtype.kind == "f":
            assert_allclose(y, means, 0, 16 * np.finfo(x.dtype).eps)
        else:
            assert_array_equal(y, means.round())


@pytest.mark.parametrize("seed", SEEDS[:44])
def test_pads(seed):
    rng = np.random.default_rng(seed + 200)
    shape, axes, _, _, widths = draw_window(rng)
    x, modes = scrambled(rng, draw(rng, shape, DTYPES[seed % 11])), rng.choice(BORDERS, len(axes))
    for y in both_ways("pad", x, widths, modes.tolist(), 1, axes=axes):
        assert_array_equal(y, padded(x, axes, widths, modes, 1), strict=True)


@pytest.mark.parametrize("seed", SEEDS[:40])
def test_correlations(seed):
    rng = np.random.default_rng(seed + 300)
    shape, axes, kernel, stride, widths = draw_window(rng)
    x, border = scrambled(rng, draw(rng, shape, DTYPES[seed % 6])), BORDERS[seed % 5]
    weights, dtype = rng.standard_normal(kernel), np.float64 if seed % 4 < 2 else np.float32
    windows_ = taps(x, axes, kernel, stride, widths, border, 3).astype(np.float64)
    bound = np.finfo(dtype).eps * weights.size * (abs(windows_) @ abs(weights.ravel()))
    settings = {"border": border, "border_value": 3, "dtype": dtype, "axes": axes}
    for y in both_ways("correlate", x, weights, stride, widths, **settings):
        assert y.dtype == dtype
        assert (abs(y - windows_ @ weights.ravel()) <= bound).all()


@pytest.mark.parametrize("last", [False, True])
def test_weights_for_each_channel_and_as_values(last):
    x, weights = random((2, 5, 9, 11)), random((5, 2, 3), seed=1)
    x = channels_last(x) if last else x
    picked = taps(x, (2, 3), (2, 3), (1, 1), [(2, 2)] * 2, "constant", dilation=2)
    expected = (picked * weights.reshape(5, 1, 1, 6)).sum(-1)
    for y in (
        tilepool.correlate(x, weights, 1, 2, 2),
        tilepool.correlate(x, weights[None], 1, 2, 2),
        tilepool.correlate(x, weights.swapaxes(1, 2), 1, 2, 2, axes=(3, 2)),
        fuse(lambda x, w: x.correlate(w, 1, 2, 2))(x, weights),
    ):
        assert_allclose(y, expected, atol=1e-5)
        assert is_channels_last(y) == last


def test_weights_and_footprints_that_change_in_place():
    x, weights, footprint = random((6, 7)), np.ones((1, 2)), np.array([[True, False]])
    for _ in range(2):
        expected = x[:, :-1] * weights[0, 0] + x[:, 1:] * weights[0, 1]
        assert_allclose(tilepool.correlate(x, weights), expected, atol=1e-6)
        picked = tilepool.max_pool(x, stride=1, footprint=footprint)
        assert_array_equal(picked, x[:, :-1] if footprint[0, 0] else x[:, 1:])
        weights[0, 0], footprint[:] = 5, ~footprint


def test_a_row_or_a_plane_is_all_space_and_three_axes_start_with_n_and_c():
    x = random((4, 6, 8))
    assert tilepool.max_pool(x, 2).shape == (4, 6, 4)
    assert tilepool.max_pool(x, 2, axes=(0, 1, 2)).shape == (2, 3, 4)
    for pooled in tilepool.max_pool, fuse(Value.max_pool):
        assert_array_equal(pooled(x[0], 2), x[0].reshape(3, 2, 4, 2).max((1, 3)))
        assert_array_equal(pooled(x[0, 0], 2), x[0, 0].reshape(4, 2).max(1))
    assert_array_equal(tilepool.pad([1, 2, 3], (2, 1), "reflect"), [3, 2, 1, 2, 3, 2])


@pytest.mark.parametrize("axes", [(0, 1), (2, 0), (1,)])
@pytest.mark.parametrize("order", "CF")
def test_indices_count_along_the_axes_as_they_are_named(axes, order):
    x = np.asarray(random((4, 6, 8)), order=order)
    maxima, indices = tilepool.max_pool(x, 2, return_indices=True, axes=axes)

    def planes(array):
        moved = np.moveaxis(array, axes, range(-len(axes), 0))
        return moved.reshape(*moved.shape[: -len(axes)], -1)

    assert_array_equal(np.take_along_axis(planes(x), planes(indices), -1), planes(maxima))
    peaks = np.where(np.isin(x, maxima), x, 0)
    assert_array_equal(tilepool.max_unpool(maxima, indices, x.shape, axes=axes), peaks)
    with pytest.raises(InvalidArgumentError, match="outside its plane"):
        tilepool.max_unpool(maxima, indices + 99, x.shape, axes=axes)

    @fuse
    def there_and_back(v):
        pooling = Pooling("max", 2)
        values, places = v.pool_with_indices(pooling, axes=axes)
        back = values.pool_backward(pooling, v.shape, places, axes=axes)
        return back, values.max_unpool(places, v.shape, axes=axes)

    assert_array_equal(there_and_back(x), [peaks, peaks])


@pytest.mark.parametrize("kind", ["max", "min"])
def test_backward_takes_the_indices_of_an_earlier_call_but_no_border(kind):
    x, pooling = random((2, 3, 7, 8)), Pooling(kind, 3, 2, 1)
    seed, indices = tilepool.pool(x, pooling, return_indices=True)
    slope = fuse(lambda v, s: tilepool.gradients([v.pool(pooling)], [v], [s])[0])(x, seed)
    backward = fuse(Value.pool_backward)
    assert_allclose(backward(seed, pooling, x.shape, indices), slope, atol=1e-6)
    with pytest.raises(UnsupportedError, match="^pool_backward: .* border .* tilepool.gradients"):
        backward(seed, Pooling(kind, 3, 2, 1, border="edge"), x.shape, indices)


def test_the_other_pools_take_axes():
    x = random((6, 8, 3))
    blocks, axes = x.reshape(3, 2, 4, 2, 3), (0, 1)
    for y, expected in [
        (tilepool.sum_pool(x, 2, axes=axes), blocks.sum((1, 3))),
        (tilepool.lp_pool(x, 1, 2, axes=axes), abs(blocks).sum((1, 3))),
        (tilepool.adaptive_avg_pool(x, (4, 3), axes=(1, 0)), blocks.mean((1, 3))),
        (tilepool.adaptive_max_pool(x, (3, 4), axes=axes), blocks.max((1, 3))),
        (tilepool.pool(x, Pooling("avg", 2, divisor=8), axes=axes), blocks.sum((1, 3)) / 8),
    ]:
        assert_allclose(y, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "axes"), [((64, 96), (0, 1)), ((64, 96, 3), (0, 1)), ((8, 64, 96), (0, 1, 2))]
)
def test_axes_on_a_value_cost_no_pass(shape, axes):
    x = tilepool.placeholder(shape, np.uint8)
    window = {"kernel": 3, "stride": 1, "padding": 1, "border": "symmetric", "axes": axes}
    assert "1 stage" in Plan(x, x - x.min_pool(**window).max_pool(**window)).explain()
    for_each_axis = x.astype(np.float32)
    for axis in axes:
        for_each_axis = for_each_axis.correlate([1, 2, 1], 1, 1, border="edge", axes=axis)
    assert "1 stage" in Plan(x, for_each_axis).explain()


@pytest.mark.parametrize("seed", SEEDS[:24])
def test_fused_windows_keep_their_sources_order_in_memory(seed):
    rng = np.random.default_rng(seed + 400)
    shape = [(20, 30), (18, 20, 30), (20, 30, 3), (4, 18, 20, 3)][seed % 4]
    x, axes = scrambled(rng, draw(rng, shape, np.uint16)), (0, 1)

    @fuse
    def outline(v):
        return v.max_pool(3, 1, 1, axes=axes) - v.min_pool(3, 1, 1, axes=0), v > 9

    for y, expected in zip(outline(x), outline(x.copy()), strict=True):
        assert_array_equal(y, expected, strict=True)
        assert memory_order(y) == memory_order(x)


def test_gradients_flow_through_a_plane_and_around_it():
    x = random((4, 6))
    slope = fuse(lambda v: tilepool.gradients([v.avg_pool(2), v * v], [v])[0])(x)
    assert_allclose(slope, 0.25 + 2 * x, atol=1e-6)
    stack = random((1, 2, 4, 6))
    both = fuse(lambda v, s: tilepool.gradients([v * s, v.avg_pool(2)], [v])[0])(x, stack)
    assert_allclose(both, stack.sum((0, 1)) + 0.25, atol=1e-6)


def test_blur_pool():
    x = random((2, 3, 9, 10))
    weights = np.outer([1, 3, 3, 1], [1, 3, 3, 1]).ravel() / 64
    expected = taps(x, (2, 3), (4, 4), (2, 2), [(1, 2)] * 2, "reflect") @ weights
    for y in both_ways("blur_pool", x, 4):
        assert_allclose(y, expected, atol=1e-6)


def test_weights_and_footprints_are_those_of_scipy_and_scikit_image():
    from scipy import ndimage
    from skimage import morphology

    impulse = np.pad([[1.0]], 6)
    assert_allclose(
        windows.gaussian(1.4, ndim=2), ndimage.gaussian_filter(impulse, 1.4, mode="constant")
    )
    assert len(windows.gaussian(1.4, 2)) == 5
    assert_array_equal(windows.binomial(5) * 16, [1, 4, 6, 4, 1])
    assert_array_equal(windows.disk(4), morphology.disk(4))
    assert_array_equal(windows.ball(3), morphology.ball(3))
    assert_array_equal(windows.cross(ndim=3), ndimage.generate_binary_structure(3, 1))
    assert windows.cross(2).sum() == 9


X = random((4, 6, 8))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: tilepool.max_pool(X, (2, 2, 2)), ValueError, "^max_pool: kernel has 3 .* axes="),
        (
            lambda: tilepool.min_pool(X, 9),
            ValueError,
            "^min_pool: .* more padding: .* spans 9",
        ),
        (lambda: tilepool.max_pool(X, 2, axes=(0, 3)), ValueError, "axis 3 is out of range"),
        (lambda: tilepool.max_pool(X, 2, axes=(0, -3)), ValueError, "each axis once"),
        (lambda: tilepool.max_pool(X, 2, axes=()), ValueError, "at least one axis"),
        (lambda: tilepool.max_pool(X, 2, axes=1.0), TypeError, "axes is 1.0"),
        (lambda: tilepool.max_pool(X[None], 1, axes=range(4)), UnsupportedError, "several calls"),
        (lambda: tilepool.avg_pool(X, 2, border="mirror"), ValueError, "^avg_pool: .* symmetric"),
        (lambda: tilepool.avg_pool(X, 2, border_value=1), ValueError, 'border="constant"'),
        (lambda: tilepool.avg_pool(X.astype(int), 2), UnsupportedError, r"astype\(np.float64"),
        (lambda: tilepool.max_pool(X, footprint=[[1]]), ValueError, "footprint has 2 axes"),
        (lambda: tilepool.max_pool(X, footprint=[0, 0]), ValueError, "at least one tap"),
        (lambda: tilepool.max_pool(X, 3, footprint=[1, 1]), ValueError, "leave the kernel out"),
        (lambda: tilepool.pool(X, Pooling("avg", footprint=[1])), ValueError, "^pool: .*footprint"),
        (lambda: tilepool.pad(X, -1), ValueError, r"^pad: .* \(-1, -1\); .* a slice can crop"),
        (lambda: tilepool.pad(X[0], (1, 2)), ValueError, r"\[\(1, 2\), \(1, 2\)\] .* NumPy"),
        (lambda: tilepool.pad([1], 1, value=2**53 + 1), UnsupportedError, "float64 holds"),
        (lambda: tilepool.max_pool(X, 2, 1, -1), ValueError, "^max_pool: padding is -1"),
        (lambda: tilepool.max_pool(X, stride=2), ValueError, "stride is 2; give a kernel too"),
        (lambda: tilepool.max_pool(X, 2, 1, "same", 1, True), ValueError, "padding in numbers"),
        (lambda: tilepool.pool(X, Pooling("max", 2, p=2)), ValueError, 'only "lp" takes one'),
        (lambda: tilepool.max_unpool(X, X, X.shape), ValueError, "type float32; .* need int64"),
        (lambda: tilepool.max_pool(X, 1, out=X), ValueError, "^max_pool: out overlaps an input"),
        (lambda: tilepool.max_pool(X[..., :0], 1), ValueError, "only N and C may be empty"),
        (
            lambda: tilepool.max_pool(X, 2, 1, 1, border="edge", return_indices=True),
            UnsupportedError,
            'index_format="window"',
        ),
        (lambda: fuse(Value.relu)(X[None, None, None]), ValueError, "^relu: .* 6 axes.* reshape"),
        (lambda: fuse(Value.max_pool)(X, footprint=np.ones(2)), TypeError, "as a list"),
        (lambda: tilepool.pad(X, [(1, 2, 3)]), ValueError, r"\(before, after\)"),
        (lambda: tilepool.pad(X, 1, value="0"), TypeError, "must be a number"),
        (lambda: tilepool.correlate(X[0], [1, 2]), ValueError, "^correlate: weights .* axes="),
        (lambda: tilepool.max_unpool(X, X, (4, 7, 8)), ValueError, "^max_unpool: shape is"),
        (lambda: windows.gaussian(0), ValueError, "^gaussian: sigma is 0"),
        (lambda: windows.disk(-1), ValueError, "^disk: radius is -1"),
    ],
)
def test_mistakes_name_the_call_and_the_mend(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
