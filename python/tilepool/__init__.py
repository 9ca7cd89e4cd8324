"""Pooling, and the elementwise work around it, on the CPU.

`tilepool.ndimage` is imported by name. So are `tilepool.torch` and `tilepool.onnx`, which need
their extras.
"""

from . import _threadpoolctl, windows
from ._blocks import block_reduce, pyramid
from ._cache import cached_plans, clear_cache
from ._device import Device
from ._errors import Error, InvalidArgumentError, OutOfMemoryError, UnsupportedError
from ._functions import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    blur_pool,
    correlate,
    lp_pool,
    max_pool,
    max_unpool,
    min_pool,
    pad,
    pool,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_sum,
    sum_pool,
)
from ._fuse import fuse
from ._graph import concat, constant, gradients, placeholder, placeholder_like, where
from ._halo import Halo, halo
from ._native import VERSION
from ._plan import Plan
from ._pooling import Pooling
from ._value import Value

_threadpoolctl.register_when_imported()

__version__ = VERSION

__all__ = [
    "Device",
    "Error",
    "Halo",
    "InvalidArgumentError",
    "OutOfMemoryError",
    "Plan",
    "Pooling",
    "UnsupportedError",
    "Value",
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "avg_pool",
    "block_reduce",
    "blur_pool",
    "cached_plans",
    "clear_cache",
    "concat",
    "constant",
    "correlate",
    "fuse",
    "gradients",
    "halo",
    "lp_pool",
    "max_pool",
    "max_unpool",
    "min_pool",
    "pad",
    "placeholder",
    "placeholder_like",
    "pool",
    "pyramid",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_sum",
    "sum_pool",
    "where",
    "windows",
]
