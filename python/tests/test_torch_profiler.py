"""What torch.profiler shows."""

import pytest
import torch
import torch.nn.functional as F
from torch_cases import POOLS, axes_of

import tilepool.torch as tpt

pytestmark = pytest.mark.filterwarnings("ignore:.*Profiler clears events")


def events_of(run):
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, record_shapes=True) as profile:
        run()
    return [(e.name, e.input_shapes[0]) for e in profile.events() if "tilepool::" in e.name]


@pytest.mark.parametrize("name", POOLS)
def test_both_passes_show_with_their_shapes(name):
    shape, pooled = ([2, 3] + [size] * axes_of(name) for size in (4, 2))
    x = torch.randn(shape, requires_grad=True)
    events = events_of(lambda: getattr(tpt, name)(x, 2).sum().backward())
    assert events == [(f"tilepool::{name}", shape), (f"tilepool::{name}_backward", pooled)]


def test_an_lp_pool_shows():
    x = torch.randn(2, 3, 4, requires_grad=True)
    events = events_of(lambda: tpt.lp_pool1d(x, 2, 2).sum().backward())
    assert [name for name, _ in events] == ["tilepool::lp_pool1d", "tilepool::lp_pool1d_backward"]


def test_an_unpool_shows():
    pooled = F.max_pool2d(torch.randn(2, 3, 4, 4), 2, return_indices=True)
    events = events_of(lambda: tpt.max_unpool2d(*pooled, 2))
    assert events == [("tilepool::max_unpool2d", [2, 3, 2, 2])]
