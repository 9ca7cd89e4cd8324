"""The threads that plans run on."""

import functools

from . import _native


class Device:
    """A pool of threads, which start when work first needs them.

    `threads` counts the caller. By default it is TILEPOOL_THREADS, or else all that the process
    may use. `executor` is a capsule named "tilepool.executor", of a tp_executor that is never
    freed; with it the device starts no worker.
    """

    def __init__(self, threads: int | None = None, *, executor: object | None = None) -> None:
        self._handle = _native.device_create(threads or 0, executor)
        self._threads, self._isa = _native.device_query(self._handle)

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def isa(self) -> str:
        """The best instruction set that the CPU and TILEPOOL_MAX_ISA allow."""
        return self._isa

    def __repr__(self) -> str:
        return f"<tilepool.Device: {self.threads} threads, {self.isa}>"


@functools.cache
def default_device() -> Device:
    return Device()
