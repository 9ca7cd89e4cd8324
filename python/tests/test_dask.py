"""Halos, and lazy results that equal those in memory."""

import functools
import pickle
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from plain_pools import random
from plain_windows import BORDERS, draw

import tilepool
from tilepool import Halo, InvalidArgumentError, Pooling, fuse, placeholder, windows

X = random((40, 54), np.uint8)


def check(function, *arrays, chunks, blocks=None):
    """The first array is lazy. Returns the lazy results."""
    lazy, expected = function(da.from_array(arrays[0], chunks), *arrays[1:]), function(*arrays)
    assert isinstance(lazy, tuple) == isinstance(expected, tuple)
    lazy, expected = (each if isinstance(each, tuple) else (each,) for each in (lazy, expected))
    for result, made, wanted in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        assert_array_equal(made, wanted, strict=True)
        last = result.blocks[(-1,) * result.ndim] if result.ndim else result
        assert last.compute().shape == last.shape
    assert blocks in (None, lazy[0].numblocks)
    return lazy


def test_halos():
    x = placeholder((40, 54, 3))
    y = x.max_pool((3, 5), (2, 1), [1, (4, 0)], border="wrap", axes=(0, 1))
    assert tilepool.halo(y.transpose(1, 0, 2).sum(2), x) == (
        Halo(before=1, after=1, stride=2, axis=1, wraps=True),
        Halo(before=4, after=0, stride=1, axis=0, wraps=True),
        None,
    )
    with pytest.raises(InvalidArgumentError, match="^halo: the value does not depend"):
        tilepool.halo(y, placeholder([3]))
    with pytest.raises(InvalidArgumentError, match="placeholder"):
        tilepool.halo(y, y)


def draw_step(rng, axes):
    """Integer weights keep every result exact."""
    kernel, stride = rng.integers(1, 6, len(axes)).tolist(), rng.choice([1, 1, 2, 3], len(axes))
    widths, border = rng.integers(0, 5, (len(axes), 2)).tolist(), str(rng.choice(BORDERS))
    weights, where = rng.integers(-2, 3, kernel), {"border": border, "axes": axes}
    steps = [
        lambda x: x.max_pool(kernel, stride, widths, **where),
        lambda x: x.min_pool(kernel, stride, "same", **where),
        lambda x: x.sum_pool(kernel, stride, ceil_mode=True, axes=axes),
        lambda x: x.correlate(weights, stride, widths, **where),
        lambda x: x - x.max_pool(kernel, 1, "same_lower", 2, **where),
        lambda x: x.pad(widths, border, axes=axes),
        lambda x: x[2:-1],
    ]
    return steps[rng.integers(len(steps))]


@pytest.mark.parametrize("seed", range(48))
def test_chains_of_windows(seed):
    rng = np.random.default_rng(seed)
    shape, axes = [((211,), (0,)), ((97, 2), (0,)), ((2, 90, 83), (2, 1)), ((80, 81), (0, 1))][
        seed % 4
    ]
    steps = [draw_step(rng, axes) for _ in range(rng.integers(1, 4))]

    @fuse
    def chain(x):
        values = [x.astype(np.float32)]
        for step in steps:
            values.append(
                step(values[-1]) if values[-1].shape[0] > 3 else values[-1].max_pool(3, 1, 1)
            )
        return values[-1] if seed % 3 else values[1:]

    least = 1 if len(axes) == 1 else 20
    check(chain, draw(rng, shape, np.int8), chunks=tuple(rng.integers(least, 35, len(shape))))


@pytest.mark.parametrize("border", BORDERS)
def test_one_call_has_true_borders_and_keeps_the_chunks(border):
    pooled = functools.partial(tilepool.max_pool, kernel=5, stride=1, padding=2, border=border)
    assert check(pooled, X, chunks=(20, 18))[0].chunks == ((20, 20), (18, 18, 18))


def test_chunks_smaller_than_the_halo_grow():
    pooled = functools.partial(tilepool.min_pool, kernel=9, stride=1, padding=4, border="reflect")
    assert min(check(pooled, X, chunks=2)[0].numblocks) > 2


def test_every_one_call_function():
    x, chunks = random((4, 2, 24, 30)), (2, 1, 12, 10)
    for function, blocks in [
        (lambda x: tilepool.max_pool(x, 2), (2, 2, 2, 3)),
        (lambda x: tilepool.max_pool(x, 2, return_indices=True), (2, 2, 1, 1)),
        (lambda x: tilepool.adaptive_max_pool(x, 5, axes=2), (2, 2, 1, 3)),
        (
            lambda x: tilepool.max_pool(x.reshape(2, 2, 2, 1, 24, 30), 3, axes=-2),
            (2, 1, 2, 1, 2, 3),
        ),
        (lambda x: tilepool.pad(x, 2, ["wrap", "edge"]), (2, 2, 2, 3)),
        (lambda x: tilepool.correlate(x, [[[2.0]], [[4.0]]]), (2, 1, 2, 3)),
        (lambda x: tilepool.reduce_max(x, (0, 2)), (2, 3)),
        (lambda x: tilepool.reduce_min(x), ()),
        (
            lambda x: tilepool.max_unpool(*tilepool.max_pool(x, 2, return_indices=True), x.shape),
            None,
        ),
        (lambda x: tilepool.max_pool(x[:0], 2), (1, 1, 1, 1)),
        (lambda x: tilepool.max_pool(x.astype(">f4"), 2, device=tilepool.Device(1)), (2, 2, 2, 3)),
    ]:
        check(function, x, chunks=chunks, blocks=blocks)


def test_several_arrays_broadcast():
    @fuse
    def masked(x, row, mask, size=3):
        return (x.maximum(row) * mask).max_pool(size, 1, 1, border="wrap")

    check(masked, X, X[0], X[:, :1] > 30, chunks=20, blocks=(2, 3))
    lazy = masked(X, mask=da.from_array(X > 30, (10, 54)), row=da.from_array(X[0], 18), size=2)
    assert lazy.numblocks == (4, 3)
    assert_array_equal(lazy.compute(), masked(X, X[0], X > 30, 2))


@pytest.mark.parametrize(
    ("function", "blocks"),
    [
        (lambda x: x - x.min(0, keepdims=True), (1, 3)),
        (lambda x: x.transpose().max_pool(2), (3, 2)),
        (lambda x: x / x.shape[1], (2, 1)),
        (lambda x: x.maximum(X[0]), (2, 1)),
        (lambda x: x[:30], (1, 3)),
        (lambda x: x[-30:], (1, 3)),
        (lambda x: x.reshape(-1), None),
        (lambda x: tilepool.concat([x, x], 0), (1, 3)),
        (lambda x: x[:, :40].maximum(x[:, :40].transpose()), (1, 1)),
        (lambda x: (x.max_pool(2), x.max(1)), (2, 1)),
    ],
)
def test_axes_that_cannot_be_cut_stay_whole(function, blocks):
    check(fuse(function), X, chunks=(20, 18), blocks=blocks)


def test_a_short_last_chunk_does_not_keep_its_axis_whole():
    check(fuse(lambda x: x.max_pool(3, 1, 1, axes=0)), X, chunks=(20, 25), blocks=(2, 2))


def test_nothing_is_read_until_it_is_needed():
    read = []

    def noted(block, block_id=None):
        read.append(block_id)
        return block

    lazy = da.from_array(X, 9).map_blocks(noted, meta=X[:0, :0])
    pooled = tilepool.max_pool(lazy, 3, 1, 1, border="symmetric")
    assert not read
    pooled.blocks[0, 0].compute()
    assert sorted(read) == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_weights_and_footprints_are_read_at_the_call():
    x, lazy = X.astype(np.float32), da.from_array(X.astype(np.float32), 20)
    weights, footprint = np.ones((2, 2)), np.eye(2, dtype=bool)

    def filtered(image):
        return (
            tilepool.correlate(image, weights),
            tilepool.correlate(image[None, None], weights[None]),
            tilepool.max_pool(image, footprint=footprint),
        )

    results, expected = filtered(lazy), filtered(x)
    weights[0, 0], footprint[0, 1] = 5, True
    tilepool.clear_cache()
    for result, each in zip(results, expected, strict=True):
        assert_array_equal(result.compute(), each)


def test_a_change_before_the_chunks_run_is_noticed():
    lazy, state = da.from_array(X, 20), {"floor": 10}
    raised = fuse(lambda x: x.maximum(state["floor"]))
    first, state["floor"] = raised(lazy), 20
    with pytest.raises(InvalidArgumentError, match="has changed"):
        first.compute()
    assert raised(lazy).name != first.name
    assert_array_equal(raised(lazy).compute(), np.maximum(X, 20))


def test_mistakes():
    lazy = da.from_array(X, 20)
    with pytest.raises(TypeError, match="dask.array.store"):
        tilepool.max_pool(lazy, 2, out=X)
    with pytest.raises(InvalidArgumentError, match="compute_chunk_sizes"):
        tilepool.max_pool(lazy[lazy > 3], 2)
    with pytest.raises(InvalidArgumentError, match="^max_pool: kernel is 0"):
        tilepool.max_pool(lazy, 0)
    with pytest.raises(TypeError, match="pass it as an argument"):
        fuse(lambda x: x + lazy)(X)


def test_dask_is_not_imported_for_other_arrays():
    program = "import sys, tilepool; tilepool.max_pool([1, 2], 2); assert 'dask' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


@fuse
def halved(x):
    return x.max_pool(2)


def test_functions_and_settings_pickle():
    sent = halved, tilepool.pool, Pooling("max", 2), tilepool.Device(1)
    function, pool, pooling, device = pickle.loads(pickle.dumps(sent))
    assert_array_equal(function(X, device=device), pool(X, pooling))
    assert device.threads == 1 and pickle.loads(pickle.dumps(device)) is device


def test_a_cluster_compiles_once_for_each_shape_of_block(tmp_path):
    ceiling = tilepool.constant(np.uint16(25_000)) * 2

    @fuse
    def top_hat(x):
        window = {"stride": 1, "padding": 2, "border": "symmetric", "axes": (1, 2)}
        opened = x.min_pool(5, **window).max_pool(footprint=windows.disk(2), **window)
        return (x - opened).minimum(ceiling)

    volume = draw(np.random.default_rng(0), (6, 40, 120), np.uint16)
    da.from_array(volume, (2, 40, 20)).to_zarr(tmp_path / "volume")
    lazy = tilepool.avg_pool(top_hat(da.from_zarr(tmp_path / "volume")), 2, axes=(0, 1, 2))
    addresses = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    options = {"host": "127.0.0.1", "local_directory": tmp_path, **addresses}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        result = lazy.compute()
        plans = [*client.run(tilepool.cached_plans).values()]
    assert_array_equal(result, tilepool.avg_pool(top_hat(volume), 2, axes=(0, 1, 2)))
    assert lazy.npartitions == 18 and len(plans) == 2 and all(0 < count <= 3 for count in plans)
