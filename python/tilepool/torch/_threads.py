"""Devices whose tiles run on PyTorch's threads."""

import ctypes
import functools

import torch

from .. import _native
from .._device import Device

if torch.__version__ < "2.10.0a0":  # TorchVersion compares as a version
    raise ImportError(f"tilepool.torch needs PyTorch 2.10 or later, not {torch.__version__}")

# A library's handle also finds the symbols of those it links, here libtorch_cpu's.
_parallel_for = ctypes.CDLL(torch._C.__file__).torch_parallel_for
_executor = _native.torch_executor(ctypes.c_void_p.from_buffer(_parallel_for).value or 0)


@functools.cache
def device_with(threads: int) -> Device:
    """A plan's tiles are cut for its device's threads, so each count has its own."""
    return Device(threads, executor=_executor)
