"""torch.compile and torch.export, whose graphs keep PyTorch's own pools."""

import contextlib

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.testing import CompileCounterWithBackend
from torch._functorch.aot_autograd import make_boxed_func
from torch.overrides import BaseTorchFunctionMode, TorchFunctionMode
from torch.utils.checkpoint import checkpoint
from torch_cases import channels_last, plans_run, strides_that_matter

import tilepool.torch as tpt


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.compiler.config.patch(force_disable_caches=True):
        yield


pytestmark = pytest.mark.filterwarnings("ignore:.*(force_disable_caches|torch.jit.*deprecated)")


def every_kind(module, axes):
    max_pool, avg_pool, adaptive_max, adaptive_avg, unpool = (
        getattr(module, f"{kind}{axes}d")
        for kind in ("max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool", "max_unpool")
    )

    def run(x):
        maxima, indices = max_pool(x, 2, return_indices=True)
        return (
            max_pool(x, 3, 2, 1, ceil_mode=True),
            avg_pool(x, 3, 1, 1, count_include_pad=False),
            adaptive_max(x, 3),
            adaptive_avg(x, 2 if axes == 1 else (None,) + (2,) * (axes - 1)),
            unpool(maxima, indices, 2, output_size=x.shape),
        )

    return run


def assert_trains_alike(compiled, stock, x):
    def train(function):
        results = function(x)
        return *results, *torch.autograd.grad(sum(y.square().sum() for y in results), x)

    with plans_run(0):
        actual = train(compiled)
    expected = train(stock)
    torch.testing.assert_close(actual, expected)
    assert [*map(strides_that_matter, actual[:-1])] == [*map(strides_that_matter, expected[:-1])]


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_dynamic_sizes_take_as_many_graphs_as_pytorchs_pools(axes):
    counts = []
    for module in (tpt, F):
        torch.compiler.reset()
        counter, pools = CompileCounterWithBackend("eager"), every_kind(module, axes)
        compiled = torch.compile(pools, backend=counter, fullgraph=True, dynamic=True)
        for shape in [(4, 5, 9, 10, 11), (6, 7, 14, 13, 12)]:
            x = channels_last(torch.randn(shape[: axes + 2]), axes).requires_grad_()
            assert_trains_alike(compiled, every_kind(F, axes), x)
        counts.append(counter.frame_count)
    assert counts[0] == counts[1]


def graphs_of(function, x):
    """As code for ATen's ops, which is all that Inductor is given."""
    graphs = []

    def record(graph, _):
        graphs.append(graph.code)
        return make_boxed_func(graph)

    backend = aot_autograd(fw_compiler=record)
    torch.compile(function, backend=backend, fullgraph=True)(x).sum().backward()
    return graphs


def test_a_replaced_model_compiles_to_the_stock_graphs():
    pools = nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2), nn.LPPool2d(2, 2), nn.AdaptiveAvgPool2d(1)
    model, x = nn.Sequential(nn.BatchNorm2d(3), nn.ReLU(), *pools), torch.randn(2, 3, 16, 16)
    expected = graphs_of(model, x)
    torch.compiler.reset()
    assert len(expected) == 2 and graphs_of(tpt.replace_pooling(model), x) == expected


def test_below_a_frame_that_is_not_compiled():
    """Dynamo then tries each frame that is called, tilepool's too."""
    pools = torch.compiler.disable(every_kind(tpt, 2), recursive=False)
    compiled, x = torch.compile(lambda x: pools(x), backend="eager"), torch.randn(2, 3, 8, 8)
    torch.testing.assert_close(compiled(x), every_kind(F, 2)(x))


def test_a_kernel_may_be_the_size_of_the_input():
    def pool_of(module):
        return lambda x: (module.avg_pool2d(x, x.shape[2:]), module.max_pool2d(x, x.size(3)))

    compiled = torch.compile(pool_of(tpt), backend="aot_eager", fullgraph=True, dynamic=True)
    for size in (5, 7, 17):
        x = torch.randn(2, 3, size + 1, size, requires_grad=True)
        assert_trains_alike(compiled, pool_of(F), x)


def test_doubles_and_empty_tensors_break_no_graph():
    compiled = torch.compile(lambda x: tpt.max_pool2d(x, 2), backend="aot_eager", fullgraph=True)
    for x in (torch.randn(2, 3, 4, 4).double(), torch.randn(0, 3, 4, 4)):
        with plans_run(0):
            assert torch.equal(compiled(x), F.max_pool2d(x, 2))


def test_transforms_inside_a_graph():
    def gradients_of(module):
        return torch.vmap(torch.func.grad(lambda x: module.max_pool2d(x, 2).square().sum()))

    x = torch.randn(2, 3, 4, 4)
    compiled = torch.compile(gradients_of(tpt), backend="aot_eager", fullgraph=True)
    assert torch.equal(compiled(x), gradients_of(F)(x))


def test_a_replaced_model_under_autocast():
    model = torch.nn.Sequential(torch.nn.Conv3d(2, 4, 1), torch.nn.MaxPool3d(2))
    x = torch.randn(2, 2, 4, 4, 4)
    with torch.autocast("cpu"), torch.inference_mode():
        expected = model(x)
        compiled = torch.compile(tpt.replace_pooling(model), backend="aot_eager", fullgraph=True)
        with plans_run(0):
            torch.testing.assert_close(compiled(x), expected)


def test_replaced_modules_of_each_kind_and_setting_get_their_own_graphs():
    compiled = torch.compile(lambda pool, x: pool(x), backend="aot_eager", fullgraph=True)
    x = torch.randn(2, 3, 6, 6)
    for pool in (nn.MaxPool2d(2), nn.MaxPool2d(3), nn.AvgPool2d(3), nn.AdaptiveMaxPool2d(3)):
        expected = pool(x)
        with plans_run(0):
            torch.testing.assert_close(compiled(tpt.replace_pooling(pool), x), expected)


class MaxToAverage(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is F.max_pool2d:
            return F.avg_pool2d(*args[:2])
        return function(*args, **(kwargs or {}))


def test_a_function_mode_has_its_way_in_a_graph():
    compiled = torch.compile(lambda x: tpt.max_pool2d(x, 2), backend="aot_eager", fullgraph=True)
    x = torch.randn(2, 3, 4, 4)
    with plans_run(0):
        maxima = compiled(x)
        with MaxToAverage():
            averages = compiled(x)
    torch.testing.assert_close((maxima, averages), (F.max_pool2d(x, 2), F.avg_pool2d(x, 2)))


def block_of(module):
    return lambda x: F.gelu(module.avg_pool2d(module.max_pool2d(x.sin(), 3, 1, 1), 3, 1, 1))


def test_a_checkpoint_inside_a_graph():
    def checkpointed(module):
        block = block_of(module)
        return lambda x: (checkpoint(block, x, use_reentrant=False),)

    compiled = torch.compile(checkpointed(tpt), backend="aot_eager", fullgraph=True)
    x = torch.randn(2, 3, 4, 4, requires_grad=True)
    assert_trains_alike(compiled, checkpointed(F), x)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, BaseTorchFunctionMode])
def test_a_graph_inside_a_checkpoint(mode):
    compiled = torch.compile(block_of(tpt), backend="aot_eager")
    x = torch.randn(2, 3, 4, 4, requires_grad=True)
    with plans_run(0):
        compiled(x)
    with mode():
        y = checkpoint(compiled, x, use_reentrant=False)
    torch.testing.assert_close(*(torch.autograd.grad(z.sum(), x) for z in (y, block_of(F)(x))))


def test_the_second_gradient_of_a_sum_of_pools_in_a_graph():
    compiled = torch.compile(lambda x: tpt.avg_pool2d(x, 2), backend="eager", fullgraph=True)
    x = torch.randn(2, 3, 4, 4, requires_grad=True)
    with plans_run(0):
        (first,) = torch.autograd.grad(compiled(x).sum(), x, create_graph=True)
    assert not torch.autograd.grad(first.sum(), x)[0].any()


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_has_pytorchs_ops(strict):
    model = tpt.replace_pooling(torch.nn.MaxPool2d(2))
    graph = torch.export.export(model, (torch.randn(1, 2, 4, 4),), strict=strict).graph
    called = [node.target for node in graph.nodes if node.op == "call_function"]
    assert called == [torch.ops.aten.max_pool2d.default]
