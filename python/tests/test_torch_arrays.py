"""PyTorch's tensors as plain arrays, through DLPack."""

import numpy as np
import pytest
import torch

import tilepool
from tilepool import ndimage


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


def by_a_plan(x, out):
    image = tilepool.placeholder_like(x)
    tilepool.Plan(image, image.max_pool(2))(x, out=out)


@pytest.mark.parametrize(
    "write",
    [
        lambda x, out: tilepool.max_pool(x, 2, out=out),
        lambda x, out: tilepool.max_pool(x, 2, out=out.detach()[:]),
        lambda x, out: tilepool.max_pool(x, 2, return_indices=True, out=(out, out.long())),
        lambda x, out: tilepool.fuse(lambda x: x.max_pool(2))(x, out=out),
        lambda x, out: ndimage.maximum_filter1d(x[..., 1::2], 1, output=out),
        by_a_plan,
    ],
)
def test_autograd_notices_that_a_saved_tensor_was_overwritten(write):
    weight, saved = torch.ones(1, 1, 2, requires_grad=True), torch.ones(1, 1, 2)
    loss = (weight * saved).sum()
    write(torch.tensor([[[1.0, 2, 3, 4]]]), saved)
    assert saved.tolist() == [[[2, 4]]]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_an_input_or_a_refused_out_keeps_its_gradient():
    weight, saved = torch.ones(1, 1, 2, requires_grad=True), torch.full((1, 1, 2), 3.0)
    loss = (weight * saved).sum()
    tilepool.max_pool(saved, 2)
    with pytest.raises(tilepool.InvalidArgumentError, match="overlap"):
        tilepool.max_pool(saved, 1, out=saved)
    loss.backward()
    assert weight.grad.tolist() == [[[3, 3]]]


def test_out_in_inference_mode():
    with torch.inference_mode():
        out = torch.empty(1, 1, 1)
        tilepool.max_pool(torch.tensor([[[1.0, 2]]]), 2, out=out)
    assert out.item() == 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_closed_over_tensor_is_read_at_each_call(dtype):
    bias = torch.ones(2, dtype=dtype)
    biased = tilepool.fuse(lambda x: x + bias)
    assert biased(torch.zeros(2)).tolist() == [1, 1]
    bias[1] = 5
    assert biased(torch.zeros(2)).tolist() == [1, 5]


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("p", [1.5, 2, 7])
def test_the_second_gradient_of_sliding_lp_pools(p, memory_format):
    """The planes span several tiles, and the channels' powers lie in and beyond float32's range."""
    torch.manual_seed(0)
    scales = torch.tensor([1e-12, 1, 300, 1e19]).view(4, 1, 1)
    x = ((torch.rand(1, 4, 150, 130) + 0.5) * scales).contiguous(memory_format=memory_format)
    x[..., ::3] *= -1
    seed = torch.randn_like(x)

    @tilepool.fuse
    def second(x, seed):
        return tilepool.gradients(tilepool.gradients([x.lp_pool(p, 3, 2, 1)], [x]), [x], [seed])[0]

    wide = x.double().requires_grad_()
    sums = torch.nn.functional.avg_pool2d(wide.abs() ** p, 3, 2, 1, divisor_override=1)
    (first,) = torch.autograd.grad((sums ** (1 / p)).sum(), wide, create_graph=True)
    (expected,) = torch.autograd.grad(first, wide, seed.double())
    actual = torch.from_numpy(second(x, seed)).double()
    torch.testing.assert_close(actual * scales, expected * scales, rtol=1e-4, atol=1e-4)
