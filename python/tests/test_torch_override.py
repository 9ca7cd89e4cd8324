"""override_pooling: what it reaches, for how long, and what it leaves alone."""

import contextlib
import importlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
import torchvision
from test_torch_dispatch import ERRORS, NOT_PLAIN, REFUSED, TRANSFORMS
from torch import nn
from torch.nn.functional import avg_pool2d, max_pool2d
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode
from torch_cases import (
    POOLS,
    UNPOOLS,
    as_tuple,
    assert_same,
    axes_of,
    in_random_layout,
    plans_run,
    random_call,
    real_costs,
    seeds,
    strides_that_matter,
)

from tilepool.torch import _override, override_pooling, replace_pooling

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*deprecated")

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def block(x):
    return F.gelu(F.lp_pool2d(F.avg_pool2d(F.max_pool2d(x.sin(), 3, 1, 1), 3, 1, 1), 2, 2)).cos()


def trained(function, x=X):
    x = x.detach().requires_grad_()
    results = as_tuple(function(x))
    return *results, *torch.autograd.grad(results[0].square().sum(), x)


@pytest.mark.parametrize("name", POOLS)
def test_random_calls(name):
    for rng in seeds(name, 25):
        shape, options = random_call(rng, name)
        x = in_random_layout(rng, torch.randn(shape), axes_of(name))

        def pool(x, options=options):
            return getattr(F, name)(x, **options)

        with override_pooling(), plans_run(2):
            actual = trained(pool, x)
        torch.testing.assert_close(actual, trained(pool, x.contiguous()), rtol=1e-4, atol=1e-4)
        assert strides_that_matter(actual[0]) == strides_that_matter(trained(pool, x)[0])


@pytest.mark.parametrize("name", UNPOOLS)
def test_unpools(name):
    axes = axes_of(name)
    x = torch.randn((2, 3) + (6,) * axes)
    pooled, indices = getattr(F, f"max_pool{axes}d")(x, 2, return_indices=True)
    with override_pooling(), plans_run(1):
        actual = trained(lambda x: getattr(F, name)(x, indices, 2), pooled)
    assert_same(actual, trained(lambda x: getattr(F, name)(x, indices, 2), pooled))


@pytest.mark.parametrize(
    "pool", [max_pool2d, avg_pool2d, torch.max_pool2d, torch.ops.aten.avg_pool2d]
)
def test_any_name_for_a_pool(pool):
    with override_pooling(), plans_run(1):
        actual = pool(X, kernel_size=[2, 2])
    torch.testing.assert_close(actual, pool(X, [2, 2]))


def test_all_pools_of_inception_v3_are_taken():
    torch.manual_seed(0)
    model = torchvision.models.inception_v3(init_weights=False, aux_logits=False).eval()
    images = torch.randn(1, 3, 299, 299)
    with torch.inference_mode(), real_costs():
        expected = model(images)
        with override_pooling(), plans_run(14):
            torch.testing.assert_close(model(images), expected)
        with plans_run(3):
            replace_pooling(model)(images)


def test_it_nests_and_ends_on_an_exception():
    with plans_run(2), override_pooling():
        with pytest.raises(KeyError), override_pooling():
            F.max_pool2d(X, 2)
            raise KeyError
        F.max_pool2d(X, 2)
    with plans_run(0):
        with pytest.raises(RuntimeError), override_pooling():
            F.max_pool2d(X, 9)
        F.max_pool2d(X, 2)


def test_it_decorates():
    @override_pooling()
    def pyramid(x):
        return x if x.size(-1) == 1 else F.max_pool2d(pyramid(F.max_pool2d(x, 2)), 1)

    with plans_run(12):
        assert_same((pyramid(X), pyramid(X)), (F.max_pool2d(X, 8),) * 2)


def test_a_decorated_generator_has_it_only_while_it_runs():
    @override_pooling()
    def levels(x):
        while x.size(-1) > 1:
            yield (x := F.max_pool2d(x, 2))

    with plans_run(3):
        for level in levels(X):
            assert_same(level, F.adaptive_max_pool2d(X, level.shape[2:]))


def suspended():
    with override_pooling():
        yield


def test_blocks_may_end_out_of_order():
    first, second = suspended(), suspended()
    next(first), next(second)
    first.close()
    second.close()
    with plans_run(0):
        F.max_pool2d(X, 2)


def test_a_block_that_ends_on_another_thread_does_not_write_to_the_first():
    """That one may be gone by then."""
    block = suspended()
    with ThreadPoolExecutor(1) as other:
        other.submit(next, block).result()
        block.close()
        with plans_run(1):
            other.submit(F.max_pool2d, X, 2).result()


def test_it_works_after_a_reload():
    with importlib.reload(_override).override_pooling(), plans_run(1):
        actual = F.max_pool2d(X.sin(), 2)
    assert_same(actual, F.max_pool2d(X.sin(), 2))


def test_each_thread_has_its_own():
    with ThreadPoolExecutor(1) as other, override_pooling():
        with plans_run(0):
            other.submit(F.max_pool2d, X, 2).result()
        with plans_run(2):
            other.submit(override_pooling()(F.max_pool2d), X, 2).result()
            F.max_pool2d(X, 2)


def test_attention_keeps_its_fused_path():
    layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).eval()
    with override_pooling(), torch.no_grad(), torch.autograd.profiler.profile() as profile:
        layer(X[0])
    assert "aten::_transformer_encoder_layer_fwd" in [e.name for e in profile.function_events]


@pytest.mark.parametrize("kind", NOT_PLAIN)
def test_other_tensors_go_to_pytorch(kind):
    x = NOT_PLAIN[kind]()
    with override_pooling():
        actual = F.max_pool2d(x, 2)
    expected = F.max_pool2d(x, 2)
    assert type(actual) is type(expected)
    assert_same(actual.to_dense(), expected.to_dense())


@pytest.mark.parametrize("call", REFUSED, ids=lambda call: call[0])
def test_errors_are_pytorchs(call):
    name, *arguments = call
    errors = []
    for context in (override_pooling, contextlib.nullcontext):
        with pytest.raises(ERRORS) as caught, context():
            getattr(F, name)(*arguments)
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_and_tracers(transform, name):
    def run():
        return TRANSFORMS[transform](lambda x: getattr(F, name)(x, 3, 2, 1))

    torch.testing.assert_close(override_pooling()(run)(), run())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", POOLS)
def test_autocast_gives_pytorchs_types(name, dtype):
    x = torch.randint(9, (2, 3) + (4,) * axes_of(name)).to(dtype)
    for options in [{}] + [{"return_indices": True}] * ("max" in name):
        with torch.autocast("cpu"):
            with override_pooling(), plans_run(1):
                actual = getattr(F, name)(x, 2, **options)
            assert_same(actual, getattr(F, name)(x, 2, **options))


def test_a_dispatch_mode_sees_pytorchs_ops():
    with override_pooling(), FlopCounterMode(display=False), plans_run(0):
        actual = trained(block)
    assert_same(actual, trained(block))


@pytest.mark.parametrize("use_reentrant", [False, True])
@pytest.mark.parametrize("around", ["forward", "backward", "both"])
def test_a_checkpoint_may_recompute_on_either_side(around, use_reentrant):
    x = X.clone().requires_grad_()
    plans = {"forward": 3 if use_reentrant else 6, "backward": 6 if use_reentrant else 3, "both": 9}
    with plans_run(plans[around]):
        with contextlib.nullcontext() if around == "backward" else override_pooling():
            y = checkpoint(block, x, use_reentrant=use_reentrant)
        with contextlib.nullcontext() if around == "forward" else override_pooling():
            y.square().sum().backward()
    torch.testing.assert_close((y, x.grad), trained(block))


def branches(x):
    return torch.cond(x.sum() > 0, block, lambda x: -block(x), (x,))


def checkpointed(x):
    return checkpoint(block, x, use_reentrant=False)


@pytest.mark.parametrize("function", [block, branches, checkpointed])
def test_compiling_inside(function):
    compiled = torch.compile(
        function, backend="aot_eager", fullgraph=True, dynamic=function is block
    )
    with override_pooling():
        inside = trained(compiled)
    torch.testing.assert_close((inside, trained(compiled)), (trained(function),) * 2)


def test_inductor_inside():
    """It calls ATen for a window this large, and checks the strides that it gets."""

    def pool(x):
        return F.max_pool2d(x, 7, 1, 3)

    x = X.contiguous(memory_format=torch.channels_last)
    with override_pooling():
        actual = torch.compile(pool, fullgraph=True)(x)
    assert_same(actual, pool(x))


def test_compiling_around():
    compiled = torch.compile(override_pooling()(block), backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(trained(compiled), trained(block))


def test_a_graph_break_inside_a_block():
    def broken(x):
        with override_pooling():
            y = F.max_pool2d(x, 2)
            torch._dynamo.graph_break()
            return torch.max_pool2d(y, 2)

    actual = torch.compile(broken, backend="eager")(X)
    with plans_run(0):
        assert_same(actual, F.max_pool2d(X, 4))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_is_the_stock_one(strict):
    def exported():
        model = nn.Sequential(nn.MaxPool2d(2), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1))
        sizes = ({0: torch.export.Dim("batch")},)
        program = torch.export.export(model, (X,), dynamic_shapes=sizes, strict=strict)
        return program.graph_module.code, program.run_decompositions().graph_module.code

    assert override_pooling()(exported)() == exported()
