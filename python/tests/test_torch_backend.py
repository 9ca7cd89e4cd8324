"""backend="tilepool" against eager PyTorch.

Most tests leave out Inductor's C++, which takes seconds a graph. The graphs are the same.
"""

import itertools
import math
import os
import subprocess
import sys
from collections import Counter

import pytest
import random_torch_programs as programs
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_cases import plans_run

import tilepool
import tilepool.torch
from tilepool.torch._backend import Report, reporting_backend
from tilepool.torch._backend.windows import structure_of

ALL = {"tilepool.take": "all"}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch._dynamo.reset()
    torch.manual_seed(0)


def compiled(function, options=ALL, dynamic=False):
    report = Report()
    backend = reporting_backend(report)
    settings = {"options": options, "dynamic": dynamic, "fullgraph": True}
    return torch.compile(function, backend=backend, **settings), report


def ops_taken(report):
    return sum((each.ops for each in report.taken), Counter())


def step(function, *inputs):
    """The result, and the gradient of the first input."""
    x = inputs[0].detach().clone().requires_grad_()
    result = function(x, *inputs[1:])
    scales = torch.linspace(-1, 2, result.numel()).view(result.shape).to(result.dtype)
    return result, *torch.autograd.grad(result, x, scales)


def assert_outcomes_agree(fast, program, seed, growth):
    outcomes = (programs.outcome(each, seed, growth) for each in (fast, program))
    for actual, expected in zip(*outcomes, strict=True):
        scale = max(1, float(expected.detach().abs().max()))
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4 * scale)


@pytest.mark.parametrize("seed", range(16))
def test_a_random_program_gives_eagers_results(seed):
    program, source = programs.make_program(seed)
    print(source)
    is_dynamic = seed % 4 == 0
    fast, report = compiled(program, dynamic=is_dynamic)
    for growth in (0, 3) if is_dynamic else (0,):
        assert_outcomes_agree(fast, program, seed, growth)
    assert {each.is_backward for each in report.taken} == {False, True}


def test_inductor_calls_the_plans_and_its_cache_serves_another_process(tmp_path):
    """The back end is found by its name alone."""
    source = """if True:
        import sys, torch, torch.nn.functional as F
        from torch._dynamo.utils import counters

        def loss(x, y):
            y.mul_(2)
            peaks = F.max_pool2d(F.pad(x * y, (2, 2, 2, 2), "reflect"), 5, 1)
            return (peaks[:, :, 1:] - x[:, :, 1:]).abs().mean() * 3

        fast = torch.compile(loss, backend="tilepool", dynamic=True)
        for shape in (2, 3, 100, 120), (3, 2, 90, 70):
            x, y = torch.randn(shape, requires_grad=True), torch.randn(shape)
            ys, found = (y.clone(), y), []
            with torch.profiler.profile() as profile:
                for function, y in zip((fast, loss), ys):
                    value = function(x, y)
                    found.append((value, torch.autograd.grad(value, x), y))
            torch.testing.assert_close(*found)
        assert any(event.name == "tilepool::subgraph" for event in profile.events())
        assert counters["stats"]["unique_graphs"] == 1
        print(counters["aot_autograd"]["autograd_cache_hit"])
    """
    (tmp_path / "train.py").write_text(source)
    runs = [subprocess.check_output([sys.executable, tmp_path / "train.py"]) for _ in range(2)]
    assert int(runs[1]) == 1


def test_a_cache_on_disk_serves_no_other_backend_option_or_weights(tmp_path):
    """ATen or a plan computes all of this function, so no C++ is compiled."""
    source = """if True:
        import sys, torch, torch.nn.functional as F
        from torch._dynamo.utils import counters

        def blur(x, weights, size):
            return F.avg_pool2d(F.conv2d(x, weights), size, 1)

        def call(weights, size, **settings):
            torch._dynamo.reset()
            counters.clear()
            x, fast = torch.randn(1, 1, 20, 20), torch.compile(blur, **settings)
            torch.testing.assert_close(fast(x, weights, size), blur(x, weights, size))
            with torch.profiler.profile() as profile:
                fast(x, weights, size)
            is_taken = any(event.name == "tilepool::subgraph" for event in profile.events())
            return counters["aot_autograd"]["autograd_cache_hit"], is_taken

        torch.manual_seed(0)
        take_all = {"backend": "tilepool", "options": {"tilepool.take": "all"}}
        dense = torch.rand(1, 1, 5, 5) / 25
        if sys.argv[1] == "first":
            assert call(torch.ones(1, 1, 5, 5) / 25, 7, **take_all) == (0, True)
        else:
            assert call(dense, 7, backend="inductor") == (0, False)
            assert call(dense, 7, backend="tilepool") == (0, False)
            assert call(dense, 9, **take_all) == (0, True)
            assert call(dense, 7, **take_all) == (1, True)
    """
    (tmp_path / "blur.py").write_text(source)
    environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    for turn in "first", "second":
        subprocess.run([sys.executable, tmp_path / "blur.py", turn], env=environment, check=True)


@pytest.mark.parametrize("dropout", [F.dropout, F.dropout2d])
@pytest.mark.parametrize("fallback_random", [False, True])
def test_the_backward_pass_sees_the_masks_of_the_forward_pass(dropout, fallback_random):
    """With its masks fixed the function is linear, so its result is x times its gradient."""

    def function(x):
        pooled = F.avg_pool2d(dropout(x * 2), 5, 1, 2)
        return F.avg_pool2d(dropout(pooled) + dropout(pooled) * 3, 3, 1).sum()

    x = torch.rand(2, 16, 9, 9, dtype=torch.float64, requires_grad=True)
    fast, report = compiled(function, ALL | {"fallback_random": fallback_random})
    results = [fast(x) for _ in range(2)]
    assert results[0] != results[1]
    for result in results:
        torch.testing.assert_close((torch.autograd.grad(result, x)[0] * x).sum(), result)
    assert ops_taken(report)["avg_pool2d_backward"] == 2


@pytest.mark.parametrize("share", [torch.from_dlpack, lambda x: torch.from_numpy(x.numpy())])
@pytest.mark.parametrize("writes_the_owner", [False, True])
def test_inputs_may_share_memory_through_another_library(share, writes_the_owner):
    def function(scale, x, y):
        before = F.avg_pool2d((x * 3 + 1) * scale, 7, 1, 3)
        y.mul_(2)
        return before + F.max_pool2d(x, 3, 1, 1)

    fast, _ = compiled(function)
    scale, x = torch.randn(2, 1, 2, 40, 40)
    fast(scale.clone().requires_grad_(), x.clone(), x.clone())  # compiled for separate inputs
    found = []
    for each in fast, function:
        owner = x.clone()
        pair = (share(owner), owner) if writes_the_owner else (owner, share(owner))
        found.append((*step(each, scale, *pair), owner))
    torch.testing.assert_close(*found)


def test_borrowed_inputs_that_do_not_overlap_run_compiled():
    def function(x, y):
        return y.add_(F.max_pool2d(x, 3, 1, 1))

    x, y = map(torch.from_numpy, torch.randn(2, 1, 2, 9, 9).numpy())
    expected, fast = function(x, y.clone()), compiled(function)[0]
    with plans_run(1):
        torch.testing.assert_close(fast(x, y), expected)


SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.1, 0.5, -2.5, 3e38, 1e-3, math.inf, -math.inf, math.nan]


def every_map(x, y):
    ones = [x.abs(), -x, x.relu(), x.round(), x.sign(), x.sqrt(), x.rsqrt(), x.reciprocal()]
    ones += [x**power for power in (2, 3, -1, -2, 0.5, -0.5)]
    ones += [x + 0.1, 0.1 - x, x * 0.1, x / 0.1, x / 8, x.clamp(-1, 0.1), x.isnan(), x.bool()]
    ones += [x == 0.1, x != 0.1, x < 0.1, x <= 0.1, x > 0.1, x >= 0.1, x.double(), x.bfloat16()]
    twos = [x + y, x - y, x * y, x / y, x.maximum(y), x.minimum(y), x == y, x < y, x >= y]
    masks = [(x > 0) & (y > 0), (x > 0) | (y > 0), (x > 0) ^ (y > 0), ~(x > y), x.logical_and(y)]
    return *ones, *twos, *masks, torch.where(x > 0, x, y), x * (y > 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
def test_maps_agree_on_special_values(dtype):
    x, y = torch.tensor(list(itertools.product(SPECIAL, SPECIAL)), dtype=torch.float64).to(dtype).T
    fast, report = compiled(every_map)
    for place, pair in enumerate(zip(fast(x, y), every_map(x, y), strict=True)):
        torch.testing.assert_close(*pair, equal_nan=True, msg=lambda text, i=place: f"{i}: {text}")
    assert not report.left


def test_integers_are_left_to_inductor():
    def function(x):
        return F.avg_pool2d((x * 200).float(), 3)

    x = torch.randint(0, 256, (1, 2, 9, 9), dtype=torch.uint8)
    fast, report = compiled(function)
    torch.testing.assert_close(fast(x), function(x))
    assert report.left == {"it computes in torch.uint8": Counter(mul=1)}


def test_complex_numbers_are_left_to_inductor():
    def function(x):
        return (F.max_pool2d(x, 3) * 2j).imag  # whose gradient has a view of a number

    x = torch.randn(1, 2, 9, 9)
    fast, report = compiled(function)
    torch.testing.assert_close(step(fast, x), step(function, x))
    assert "mul" in report.left["a number is complex, or is computed in the graph"]


def test_a_plan_follows_weights_that_change_between_calls():
    def blur(x, weights):
        return F.conv2d(x, weights, padding=(2, 3), stride=(2, 1), groups=2)

    lines = torch.rand(2, 1, 5, 1) + 0.1, torch.rand(2, 1, 1, 7) - 0.3
    product = lines[0] * lines[1]
    nearly = product.clone()
    nearly[1, 0, 4, 6] *= 1.0001
    hollow = product.clone()
    hollow[:, :, 2] = 0
    cases = [(torch.full_like(product, 0.3), "uniform"), (product, "separable")]
    cases += [(nearly, "dense"), (hollow, "dense"), (torch.zeros_like(product), "uniform")]
    x, weights = torch.randn(2, 2, 20, 21), torch.empty_like(product)
    fast, report = compiled(blur)
    for elements, structure in cases:
        assert structure_of(weights.copy_(elements)) == structure
        torch.testing.assert_close(step(fast, x, weights), step(blur, x, weights))
    assert ops_taken(report) == Counter(convolution=1, convolution_backward=1)


def test_weights_can_still_be_freed_after_a_call():
    """Sharded training empties a parameter's storage between its uses."""
    x, weights = torch.randn(1, 1, 9, 9), torch.randn(1, 1, 3, 3)
    fast, report = compiled(lambda x, weights: F.conv2d(x, weights))
    torch.testing.assert_close(fast(x, weights), F.conv2d(x, weights))
    assert report.taken
    assert weights.untyped_storage().resize_(0).nbytes() == 0


def test_a_window_of_ones_counts_exactly():
    def neighbours(mask):
        return F.conv3d(mask, torch.ones(1, 1, 3, 3, 7), padding=1)

    mask = torch.randint(0, 2, (1, 1, 9, 10, 21)).float()
    assert torch.equal(compiled(neighbours)[0](mask), neighbours(mask))


def test_learned_weights_keep_their_gradient():
    layer, x = nn.Conv2d(2, 2, 3, groups=2), torch.randn(1, 2, 9, 9, requires_grad=True)
    fast, report = compiled(layer)
    found = [
        torch.autograd.grad(f(x).square().sum(), [x, *layer.parameters()]) for f in (fast, layer)
    ]
    torch.testing.assert_close(*found)
    assert report.left["its weights or its bias need a gradient"] == Counter(convolution_backward=1)


def test_a_subgraph_ends_where_a_path_leaves_it_and_comes_back():
    def function(x):
        pooled = F.max_pool2d(x, 3, 1, 1)
        return F.avg_pool2d(pooled.sin() + pooled * 2, 3)

    fast, report = compiled(function)
    x = torch.randn(1, 2, 12, 12)
    torch.testing.assert_close(fast(x), function(x))
    first, second = Counter(max_pool2d_with_indices=1), Counter(mul=1, add=1, avg_pool2d=1)
    assert [each.ops for each in report.taken] == [first, second]
    assert report.left == {"tilepool has no such op": Counter(sin=1)}


def test_a_max_pool_saves_a_byte_for_each_result():
    saved = []

    def function(x):
        return F.max_pool2d(x.sin(), 9, 1, 4).sum()

    def note(tensor):
        saved.append((tensor.dtype, tensor.shape))
        return tensor

    x = torch.randn(2, 2, 200, 200, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        compiled(function)[0](x)
    assert Counter(saved) == Counter([(torch.float32, x.shape), (torch.uint8, x.shape)])


@pytest.mark.parametrize("needs_grad", [False, True])
@pytest.mark.parametrize("stride", [1, 2])  # the second makes a view that no plan can
def test_nothing_is_recomputed_from_an_input_that_the_function_overwrites(needs_grad, stride):
    def function(x, y):
        result = F.avg_pool2d(x * (y[..., ::stride] + 1), 3, 1).sum()
        y.mul_(0)
        return result

    x, y = torch.randn(1, 2, 300, 300), torch.randn(1, 2, 300, 300 * stride)
    found = [
        step(f, x, y.clone().requires_grad_(needs_grad) * 1)
        for f in (compiled(function)[0], function)
    ]
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-3)


def test_a_result_may_be_overwritten_before_the_backward_pass():
    def function(x, y):
        blurred = F.avg_pool2d(y, 15, 1, 7)
        return blurred, (x * (blurred + 1)).sum()

    def overwriting(function):
        def call(x, y):
            blurred, loss = function(x, y)
            blurred.zero_()
            return loss

        return call

    x, y = torch.randn(2, 1, 2, 300, 300)
    found = [step(overwriting(f), x, y) for f in (compiled(function)[0], function)]
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    "extreme",
    [lambda x: x.amax((2, 3)), lambda x: x.min(), lambda x: x * (x == F.max_pool2d(x, 3, 1, 1))],
)
def test_what_is_compared_with_its_extreme_is_computed_once(extreme):
    def function(x):
        return extreme(F.avg_pool2d(x, 3, 1)).sum() + F.avg_pool2d(x, 3, 1).square().sum()

    x = torch.randn(1, 2, 9, 9)
    fast, report = compiled(function)
    torch.testing.assert_close(step(fast, x), step(function, x))
    assert ops_taken(report)["avg_pool2d"] == 1


def test_a_result_is_not_saved_in_the_place_of_an_equal_value():
    def function(scale, x):
        pooled = F.avg_pool2d(x * scale, 3)
        return pooled.mean(), pooled.mean() * scale

    def total(function):
        return lambda *inputs: torch.Tensor.add_(*function(*inputs))

    inputs = torch.tensor(1.5), torch.randn(1, 2, 9, 9)
    found = [step(total(f), *inputs) for f in (compiled(function)[0], function)]
    torch.testing.assert_close(*found)


def test_a_subgraph_comes_before_an_op_that_reads_only_the_shape_of_its_result():
    def function(x, row):
        pooled = F.max_pool2d(x, 5, 1, 2)
        doubled = pooled * 2
        return doubled + pooled.copy_(row).sin()

    inputs = torch.randn(2, 3, 128, 128), torch.randn(128)
    fast, report = compiled(function, options=None)
    torch.testing.assert_close(fast(*inputs), function(*inputs))
    assert len(report.taken) == 1
    assert "copy" in report.left["their subgraph has no window"]


@pytest.mark.parametrize(
    ("function", "numbers"),
    [
        (lambda x, n: F.pad(x, (n, 10, 2, 3), "reflect"), (2, -9, 4)),
        (lambda x, n: F.pad(x, (4, n, 2, 3), "replicate"), (2, -9, 4)),
        (lambda x, n: x**n, (2, 5)),
        (lambda x, n: torch.slice_scatter(x, x[..., 1:2], 3, 0, 1, n - 1), (2, 3)),
        (lambda x, n: x[..., : int(n * 1.5), : math.ceil(n / 3)], (5, 7)),
        (lambda x, n: x[..., : int(n**0.5)], (5, 10)),
    ],
)
def test_a_number_may_change_between_calls(function, numbers):
    def pooled(x, n):
        return function(F.max_pool2d(x, 3), n) * 2

    x = torch.randn(2, 2, 36, 39, dtype=torch.float64)
    fast, report = compiled(pooled, dynamic=True)
    for n in numbers:
        torch.testing.assert_close(fast(x, n), pooled(x, n))
    assert report.taken


@pytest.mark.parametrize("shape", [(2, 1, 9, 11), (2, 3, 9, 11), (2, 2, 7, 8, 9)])
def test_each_channel_may_have_several_filters(shape):
    def edges(x, weights):
        convolve = F.conv2d if x.ndim == 4 else F.conv3d
        slopes = convolve(x, weights, padding=1, groups=x.shape[1])
        return slopes[:, 0] * slopes[:, -1] + slopes[:, 1]

    x, weights = torch.randn(shape), torch.randn(3 * shape[1], 1, *[3] * (len(shape) - 2))
    fast, report = compiled(edges)
    found = [step(f, x, weights) for f in (fast, edges)]
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-3)
    assert not report.left


def test_results_have_eagers_strides_and_aliases():
    def function(x):
        pooled = F.max_pool2d(x, 3, 1) * 2
        return pooled, pooled[:, 1:].transpose(2, 3), F.max_pool2d(x, 3, 1) * 2, x[0]

    x = torch.randn(2, 3, 9, 11).contiguous(memory_format=torch.channels_last)
    found = compiled(function)[0](x), function(x)
    for results in found:
        results[0].add_(1)
    torch.testing.assert_close(*found, check_stride=True)
    assert found[0][3].data_ptr() == x.data_ptr()


def test_a_dynamic_size_may_make_a_tensor_empty():
    def function(x):
        return F.max_pool2d(x, 3, 1, 1)[..., 6:] * 2, F.pad(x, (-6, 2), value=0.5)

    fast, _ = compiled(function, dynamic=True)
    for width in 9, 7, 6:
        x = torch.randn(2, 3, 5, width)
        torch.testing.assert_close(fast(x), function(x))


def test_sizes_that_depend_on_data_are_left():
    def function(x):
        kept = x[x[:, 0, 0, 0] > 0]
        return F.avg_pool2d(x, 3).sum() + (kept * 2).sum()

    x = torch.randn(6, 1, 9, 9)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        fast, report = compiled(function)
        torch.testing.assert_close(step(fast, x), step(function, x))
    assert "a size depends on data" in report.left
    assert ops_taken(report)["avg_pool2d"] == 1


def test_a_checkpoint_keeps_its_meaning():
    def inner(x):
        return F.max_pool2d(F.pad(x, (1, 1, 1, 1), "reflect"), 3, 1).square()

    def function(x):
        return checkpoint(inner, x, use_reentrant=False)

    saved, x = [], torch.randn(1, 2, 9, 9)
    fast, report = compiled(function)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        found = step(fast, x)
    torch.testing.assert_close(found, step(function, x))
    assert len(saved) == 1
    assert "it is under an activation checkpoint" in report.left


def test_autocast_gives_eagers_types():
    def function(x):
        blurred = F.conv2d(x, torch.full((2, 1, 3, 3), 0.125), groups=2)
        return F.avg_pool2d(blurred, 2) * 2

    x = torch.randint(-4, 5, (1, 2, 12, 12)).float()
    with torch.autocast("cpu", torch.bfloat16):
        fast, report = compiled(function)
        torch.testing.assert_close(step(fast, x), step(function, x), rtol=2e-2, atol=2e-2)
    assert ops_taken(report)["convolution"] == 1


@torch._dynamo.config.patch(recompile_limit=1)
def test_explain_says_what_is_taken_and_why_the_rest_is_not():
    def function(x, tiny):
        peaks = F.max_pool2d(x * 2, 5, 1).sin().abs()
        torch._dynamo.graph_break()
        return peaks, F.avg_pool2d(tiny, 2)

    for _ in range(2):  # past Dynamo's limit of graphs for one function
        report = tilepool.torch.explain(
            function, torch.randn(4, 3, 128, 128), tiny=torch.ones(1, 4, 4)
        )
    assert str(report).splitlines() == [
        "took a forward subgraph: mul, max_pool2d_with_indices",
        "left, as tilepool has no such op: sin",
        "left, as their subgraph has no window: abs",
        "left, as Inductor should be as fast: avg_pool2d",
    ]
    assert report.taken[0].plan.startswith("plan: 1 stage")


def test_small_pools_between_convolutions_are_left():
    layers = nn.Conv2d(3, 64, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1), nn.Conv2d(64, 8, 1)
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1))
    with torch.no_grad():
        report = tilepool.torch.explain(model, torch.randn(4, 3, 112, 112))
    assert not report.taken
    assert report.left["Inductor should be as fast"]["max_pool2d_with_indices"] == 1


@pytest.mark.parametrize("options", [{}, {"use_joint_graph_passes": False}, {"cpp_wrapper": True}])
def test_what_is_left_is_decomposed_as_inductor_would(options):
    """With either option, all is left."""

    def function(x):
        padded = F.pad(x, (1, 1, 1, 1), "reflect")
        return F.adaptive_max_pool2d(F.max_pool2d(padded, 3), 2)

    def ops_of(backend):
        seen = []

        def note(graph):
            seen.append(Counter(node.target for node in graph.nodes if node.op == "call_function"))
            raise KeyboardInterrupt  # which spares the C++

        torch._dynamo.reset()
        settings = options | {"post_grad_custom_pre_pass": note}
        if options and backend == "tilepool":
            settings |= ALL
        fast = torch.compile(function, backend=backend, options=settings)
        with pytest.raises(KeyboardInterrupt):
            fast(torch.randn(1, 2, 10, 10, requires_grad=True))
        return seen

    assert ops_of("tilepool") == ops_of("inductor")


def test_a_wrong_option_is_named():
    fast = torch.compile(lambda x: x + 1, backend="tilepool", options={"tilepool.take": "most"})
    with pytest.raises(Exception, match="tilepool.take is 'most'"):
        fast(torch.ones(1))


@pytest.mark.parametrize("needs_grad", [False, True])
@pytest.mark.parametrize("read", [torch.clone, torch.sigmoid, lambda y: y.T[:, 1:].T * 1])
def test_what_is_left_does_not_read_an_overwritten_input_either(read, needs_grad):
    """Inductor alone gives these a wrong gradient, or raises."""

    def function(x, y):
        result = (x * read(y)).sum()
        y.mul_(3)
        return result

    x, y = torch.randn(6), torch.randn(5, 12)
    found = []
    for each in compiled(function, None)[0], function:
        own = (y.clone().requires_grad_(needs_grad) * 1)[1:, ::2]
        found.append((*step(each, x, own), own))
    torch.testing.assert_close(*found)


def test_running_statistics_are_not_copied():
    report = tilepool.torch.explain(nn.BatchNorm2d(3), torch.randn(2, 3, 4, 4, requires_grad=True))
    assert report.left
    assert not any("snapshot" in ops for ops in report.left.values())
