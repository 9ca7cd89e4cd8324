"""tilepool.torch.fuse outside torch.compile, against eager PyTorch."""

import collections
import copy
import gc
import pickle
import random
import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import tilepool
from tilepool import UnsupportedError
from tilepool.torch import fuse

SHAPE = 2, 3, 14, 14
TAPS = np.array([1, 4, 6, 4, 1]) / 16


def noise(*shape, seed=0, dtype=torch.float32, grad=True):
    dice = torch.Generator().manual_seed(seed)
    return torch.rand(shape or SHAPE, generator=dice).to(dtype).requires_grad_(grad)


def results_and_gradients(function, *inputs):
    results = function(*inputs)
    results = [results] if isinstance(results, torch.Tensor) else list(results)
    ends = [each for each in results if each.requires_grad]
    seeds = [torch.linspace(1, 2, e.numel()).view(e.shape).to(e.dtype) for e in ends]
    wanted = [each for each in inputs if each.requires_grad]
    return results, torch.autograd.grad(ends, wanted, seeds, allow_unused=True)


def assert_like(fused, eager, *inputs, **tolerances):
    got, expected = (results_and_gradients(each, *inputs) for each in (fused, eager))
    assert_close(got, expected, **tolerances)


@fuse
def peaks(x, y):
    return (x.max_pool(3, 1, 1) * y).relu().square()


def eager_peaks(x, y):
    return (F.max_pool2d(x, 3, 1, 1) * y).relu().square()


# The losses, written once for values and for tensors.


def is_value(x):
    return isinstance(x, tilepool.Value)


def box(x):
    if is_value(x):
        return x.pad(1, "reflect").avg_pool(3, 1)
    pool = F.avg_pool2d if x.ndim == 4 else F.avg_pool3d
    return pool(F.pad(x, (1, 1) * (x.ndim - 2), "reflect"), 3, 1)


def gaussian(x):
    for taps in (TAPS[:, None], TAPS[None, :]):
        if is_value(x):
            x = x.correlate(taps)
        else:
            weights = torch.from_numpy(taps).to(x.dtype).expand(x.shape[1], 1, -1, -1)
            x = F.conv2d(x, weights, groups=x.shape[1])
    return x


def dilate(x, kernel):
    options = kernel, 1, [size // 2 for size in kernel]
    if is_value(x):
        return x.max_pool(*options)
    return (F.max_pool2d if x.ndim == 4 else F.max_pool3d)(x, *options)


def erode(x):
    axes = range(x.ndim - 2)
    first, *rest = [-dilate(-x, [3 if a == b else 1 for b in axes]) for a in axes]
    for part in rest:
        first = first.minimum(part)
    return first


def moments(x, y, blur):
    mx, my = blur(x), blur(y)
    return mx, my, blur(x * x) - mx * mx, blur(y * y) - my * my, blur(x * y) - mx * my


def ssim(x, y, blur=box):
    mx, my, vx, vy, cov = moments(x, y, blur)
    index = (2 * mx * my + 1e-4) * (2 * cov + 9e-4) / ((mx**2 + my**2 + 1e-4) * (vx + vy + 9e-4))
    return ((1 - index) / 2).clip(0, 1).mean()


def gaussian_ssim(x, y):
    return ssim(x, y, gaussian)


def correlation(x, y):
    _, _, vx, vy, cov = moments(x, y, box)
    return -(cov * cov / (vx * vy + 1e-5)).mean()


def cldice(x, y):
    skeleton = 0
    for _ in range(3):
        ridge = (x - dilate(erode(x), [3] * (x.ndim - 2))).relu()
        skeleton, x = skeleton + (ridge - skeleton * ridge).relu(), erode(x)
    return ((skeleton * y).sum() + 1) / (skeleton.sum() + 1)


LOSSES = [
    (ssim, 2),
    (gaussian_ssim, 2),
    (correlation, 2),
    (correlation, 3),
    (cldice, 2),
    (cldice, 3),
]


@pytest.mark.parametrize(("loss", "axes"), LOSSES)
@pytest.mark.parametrize("channels_last", [False, True])
def test_losses(loss, axes, channels_last):
    x, y = (noise(2, 3, *[17] * axes, seed=seed) for seed in (0, 1))
    if channels_last:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    (got,), gradients = results_and_gradients(fuse(loss), x, y)
    (expected,), exact = results_and_gradients(loss, x.double(), y.double())
    assert_close(got, expected.float())
    for gradient, wanted in zip(gradients, exact, strict=True):
        assert_close(gradient, wanted.float(), rtol=0, atol=2e-4 * float(wanted.abs().max()))
    assert gradients[0].stride() == x.stride()


@pytest.mark.parametrize(("loss", "axes"), LOSSES)
def test_gradcheck_of_two_orders(loss, axes):
    inputs = [noise(1, 2, *[6] * axes, seed=seed, dtype=torch.float64) for seed in (0, 1)]
    assert torch.autograd.gradcheck(fuse(loss), inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(fuse(loss), inputs, fast_mode=True)


def select(a, b):
    return (tilepool.where if is_value(a) else torch.where)(a > b, a * 0.5, b)


def roll(a, b):
    join = tilepool.concat if is_value(a) else torch.cat
    return join([a[..., 3:], b[..., :3]], 3)


STEPS = [
    lambda a, b: a + b,
    lambda a, b: a - b * 0.5,
    lambda a, b: a * b,
    lambda a, b: a / (b * b + 1),
    lambda a, b: a.maximum(b),
    lambda a, b: a.minimum(b),
    lambda a, b: (a - 0.5).relu(),
    lambda a, b: (a * a + 1).sqrt(),
    lambda a, b: abs(a - b).clip(0.125, 0.75),
    lambda a, b: a - b.mean(1, True),
    lambda a, b: a * b.mean(),
    lambda a, b: a + b.reshape(6, -1).mean(0).reshape(14, 14),
    lambda a, b: a.transpose(0, 1, 3, 2) if is_value(a) else a.mT,
    lambda a, b: box(a),
    lambda a, b: dilate(a, [3, 3]),
    lambda a, b: erode(a),
    select,
    roll,
]


def with_drawn_strides(x, dice):
    order = dice.sample(range(x.ndim), x.ndim)
    return dice.choice(
        [
            x,
            x.contiguous(memory_format=torch.channels_last),
            x.permute(order).contiguous().permute(*np.argsort(order)),
            x.repeat_interleave(2, -1)[..., ::2],
            x[:1].expand(x.shape),
        ]
    )


@pytest.mark.parametrize("seed", range(120))
def test_random_programs(seed):
    dice = random.Random(seed)
    steps = [(dice.choice(STEPS), dice.randrange(n + 2)) for n in range(dice.randint(1, 9))]
    ends = [-1, *dice.sample(range(len(steps) + 2), dice.randint(0, 2))]
    used = dice.randint(1, len(ends))

    def program(*values):
        values = list(values)
        for step, other in steps:
            values.append(step(values[-1], values[other]))
        return [values[end] for end in ends]

    x = with_drawn_strides(noise(seed=seed, dtype=torch.float64, grad=dice.random() < 0.5), dice)
    y = with_drawn_strides(noise(seed=seed + 1, dtype=torch.float64), dice)
    assert_like(lambda *xs: fuse(program)(*xs)[:used], lambda *xs: program(*xs)[:used], x, y)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_float_types_are_kept_under_autocast_too(dtype):
    x, y = noise(dtype=dtype), noise(seed=1, dtype=dtype)
    with torch.autocast("cpu"):
        got = results_and_gradients(peaks, x, y)
    tolerance = 4 * torch.finfo(dtype).eps
    assert_close(got, results_and_gradients(eager_peaks, x, y), rtol=4 * tolerance, atol=tolerance)


def test_integers_and_bools():
    @fuse
    def masked(x, mask, counts):
        return tilepool.where(mask, x * counts, 0), (x > 0.5).astype(bool), counts.max_pool(2)

    def eager(x, mask, counts):
        return torch.where(mask, x * counts, 0), x > 0.5, F.max_pool2d(counts, 2)

    counts = (noise(seed=1, grad=False) * 9).to(torch.int32)
    assert_like(masked, eager, noise(), noise(seed=2) > 0.5, counts)


def test_scalars_broadcasts_and_empty_tensors():
    def scaled(x, scale, bias):
        return x * scale + bias, scale * scale, (bias * 2).sum()

    scale = torch.tensor(1.5, requires_grad=True)
    assert_like(fuse(scaled), scaled, noise(), scale, noise(14))
    assert_like(fuse(scaled), scaled, noise(0, 3, 14, 14), scale, noise(3, 1, 1))


Pair = collections.namedtuple("Pair", "low high")


def test_arguments_and_results_may_be_nested():
    @fuse
    def spread(parts, kernel=(3, 3), *, named):
        x = parts[0] + named["other"]
        return {"pair": Pair(x.min_pool(kernel), x.max_pool(kernel)), "all": [x]}

    x, y = noise(), noise(seed=1)
    got = spread([x], kernel=(2, 2), named=collections.OrderedDict(other=y))
    pair = Pair(-F.max_pool2d(-x - y, 2), F.max_pool2d(x + y, 2))
    assert_close(got, {"pair": pair, "all": [x + y]})
    assert type(got["pair"]) is Pair


def test_it_joins_an_outer_fused_function():
    assert_like(fuse(lambda x: peaks(x, y=x) + 1), lambda x: eager_peaks(x, x) + 1, noise())


def test_what_no_gradient_reaches():
    x, unread, fixed = noise(), noise(), noise(grad=False)
    doubled, other = fuse(lambda x, _, fixed: (x * 2, fixed + 1))(x, unread, fixed)
    doubled.sum().backward()
    assert not other.requires_grad
    assert unread.grad is None
    assert_close(x.grad, torch.full(SHAPE, 2.0))


def test_an_unused_result_with_an_infinite_slope_is_harmless():
    x = torch.zeros(SHAPE, requires_grad=True)
    fuse(lambda x: (x * 3, x.sqrt()))(x)[0].sum().backward()
    assert_close(x.grad, torch.full(SHAPE, 3.0))


def test_a_graph_may_be_kept_for_gradients_of_any_strides():
    x, y = noise(), noise(seed=1)
    got, expected = peaks(x, y), eager_peaks(x, y)
    for seed in (torch.ones(()).expand(SHAPE), y.mT, y, torch._neg_view(y)):
        assert_close(
            *(torch.autograd.grad(z, x, seed.detach(), retain_graph=True) for z in (got, expected))
        )
    got.sum().backward()
    with pytest.raises(RuntimeError, match="a second time"):
        got.sum().backward()


def test_results_may_change_in_place_but_inputs_may_not():
    x = noise()
    fuse(lambda x: x.exp())(x).mul_(2).sum().backward()
    assert_close(x.grad, 2 * x.exp())
    hidden = x * 1
    result = peaks(hidden, x)
    hidden += 1
    with pytest.raises(RuntimeError, match="inplace operation"):
        result.sum().backward()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_nothing_is_saved_without_gradients(mode):
    x = noise()
    with mode(), torch.autograd.graph.saved_tensors_hooks(pytest.fail, pytest.fail):
        result = peaks(x, x)
    assert not result.requires_grad
    assert_close(result, eager_peaks(x, x))


def test_inference_mode_outranks_enable_grad():
    x = noise()
    with torch.inference_mode(), torch.enable_grad():
        assert_close(peaks(x, x), eager_peaks(x, x))


@pytest.mark.parametrize("axes", [(1,), (2,), (3,), (2, 3), (0, 1, 2, 3)])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 1, 0, 2)])
def test_a_recomputed_average_equals_its_maximum(order, axes):
    def peak(x):
        mean = x.avg_pool(3, 1) if is_value(x) else F.avg_pool2d(x, 3, 1)
        return mean.max(axes) if is_value(x) else mean.amax(axes)

    x = noise(2, 5, 19, 37).permute(order).contiguous().permute(*np.argsort(order))
    assert_like(fuse(peak), peak, x)


def test_a_max_pool_saves_a_byte_for_each_window():
    x = noise()
    result = fuse(lambda x: x.max_pool(2))(x)
    assert [each.nbytes for each in result.grad_fn.saved_tensors] == [x.nbytes, result.numel()]


def test_hooks_may_change_the_strides_of_what_is_saved():
    def transposed(tensor):
        return tensor.detach().mT.contiguous().mT

    def hooked(x, y):
        with torch.autograd.graph.saved_tensors_hooks(transposed, lambda tensor: tensor):
            return peaks(x, y.expand(SHAPE))

    assert_like(hooked, eager_peaks, noise(), noise(3, 1, 14))


def test_checkpoints():
    x, y = noise(), noise(seed=1)
    assert_like(lambda *xs: checkpoint(peaks, *xs, use_reentrant=False), eager_peaks, x, y)
    checkpoint(peaks, x, y, use_reentrant=True).sum().backward()
    assert_close(x.grad, torch.autograd.grad(eager_peaks(x, y).sum(), x)[0])


def test_a_gradient_penalty():
    def penalty(loss):
        return lambda x, y: torch.autograd.grad(loss(x, y).sum(), x, create_graph=True)[0]

    assert_like(penalty(peaks), penalty(eager_peaks), noise(), noise(seed=1))


class Blur(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.kernel = nn.Parameter(torch.tensor(2.0)), 3
        self.register_buffer("offset", torch.ones(14))

    @fuse
    def blur(self, x, gain):
        return (x * self.offset).avg_pool(self.kernel) * gain

    def forward(self, x):
        return self.blur(x, self.gain)


def test_methods_of_modules_that_are_copied():
    x, module = noise(), Blur()
    for kernel, each in enumerate(
        (module, copy.deepcopy(module), pickle.loads(pickle.dumps(module)))
    ):
        each.kernel = kernel + 1
        each(x).sum().backward()
        assert_close(each.gain.grad, F.avg_pool2d(x, kernel + 1).sum())
    assert pickle.loads(pickle.dumps(peaks)) is peaks


def test_each_call_keeps_the_state_that_it_read():
    x, module = noise(), Blur()
    module.kernel, results = 1, []
    for offset in (1, 5):
        module.offset.fill_(offset)
        results.append(module(x).sum())
    for offset, result in zip((1, 5), results, strict=True):
        assert_close(torch.autograd.grad(result, x)[0], torch.full(SHAPE, 2.0 * offset))


def test_threads_share_a_function():
    inputs = [noise(2, 3, 20, 20 + seed % 3, seed=seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        got = [*pool.map(lambda x: results_and_gradients(peaks, x, x), inputs)]
    assert_close(got, [results_and_gradients(eager_peaks, x, x) for x in inputs])


def test_plans_are_reused_and_hold_no_tensor():
    tilepool.clear_cache()
    gc.disable()
    try:
        for _ in range(3):
            x = noise()
            result = peaks(x, x)
            result.sum().backward(retain_graph=True)
            held = [weakref.ref(each.untyped_storage()) for each in result.grad_fn.saved_tensors]
            del x, result
            assert not any(each() is not None for each in held)
    finally:
        gc.enable()
    assert tilepool.cached_plans() == 1


def test_it_shows_in_the_profiler():
    with torch.profiler.profile() as profile:
        peaks(noise(), noise()).sum().backward()
    assert {"tilepool::peaks", "tilepool::peaks_backward"} <= {e.name for e in profile.events()}


def test_unusual_tensors_and_modes_that_only_watch():
    x = noise()
    unaligned = torch.frombuffer(bytearray(x.nbytes + 1), dtype=x.dtype, offset=1).view(SHAPE)
    assert_like(peaks, eager_peaks, torch._neg_view(x), unaligned.copy_(-x.detach()))
    with FlopCounterMode(display=False), torch.device("meta"):
        result = peaks(x, x)
    assert_close(result, eager_peaks(x, x))


def test_indices_are_checked():
    unpool = fuse(lambda x, indices: x.max_unpool(indices, SHAPE))
    x, indices = F.max_pool2d(noise(), 2, return_indices=True)
    assert_like(unpool, lambda x, indices: F.max_unpool2d(x, indices, 2), x, indices)
    with pytest.raises(ValueError, match="outside its plane"):
        unpool(x, indices + 100)


def test_no_gradient_is_lost_in_silence():
    x, weight = noise(), noise(3, 3)
    for lossy in (
        lambda: fuse(lambda value: value * x)(x),
        lambda: fuse(lambda value: value.correlate(weight))(x),
        lambda: fuse(lambda value: peaks(value, x))(x),
        lambda: tilepool.fuse(lambda value: value * 2)(x),
    ):
        with pytest.raises(BufferError, match=r"as an argument .* tilepool\.torch\.fuse"):
            lossy()
    filtered = fuse(lambda x, weight: x.correlate(weight))
    with pytest.raises(UnsupportedError, match="correlation's weights"):
        filtered(x, weight)
    assert_like(filtered, lambda x, w: F.conv2d(x, w.expand(3, 1, 3, 3), groups=3), x, weight.data)


class Subclass(torch.Tensor):
    pass


def with_a_tangent(x):
    with forward_ad.dual_level():
        peaks(forward_ad.make_dual(x, x), x)


def batched_gradients(x):
    result = peaks(x.requires_grad_(), x)
    torch.autograd.grad(result, x, torch.ones(2, *SHAPE), is_grads_batched=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: peaks(x, x.to("meta")), "not on meta"),
        (lambda x: peaks(x, x.to_sparse()), "dense tensors"),
        (lambda x: peaks(x, x.as_subclass(Subclass)), "not a Subclass"),
        (lambda x: peaks(x, x.to(torch.complex64)), "complex64"),
        (lambda x: torch.func.grad(lambda x: peaks(x, x).sum())(x), "torch.func"),
        (lambda x: torch.vmap(peaks)(x, x), "torch.func"),
        (lambda x: make_fx(lambda x: peaks(x, x))(x), "make_fx"),
        (lambda x: make_fx(lambda x: peaks(x, x), pre_dispatch=True)(x), "make_fx"),
        pytest.param(
            lambda x: torch.jit.trace(lambda x: peaks(x, x), x),
            "jit.trace",
            marks=pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="PyTorch dropped it"),
        ),
        (with_a_tangent, "forward-mode"),
        (batched_gradients, "batched gradients"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(UnsupportedError, match=f"peaks: .*{message}"):
        call(noise(grad=False))


def test_results_must_be_values_of_this_call():
    with pytest.raises(TypeError, match="must return values, not float"):
        fuse(lambda x: (x, 1.0))(noise())
    with pytest.raises(ValueError, match="outside this call"):
        fuse(lambda x: x + tilepool.placeholder(SHAPE))(noise())


def test_explain_describes_both_passes_and_runs_neither():
    @fuse
    def block(x, *, size):
        return x.max_pool(size)

    x = noise()
    with torch.profiler.profile() as profile:
        forward, backward = block.explain(x, size=2), block.explain(x, size=2, backward=True)
    assert not any("tilepool" in event.name for event in profile.events())
    assert forward.count("\noutput ") == 2  # the indices are saved
    assert block.explain(x.detach(), size=2).count("\noutput ") == 1
    assert re.search(r"^output .*f32 2x3x7x7", forward, re.M)
    assert re.search(r"^output .*f32 2x3x14x14", backward, re.M)
    assert block.explain(x, size=2, backward=True, graphviz=True).startswith("digraph")
    with pytest.raises(tilepool.InvalidArgumentError, match="^block: no result requires a grad"):
        block.explain(x.detach(), size=2, backward=True)
