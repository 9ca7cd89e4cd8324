"""Has Bazel build the native module when pip builds the package."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def callers_path() -> str:
    """PATH without pip's temporary directories: Bazel compiles everything again for a new PATH."""
    return os.pathsep.join(entry for entry in os.get_exec_path() if "/pip-build-env-" not in entry)


class NativeModule(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        subprocess.run(
            [Path(self.root, "python/build_native"), sys.executable],
            env=os.environ | {"PATH": callers_path()},
            check=True,
        )
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{sysconfig.get_platform().replace('-', '_')}"
