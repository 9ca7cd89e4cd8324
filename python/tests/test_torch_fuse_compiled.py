"""tilepool.torch.fuse inside torch.compile."""

import collections
import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from test_torch_fuse import SHAPE, Pair, assert_like, eager_peaks, noise, peaks, ssim
from torch._dynamo.testing import CompileCounterWithBackend
from torch._dynamo.utils import counters
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from tilepool.torch import fuse
from tilepool.torch._fuse import ops


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Blur(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.kernel = torch.nn.Parameter(torch.tensor(2.0)), 3
        self.offset = np.ones(14, np.float32)

    @fuse
    def blur(self, x, gain):
        return (x * self.offset).avg_pool(self.kernel) * gain

    def forward(self, x):
        return self.blur(x, self.gain)


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, backend=backend, **{"fullgraph": True, **options})


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "inductor"])
def test_among_other_ops(backend):
    fused_ssim = fuse(ssim)

    def loss(x, y, first=peaks, second=fused_ssim):
        return second(first(x * 2, y.mT), y) * 3

    x, y = noise().contiguous(memory_format=torch.channels_last), noise(seed=1)
    function = compiled(loss, backend)
    assert_like(function, lambda x, y: loss(x, y, eager_peaks, ssim), x, y)
    with torch.inference_mode():
        assert_close(compiled(fused_ssim, backend)(x, y), ssim(x, y))


def test_many_functions_are_each_compiled_on_their_own():
    def scaled(factor):
        return fuse(lambda x: x * factor)

    x = noise(grad=False)
    for factor in range(10):
        assert_close(compiled(scaled(factor), "eager")(x), x * factor)


def test_closures_of_one_function_stay_apart():
    x, call = noise(), compiled(lambda function, x: function(x))
    for function, factor in [(fuse(lambda x, k=k: x * k), k) for k in (2, 3)] * 2:
        assert_close(call(function, x), x * factor)


def test_arguments_and_results():
    @fuse
    def spread(parts, kernel, *, scale, dtype):
        x = parts[0] * scale + parts[1]
        return {"pair": Pair(x.sqrt(), x.max_pool(kernel)), "mask": (parts[1] > 0).astype(dtype)}

    def call(x, y, kernel, scale):
        found = spread(
            collections.OrderedDict({0: x, 1: y}), (kernel, 2), scale=scale, dtype=np.int32
        )
        return found["pair"].high, found["mask"], found["pair"].low.detach()

    x, y, function = torch.zeros(SHAPE, requires_grad=True), torch.zeros(SHAPE), compiled(call)
    for options in ((2, 0.5), (3, 1.5)):
        assert_like(*[lambda *xs, f=f, o=options: f(*xs, *o) for f in (function, call)], x, y)


@pytest.mark.parametrize(("backend", "dynamic"), [("aot_eager", None), ("inductor", True)])
def test_one_graph_takes_all_sizes(backend, dynamic):
    @fuse
    def pyramid(x, y):
        small = (x * y).pad(1).max_pool(3, 2).avg_pool(3, ceil_mode=True)
        return small[..., 1:], (x / x.shape[-1]).mean((1, 2)), x.max()

    counter = CompileCounterWithBackend(backend)
    function = compiled(pyramid, counter, dynamic=dynamic)
    for n in range(12):
        shape = 2 + n, 3, 20 + 3 * n, 31 + n
        assert_like(function, pyramid, noise(*shape), noise(*shape, seed=1))
    assert counter.frame_count == (1 if dynamic else 2)


def test_sizes_that_follow_no_formula_get_new_graphs():
    @fuse
    def odd(x):
        return (x.max_pool(2) if x.shape[-1] > 20 else x).reshape(-1)

    function = compiled(lambda x: odd(x[..., 1:]) * 2, dynamic=True)
    for size in (9, 12, 30, 9):
        assert_like(function, lambda x: odd(x[..., 1:]) * 2, noise(2, 3, 8, size))


def test_state_that_changes_between_calls():
    x, module = noise(), Blur()
    function, results = compiled(module), []
    for kernel, offset in ((2, 1), (2, 5), (7, 3)):
        module.kernel = kernel
        module.offset.fill(offset)
        results.append((function(x), F.avg_pool2d(x * offset, kernel) * module.gain))
    for got, expected in results:
        assert_close(got, expected)
        assert_close(*(torch.autograd.grad(z.sum(), (x, module.gain)) for z in (got, expected)))


LEVEL = 1


def changers():
    module, table, cell = Blur(), {"level": 1}, 1
    holder, tensor = type("Holder", (), {})(), torch.ones(14)
    shared, holder.unnamed = tensor.numpy(), 1

    @fuse
    def read(x, module):
        level = table["level"] * cell * LEVEL * sum(vars(holder).values())
        return x * module.offset * shared * module.kernel * level

    def of_the_cell():
        nonlocal cell
        cell += 1

    def of_the_global():
        global LEVEL
        LEVEL += 1

    def of_the_array():
        module.offset[:] += 1

    changes = [
        lambda: setattr(module, "kernel", module.kernel + 1),
        lambda: setattr(holder, "unnamed", 2),
        lambda: table.update(level=table["level"] + 1),
        lambda: tensor.add_(1),
        of_the_cell,
        of_the_global,
        of_the_array,
    ]
    return read, module, changes


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("which", range(7))
def test_state_that_the_compiled_code_changes(which, mode):
    x, (read, module, changes) = noise(), changers()

    def step(x):
        changes[which]()
        return read(x, module)

    with mode(), pytest.raises(Exception, match="would not see .* the compiled code"):
        compiled(step)(x)
    torch.compiler.reset()
    assert_close(compiled(step, fullgraph=False)(x), read(x, module))


@pytest.mark.parametrize("is_array", [False, True])
def test_memory_that_the_compiled_code_changes_later(is_array):
    """Inductor would join the write to the kernel before the call."""
    x, level = noise(14, grad=False), torch.ones(14)
    state = level.numpy() if is_array else level
    read = fuse(lambda x: x * state)

    def step(x):
        result = read(x + level)
        level.add_(1)
        return result

    with pytest.raises(Exception, match="NumPy shares" if is_array else "must be an argument"):
        compiled(step)(x)
    torch.compiler.reset()
    assert_close(compiled(step, fullgraph=False)(x), x + 1)


def test_a_function_may_make_tensors_but_not_start_to_read_others():
    x, given = noise(), []
    scaled = fuse(lambda x: x * (given[0].item() if given else torch.arange(14.0).exp2()))
    function = compiled(scaled)
    assert_like(function, lambda x: x * 2 ** torch.arange(14), x)
    given.append(torch.tensor(3.0))
    with pytest.raises(Exception, match="must be an argument"):
        function(x)


class Counting(Blur):
    def __init__(self):
        super().__init__()
        self.norm, self.log = torch.nn.BatchNorm2d(3), []

    def forward(self, x):
        parts = {}
        parts["norm"] = self.norm(x)
        result = self.blur(parts["norm"], self.gain)
        self.kernel += 1
        self.log.append(1)
        return result


def test_other_changes_do_not_break_the_graph():
    x, module = noise(), Counting()
    assert_close(compiled(module)(x), Counting()(x))


def test_the_function_sees_the_modes_of_its_call():
    scaled = fuse(
        lambda x: x * (1 + torch.is_grad_enabled() + 2 * torch.is_autocast_enabled("cpu"))
    )

    def step(x):
        with torch.no_grad(), torch.autocast("cpu"):
            other = scaled(x)
        return scaled(x), other

    assert_like(compiled(step), step, noise())


def test_a_memory_budget_does_not_run_the_function_again():
    x, module = noise(), Blur()
    expected = torch.autograd.grad(module(x).square().sum(), x)
    with torch._functorch.config.patch(activation_memory_budget=0.01):
        result = compiled(lambda x: module(x).square().sum(), fullgraph=False)(x)
    module.offset += 1
    assert_close(torch.autograd.grad(result, x), expected)


def test_eager_calls_need_nothing_of_dynamo():
    code = """
import sys, torch
for name in [name for name in sys.modules if name.startswith("torch._C._dynamo")]:
    sys.modules[name] = None
del torch._C._dynamo
import tilepool.torch
x = torch.ones(3, requires_grad=True)
tilepool.torch.fuse(lambda x: (x * 2).sum())(x).backward()
assert x.grad.tolist() == [2, 2, 2]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_what_a_graph_cannot_take_runs_eagerly_or_is_named():
    x, filtered = noise(), fuse(lambda x, taps: x.correlate(taps))
    with pytest.raises(Exception, match="not this ndarray"):
        compiled(filtered)(x, np.ones((3, 3)))
    torch.compiler.reset()
    assert_close(compiled(filtered, fullgraph=False)(x, np.ones((1, 1))), x)
    with pytest.raises(ValueError, match="broadcast"):
        compiled(peaks, fullgraph=False)(x, noise(5))
    assert_like(compiled(peaks, fullgraph=False), eager_peaks, x, noise(14))
    for strict in (False, True):
        with pytest.raises(Exception, match="not by export"):
            torch.export.export(Blur(), (x,), strict=strict)


def test_a_second_derivative_is_refused():
    x = noise()
    (slope,) = torch.autograd.grad(compiled(peaks, "eager")(x, x).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        slope.sum().backward()


def test_checkpoints_and_hooks_that_copy():
    x, y = noise(), noise(seed=1)
    inner = compiled(lambda x, y: checkpoint(peaks, x.clone().mul_(2), y, use_reentrant=False))
    assert_like(inner, lambda x, y: eager_peaks(x * 2, y), x, y)
    function, module = compiled(peaks), Blur()
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach().clone(), lambda x: x):
        assert_like(function, eager_peaks, x, y)
        result = compiled(module)(x)
    module.offset += 1
    with pytest.raises(ValueError, match="has changed"):
        result.sum().backward()


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_saved_values_last_until_the_backward(backend):
    x = noise()
    result = compiled(peaks, backend)(x, x)
    (token,) = (each for each in result.grad_fn.saved_tensors if each.dtype == torch.int64)
    saved = weakref.ref(token.untyped_storage().tilepool_saved.saved[0])
    del token
    with torch.profiler.profile() as profile:
        result.sum().backward()
    assert "tilepool::peaks" not in {event.name for event in profile.events()}
    assert saved() is None


def test_a_compiled_graph_does_not_keep_a_module():
    module = Blur()
    compiled(module)(noise())
    held = weakref.ref(module)
    del module
    gc.collect()
    assert held() is None


def test_a_cached_graph_meets_another_function(monkeypatch):
    """Each round is as a new process, whose first call has the same name as the last one's."""
    monkeypatch.setattr(ops, "_next_number", lambda: -1)
    x, functions, hits = noise(), [], []
    for kernel, factor in ((2, 2), (2, 5), (3, 5)):
        torch.compiler.reset()
        counters.clear()
        functions.append(fuse(lambda x, k=kernel, f=factor: x.max_pool(k) * f))
        function = compiled(functions[-1], "inductor")
        assert_like(function, lambda x, k=kernel, f=factor: F.max_pool2d(x, k) * f, x)
        hits.append(counters["aot_autograd"]["autograd_cache_hit"])
    assert hits[1] == 1
