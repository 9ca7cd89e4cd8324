"""Lets threadpoolctl list and limit the threads of the default device."""

from pathlib import Path

from threadpoolctl import LibController, register

from . import _native
from ._device import default_device, set_default_threads


class Controller(LibController):  # type: ignore[misc]
    user_api = internal_api = "tilepool"
    filename_prefixes = (Path(_native.__file__).name,)
    check_symbols = ("tilepool_native_marker",)

    def get_num_threads(self) -> int:
        return default_device().threads

    def set_num_threads(self, num_threads: int) -> None:
        set_default_threads(num_threads)

    def get_version(self) -> str:
        return _native.VERSION


register(Controller)
