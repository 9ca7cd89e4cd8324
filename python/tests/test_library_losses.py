"""The benchmark's losses through backend="tilepool", with the libraries' own code unchanged."""

import sys
from pathlib import Path

import pytest
import torch

from tilepool.torch._backend import Report, reporting_backend

sys.path.append(str(Path(__file__).parents[2] / "tools/benchmark"))
import losses  # noqa: E402

WINDOWS = "pool", "pad", "convolution", "slice_scatter"


@pytest.mark.parametrize("name", losses.MAKERS)
def test_the_windows_are_taken_and_give_eagers_gradients(name):
    shape = (2, 1, 36, 40, 44) if name.endswith("3d") else (3, 3 if "ssim" in name else 1, 250, 300)
    loss, inputs, report = losses.MAKERS[name](), losses.inputs(name, shape), Report()
    torch._dynamo.reset()
    fast = torch.compile(loss, backend=reporting_backend(report), fullgraph=True)
    for actual, expected in zip(
        losses.step(fast, *inputs), losses.step(loss, *inputs), strict=True
    ):
        scale = float(expected.abs().max())
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4 * scale)
    # The gradient of local maxima is a select, with no window.
    passes = [False] if name == "kornia_nms" else [False, True]
    assert [each.is_backward for each in report.taken] == passes, str(report)
    assert not [op for ops in report.left.values() for op in ops if any(w in op for w in WINDOWS)]
