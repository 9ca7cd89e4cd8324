"""The threads that plans run on."""

import os
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any
from weakref import ref

from . import _native

_MAX_THREADS = 1024  # the library refuses more

_devices: set[ref["Device"]] = set()
_shared: dict[int, "Device"] = {}  # by their threads
_default: "Device | None" = None


def _threads_from_openmp() -> int:
    """Or 0, which leaves the count to the library. A list gives that of each level of nesting."""
    if os.environ.get("TILEPOOL_THREADS", "").strip():
        return 0
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(outermost), _MAX_THREADS) if outermost.isdecimal() else 0


class Device:
    """A pool of threads, which start when work first needs them.

    `threads` counts the caller. By default it is TILEPOOL_THREADS, or OMP_NUM_THREADS, or else all
    that the process may use. `executor` is a capsule named "tilepool.executor", of a tp_executor
    that is never freed; with it the device starts no worker.
    """

    def __init__(self, threads: int | None = None, *, executor: object | None = None) -> None:
        self._handle = _native.device_create(threads or _threads_from_openmp(), executor)
        self._threads, self._isa = _native.device_query(self._handle)
        self._has_executor = executor is not None
        # A plan keeps its device's threads alive, so the cache must end with this object.
        self._plans: OrderedDict[Hashable, Any] = OrderedDict()
        _devices.add(ref(self, _devices.discard))

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def isa(self) -> str:
        """The best instruction set that the CPU and TILEPOOL_MAX_ISA allow."""
        return self._isa

    def __repr__(self) -> str:
        return f"<tilepool.Device: {self.threads} threads, {self.isa}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A process unpickles all devices of one size as one, which keeps its plans."""
        if self._has_executor:
            raise TypeError("a device with an executor cannot be pickled")
        return _shared_device, (self.threads,)


def _shared_device(threads: int) -> Device:
    return _shared.get(threads) or _shared.setdefault(threads, Device(threads))


def live_devices() -> list[Device]:
    found = (reference() for reference in _devices.copy())  # a copy, for other threads
    return [device for device in found if device is not None]


def default_device() -> Device:
    global _default
    if _default is None:
        device = Device()
        _default = _shared.setdefault(device.threads, device)
    return _default


def set_default_threads(threads: int) -> None:
    """Each count has a device of its own, so that going back to one compiles nothing."""
    global _default
    _default = _shared_device(min(max(threads, 1), _MAX_THREADS))
