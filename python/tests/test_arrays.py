"""How memory passes in and out."""

import array
import ctypes
import functools
import multiprocessing
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plain_pools import channels_last, is_channels_last, max_pool, random

import tilepool

X = random((2, 6, 10, 12))
POOLED = max_pool(X, 2, 2)


class DLPackOnly:
    def __init__(self, held):
        self.held = held

    def __dlpack__(self, **options):
        return self.held.__dlpack__(**options)


class OldDLPack(DLPackOnly):
    def __dlpack__(self, stream=None):
        return self.held.__dlpack__()


PRODUCERS = [np.asarray, memoryview, DLPackOnly, OldDLPack]
VIEWS = {
    "crop": X[:, :, 1:9, 2:],
    "steps": X[:, ::2, :, ::2],
    "transposed": X.swapaxes(2, 3),
    "fortran": np.asfortranarray(X),
    "repeated": np.broadcast_to(X[:1, :, :, :1], X.shape),
    "channels-last crop": channels_last(X)[:, 1:4, 2:],
}


@pytest.mark.parametrize("name", VIEWS)
def test_views(name):
    y = tilepool.max_pool(VIEWS[name], 2)
    assert_array_equal(y, max_pool(VIEWS[name], 2, 2))
    assert is_channels_last(y) == (name in ("channels-last crop", "fortran"))


@pytest.mark.parametrize("wrap", PRODUCERS)
def test_nothing_is_copied_or_kept(wrap):
    x = random((4, 16, 128, 130))[..., 2:]
    out = np.empty((4, 16, 64, 64), np.float32)
    references = sys.getrefcount(x), sys.getrefcount(out)
    tracemalloc.start()
    tilepool.max_pool(wrap(x), 2, out=out if wrap is OldDLPack else wrap(out))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 10
    assert (sys.getrefcount(x), sys.getrefcount(out)) == references
    assert_array_equal(out, max_pool(x, 2, 2))


def test_buffers_of_the_standard_library():
    row = memoryview(array.array("f", [1, 4, 3, 2])).cast("B").cast("f", (1, 1, 4))
    out = (ctypes.c_float * 2 * 1 * 1)()
    assert tilepool.max_pool(row, 2, out=out) is out
    assert list(out[0][0]) == [4, 3]


def test_out_may_be_a_view_whose_gaps_stay():
    whole = np.full((2, 10, 5, 6), 7, np.float32)
    tilepool.max_pool(channels_last(X), 2, out=whole[:, 2:8])
    assert_array_equal(whole[:, 2:8], POOLED)
    assert (whole[:, :2] == 7).all() and (whole[:, 8:] == 7).all()


def test_large_results_start_on_a_cache_line():
    results = [tilepool.max_pool(random((1, 8, 64, 64 + i)), 2) for i in range(8)]
    assert [y.ctypes.data % 64 for y in results] == [0] * 8


def test_each_result_is_a_new_array():
    first, second = tilepool.max_pool(X, 2), tilepool.max_pool(X, 2)
    first[:] = 0
    assert_array_equal(second, POOLED)


def test_a_subclass_and_a_mask():
    assert_array_equal(tilepool.max_pool(X.view(np.recarray), 2), POOLED)
    assert_array_equal(tilepool.max_pool(X > 1, 2), POOLED > 1, strict=True)


@pytest.mark.parametrize("wrap", PRODUCERS[:3])
def test_read_only_memory_is_read_and_never_written(wrap):
    x, out = X.copy(), np.zeros_like(POOLED)
    x.flags.writeable = out.flags.writeable = False
    assert_array_equal(tilepool.max_pool(wrap(x), 2), POOLED)
    with pytest.raises(ValueError, match="read-only"):
        tilepool.max_pool(x, 2, out=wrap(out))
    assert not out.any()


def test_memory_that_cannot_say_whether_it_is_read_only_is_never_written():
    x, out = tilepool.placeholder_like(X), np.zeros_like(POOLED)
    for run in tilepool.Plan(x, x.max_pool(2)), functools.partial(tilepool.max_pool, kernel=2):
        with pytest.raises(ValueError, match="DLPack before 1.0"):
            run(X, out=OldDLPack(out))
    assert not out.any()


def test_a_bad_out_is_refused_and_left_alone():
    x = X.copy()
    for out, words in [
        (np.zeros((2, 6, 5, 5), np.float32), r"\(2, 6, 5, 5\)"),
        (np.zeros(POOLED.shape, np.float16), "float16"),
        (x[:, :, :5, :6], "overlap"),
        ([np.zeros_like(POOLED)] * 2, "2 arrays"),
    ]:
        before = np.copy(out)
        with pytest.raises(tilepool.InvalidArgumentError, match=words):
            tilepool.max_pool(x, 2, out=out)
        assert_array_equal(out, before)


def test_other_threads_run_meanwhile():
    """With no forced switches, the second thread runs only if a run lets go of the GIL."""
    x, out = random((8, 16, 64, 64)), np.empty((8, 16, 32, 32), np.float32)
    tilepool.max_pool(x, 2, out=out)
    gate, ran = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        for _ in range(20_000):
            tilepool.max_pool(x, 2, out=out)
            if ran:
                break
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_share_the_cache():
    inputs = [random((2, 6, 40, 40 + seed % 3), seed=seed) for seed in range(64)]
    with ThreadPoolExecutor(8) as threads:
        for x, y in zip(
            inputs, threads.map(lambda x: tilepool.max_pool(x, 2), inputs), strict=True
        ):
            assert_array_equal(y, max_pool(x, 2, 2))


def test_a_forked_child_runs_its_parents_plans():
    x = random((8, 16, 64, 64))
    expected = tilepool.max_pool(x, 2)
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert_array_equal(children.apply_async(tilepool.max_pool, (x, 2)).get(60), expected)
