"""The filters on dask's arrays, and examples/spots.py on a cluster of two processes."""

import importlib
import re
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import tilepool
from tilepool import ndimage

IMAGE = np.random.default_rng(0).integers(0, 4000, (23, 30, 17)).astype(np.uint16)
RAGGED = np.array([[[1, 0], [1, 1], [0, 0], [0, 1]]] * 3, bool)
CALLS = {
    "long box": lambda x: ndimage.maximum_filter(x, (4, 25, 1), origin=(1, -7, 0)),
    "mixed modes": lambda x: ndimage.uniform_filter(x, 4, mode=["wrap", "mirror", "constant"]),
    "derivative": lambda x: ndimage.gaussian_filter(x, 1, (0, 1, 0), "f8", "constant", 9),
    "wrapped gaussian": lambda x: ndimage.gaussian_filter(x, 1, output="f8", mode="wrap"),
    "footprint": lambda x: ndimage.black_tophat(x, footprint=RAGGED, mode="nearest"),
    "iterations": lambda x: ndimage.binary_dilation(x > 3990, iterations=6, mask=IMAGE > 900),
    "four axes": lambda x: ndimage.white_tophat(np.stack([x, x[::-1], x // 2]), 3),
    "blocks": lambda x: tilepool.block_reduce(x, (2, 4, 3), np.mean, 5),
    "sums of int64": lambda x: tilepool.block_reduce(x.astype(np.int64), (3, 1, 2)),
    "pyramid": lambda x: tilepool.pyramid(x, 3, (2, 3, 1))[-1],
    "whole pyramid": lambda x: tilepool.pyramid(x, reduction="max")[1],
}


@pytest.mark.parametrize("name", CALLS)
def test_a_dask_array_gives_a_lazy_one_with_the_same_elements(name):
    lazy, expected = CALLS[name](da.from_array(IMAGE, (12, 11, 9))), CALLS[name](IMAGE)
    assert isinstance(lazy, da.Array)
    assert (lazy.dtype, lazy.shape) == (expected.dtype, expected.shape)
    assert_allclose(lazy.compute(scheduler="sync"), expected, 1e-12, 1e-9)


@pytest.mark.parametrize(
    "shrink",
    [lambda x: tilepool.block_reduce(x, 4, np.mean, 5), lambda x: tilepool.pyramid(x, 2)[1]],
)
def test_blocks_in_a_fused_function_keep_the_chunks_of_odd_axes(shrink):
    lazy = tilepool.fuse(shrink)(da.from_array(IMAGE, (12, 16, 8)))
    assert min(lazy.numblocks) > 1
    assert_array_equal(lazy.compute(scheduler="sync"), shrink(IMAGE))


@pytest.fixture(scope="module")
def spots():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "examples")  # the workers inherit it
        yield importlib.import_module("spots")


@pytest.fixture(scope="module")
def client(spots):
    with spots.local_cluster() as client:
        yield client


def test_the_example_gives_the_results_of_memory(spots, client, tmp_path):
    assert len(client.nthreads()) == 2
    spots.save(tmp_path, {"raw": spots.made_up_volume((2, 2, 1))[:101, :333]})
    spots.save(tmp_path, spots.analyse(spots.load(tmp_path, "raw")))

    raw = spots.load(tmp_path, "raw").compute(scheduler="sync")
    smooth = ndimage.gaussian_filter(ndimage.white_tophat(raw, (5, 15, 15)), (1, 1.5, 1.5))
    peaks = (smooth == ndimage.maximum_filter(smooth, 5)) & (smooth > 1500)
    levels = [smooth, *tilepool.pyramid(smooth, 3)]
    expected = {"peaks": peaks} | {f"level{n}": level for n, level in enumerate(levels)}
    for name, array in expected.items():
        assert_array_equal(spots.load(tmp_path, name).compute(scheduler="sync"), array, strict=True)
    assert 0.9 < peaks.sum() / (500 * raw.size / np.prod(spots.CHUNKS)) < 1.15
    spots.draw(tmp_path)
    assert Image.open(tmp_path / "spots_after.png").size == (256, 256)


def test_the_workers_memory_follows_the_chunks_and_not_the_volume(spots, client, tmp_path):
    def peak_bytes():
        """Since the last call."""
        found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
        Path("/proc/self/clear_refs").write_text("5")
        return int(found[1]) << 10

    chunk, growth = np.tile(IMAGE, (3, 5, 8))[:64, :128, :128].copy(), []
    for count in 12, 48:
        spots.save(tmp_path, {"raw": da.concatenate([da.from_array(chunk)] * count)})
        client.run(peak_bytes)
        before = client.run(peak_bytes)
        spots.save(tmp_path, spots.analyse(spots.load(tmp_path, "raw")))
        after = client.run(peak_bytes)
        growth.append(max(after[worker] - before[worker] for worker in after) / chunk.nbytes)
        print(f"On {count} chunks, a worker grew by up to {growth[-1]:.1f} chunks")
    # To keep its half of the larger volume and of the results, a worker would need 63 chunks.
    assert growth[1] < min(growth[0] + 10, 32)


def test_a_deep_pyramid_keeps_its_large_levels_in_chunks():
    image = np.random.default_rng(0).integers(0, 4096, (250, 301), np.uint16)
    lazy = tilepool.pyramid(da.from_array(image, 64))
    assert min(lazy[0].numblocks) >= 4
    for level, expected in zip(da.compute(*lazy), tilepool.pyramid(image), strict=True):
        assert_array_equal(level, expected, strict=True)


def test_a_fused_filter_of_planes_cuts_all_five_axes():
    stack = np.random.default_rng(0).integers(0, 4096, (2, 2, 2, 20, 40), np.uint16)
    top_hat = tilepool.fuse(lambda x: ndimage.white_tophat(x, 3, axes=(3, 4)))
    lazy = top_hat(da.from_array(stack, (1, 1, 1, 10, 20)))
    assert lazy.numblocks == (2,) * 5
    assert_array_equal(lazy.compute(), ndimage.white_tophat(stack, 3, axes=(3, 4)))
