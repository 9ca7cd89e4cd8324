"""PyTorch's tensors as plain arrays, through DLPack."""

import numpy as np
import pytest
import torch

import tilepool


def test_a_lazily_negated_tensor_is_refused():
    x = torch.tensor([[[1j, 2j, 3j, 4j]]]).conj().imag
    for use in (lambda: tilepool.max_pool(x, 2), lambda: tilepool.constant(x)):
        with pytest.raises(TypeError, match="resolve_neg"):
            use()
    assert np.asarray(tilepool.max_pool(x.resolve_neg(), 2)).tolist() == [[[-1, -3]]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_constant_of_a_type_that_numpy_lacks(dtype):
    held = tilepool.Plan([], tilepool.constant(torch.tensor([1, -2, 0.5]).to(dtype)))()
    assert f"torch.{held.dtype}" == str(dtype)
    assert held.astype(np.float32).tolist() == [1, -2, 0.5]
