"""Random calls for the tests of tilepool.torch, and a way to see who computed them."""

import contextlib
import random
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

import tilepool
from tilepool.torch import _costs, _eager

POOLS = [
    f"{kind}_pool{axes}d"
    for kind in ("max", "avg", "adaptive_max", "adaptive_avg")
    for axes in (1, 2, 3)
]
LP_POOLS = ["lp_pool1d", "lp_pool2d", "lp_pool3d"]
UNPOOLS = ["max_unpool1d", "max_unpool2d", "max_unpool3d"]
DTYPES = [torch.float32, torch.bfloat16, torch.float16, torch.float64]

needs_torchscript = pytest.mark.skipif(torch.__version__ >= "2.16", reason="PyTorch has dropped it")


# Most cases are so small that they would be left to PyTorch, which would test nothing.
_GAINS = {"pool_gains": _costs.pool_gains, "unpool_gains": _costs.unpool_gains}
vars(_costs).update(dict.fromkeys(_GAINS, lambda *_: True))
_eager._prepare.cache_clear()


@contextlib.contextmanager
def real_costs():
    """Small pools go to PyTorch again, as they do for users."""
    _eager._prepare.cache_clear()
    try:
        with mock.patch.multiple(_costs, **_GAINS):
            yield
    finally:
        _eager._prepare.cache_clear()


class FunctionRecorder(TorchFunctionMode):
    def __init__(self):
        self.functions = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.functions.append(function)
        return function(*args, **(kwargs or {}))


@contextlib.contextmanager
def plans_run(count):
    """Fails unless tilepool runs this many plans: a call left to PyTorch would pass all else."""
    original = tilepool.Plan._run_at
    with mock.patch.object(tilepool.Plan, "_run_at", autospec=True, side_effect=original) as run:
        yield
    assert run.call_count == count


def seeds(name, count):
    for seed in range(count):
        print("seed", seed)
        torch.manual_seed(seed)
        yield random.Random(f"{name} {seed}")


def axes_of(name):
    return int(name[-2])


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def strides_that_matter(tensor):
    return [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]


def channels_last(tensor, axes):
    return tensor.movedim(-axes - 1, -1).contiguous().movedim(-1, -axes - 1)


def misaligned(tensor):
    """A copy that starts one byte past the start of an element."""
    memory = bytearray(1 + tensor.nbytes)
    return torch.frombuffer(memory, dtype=tensor.dtype, offset=1).view(tensor.shape).copy_(tensor)


def in_random_layout(rng, tensor, axes):
    layout = rng.choice(["dense", "last", "dense", "last", "permuted", "sliced", "expanded"])
    axis = rng.randrange(tensor.ndim)
    if layout == "permuted":
        return tensor.transpose(axis, -1).contiguous().transpose(axis, -1)
    if layout == "expanded":
        return tensor.narrow(axis, 0, 1).expand(tensor.shape)
    if layout == "sliced":
        doubled = tensor.repeat_interleave(2, axis)
        doubled = channels_last(doubled, axes) if rng.random() < 0.5 else doubled
        return doubled[(slice(None),) * axis + (slice(1, None, 2),)]
    return channels_last(tensor, axes) if layout == "last" else tensor.contiguous()


def random_shape(rng, axes):
    batch = rng.choice([(), (1,), (2,), (3,)])
    spatial = [rng.randint(1, (70, 20, 8)[axes - 1]) for _ in range(axes)]
    return (*batch, rng.choice([1, 2, 3, 8, 19]), *spatial)


def random_values(rng, shape, dtype):
    values = torch.randn(shape)
    flavour = rng.choice(["distinct", "ties", "special"])
    if flavour != "distinct":
        values = values.round()
    if flavour == "special":
        values[torch.rand(shape) < rng.choice([0.1, 0.8])] = -torch.inf
        values[torch.rand(shape) < 0.05] = torch.nan
    return values.to(dtype)


def _spelled(rng, numbers):
    return numbers[0] if len(set(numbers)) == 1 else rng.choice([tuple, list])(numbers)


def _random_options(rng, name):
    axes = axes_of(name)
    options = {"return_indices": rng.random() < 0.5} if "max" in name else {}
    if "adaptive" in name:
        choices = [1, 2, 3, 5, 11] + [None] * (axes > 1)
        sizes = [1] * axes if rng.random() < 0.2 else rng.choices(choices, k=axes)
        return options | {"output_size": sizes if None in sizes else _spelled(rng, sizes)}
    kernel = rng.choices([1, 2, 3, 4, 5] if rng.random() < 0.9 else [7, 17], k=axes)
    options |= {
        "kernel_size": _spelled(rng, kernel),
        "padding": _spelled(rng, [rng.randint(0, taps // 2) for taps in kernel]),
        "ceil_mode": rng.random() < 0.5,
    }
    if rng.random() < 0.9:
        strides = _spelled(rng, rng.choices([1, 2, 3], k=axes))
        options["stride"] = strides if rng.random() < 0.8 else rng.choice([None, []])
    if "max" in name:
        return options | {"dilation": _spelled(rng, rng.choices([1, 1, 2, 3], k=axes))}
    if axes > 1 and rng.random() < 0.3:
        options["divisor_override"] = rng.randint(1, 9)
    return options | {"count_include_pad": rng.random() < 0.5}


def random_call(rng, name):
    """A shape and options that PyTorch takes, and whose windows each have a real tap."""
    while True:
        shape, options = random_shape(rng, axes_of(name)), _random_options(rng, name)
        with contextlib.suppress(RuntimeError):
            if as_tuple(getattr(F, name)(torch.zeros(shape), **options))[0].isfinite().all():
                return shape, options
