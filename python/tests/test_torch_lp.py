"""Lp pools, which follow PyTorch's formula even where it is not the p-norm."""

import contextlib
import math
import pickle

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_cases import (
    DTYPES,
    LP_POOLS,
    FunctionRecorder,
    axes_of,
    in_random_layout,
    needs_torchscript,
    plans_run,
    random_shape,
    random_values,
    seeds,
    strides_that_matter,
)

import tilepool.torch as tpt

HAS_INFINITE_P = F.lp_pool1d(torch.full((1, 1), 3.0), math.inf, 1) == 3


def is_taken(p, dtype):
    return bool(HAS_INFINITE_P) if math.isinf(p) else dtype != torch.float64 or p in (1, 2)


def random_windows(rng, shape, axes):
    kernel = [rng.randint(1, min(size, 4)) for size in shape[-axes:]]
    stride = rng.choice([None, rng.randint(1, 3), [rng.randint(1, 3) for _ in kernel]])
    return kernel[0] if axes == 1 else kernel, stride, rng.random() < 0.5


@pytest.mark.parametrize("p", [1, 2, 2.0, 3, 4, 0.5, 1.5, -1, -2, math.inf, -math.inf])
@pytest.mark.parametrize("name", LP_POOLS)
def test_values_strides_and_gradients(name, p):
    ours, stock, axes = getattr(tpt, name), getattr(F, name), axes_of(name)
    for rng in seeds(f"{name} {p!r}", 20):
        shape, dtype = random_shape(rng, axes), rng.choice(DTYPES)
        if not is_taken(p, dtype):
            continue
        windows, values = random_windows(rng, shape, axes), random_values(rng, shape, dtype)
        if rng.random() < 0.3:
            values = values.relu()
        elif p in (1, 3):  # their sums are exact, so those that cancel do so in any order
            values = values.round()
        elif p == -1:
            values = values.sign()
        x = in_random_layout(rng, values, axes).requires_grad_()
        wide = x.detach().double().contiguous().requires_grad_()
        exact = stock(wide, p, *windows)
        grad = in_random_layout(rng, torch.rand(exact.shape).add(0.5).to(dtype), axes)
        with plans_run(2):
            actual = ours(x, p, *windows)
            actual.backward(grad)
        exact.backward(grad.double().contiguous())
        error = 1e-13 if dtype == torch.float64 else max(torch.finfo(dtype).eps, 1e-5)
        expected = exact.to(dtype), wide.grad.to(dtype)
        torch.testing.assert_close(
            (actual, x.grad), expected, rtol=error, atol=min(error, 1e-5), equal_nan=True
        )
        if dtype.itemsize >= 4:
            assert strides_that_matter(actual) == strides_that_matter(stock(x, p, *windows))


def test_where_it_is_not_the_norm():
    x = torch.tensor([[0.0, 0, -3, 1, 2]], requires_grad=True)
    with plans_run(4):
        sums, cubes, norms = (tpt.lp_pool1d(x, p, 2, ceil_mode=True) for p in (1, 3, 2))
        norms.sum().backward()
    assert sums.tolist() == [[0, -2, 4]] and cubes.isnan().tolist() == [[False, True, False]]
    assert x.grad[0, :2].tolist() == [0, 0]


@pytest.mark.parametrize("p", [3, 1.5, math.inf, torch.tensor(2.0), True])
def test_other_powers_of_doubles(p):
    x = torch.rand(2, 3, 4, 4, dtype=torch.float64)
    with plans_run(type(p) is float and is_taken(p, x.dtype)):
        assert torch.equal(tpt.lp_pool2d(x, p, 2), F.lp_pool2d(x, p, 2))


@pytest.mark.parametrize("name", LP_POOLS)
def test_gradcheck(name):
    torch.manual_seed(0)
    x = torch.randn((1, 2) + (3,) * axes_of(name), dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(getattr(tpt, name), (x, 2, 2, 1), check_batched_grad=True)
    assert torch.autograd.gradgradcheck(getattr(tpt, name), (x, 2, 2, 1))


def test_a_backward_with_a_graph_runs_the_inputs_hooks_once():
    x, seen = torch.rand(1, 2, 4, requires_grad=True), []
    x.register_hook(seen.append)
    torch.autograd.grad(tpt.lp_pool1d(x, 2, 2).sum(), x, create_graph=True)
    assert len(seen) == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("name", LP_POOLS)
def test_autocast_gives_pytorchs_types(name, dtype):
    x = torch.ones((2, 3) + (4,) * axes_of(name), dtype=dtype)
    with torch.autocast("cpu"), plans_run(1):
        torch.testing.assert_close(*(getattr(each, name)(x, 2, 2) for each in (tpt, F)))


@pytest.mark.parametrize("mode", [contextlib.nullcontext, FunctionRecorder])
@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_whose_passes_differ(use_reentrant, mode):
    x = torch.rand(2, 3, 4, 4, requires_grad=True)
    with mode():
        y = checkpoint(lambda x: tpt.lp_pool2d(x.sin(), 2, 2).cos(), x, use_reentrant=use_reentrant)
    y.sum().backward()
    expected = torch.autograd.grad(F.lp_pool2d(x.sin(), 2, 2).cos().sum(), x)
    torch.testing.assert_close(x.grad, *expected)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_replaced_modules_and_their_pickles(axes):
    pool, x = getattr(nn, f"LPPool{axes}d")(3, 3, 2, True), torch.rand((2, 3) + (6,) * axes)
    expected = pool(x)
    loaded = pickle.loads(pickle.dumps(tpt.replace_pooling(pool)))
    with plans_run(2):
        torch.testing.assert_close((pool(x), loaded(x)), (expected, expected))


@needs_torchscript
@pytest.mark.filterwarnings("ignore:(?s).*deprecated")
def test_torchscript_compiles_pytorchs():
    def pool(x):
        return tpt.lp_pool2d(x, 2.0, 2)

    x = torch.rand(2, 3, 4, 4)
    with plans_run(0):
        for each in (pool, tpt.replace_pooling(nn.LPPool2d(2, 2))):
            assert torch.equal(torch.jit.script(each)(x), F.lp_pool2d(x, 2, 2))
