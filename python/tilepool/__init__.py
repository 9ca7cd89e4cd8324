"""Pooling, and the elementwise work around it, on the CPU.

`tilepool.torch` and `tilepool.onnx` need their extras, and are imported by name.
"""

from ._cache import cached_plans, clear_cache
from ._device import Device
from ._errors import Error, InvalidArgumentError, OutOfMemoryError, UnsupportedError
from ._functions import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    lp_pool,
    max_pool,
    max_unpool,
    min_pool,
    sum_pool,
)
from ._fuse import fuse
from ._graph import concat, constant, gradients, placeholder, placeholder_like, where
from ._native import VERSION
from ._plan import Plan
from ._pooling import Pooling
from ._value import Value

__version__ = VERSION

__all__ = [
    "Device",
    "Error",
    "InvalidArgumentError",
    "OutOfMemoryError",
    "Plan",
    "Pooling",
    "UnsupportedError",
    "Value",
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "avg_pool",
    "cached_plans",
    "clear_cache",
    "concat",
    "constant",
    "fuse",
    "gradients",
    "lp_pool",
    "max_pool",
    "max_unpool",
    "min_pool",
    "placeholder",
    "placeholder_like",
    "sum_pool",
    "where",
]
