"""Activation checkpoints and saved-tensor hooks.

A mode may send only one of a checkpoint's two passes to PyTorch, so both must save the same.
"""

import contextlib
import functools

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad
from torch.autograd.functional import jacobian
from torch.autograd.graph import save_on_cpu, saved_tensors_hooks
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
from torch.utils.flop_counter import FlopCounterMode
from torch_cases import (
    POOLS,
    UNPOOLS,
    FunctionRecorder,
    assert_same,
    axes_of,
    channels_last,
    plans_run,
)

import tilepool.torch as tpt

CALLS = [(name, size) for name in POOLS for size in (1, 2)] + [(name, 2) for name in UNPOOLS]
MODES = {
    "dispatch": lambda: FlopCounterMode(display=False),
    "function": FunctionRecorder,
    "device": lambda: torch.device("cpu"),
    "forward AD": forward_ad.dual_level,
}


def selective():
    return create_selective_checkpoint_contexts([torch.ops.aten.sin.default])


CHECKPOINTS = {
    "non-reentrant": functools.partial(checkpoint, use_reentrant=False),
    "reentrant": functools.partial(checkpoint, use_reentrant=True),
    "selective": functools.partial(checkpoint, use_reentrant=False, context_fn=selective),
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def input_for(name):
    return torch.randn((2, 3) + (4,) * axes_of(name), requires_grad=True)


def pool_of(module, name, size):
    def unpool(x):
        places = torch.arange(x[0, 0].numel()).view(x.shape[2:]).expand(x.shape)
        return getattr(module, name)(x, places * 2, size)

    return unpool if name in UNPOOLS else lambda x: getattr(module, name)(x, size)


def block_of(module, name, size):
    """The ops around the pool save tensors too, which a miscount would hand to the wrong node."""
    pool = pool_of(module, name, size)
    return lambda x: F.gelu(pool(x.sin())).cos()


@pytest.mark.parametrize(("name", "size"), CALLS)
def test_hooks_see_what_pytorch_saves(name, size):
    x = input_for(name)
    for source in (x, x[0], channels_last(x, axes_of(name))):
        if name in UNPOOLS and source.ndim < x.ndim:
            continue
        saved = [], []
        with plans_run(1):
            for module, kept in zip((tpt, F), saved, strict=True):
                with saved_tensors_hooks(kept.append, lambda _: None):
                    pool_of(module, name, size)(source)
        assert_same(*saved)


@pytest.mark.parametrize("hooks", [save_on_cpu, lambda: saved_tensors_hooks(torch.neg, torch.neg)])
@pytest.mark.parametrize("name", [*POOLS, *UNPOOLS])
def test_hooks_that_repack_give_pytorchs_gradient(name, hooks):
    x = input_for(name)
    with hooks(), plans_run(1):
        results = [block_of(each, name, 2)(x).sum() for each in (tpt, F)]
    torch.testing.assert_close(*(torch.autograd.grad(y, x) for y in results))


@pytest.mark.parametrize("kind", CHECKPOINTS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("around", ["forward", "backward", "both"])
def test_a_mode_around_either_pass(around, mode, kind):
    first = contextlib.nullcontext if around == "backward" else MODES[mode]
    second = contextlib.nullcontext if around == "forward" else MODES[mode]
    for name, size in CALLS:
        x = input_for(name)
        with first():
            loss = CHECKPOINTS[kind](block_of(tpt, name, size), x).sum()
        with second():
            loss.backward()
        (expected,) = torch.autograd.grad(block_of(F, name, size)(x).sum(), x)
        torch.testing.assert_close(x.grad, expected, msg=lambda text, n=name: f"{n}: {text}")


def batched_gradients(function, x):
    y = function(x)
    rows = torch.eye(y.numel()).view(-1, *y.shape)
    return torch.vmap(lambda row: torch.autograd.grad(y, x, row))(rows)


def second_gradient(function, x):
    (first,) = torch.autograd.grad(function(x).sum(), x, create_graph=True)
    return torch.autograd.grad(first.square().sum(), x)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize(
    "transform", [functools.partial(jacobian, vectorize=True), batched_gradients, second_gradient]
)
@pytest.mark.parametrize("name", [*POOLS, *UNPOOLS])
def test_transforms_of_a_checkpoint(name, transform):
    x = input_for(name)[:1, :1]
    checkpointed = functools.partial(CHECKPOINTS["non-reentrant"], block_of(tpt, name, 2))
    torch.testing.assert_close(transform(checkpointed, x), transform(block_of(F, name, 2), x))


def test_a_pool_that_keeps_its_inputs_shape():
    """Here the checkpoint's own check of shapes cannot tell that it has the wrong tensor."""
    stock = nn.Sequential(nn.AvgPool2d(3, 1, 1), nn.GELU())
    x = torch.randn(1, 2, 4, 4, requires_grad=True)
    expected = *torch.autograd.grad(stock(x).sum(), x), jacobian(stock, x)
    model = functools.partial(checkpoint, tpt.replace_pooling(stock), use_reentrant=False)
    with plans_run(1):
        loss = model(x).sum()
    with FlopCounterMode(display=False):
        loss.backward()
    torch.testing.assert_close((x.grad, jacobian(model, x, vectorize=True)), expected)


@pytest.mark.parametrize("kind", ["non-reentrant", "reentrant"])
@pytest.mark.parametrize("name", POOLS)
def test_tilepool_runs_both_passes_and_the_backward(name, kind):
    x = input_for(name)
    with plans_run(3):
        CHECKPOINTS[kind](block_of(tpt, name, 2), x).sum().backward()
    torch.testing.assert_close(x.grad, *torch.autograd.grad(block_of(F, name, 2)(x).sum(), x))
