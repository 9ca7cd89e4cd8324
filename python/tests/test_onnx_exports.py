"""Models as PyTorch's two exporters write them. An export is slow, so each holds many modules."""

import functools
import io

import numpy as np
import onnx
import pytest
import torch
from onnx_models import normal
from torch import nn
from torch.nn import functional

import tilepool.onnx

pytestmark = pytest.mark.filterwarnings("ignore")

SPACE = {1: (12,), 2: (6, 8), 3: (4, 6, 8)}
CHANNELS = 3
BATCHES = {"static": [(2,)], "dynamic": [(2,), (1,), (5,)], "unbatched": [()]}


def pools(n):
    """Those of torch.nn with n spatial axes."""

    def make(name, *settings, **options):
        return getattr(nn, f"{name}{n}d")(*settings, **options)

    indexed, unpool = make("MaxPool", 2, return_indices=True), make("MaxUnpool", 2)
    return {
        "max": make("MaxPool", 3, 2, 1),
        "max_ceil": make("MaxPool", 3, 2, ceil_mode=True),
        "max_dilated": make("MaxPool", 2, 1, 1, dilation=2),
        "max_indices": make("MaxPool", 2, 2, 1, dilation=2, ceil_mode=True, return_indices=True),
        "max_dropped_window": make("MaxPool", 1, 2, ceil_mode=True),
        "max_dropped_window_indices": make("MaxPool", 1, 2, ceil_mode=True, return_indices=True),
        "avg": make("AvgPool", 3, 2, 1),
        "avg_ceil": make("AvgPool", 3, 2, 1, ceil_mode=True),
        "avg_ceil_unpadded": make("AvgPool", 3, 2, 1, ceil_mode=True, count_include_pad=False),
        "avg_dropped_window": make("AvgPool", 2, 3, ceil_mode=True),
        "lp_dropped_window": make("LPPool", 2, 2, 3, ceil_mode=True),
        "lp": make("LPPool", 2, 2),
        "lp_ceil": make("LPPool", 4, 3, 2, ceil_mode=True),
        "adaptive_max": make("AdaptiveMaxPool", 2),
        "adaptive_max_indices": make("AdaptiveMaxPool", 2, return_indices=True),
        "adaptive_global_max": make("AdaptiveMaxPool", 1),
        "adaptive_global_max_indices": make("AdaptiveMaxPool", 1, return_indices=True),
        "adaptive_avg": make("AdaptiveAvgPool", 2),
        "adaptive_global_avg": make("AdaptiveAvgPool", 1),
        "unpool": lambda x: unpool(*indexed(x)),
    }


def padded_pool(x, mode):
    return functional.max_pool2d(functional.pad(x, (1, 2, 2, 1), mode), 3, 2)


def blur_pool(x):
    taps = torch.tensor([1.0, 2, 1])
    weights = (taps[:, None] * taps / 16).expand(CHANNELS, 1, 3, 3)
    x = functional.pad(functional.max_pool2d(x, 2, 1), (1, 1, 1, 1), "reflect")
    return functional.conv2d(x, weights, stride=2, groups=CHANNELS)


def keypoints(x):
    _, places = functional.max_pool2d(x, 2, return_indices=True)
    width = SPACE[2][1]
    return torch.div(places, width, rounding_mode="trunc") * 2 + 1, places % width


def peaks(x):
    is_peak = (x == functional.max_pool2d(x, 3, 1, 1)) & ~(x < 0.5)
    return is_peak, is_peak.sum((2, 3))


def both_poolings(x):
    mean, top = functional.adaptive_avg_pool2d(x, 1), functional.adaptive_max_pool2d(x, 1)
    return torch.cat([mean, top], 1).view(x.size(0), -1)


AROUND_POOLS = {
    **{
        f"pad_{mode}": functools.partial(padded_pool, mode=mode)
        for mode in ("constant", "reflect", "replicate", "circular")
    },
    "pad_crop": lambda x: functional.avg_pool2d(
        functional.pad(x, (-1, 1, 1, -1, 1, 0), value=2), 2
    ),
    "channels_last": lambda x: functional.max_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1),
    "by_reshape": lambda x: x.reshape(-1, CHANNELS, 3, 2, 4, 2).amax((3, 5)),
    "blur_pool": blur_pool,
    "keypoints": keypoints,
    "peaks": peaks,
    "head_flatten": nn.Sequential(nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    "head_both": both_poolings,
    "head_gem": lambda x: x.clamp(min=1e-6).pow(3).mean((-2, -1)).pow(1 / 3),
    "head_gate": lambda x: x * x.amax(1, keepdim=True).sigmoid(),
    "head_tokens": lambda x: x.flatten(2).transpose(1, 2).mean(1),
    "head_squeeze": lambda x: functional.avg_pool2d(x, SPACE[2]).squeeze(-1).squeeze(-1),
}


def cases(dynamo, batch):
    """By name, the number of spatial axes and a function."""
    found = {f"{name}_{n}d": (n, each) for n in SPACE for name, each in pools(n).items()}
    if batch != "unbatched":
        found |= {name: (2, each) for name, each in AROUND_POOLS.items()}
    lacking = ["adaptive_avg_3d"] if dynamo else ["unpool"]  # the exporter itself fails on these
    if not dynamo and batch == "unbatched":
        # It takes the wrong axes for these, so the models do not say what the modules do.
        lacking += ["indices", "adaptive"]
    return {name: case for name, case in found.items() if not any(word in name for word in lacking)}


class Together(nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def by_name(self, *inputs):
        found = {}
        for name, (n, function) in self.cases.items():
            made = function(inputs[n - 1])
            found[name] = made if isinstance(made, tuple) else (made,)
        return found

    def forward(self, x1, x2, x3):
        return tuple(each for made in self.by_name(x1, x2, x3).values() for each in made)


def inputs_of(*batch):
    return tuple(torch.from_numpy(normal(*batch, CHANNELS, *space)) for space in SPACE.values())


def exported(module, inputs, dynamo, is_dynamic):
    if dynamo:
        shapes = [{0: torch.export.Dim("batch")}] * len(inputs) if is_dynamic else None
        return torch.onnx.export(module, inputs, dynamic_shapes=shapes, verbose=False).model_proto
    names, file = [f"x{n}" for n in SPACE], io.BytesIO()
    axes = {name: {0: "batch"} for name in names} if is_dynamic else None
    torch.onnx.export(module, inputs, file, dynamo=False, input_names=names, dynamic_axes=axes)
    return onnx.load_from_string(file.getvalue())


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("dynamo", [True, False], ids=["dynamo", "torchscript"])
def test_each_exported_module_gives_eagers_result(dynamo, batch):
    module = Together(cases(dynamo, batch)).eval()
    proto = exported(module, inputs_of(*BATCHES[batch][0]), dynamo, batch == "dynamic")
    prepared = tilepool.onnx.prepare(proto)
    for sizes in BATCHES[batch]:
        inputs = inputs_of(*sizes)
        wanted = [(name, y.numpy()) for name, ys in module.by_name(*inputs).items() for y in ys]
        results = prepared.run([x.numpy() for x in inputs])
        for got, (name, y) in zip(results, wanted, strict=True):
            tolerance = 0 if "max" in name or "unpool" in name else 1e-5
            np.testing.assert_allclose(got, y, tolerance, tolerance, err_msg=name, strict=True)
