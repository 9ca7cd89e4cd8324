"""Seeded comparisons with torch.nn.functional.

Values come from PyTorch in contiguous float64, since it sums narrow gradients in their own type and
misplaces some channels-last indices. Strides come from PyTorch on the input as it is laid out.
"""

import inspect

import pytest
import torch
import torch.nn.functional as F
from torch.multiprocessing.reductions import StorageWeakRef
from torch_cases import (
    DTYPES,
    LP_POOLS,
    POOLS,
    UNPOOLS,
    as_tuple,
    assert_same,
    axes_of,
    channels_last,
    in_random_layout,
    plans_run,
    random_call,
    random_shape,
    random_values,
    seeds,
    strides_that_matter,
)

import tilepool.torch as tpt


def assert_rounded(actual, exact, dtype):
    """One rounding to the type, after sums in float32 or float64."""
    assert actual.dtype == dtype
    error = 1e-13 if dtype == torch.float64 else 1e-5
    rtol = max(torch.finfo(dtype).eps, error)
    torch.testing.assert_close(actual.double(), exact, rtol=rtol, atol=2 * error, equal_nan=True)


def in_f32_with_same_strides(x):
    memory = x.detach().as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
    return memory.float().as_strided(x.shape, x.stride()).requires_grad_(x.requires_grad)


@pytest.mark.parametrize("name", POOLS)
def test_values_indices_strides_and_gradients(name):
    ours, stock, axes = getattr(tpt, name), getattr(F, name), axes_of(name)
    for rng in seeds(name, 200):
        (shape, options), dtype = random_call(rng, name), rng.choice(DTYPES)
        x = in_random_layout(rng, random_values(rng, shape, dtype), axes)
        x.requires_grad_(rng.random() < 0.7)
        wide = x.detach().double().contiguous().requires_grad_()
        exact = as_tuple(stock(wide, **options))
        with plans_run(1):
            actual = as_tuple(ours(x, **options))
        if "max" in name:
            assert_same(actual, (exact[0].to(dtype), *exact[1:]))
        else:
            assert_rounded(actual[0], exact[0], dtype)
        laid_out = as_tuple(stock(in_f32_with_same_strides(x), **options))
        assert [*map(strides_that_matter, actual)] == [*map(strides_that_matter, laid_out)]
        assert actual[0].requires_grad == x.requires_grad
        if x.requires_grad:
            grad = in_random_layout(rng, torch.randn(actual[0].shape, dtype=dtype), axes)
            with plans_run(1):
                actual[0].backward(grad)
            exact[0].backward(grad.double().contiguous())
            assert_rounded(x.grad, wide.grad, dtype)


@pytest.mark.parametrize("name", POOLS)
def test_second_derivatives(name):
    for rng in seeds(name, 30):
        shape, options = random_call(rng, name)
        x, found = torch.randn(shape, requires_grad=True), []
        weights = torch.randn(shape)
        for module, source in ((tpt, x), (F, x.double())):
            y = as_tuple(getattr(module, name)(source, **options))[0]
            (first,) = torch.autograd.grad(y.sin().sum(), source, create_graph=True)
            found.append((first, *torch.autograd.grad((first * weights).sum(), source)))
        torch.testing.assert_close(*found, rtol=1e-4, atol=1e-3, check_dtype=False)


@pytest.mark.parametrize("name", POOLS)
def test_gradcheck(name):
    torch.manual_seed(0)
    x = torch.randn((1, 2) + (3,) * axes_of(name), dtype=torch.float64, requires_grad=True)
    pool = getattr(tpt, name)
    with plans_run(2):
        pool(x, 2).sum().backward()
    assert torch.autograd.gradcheck(pool, (x, 2), check_batched_grad=True)
    assert torch.autograd.gradgradcheck(pool, (x, 2))


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("name", POOLS)
def test_the_second_gradient_of_a_sum_of_pools_is_pytorchs(name, size):
    """It is zero, though it is an error for the global averages, whose first has no history."""
    x, found = torch.randn((2, 3) + (4,) * axes_of(name), requires_grad=True), []
    with plans_run(2):
        for module in (tpt, F):
            y = getattr(module, name)(x + 1, size)
            (first,) = torch.autograd.grad(y.sum(), x, create_graph=True)
            found.append([first, *(torch.autograd.grad(first.sum(), x) if first.grad_fn else ())])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", POOLS)
def test_second_derivatives_in_narrow_types(name, dtype):
    # Each sum and quotient of these is exact.
    x, found = torch.randint(-4, 5, (2, 3) + (4,) * axes_of(name)).to(dtype), []
    for module, source in ((tpt, x), (F, x.double())):
        y = getattr(module, name)(source.requires_grad_(), 2)
        (first,) = torch.autograd.grad(y.square().sum(), source, create_graph=True)
        found.append((first, *torch.autograd.grad(first.sum(), source)))
    assert_same(found[0], [each.to(dtype) for each in found[1]])


@pytest.mark.parametrize("name", POOLS)
def test_a_gradient_with_a_history_has_pytorchs_strides(name):
    """A gradient penalty calls view on it."""
    axes = axes_of(name)
    dense = torch.randn((2, 3) + (4,) * axes, requires_grad=True)
    for x in (dense, channels_last(dense, axes)):
        losses = [getattr(each, name)(x, 2).square().sum() for each in (tpt, F)]
        actual, expected = (torch.autograd.grad(y, x, create_graph=True)[0] for y in losses)
        assert actual.stride() == expected.stride()


@pytest.mark.parametrize("name", POOLS)
def test_any_strides(name):
    """Elements may overlap, and an axis of one element may have any stride."""
    for rng in seeds(name, 40):
        shape, options = random_call(rng, name)
        choices = [0, 1, 2, 3, 7, 50]
        strides = [rng.choice(choices + [2**40] * (size == 1)) for size in shape]
        x = torch.randn(50 * sum(shape) + 3).as_strided(shape, strides, rng.randrange(4))
        with plans_run(1):
            actual = getattr(tpt, name)(x, **options)
        torch.testing.assert_close(actual, getattr(F, name)(x.contiguous(), **options))


@pytest.mark.parametrize("name", UNPOOLS)
def test_unpool(name):
    axes = axes_of(name)
    for rng in seeds(name, 100):
        source = torch.randn(random_shape(rng, axes))
        kernel = [rng.randint(1, min(size, 3)) for size in source.shape[-axes:]]
        stride = rng.choice([None, [rng.randint(1, 3) for _ in kernel]])
        windows = kernel, stride, [rng.randint(0, taps // 2) for taps in kernel]
        pooled, indices = getattr(F, f"max_pool{axes}d")(source, *windows, return_indices=True)
        size = source.shape if source.ndim == axes + 2 else list(source.shape[-axes:])
        x = in_random_layout(rng, pooled.to(rng.choice(DTYPES)), axes).requires_grad_()
        if 0 in x.stride():  # values that share an index must be equal, or PyTorch's threads race
            x = pooled.requires_grad_()
        with plans_run(1):
            actual = getattr(tpt, name)(x, indices, *windows, size)
        expected = getattr(F, name)(x, indices, *windows, size)
        assert_same(actual, expected)
        assert strides_that_matter(actual) == strides_that_matter(expected)
        grad = in_random_layout(rng, torch.randn_like(actual), axes)
        assert_same(torch.autograd.grad(actual, x, grad), torch.autograd.grad(expected, x, grad))


def test_unpool_infers_its_size_and_has_a_second_derivative():
    x, indices = F.max_pool2d(torch.randn(2, 3, 8, 6), 2, return_indices=True)
    found = []
    with plans_run(1):
        for module in (tpt, F):
            y = module.max_unpool2d(x.requires_grad_(), indices, 2)
            (first,) = torch.autograd.grad(y.pow(3).sum(), x, create_graph=True)
            found.append((y, first, *torch.autograd.grad(first.sum(), x)))
    assert_same(*found)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("return_indices", [False, True])
def test_a_window_with_no_real_tap_passes_no_gradient(return_indices, create_graph):
    x = torch.randn(1, 2, 2, requires_grad=True)
    y, *indices = as_tuple(tpt.max_pool1d(x, 2, 1, 1, 3, return_indices=return_indices))
    assert y.isneginf().all() and all((each == -1).all() for each in indices)
    grad = torch.ones_like(y, requires_grad=True)
    assert not torch.autograd.grad(y, x, grad, create_graph=create_graph)[0].any()


def test_training_saves_a_byte_for_each_result_and_nothing_else():
    x = torch.randn(2, 3, 8, 8, requires_grad=True).clone()
    results = tpt.max_pool2d(x, 2), tpt.adaptive_max_pool2d(x, 4), tpt.avg_pool2d(x, 2)
    saved = [each for y in results for each in y.grad_fn.saved_tensors]
    assert [(each.dtype, each.shape) for each in saved] == [(torch.uint8, (2, 3, 4, 4))] * 2
    memory = StorageWeakRef(x.untyped_storage())
    del x
    assert memory.expired()


def test_a_result_may_be_changed_in_place_but_its_indices_may_not():
    x = torch.randn(3, 8, 8, requires_grad=True)
    found = [torch.autograd.grad(each.max_pool2d(x, 2).relu_().sum(), x) for each in (tpt, F)]
    assert_same(*found)
    y, indices = tpt.max_pool2d(x, 2, return_indices=True)
    indices.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("name", [*POOLS, *LP_POOLS, *UNPOOLS])
def test_parameters_are_pytorchs(name):
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    stock = getattr(F, f"{name}_with_indices", getattr(F, name))
    if inspect.isbuiltin(stock):  # it has no signature, but its op has a schema
        arguments = getattr(torch.ops.aten, name).default._schema.arguments
        names = ["input", *(argument.name for argument in arguments[1:])]
        assert [name for name, _ in parameters(getattr(tpt, name))] == names
        x = torch.randn((2,) + (7,) * axes_of(name))
        torch.testing.assert_close(getattr(tpt, name)(x, 3), stock(x, 3))
    else:
        assert parameters(getattr(tpt, name)) == parameters(stock)
