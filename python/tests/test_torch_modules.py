"""Replaced modules, as copies, pickles and the tools that inspect modules see them."""

import copy
import functools
import io
import pickle
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parametrize
from torch_cases import (
    POOLS,
    UNPOOLS,
    assert_same,
    axes_of,
    misaligned,
    needs_torchscript,
    plans_run,
)

import tilepool.torch as tpt
from tilepool.torch import replace_pooling

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*deprecated")

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))


def every_module():
    modules = nn.ModuleDict()
    for axes in (1, 2, 3):
        for kind, *settings in [
            ("MaxPool", 3, 2, 1),
            ("AvgPool", 3, 2, 1, True, False),
            ("AdaptiveMaxPool", 3),
            ("AdaptiveAvgPool", 3),
            ("MaxUnpool", 2),
        ]:
            modules[f"{kind}{axes}d"] = getattr(nn, f"{kind}{axes}d")(*settings)
    return modules


def arguments_for(name):
    x = torch.randn((2, 3) + (6,) * axes_of(name), generator=torch.Generator().manual_seed(0))
    if "unpool" not in name.lower():
        return (x,)
    return x, torch.arange(x[0, 0].numel()).view(x.shape[2:]).expand(x.shape) * 2


def run_each(modules):
    return {name: module(*arguments_for(name)) for name, module in modules.items()}


def small_network():
    network = nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(), nn.MaxPool2d(2), nn.AvgPool2d(2))
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.copy_(torch.arange(parameter.numel()).view_as(parameter) / 8 - 0.5)
    return network.eval()


def stored_model():
    network = small_network()
    network[2].register_buffer("note", torch.tensor([7.0]))
    return nn.ModuleDict({"pools": every_module(), "network": network, "shared": network[2]})


def classes_of(model):
    return [type(module) for module in model.modules()]


def saved_and_loaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    with torch.serialization.safe_globals(classes_of(model) + [set]):
        return torch.load(file, weights_only=True)


def test_modules_keep_their_exact_class():
    stock, replaced = every_module(), replace_pooling(every_module())
    assert classes_of(replaced) == classes_of(stock) and repr(replaced) == repr(stock)
    with plans_run(15):
        torch.testing.assert_close(run_each(replaced), run_each(stock))


def test_a_model_that_version_0_1_0_pickled_loads_whole():
    """The file is torch.save(replace_pooling(stored_model())), by that version on PyTorch 2.10."""
    path = Path(__file__).with_name("replaced_by_0.1.0.pt")
    assert b"TilepoolMaxUnpool3d" in path.read_bytes()
    loaded, stock = torch.load(path, weights_only=False), stored_model()
    assert classes_of(loaded) == classes_of(stock) and repr(loaded) == repr(stock)
    assert [each.training for each in loaded.modules()] == [m.training for m in stock.modules()]
    assert loaded["shared"] is loaded["network"][2]
    assert_same(loaded.state_dict(), stock.state_dict())
    with plans_run(17):
        torch.testing.assert_close(run_each(loaded["pools"]), run_each(stock["pools"]))
        torch.testing.assert_close(loaded["network"](X), stock["network"](X))


def pickled(model, protocol=None):
    return pickle.loads(pickle.dumps(model, protocol))


COPIES = [copy.copy, copy.deepcopy, pickled, functools.partial(pickled, protocol=0)]


@pytest.mark.parametrize("clone", [*COPIES, saved_and_loaded])
def test_a_copy_has_the_class_and_settings_of_its_own(clone):
    original = replace_pooling(nn.MaxPool2d(2))
    duplicate = clone(clone(original))
    duplicate.kernel_size = 3
    assert type(duplicate) is nn.MaxPool2d
    with plans_run(2):
        assert_same((original(X), duplicate(X)), (F.max_pool2d(X, 2), F.max_pool2d(X, 3, 2)))


class Negated:
    """Wraps a module's forward, as tools that offload or profile do."""

    def __init__(self, module):
        self.forward, module.forward = module.forward, self

    def __call__(self, x):
        return -self.forward(x)


@pytest.mark.parametrize("clone", COPIES)
def test_a_forward_that_is_wrapped_later_is_copied(clone):
    pool = replace_pooling(nn.MaxPool2d(2))
    Negated(pool)
    assert_same(clone(pool)(X), -F.max_pool2d(X, 2))


class MinPool(nn.MaxPool2d):
    def forward(self, x):
        return -super().forward(-x)


@pytest.mark.parametrize("clone", COPIES)
def test_a_class_that_is_changed_later_has_its_way(clone):
    pool = replace_pooling(nn.MaxPool2d(2))
    pool.__class__ = MinPool
    assert type(clone(pool)) is MinPool
    assert_same((pool(X), clone(pool)(X)), (-F.max_pool2d(-X, 2),) * 2)


def test_a_later_class_may_take_more_arguments():
    class Scaled(nn.MaxPool2d):
        def forward(self, x, factor, offset=0):
            return super().forward(x) * factor + offset

    pool = replace_pooling(nn.MaxPool2d(2))
    pool.__class__ = Scaled
    assert_same(pool(X, 2, offset=1), F.max_pool2d(X, 2) * 2 + 1)


@pytest.mark.parametrize("return_indices", [False, True])
@pytest.mark.parametrize("name", ["max_pool2d", "adaptive_max_pool2d"])
def test_hooks_on_the_backward_node_see_one_gradient(name, return_indices):
    x, found = X.clone().requires_grad_(), []
    with plans_run(2):
        for module in (tpt, F):
            results = getattr(module, name)(x, 2, return_indices=return_indices)
            y = results[0] if return_indices else results
            y.grad_fn.register_prehook(lambda grads: tuple(2 * grad for grad in grads))
            found += torch.autograd.grad(y.sum(), x)
    assert_same(*found)


def test_a_parametrized_module_is_copied():
    pool = replace_pooling(nn.MaxPool2d(2))
    pool.register_buffer("note", torch.ones(1))
    parametrize.register_parametrization(pool, "note", nn.Identity())
    duplicate = copy.deepcopy(pool)
    duplicate.kernel_size = 3
    assert_same(duplicate(X), F.max_pool2d(X, 3, 2))


@pytest.mark.parametrize("target", [(nn.MaxPool2d, "forward"), (F, "max_pool2d")])
def test_a_patched_class_or_function_is_called(target):
    pool = replace_pooling(nn.MaxPool2d(2))
    with mock.patch.object(*target, return_value=X):
        assert pool(X) is X
    with plans_run(1):
        pool(X)


@pytest.mark.parametrize("name", [*POOLS, *UNPOOLS])
def test_a_function_may_take_the_place_of_pytorchs(name, monkeypatch):
    x, *rest = arguments_for(name)
    inputs = x, misaligned(x), x.as_subclass(type("Subclass", (torch.Tensor,), {}))
    expected = [getattr(F, name)(each, *rest, 2) for each in inputs]
    monkeypatch.setattr(F, name, getattr(tpt, name))
    with plans_run(1):
        torch.testing.assert_close([getattr(F, name)(each, *rest, 2) for each in inputs], expected)


def test_captum_applies_its_rules_for_max_pools():
    attr = pytest.importorskip("captum.attr")
    model = replace_pooling(nn.Sequential(nn.MaxPool2d(2), nn.Flatten()))
    x = torch.tensor([[[[5.0, 0], [0, 0]]]], requires_grad=True)
    baseline = torch.tensor([[[[0.0, 0], [0, 3]]]])
    with plans_run(2), pytest.warns(UserWarning, match="hooks"):
        assert attr.DeepLift(model).attribute(x, baseline, target=0).sum() == 2

    def relevance(network):
        network = nn.Sequential(*network, nn.AdaptiveAvgPool2d(1))
        return attr.LRP(network).attribute(X.clone().requires_grad_(), target=(3, 0, 0))

    expected = relevance(small_network())
    assert expected.any()
    torch.testing.assert_close(relevance(replace_pooling(small_network())), expected)


def test_fx_keeps_the_modules_as_leaves():
    stock = torch.fx.symbolic_trace(small_network())
    traced = torch.fx.symbolic_trace(replace_pooling(small_network()))
    assert traced.code == stock.code
    with plans_run(4):
        torch.testing.assert_close((traced(X), pickled(traced)(X)), (stock(X),) * 2)


def quantized_eagerly(quantization, network):
    model = nn.Sequential(quantization.QuantStub(), *network, quantization.DeQuantStub()).eval()
    model.qconfig = quantization.default_qconfig
    prepared = quantization.prepare(model)
    prepared(X)
    return quantization.convert(prepared)


def quantized_by_fx(quantization, network):
    from torch.ao.quantization import quantize_fx

    prepared = quantize_fx.prepare_fx(network, quantization.get_default_qconfig_mapping(), (X,))
    prepared(X)
    return quantize_fx.convert_fx(prepared)


@pytest.mark.filterwarnings("ignore:.*reduce_range")
@pytest.mark.parametrize("quantize", [quantized_eagerly, quantized_by_fx])
def test_quantization_makes_the_stock_model(quantize):
    quantization = pytest.importorskip("torch.ao.quantization")
    stock = quantize(quantization, small_network())
    replaced = quantize(quantization, replace_pooling(small_network()))
    assert repr(replaced) == repr(stock)
    assert_same(replaced(X), stock(X))


@needs_torchscript
def test_torchscript_compiles_pytorchs_modules():
    stock, replaced = every_module(), replace_pooling(every_module())
    for modules in (stock, replaced):
        for axes in (1, 2, 3):  # PyTorch fails to script its own unpools
            del modules[f"MaxUnpool{axes}d"]
    with plans_run(0):
        scripted = {name: torch.jit.script(module) for name, module in replaced.items()}
        assert_same(run_each(scripted), run_each(stock))


@needs_torchscript
def test_torchscript_compiles_pytorchs_functions():
    def pools(x):
        y, indices = tpt.max_pool2d(x, 2, return_indices=True)
        y = tpt.avg_pool2d(tpt.max_unpool2d(y, indices, [2, 2]), 2)
        return tpt.adaptive_avg_pool2d(tpt.adaptive_max_pool2d(y, 3), 2)

    expected = pools(X)
    with plans_run(0):
        torch.testing.assert_close(torch.jit.script(pools)(X), expected)
