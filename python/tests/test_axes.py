"""Any array that NumPy makes, and how its axes become N, C and space."""

import functools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plain_pools import max_pool, random
from plain_windows import draw, draw_window, memory_order, scrambled

import tilepool
from tilepool import InvalidArgumentError, Plan, fuse
from tilepool._axes import apply_along

X = random((2, 6, 10, 12))
POOLED = max_pool(X, 2, 2)


class Wrapper:
    def __array__(self, dtype=None, copy=None):
        return X


def unaligned(x):
    view = np.frombuffer(bytearray(x.nbytes + 1), x.dtype, offset=1).reshape(x.shape)
    view[...] = x
    return view


def in_records(x):
    records = np.zeros(x.shape, [("x", x.dtype), ("flag", np.uint8)])
    records["x"] = x
    return records["x"]


def big_endian(x):
    return x.astype(x.dtype.newbyteorder(">"))


def flipped(x):
    return np.flip(np.flip(x).copy())


STORAGES = [unaligned, in_records, big_endian, flipped, np.asfortranarray]
CALLS = [
    functools.partial(tilepool.max_pool, kernel=2),
    functools.partial(tilepool.max_pool, kernel=2, axes=(2, 3)),
    fuse(lambda x: x.max_pool(2)),
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("store", STORAGES)
def test_any_storage_is_read_and_written(store, call):
    assert_array_equal(call(store(X)), POOLED, strict=True)
    out = store(np.zeros_like(POOLED))
    assert call(X, out=out) is out
    assert_array_equal(out, POOLED)
    with pytest.raises(InvalidArgumentError, match=r"out is .* \(2, 6, 10, 12\)"):
        call(X, out=store(X.copy()))


@pytest.mark.parametrize("store", STORAGES)
def test_a_plan_takes_arrays_like_its_example(store):
    x = tilepool.placeholder_like(store(X))
    assert_array_equal(Plan(x, x.max_pool(2) + store(POOLED))(store(X)), 2 * POOLED)


@pytest.mark.parametrize("call", CALLS)
def test_what_numpy_takes_for_an_array(call, tmp_path):
    np.save(tmp_path / "x.npy", X)
    for x in Wrapper(), np.load(tmp_path / "x.npy", mmap_mode="r"), memoryview(X):
        assert_array_equal(call(x), POOLED, strict=True)
    repeated = np.broadcast_to(X[:1, :, :1], X.shape)
    assert_array_equal(call(repeated), max_pool(repeated, 2, 2))
    with pytest.raises(TypeError, match="mask"):
        call(np.ma.masked_less(X, 0))


def test_lists():
    assert_array_equal(tilepool.max_pool(X.tolist(), 2), POOLED.astype(float), strict=True)
    assert tilepool.max_pool([[1, 5], [3, 2]], 2).tolist() == [[5]]


def seen(x, axes):
    found = []

    def note(order, value):
        found.append((order, value.shape, value._node.traits.channels_last))
        return value

    assert_array_equal(apply_along(note, (x,), axes, key=None), x, strict=True)
    return found[0]


def test_the_innermost_axis_stays_innermost():
    assert seen(X[0, 0], (0, 1)) == ((0, 1), (1, 1, 10, 12), False)
    assert seen(X[0], (0, 1, 2)) == ((0, 1, 2), (1, 1, 6, 10, 12), False)
    assert seen(X[0], (0, 1)) == ((0, 1), (1, 12, 6, 10), True)
    assert seen(X[0].T, (0, 1, 2)) == ((2, 1, 0), (1, 1, 6, 10, 12), False)
    assert seen(X, (1,)) == ((0,), (2, 120, 6), True)
    assert seen(X[:, :5], (-1,)) == ((0,), (2, 50, 12), False)


@pytest.mark.parametrize("axes", [(0,), (2,), (4,), (1, 2), (0, 4), (2, 3, 4), (0, 2, 4)])
@pytest.mark.parametrize("order", "CF")
def test_nothing_is_copied(axes, order):
    x = np.asarray(random((8, 8, 16, 16, 16)), order=order)
    out = tilepool.max_pool(x, 2, 1, axes=axes)
    tracemalloc.start()
    tilepool.max_pool(x, 2, 1, axes=axes, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 10


def sum_and_difference(order, a, b):
    return a + b, (a - b).astype(np.float16)


@pytest.mark.parametrize("seed", range(30))
def test_several_arrays_and_results_in_any_order(seed):
    rng = np.random.default_rng(seed)
    shape, axes, *_ = draw_window(rng, 7)
    a, b = (scrambled(rng, draw(rng, shape)) for _ in range(2))
    expected = a + b, (a - b).astype(np.float16)
    out = [scrambled(rng, np.zeros_like(each)) for each in expected]
    made = apply_along(sum_and_difference, (a, b), axes[: seed % 4], key="both")
    assert apply_along(sum_and_difference, (a, b), axes, key="both", out=out) is out
    assert_array_equal(made, expected)
    assert_array_equal(out, expected)
    assert memory_order(made[1]) == memory_order(a)


def doubled(order, x):
    return x * 2


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((), ()), ((0,), (0,)), ((3, 0), (0,)), ((0, 3), ()), ((2, 1, 1, 1) * 8, (0, 12, 28))],
)
def test_ranks_and_empty_arrays(shape, axes):
    x = draw(np.random.default_rng(0), shape)
    assert_array_equal(apply_along(doubled, (x,), axes, key="doubled"), x * 2, strict=True)


def test_an_empty_axis_is_not_extended():
    assert tilepool.pad(np.zeros((0, 3)), 1, axes=1).shape == (0, 5)
    with pytest.raises(InvalidArgumentError, match="empty axis"):
        tilepool.pad(np.zeros((0, 3)), 1)


def test_a_repeated_call_is_not_traced():
    calls = []

    def counted(order, x):
        calls.append(order)
        return x + 1

    for x in X, X.copy(), X.T, X.T:
        assert_array_equal(apply_along(counted, (x,), (0, 1), key=counted), x + 1)
    assert calls == [(0, 1), (1, 0)]


def test_out_may_be_the_input():
    x = random((40, 50))
    expected = tilepool.max_pool(x, 3, 1, 1)
    assert_array_equal(tilepool.max_pool(x, 3, 1, 1, out=x), expected)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        tilepool.max_pool(expected, 3, 1, 1, out=x)


def test_one_call_on_a_value_gives_a_value():
    @fuse
    def inside(x):
        return tilepool.reduce_max(tilepool.max_pool(x, 2), 0), tilepool.max_pool(x, 2, axes=0)

    first, second = inside(X)
    assert_array_equal(first, POOLED.max(0))
    assert_array_equal(second, X.max(0, keepdims=True))
