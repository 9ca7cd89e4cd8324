"""What goes to PyTorch's own op, what it refuses, and the modes that a call may be made in."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint
from torch_cases import (
    POOLS,
    UNPOOLS,
    FunctionRecorder,
    as_tuple,
    assert_same,
    axes_of,
    misaligned,
    needs_torchscript,
    plans_run,
    real_costs,
)

import tilepool.torch as tpt

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
POOLED, INDICES = F.max_pool2d(X, 2, return_indices=True)


class Subclass(torch.Tensor):
    pass


NOT_PLAIN = {
    "int64": lambda: (X * 9).long(),
    "negated view": lambda: torch.complex(X, X).conj().imag,
    "lazy zeros": lambda: torch._efficientzerotensor(X.shape),
    "subclass": lambda: X.as_subclass(Subclass),
    "meta": lambda: X.to("meta"),
    "mkldnn": X.to_mkldnn,
    "empty batch": lambda: X[:0],
    "misaligned": lambda: misaligned(X),
}


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("kind", NOT_PLAIN)
def test_other_tensors_go_to_pytorch(kind, name):
    x = NOT_PLAIN[kind]()
    with plans_run(0):
        actual, expected = getattr(tpt, name)(x, 2), getattr(F, name)(x, 2)
    assert type(actual) is type(expected) and actual.layout == expected.layout
    assert_same(actual.to_dense(), expected.to_dense())


def test_misaligned_indices_go_to_pytorch():
    with plans_run(0):
        actual = tpt.max_unpool2d(POOLED, misaligned(INDICES), 2)
    assert_same(actual, F.max_unpool2d(POOLED, INDICES, 2))


@pytest.mark.parametrize(
    ("name", "shape", "is_last", "trains", "is_taken"),
    [
        ("max_pool2d", (1, 8, 8, 8), False, False, False),
        ("max_pool2d", (1, 32, 16, 16), False, False, True),
        ("max_pool2d", (1, 32, 16, 16), False, True, False),
        ("max_pool2d", (1, 32, 16, 16), True, False, False),
        ("max_pool2d", (4, 64, 56, 56), True, False, True),
        ("max_pool2d", (4, 64, 56, 56), True, True, False),
        ("adaptive_avg_pool2d", (8, 512, 7, 7), False, False, True),
        ("adaptive_avg_pool2d", (4, 64, 56, 56), False, False, False),
        ("adaptive_avg_pool2d", (4, 64, 56, 56), False, True, True),
    ],
)
def test_pytorch_keeps_the_pools_that_it_is_quicker_at(name, shape, is_last, trains, is_taken):
    layout = torch.channels_last if is_last else torch.contiguous_format
    x = torch.randn(shape).contiguous(memory_format=layout).requires_grad_(trains)
    size = 1 if "adaptive" in name else 2
    with real_costs(), plans_run(is_taken):
        torch.testing.assert_close(getattr(tpt, name)(x, size), getattr(F, name)(x, size))


@pytest.mark.parametrize(("size", "is_taken"), [(8, False), (256, True)])
def test_pytorch_keeps_small_unpools(size, is_taken):
    pooled = F.max_pool2d(torch.randn(1, 4, size, size), 2, return_indices=True)
    with real_costs(), plans_run(is_taken):
        assert_same(tpt.max_unpool2d(*pooled, 2), F.max_unpool2d(*pooled, 2))


def test_inference_mode_records_nothing_even_with_grad_enabled():
    x, pooled = X.clone().requires_grad_(), POOLED.clone().requires_grad_()
    calls = [("max_pool2d", x, 2), ("lp_pool2d", x, 2, 2), ("max_unpool2d", pooled, INDICES, 2)]
    for name, *arguments in calls:
        with torch.inference_mode(), torch.enable_grad(), plans_run(1):
            actual = getattr(tpt, name)(*arguments)
        assert not actual.requires_grad
        torch.testing.assert_close(actual, getattr(F, name)(*arguments))


def test_an_empty_batch_has_a_gradient():
    x = torch.empty(0, 3, 8, 8, requires_grad=True)
    tpt.max_pool2d(x, 2).sum().backward()
    assert x.grad.shape == x.shape


def test_parameters_and_numpy_integers_are_taken():
    with plans_run(2):
        assert_same(tpt.max_pool2d(torch.nn.Parameter(X), np.int64(2)), POOLED)
        assert_same(tpt.max_pool2d(X, (np.int32(2), 2)), POOLED)


def test_rare_arguments_give_pytorchs_results():
    assert_same(tpt.max_pool2d(X, (2,)), POOLED)
    assert_same(tpt.avg_pool2d(X, 2, divisor_override=-3), F.avg_pool2d(X, 2, divisor_override=-3))
    assert tpt.adaptive_avg_pool2d(X, (0, 2)).shape == (2, 3, 0, 2)


ERRORS = RuntimeError, TypeError, ValueError, IndexError, ZeroDivisionError
REFUSED = [
    ("max_pool2d", X, 0),
    ("max_pool2d", X, 9),
    ("max_pool2d", X, 2.0),
    ("max_pool2d", X, (2.0, 2.0)),
    ("max_pool2d", X, (2, 2, 2)),
    ("max_pool2d", X, 2, 0),
    ("max_pool2d", X, 2, 2**31),
    ("max_pool2d", X, 2, 2, -1),
    ("max_pool2d", X, 2, 2, 2),
    ("max_pool2d", X, 3, 1, 2, 2),
    ("max_pool2d", X, 2, 2, "same"),
    ("max_pool2d", X, 2, 2, 0, 0),
    ("max_pool2d", X, 2, 2, 0, 1, 0),
    ("max_pool2d", X[0, 0], 2),
    ("max_pool2d", X[:, :0], 2),
    ("max_pool2d", X[..., :0], 2),
    ("max_pool2d", X.numpy(), 2),
    ("max_pool2d", X.to_sparse(), 2),
    ("max_pool1d", X, 2),
    ("avg_pool2d", X, 2, 2, 0, False, True, 0),
    ("avg_pool2d", X, 2, 2, 0, False, None),
    ("avg_pool3d", X, 4, 1, 2),
    ("adaptive_avg_pool2d", X, -1),
    ("adaptive_avg_pool2d", X, (2,)),
    ("adaptive_avg_pool2d", X[0, 0, 0], (None, None)),
    ("adaptive_avg_pool1d", X[0], (None,)),
    ("adaptive_max_pool2d", X, None),
    ("lp_pool1d", X[0], 2, (2,)),
    ("lp_pool2d", X, 0, 2),
    ("lp_pool2d", X, "2", 2),
    ("lp_pool2d", X, 2, 9),
    ("lp_pool2d", X, 2, (2,)),
    ("max_unpool2d", POOLED, INDICES.int(), 2),
    ("max_unpool2d", POOLED, INDICES[:1], 2),
    ("max_unpool2d", POOLED, INDICES + 64, 2, None, 0, (8, 10)),
    ("max_unpool2d", POOLED, INDICES, 2, None, 0, (8,)),
    ("max_unpool2d", POOLED, INDICES, 2, None, 0, 8),
    ("max_unpool2d", POOLED, INDICES, 2, []),
    ("max_unpool2d", POOLED, torch.full_like(INDICES, 64), 2),
    ("max_unpool2d", POOLED, torch.full_like(INDICES, -1), 2),
]


@pytest.mark.parametrize("call", REFUSED, ids=lambda call: call[0])
def test_errors_are_pytorchs(call):
    name, *arguments = call
    tpt.max_pool2d(X, 2)  # 2.0 and 0 must not find its plan, though they equal 2 and False
    errors = []
    for module in (tpt, F):
        with pytest.raises(ERRORS) as caught:
            getattr(module, name)(*arguments)
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("name", [*POOLS, *UNPOOLS])
def test_autocast_gives_pytorchs_types(name, dtype):
    x = torch.randn((2, 3) + (4,) * axes_of(name), dtype=dtype)
    places = torch.arange(x[0, 0].numel()).view(x.shape[2:]).expand(x.shape)
    arguments = (x, places, 2) if name in UNPOOLS else (x, 2)
    for options in [{}] + [{"return_indices": True}] * ("max_pool" in name):
        with torch.autocast("cpu"), plans_run(1):
            found = [as_tuple(getattr(each, name)(*arguments, **options)) for each in (tpt, F)]
        torch.testing.assert_close(*found)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_modes_without_gradients(mode):
    x = X.clone().requires_grad_()
    with mode(), plans_run(2):
        y = tpt.max_pool2d(tpt.max_pool2d(x, 1), 2)
    assert not y.requires_grad and y.is_inference() == (mode is torch.inference_mode)
    assert_same(y, POOLED)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_default_device_leaves_cpu_tensors_to_tilepool(device):
    x = X.clone().requires_grad_()
    torch.set_default_device(device)
    try:
        with plans_run(3):
            y, indices = tpt.max_pool2d(x, 2, return_indices=True)
            found = y, tpt.max_unpool2d(y, indices, 2), *torch.autograd.grad(y, x, POOLED)
    finally:
        torch.set_default_device(None)
    assert_same(found, (POOLED, *[F.max_unpool2d(POOLED, INDICES, 2)] * 2))


def test_a_function_mode_sees_the_call_under_a_default_device_too():
    with torch.device("cpu"), FunctionRecorder() as mode, plans_run(0):
        tpt.max_pool2d(X, 2)
    assert mode.functions == [F.max_pool2d]


def with_tangent(pool):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(pool(forward_ad.make_dual(X, X.cos()))).tangent


def with_gradient(make_grad, **options):
    def differentiate(pool):
        x = X.clone().requires_grad_()
        return torch.autograd.grad(pool(x), x, make_grad(), **options)

    return differentiate


def checkpointed(pool):
    return with_gradient(lambda: POOLED)(lambda x: checkpoint(pool, x, use_reentrant=False))


TRANSFORMS = {
    "vmap": lambda pool: torch.vmap(pool)(X),
    "grad": lambda pool: torch.func.grad(lambda x: pool(x).square().sum())(X),
    "functionalize": lambda pool: torch.func.functionalize(pool)(X),
    "forward mode": with_tangent,
    "negated gradient": with_gradient(lambda: torch.complex(POOLED, POOLED).conj().imag),
    "batched gradients": with_gradient(
        lambda: torch.stack([POOLED, -POOLED]), is_grads_batched=True
    ),
    "checkpoint": checkpointed,
    "misaligned gradient": with_gradient(lambda: misaligned(POOLED)),
    "jvp": lambda pool: torch.func.jvp(pool, (X,), (X.cos(),)),
    "jvp by two backwards": lambda pool: torch.autograd.functional.jvp(pool, X, X.cos()),
    "jacrev": lambda pool: torch.func.jacrev(pool)(X[0, :1]),
    "jacfwd": lambda pool: torch.func.jacfwd(pool)(X[0, :1]),
    "hessian": lambda pool: torch.autograd.functional.hessian(
        lambda x: pool(x).square().sum(), X[0, :1], vectorize=True
    ),
    "make_fx": lambda pool: make_fx(pool)(X)(-X),
    "symbolic_trace": lambda pool: torch.fx.symbolic_trace(pool)(-X),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_and_tracers_see_the_pool(transform, name):
    def pool_of(module):
        return lambda x: getattr(module, name)(x, 3, 2, 1)

    torch.testing.assert_close(*(TRANSFORMS[transform](pool_of(each)) for each in (tpt, F)))


@needs_torchscript
@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
def test_jit_trace_sees_the_pool(name):
    traced = torch.jit.trace(lambda x: getattr(tpt, name)(x, 3, 2, 1), X)
    assert_same(traced(-X), getattr(F, name)(-X, 3, 2, 1))
