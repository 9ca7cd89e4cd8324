"""Signal handlers run during a run, and one that raises cancels it."""

import contextlib
import signal

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import tilepool
import tilepool.torch
from tilepool import ndimage

UNWRITTEN = -1.0
WEIGHTS = np.ones((41, 41), np.float32)


@contextlib.contextmanager
def ticking(handler):
    """The timer counts the process's own time, so a busy machine makes no difference."""
    before = signal.signal(signal.SIGPROF, lambda *_: handler())
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def blur(x, **keywords):
    return tilepool.correlate(x, WEIGHTS, **keywords)


def is_half_written(out):
    corners = np.asarray(out)[:, 0, -1, -1]
    return UNWRITTEN in corners and (corners != UNWRITTEN).any()


def filter_with_ndimage(x, out):
    ndimage.correlate1d(x[..., :256, :256], WEIGHTS.ravel(), output=out)


def run_with_a_handler_midway(handler, wrap=np.asarray, run=blur, **keywords):
    """The batch grows until a run is long enough. Returns `out`, and what the call raised."""
    calls = []

    def tick():
        if not calls and is_half_written(out):
            calls.append(None)
            handler()

    for images in (64, 256, 1024, 4096):
        x = np.broadcast_to(np.float32(1), (images, 1, 296, 296))
        out = wrap(np.full((images, 1, 256, 256), UNWRITTEN, np.float32))
        try:
            with ticking(tick):
                run(x, out=out, **keywords)
        except LookupError as error:
            return out, error
        if calls:
            return out, None
    pytest.fail("no handler ran during a run")


DEVICES = {
    "one thread": lambda: tilepool.Device(1),
    "workers": lambda: tilepool.Device(3),
    "PyTorch's threads": lambda: tilepool.torch._threads.device_with(torch.get_num_threads()),
}


@pytest.mark.parametrize("name", DEVICES)
def test_ctrl_c_ends_a_run_and_the_device_goes_on(name):
    """This run would take many minutes."""
    device, weights = DEVICES[name](), np.ones((2001, 2001), np.float32)
    x, out = np.ones((4048, 4048), np.float32), np.zeros((2048, 2048), np.float32)

    def tick():
        if out[0, 0] and not calls:
            calls.append(None)
            signal.default_int_handler(signal.SIGINT, None)

    calls = []
    with pytest.raises(KeyboardInterrupt), ticking(tick):
        tilepool.correlate(x, weights, out=out, device=device)
    left = out.copy()
    assert not left.all()
    assert_array_equal(blur(x[:99, :99], device=device), np.full((59, 59), WEIGHTS.size))
    assert_array_equal(out, left)


@pytest.mark.parametrize("run", [blur, filter_with_ndimage])
def test_any_exception_reaches_the_caller_and_autograd_sees_the_write(run):
    def fail():
        raise LookupError("from the handler")

    out, error = run_with_a_handler_midway(fail, torch.from_numpy, run)
    assert str(error) == "from the handler"
    assert is_half_written(out) and out._version == 1


@pytest.mark.parametrize("name", DEVICES)
def test_a_handler_that_returns_may_use_the_device_and_the_run_goes_on(name):
    device, inner = DEVICES[name](), []

    def handler():
        inner.append(blur(np.full((2, 1, 296, 296), 2, np.float32), device=device))

    out, error = run_with_a_handler_midway(handler, device=device)
    assert error is None
    assert (out == WEIGHTS.size).all() and (inner[0] == 2 * WEIGHTS.size).all()
