"""torch.compile and torch.export."""

import contextlib

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.overrides import BaseTorchFunctionMode, TorchFunctionMode
from torch.utils.checkpoint import checkpoint
from torch_cases import channels_last, misaligned, plans_run, strides_that_matter

import tilepool.torch as tpt
from tilepool.torch._windows import adaptive, sliding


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


def assert_trains_alike(compiled, stock, x, plans):
    def train(function):
        results = function(x)
        return *results, *torch.autograd.grad(sum(y.square().sum() for y in results), x)

    with plans_run(plans):
        actual = train(compiled)
    expected = train(stock)
    torch.testing.assert_close(actual, expected)
    assert [*map(strides_that_matter, actual[:-1])] == [*map(strides_that_matter, expected[:-1])]


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_one_graph_serves_every_size(axes):
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(every_kind(tpt, axes), backend=counter, fullgraph=True, dynamic=True)
    for shape in [(4, 5, 9, 10, 11), (6, 7, 14, 13, 12), (3, 2, 8, 17, 7)]:
        x = torch.randn(shape[: axes + 2])
        x = (channels_last(x, axes) if axes > 1 else x).requires_grad_()
        assert_trains_alike(compiled, every_kind(F, axes), x, plans=11)
    assert counter.frame_count == 1


def test_inductor():
    compiled = torch.compile(every_kind(tpt, 2), fullgraph=True)
    x = channels_last(torch.randn(2, 5, 9, 10), 2).requires_grad_()
    assert_trains_alike(compiled, every_kind(F, 2), x, plans=11)


def test_a_kernel_may_be_the_size_of_the_input():
    def pool_of(module):
        return lambda x: (module.avg_pool2d(x, x.shape[2:]), module.max_pool2d(x, x.size(3)))

    compiled = torch.compile(pool_of(tpt), backend="aot_eager", fullgraph=True, dynamic=True)
    for size in (5, 7, 17):  # the last window has too many taps for a byte
        x = torch.randn(2, 3, size + 1, size, requires_grad=True)
        assert_trains_alike(compiled, pool_of(F), x, plans=4)


def test_what_tilepool_lacks_breaks_no_graph():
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
        with plans_run(1):
            torch.testing.assert_close(compiled(x), expected)


def test_replaced_modules_of_each_kind_and_setting_get_their_own_graphs():
    compiled = torch.compile(lambda pool, x: pool(x), backend="aot_eager", fullgraph=True)
    x = torch.randn(2, 3, 6, 6)
    for pool in (nn.MaxPool2d(2), nn.MaxPool2d(3), nn.AvgPool2d(3), nn.AdaptiveMaxPool2d(3)):
        expected = pool(x)
        with plans_run(1):
            torch.testing.assert_close(compiled(tpt.replace_pooling(pool), x), expected)


def test_a_default_device_leaves_the_graph_to_tilepool():
    compiled = torch.compile(lambda x: tpt.max_pool2d(x, 2), backend="aot_eager", fullgraph=True)
    x = torch.randn(2, 3, 4, 4)
    with torch.device("cpu"), plans_run(1):
        assert torch.equal(compiled(x), F.max_pool2d(x, 2))


class MaxToAverage(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is F.max_pool2d:
            return F.avg_pool2d(*args[:2])
        return function(*args, **(kwargs or {}))


def test_a_function_mode_has_its_way_in_a_graph():
    compiled = torch.compile(lambda x: tpt.max_pool2d(x, 2), backend="aot_eager", fullgraph=True)
    x = torch.randn(2, 3, 4, 4)
    with plans_run(1):
        maxima = compiled(x)
        with MaxToAverage():
            averages = compiled(x)
    torch.testing.assert_close((maxima, averages), (F.max_pool2d(x, 2), F.avg_pool2d(x, 2)))


def test_misaligned_tensors_in_a_graph():
    def pools_of(module):
        return lambda x, at: (module.max_pool2d(x, 2), module.max_unpool2d(x, at, 2))

    compiled = torch.compile(pools_of(tpt), backend="aot_eager", fullgraph=True)
    x, indices = map(misaligned, F.max_pool2d(torch.randn(2, 3, 8, 8), 2, return_indices=True))
    grad, found = misaligned(torch.randn(2, 3, 2, 2)), []
    with plans_run(3):
        for pools in (compiled, pools_of(F)):
            results = pools(x.requires_grad_(), indices)
            found.append((*results, *torch.autograd.grad(results[0], x, grad)))
    torch.testing.assert_close(*found)


def block_of(module):
    return lambda x: F.gelu(module.avg_pool2d(module.max_pool2d(x.sin(), 3, 1, 1), 3, 1, 1))


def test_a_checkpoint_inside_a_graph():
    def checkpointed(module):
        block = block_of(module)
        return lambda x: (checkpoint(block, x, use_reentrant=False),)

    compiled = torch.compile(checkpointed(tpt), backend="aot_eager", fullgraph=True)
    x = torch.randn(2, 3, 4, 4, requires_grad=True)
    assert_trains_alike(compiled, checkpointed(F), x, plans=6)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, BaseTorchFunctionMode])
def test_a_graph_inside_a_checkpoint(mode):
    compiled = torch.compile(block_of(tpt), backend="aot_eager")
    x = torch.randn(2, 3, 4, 4, requires_grad=True)
    with plans_run(2):
        compiled(x)
    with mode():
        y = checkpoint(compiled, x, use_reentrant=False)
    torch.testing.assert_close(*(torch.autograd.grad(z.sum(), x) for z in (y, block_of(F)(x))))


def test_the_second_gradient_of_a_sum_of_pools_in_a_graph():
    compiled = torch.compile(lambda x: tpt.avg_pool2d(x, 2), backend="eager", fullgraph=True)
    x = torch.randn(2, 3, 4, 4, requires_grad=True)
    with plans_run(2):
        (first,) = torch.autograd.grad(compiled(x).sum(), x, create_graph=True)
    assert not torch.autograd.grad(first.sum(), x)[0].any()


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_has_pytorchs_ops(strict):
    model = tpt.replace_pooling(torch.nn.MaxPool2d(2))
    graph = torch.export.export(model, (torch.randn(1, 2, 4, 4),), strict=strict).graph
    called = [node.target for node in graph.nodes if node.op == "call_function"]
    assert called == [torch.ops.aten.max_pool2d.default]


@pytest.mark.parametrize(
    ("pool", "indices", "is_last"),
    [
        (sliding(True, 2, 3, 2, 1, 1, True), "window", True),
        (sliding(False, 2, 2, 1, 1, 1, False, True, 3), "none", False),
        (adaptive(True, 2, 3, ()), "plane", False),
    ],
)
def test_opcheck_of_pools(pool, indices, is_last):
    x, ops = torch.randn(2, 3, 7, 8, requires_grad=True), torch.ops.tilepool
    torch.library.opcheck(ops.pool, (x, indices, is_last, *pool))
    y, *saved = ops.pool(x.detach(), indices, is_last, *pool)
    arguments = y, saved[0] if saved else None, x.shape, is_last, *pool
    torch.library.opcheck(ops.pool_backward, arguments)


def test_opcheck_of_unpool():
    x, indices = F.max_pool2d(torch.randn(2, 3, 6, 8), 2, return_indices=True)
    arguments = x.requires_grad_(), indices, (2, 3, 6, 8), 2, True
    torch.library.opcheck(torch.ops.tilepool.unpool, arguments)
