"""An index that is out of range raises, and nothing is written."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plain_pools import channels_last, random

import tilepool
from tilepool import InvalidArgumentError, Pooling, UnsupportedError, fuse

X = random((2, 3, 4, 6))
HALVING = Pooling("max", 2)


def pooled(index_format, pooling=HALVING):
    return fuse(lambda x: x.pool_with_indices(pooling, index_format))(X)


def by_a_plan(values, indices, shape, out):
    inputs = [tilepool.placeholder_like(values), tilepool.placeholder_like(indices)]
    return tilepool.Plan(inputs, inputs[0].max_unpool(inputs[1], shape))(values, indices, out=out)


@fuse
def by_parts(values, indices, shape):
    return values.max_unpool(tilepool.concat([indices[:1], indices[1:]], 0), shape).relu(1)


def by_a_closure(values, indices, shape, out):
    return fuse(lambda values: values.max_unpool(indices, shape))(values, out=out)


@pytest.mark.parametrize("bad", [24, -1, 2**40, -(2**63)])
@pytest.mark.parametrize("wrap", [np.asarray, channels_last, memoryview])
@pytest.mark.parametrize("unpool", [tilepool.max_unpool, by_a_plan, by_parts, by_a_closure])
def test_an_index_outside_the_plane(unpool, wrap, bad):
    values, indices = pooled("plane")
    out = np.empty_like(X)
    indices[1, 2, 1, 2] = 23
    assert unpool(values, wrap(indices), X.shape, out=out)[1, 2, 3, 5] == values[1, 2, 1, 2]
    out[:], indices[1, 2, 1, 2] = 7, bad
    with pytest.raises(InvalidArgumentError, match=rf"index {bad} at \(1, 2, 1, 2\).*\(4, 6\)"):
        unpool(values, wrap(indices), X.shape, out=out)
    assert (out == 7).all()


def test_a_shape_that_is_too_small_for_the_graphs_own_indices():
    @fuse
    def there_and_back(x, shape):
        values, indices = x.pool_with_indices(HALVING)
        return values.max_unpool(indices, shape)

    assert np.count_nonzero(there_and_back(X, (2, 3, 6, 6))) == X.size // 4
    with pytest.raises(InvalidArgumentError, match="outside its plane"):
        there_and_back(X, (2, 3, 2, 6))


@fuse
def unpool(values, indices, index_format, pooling=HALVING):
    return values.max_unpool(indices, X.shape, index_format, pooling)


@fuse
def backward(values, indices, index_format, pooling=HALVING):
    return values.pool_backward(pooling, X.shape, indices, index_format)


@pytest.mark.parametrize("scatter", [unpool, backward])
@pytest.mark.parametrize(
    ("index_format", "bad"),
    [("window", 4), ("plane", 24), ("plane", -2), ("tensor", 144), ("tensor_reversed", -2)],
)
def test_each_format(scatter, index_format, bad):
    values, indices = pooled(index_format)
    assert_array_equal(scatter(values, indices, index_format), np.where(np.isin(X, values), X, 0))
    indices[0, 1, 0, 0] = bad
    with pytest.raises(InvalidArgumentError, match=f"index {bad} at"):
        scatter(values, indices, index_format)


def test_an_index_into_another_plane_or_into_padding():
    values, indices = pooled("tensor")
    indices[0, 1, 0, 0] = 23
    with pytest.raises(UnsupportedError, match="another channel"):
        unpool(values, indices, "tensor")
    padded = Pooling("max", 2, padding=1)
    values, indices = pooled("window", padded)
    indices[0, 0, 0, 0] = 0
    with pytest.raises(InvalidArgumentError, match="real taps"):
        unpool(values, indices, "window", padded)


@pytest.mark.parametrize("index_format", ["window", "plane", "tensor"])
def test_backward_takes_the_indices_of_windows_that_hold_only_padding(index_format):
    padded = Pooling("max", 2, padding=2)
    values, indices = pooled(index_format, padded)
    got = backward(np.ones_like(values), indices, index_format, padded)
    assert_array_equal(got, np.isin(X, values))


@pytest.mark.parametrize("index_format", ["plane", "tensor", "tensor_reversed"])
@pytest.mark.parametrize(
    "pooling",
    [
        Pooling("max", (2, 3), padding=(2, 1)),
        Pooling("max", 2, 1, "same", dilation=2),
        Pooling("max", output_size=(3, 4), dtype=np.float16),
    ],
)
def test_backward_takes_the_taps_of_a_window_and_no_other_place(pooling, index_format):
    shape = (1, 1, *X.shape[2:])
    pool = fuse(lambda x: x.pool_with_indices(pooling, index_format))
    run = fuse(lambda grad, indices: grad.pool_backward(pooling, shape, indices, index_format))
    values, flat = pool(np.zeros(shape, np.float32))
    # A lone 1 wins in the windows that hold it.
    seen = [pool(one.reshape(shape))[1] for one in np.eye(24, dtype=np.float32)]
    for window in np.ndindex(flat.shape):
        for index in range(-1, 24):
            indices = flat.copy()
            indices[window] = index
            if any(each[window] == index for each in seen):
                assert run(np.ones_like(values), indices).sum() == (indices >= 0).sum()
            else:
                with pytest.raises(InvalidArgumentError, match="real taps"):
                    run(np.ones_like(values), indices)


def test_backward_refuses_a_window_index_of_0_in_padding():
    padded = Pooling("max", 2, padding=1)
    values, indices = pooled("window", padded)
    indices[0, 0, 0, 0] = 0
    with pytest.raises(InvalidArgumentError, match="real taps"):
        backward(values, indices, "window", padded)


def test_an_empty_batch():
    values, indices = pooled("plane")
    assert tilepool.max_unpool(values[:0], indices[:0], (0, 3, 4, 6)).shape == (0, 3, 4, 6)
