"""Lets threadpoolctl list and limit the threads of the default device.

Importing threadpoolctl writes KMP_DUPLICATE_LIB_OK into the environment. So tilepool leaves the
import to the program, and registers when it comes.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _native
from ._device import default_device, set_default_threads

_NAME = "threadpoolctl"


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # an old one takes no controllers
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "tilepool"
        filename_prefixes = (Path(_native.__file__).name,)
        check_symbols = ("tilepool_native_marker",)

        def get_num_threads(self) -> int:
            return default_device().threads

        def set_num_threads(self, num_threads: int) -> None:
            set_default_threads(num_threads)

        def get_version(self) -> str:
            return _native.VERSION

    threadpoolctl.register(Controller)


class _Loader:
    """Stands in for the module's own loader until the module runs."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _register(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _NAME:
            return None
        # An earlier finder has had its turn, and might ask this one again.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None and spec.loader is not None:
                spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def register_when_imported() -> None:
    if sys.modules.get(_NAME) is None:
        sys.meta_path.insert(0, _Finder())
    else:
        _register(sys.modules[_NAME])
