"""replace_pooling, on small modules and on real models."""

import copy
import pickle

import pytest
import timm
import torch
from torch import nn
from torch_cases import assert_same, plans_run

from tilepool.torch import replace_pooling

OPTIONS = {
    "MaxPool": {"kernel_size": 3, "stride": 2, "padding": 1, "dilation": 2, "ceil_mode": True},
    "AvgPool": {
        "kernel_size": 3,
        "stride": 2,
        "padding": 1,
        "ceil_mode": True,
        "count_include_pad": False,
    },
    "AdaptiveMaxPool": {"output_size": 3},
    "AdaptiveAvgPool": {"output_size": 3},
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("kind", OPTIONS)
def test_each_pool_keeps_its_settings(kind, axes):
    variants = [{}]
    if "Max" in kind:
        variants.append({"return_indices": True})
    if kind == "AvgPool" and axes > 1:
        variants.append({"divisor_override": 5})
    x = torch.randn((2, 3) + (8,) * axes)
    for variant in variants:
        pool = getattr(nn, f"{kind}{axes}d")(**OPTIONS[kind], **variant)
        expected = pool(x)
        assert replace_pooling(pool) is pool
        with plans_run(1):
            torch.testing.assert_close(pool(x), expected)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_each_unpool_keeps_its_settings(axes):
    x = torch.randn((2, 3) + (8,) * axes)
    pooled = getattr(nn, f"MaxPool{axes}d")(3, 2, 1, return_indices=True)(x)
    unpool = getattr(nn, f"MaxUnpool{axes}d")(3, 2, 1)
    expected = unpool(*pooled, output_size=x.shape)
    with plans_run(1):
        assert_same(replace_pooling(unpool)(*pooled, output_size=x.shape), expected)


def test_modules_keep_their_identity_hooks_and_state():
    shared, calls = nn.MaxPool2d(2), []
    shared.register_buffer("note", torch.ones(1))
    hook = shared.register_forward_hook(lambda module, *_: calls.append(module))
    model = nn.Sequential(nn.Conv2d(1, 2, 1), shared, nn.Sequential(shared)).eval()
    state = copy.deepcopy(model.state_dict())
    assert replace_pooling(replace_pooling(model)) is model
    assert model[1] is shared and model[2][0] is shared and isinstance(shared, nn.MaxPool2d)
    assert not shared.training
    assert_same(model.state_dict(), state)
    with plans_run(4):
        model(torch.randn(1, 1, 8, 8))
        hook.remove()
        model(torch.randn(1, 1, 8, 8))
    assert calls == [shared, shared]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies_still_call_tilepool(clone):
    model, x = replace_pooling(nn.Sequential(nn.AvgPool1d(2))), torch.randn(2, 3, 8)
    with plans_run(2):
        assert_same(model(x), clone(model)(x))


def test_a_forward_of_the_users_own_is_kept():
    class MinPool(nn.MaxPool1d):
        def forward(self, x):
            return -super().forward(-x)

    patched = nn.MaxPool1d(2)
    patched.forward = torch.neg
    model, x = nn.Sequential(MinPool(2), patched), torch.randn(2, 3, 8)
    expected = model(x)
    assert_same(replace_pooling(model)(x), expected)
    assert type(model[0]) is MinPool


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_resnet18_gives_the_same_logits(memory_format):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    model.to(memory_format=memory_format)
    images = torch.randn(2, 3, 224, 224).contiguous(memory_format=memory_format)
    with torch.inference_mode():
        expected = model(images)
        with plans_run(2):  # the stem's pool, and the one inside timm's SelectAdaptivePool2d
            actual = replace_pooling(model)(images)
    torch.testing.assert_close(actual, expected)


def test_poolformer_gets_the_same_gradients():
    stock = timm.create_model("poolformer_s12")
    for name, parameter in stock.named_parameters():
        if "layer_scale" in name:  # they start so near zero that the pools would not matter
            nn.init.constant_(parameter, 0.5)
    replaced, images = replace_pooling(copy.deepcopy(stock)), torch.randn(2, 3, 64, 64)
    with plans_run(26):
        found = [
            torch.autograd.grad(model(images).square().mean(), list(model.parameters()))
            for model in (replaced, stock)
        ]
    torch.testing.assert_close(*found)
