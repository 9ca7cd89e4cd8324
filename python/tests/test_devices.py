"""Devices, and what they keep: threads, plans and memory."""

import gc
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import one_node
from plain_pools import max_pool, random

import tilepool
import tilepool.onnx

X = random((8, 16, 128, 128))


def test_settings():
    device = tilepool.Device(3)
    assert device.threads == 3
    assert_array_equal(tilepool.max_pool(X, 2, device=device), max_pool(X, 2, 2))
    with pytest.raises(tilepool.InvalidArgumentError, match="threads"):
        tilepool.Device(-2)
    with pytest.raises(TypeError, match="tilepool.Device, not str"):
        tilepool.max_pool(X, 2, device="cpu")


def thread_ids():
    return set(os.listdir("/proc/self/task"))


def by_onnx(device):
    model, inputs = one_node("MaxPool", [X], kernel_shape=[2, 2])
    tilepool.onnx.run_model(model, inputs, device)


CALLS = {
    "one call": lambda device: tilepool.max_pool(X, 2, device=device),
    "unpool": lambda device: tilepool.max_unpool(
        X, np.zeros(X.shape, np.int64), X.shape, device=device
    ),
    "fuse": lambda device: tilepool.fuse(lambda x: x.relu().max_pool(2))(X, device=device),
    "onnx": by_onnx,
}


@pytest.mark.parametrize("name", CALLS)
def test_threads_end_with_their_device(name):
    """The collector is off, so that no cycle may keep a device."""
    before = thread_ids()
    gc.disable()
    try:
        for _ in range(10):
            CALLS[name](tilepool.Device(4))
        for _ in range(1000):  # the system lists a thread for a moment after it has been joined
            if thread_ids() <= before:
                break
            time.sleep(0.01)
        assert thread_ids() <= before
    finally:
        gc.enable()


def test_a_device_keeps_its_plans_and_threads_while_it_lives():
    tilepool.clear_cache()
    before, device = thread_ids(), tilepool.Device(4)
    for _ in range(3):
        tilepool.max_pool(X, 2, device=device)
    assert tilepool.cached_plans() == 1
    assert thread_ids() - before
    tilepool.clear_cache()
    assert tilepool.cached_plans() == 0
    tilepool.max_pool(X, 2, device=device)
    del device
    assert tilepool.cached_plans() == 0


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_memory_follows_the_largest_run_and_not_the_number_of_shapes():
    mean = tilepool.fuse(lambda x: x.relu().adaptive_avg_pool(1))
    memory, device = np.ones(3 * 660 * 800, np.float32), tilepool.Device(2)
    before = resident_bytes()
    for height in range(600, 660):
        image = memory[: 3 * height * 800].reshape(1, 3, height, 800)
        assert_allclose(mean(image, device=device), 1, rtol=2e-6)
    assert resident_bytes() - before < 5 * memory.nbytes


@pytest.mark.parametrize(
    ("ours", "openmp", "threads"), [("", "3", 3), ("", " 5,2", 5), ("4", "3", 4), ("", "many", 0)]
)
def test_the_default_count_follows_openmp(ours, openmp, threads, monkeypatch):
    monkeypatch.setenv("TILEPOOL_THREADS", "")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    usual = tilepool.Device().threads
    monkeypatch.setenv("TILEPOOL_THREADS", ours)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert tilepool.Device().threads == (threads or usual)


@pytest.mark.parametrize("first", ["tilepool", "threadpoolctl"])
def test_threadpoolctl_is_left_for_the_program_to_import(first):
    program = f"""
import importlib.util, os, numpy, {first}
before = dict(os.environ)
import tilepool
tilepool.max_pool([1, 2], 2)
assert importlib.util.find_spec("threadpoolctl") and os.environ == before
assert ("KMP_DUPLICATE_LIB_OK" in before) == {first == "threadpoolctl"}
import threadpoolctl
assert type(threadpoolctl.__loader__) is type(numpy.__loader__)
assert [each["user_api"] for each in threadpoolctl.threadpool_info()].count("tilepool") == 1
"""
    clean = {name: text for name, text in os.environ.items() if name != "KMP_DUPLICATE_LIB_OK"}
    subprocess.run([sys.executable, "-c", program], env=clean, check=True)


def test_threadpoolctl_lists_and_limits_the_threads():
    def listed():
        (info,) = threadpoolctl.ThreadpoolController().select(user_api="tilepool").info()
        assert info["version"] == tilepool.__version__
        return info["num_threads"]

    usual = listed()
    with threadpoolctl.threadpool_limits(1):
        before = thread_ids()  # the limit reaches BLAS too, which may start threads at it
        tilepool.max_pool(X, 2)
        assert listed() == 1 and thread_ids() <= before
    with threadpoolctl.threadpool_limits(usual + 5, "tilepool"):
        assert_array_equal(tilepool.max_pool(X, 2), max_pool(X, 2, 2))
        assert listed() == usual + 5 and thread_ids() - before
    assert listed() == usual
