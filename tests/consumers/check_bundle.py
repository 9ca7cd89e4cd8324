"""The installed wheel uses its own copies of its libraries, and carries their licences."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import tilepool

BUNDLE = Path(tilepool.__file__).parent.with_name("tilepool.libs")

# Each library, and words from its notice.
NOTICES = {"libhwloc": "inria", "libnuma": "Andi Kleen", "libudev": "systemd"}


def library_name(path: Path) -> str:
    return re.split(r"[-.]", path.name)[0]


def check_loaded_copies() -> None:
    tilepool.Device()
    mappings = Path("/proc/self/maps").read_text()
    loaded = {Path(path) for path in re.findall(r" (/.*)", mappings)}
    assert {path for path in loaded if library_name(path) in NOTICES} == set(BUNDLE.iterdir())


def check_no_plugins() -> None:
    """The system's plugins would load the system's hwloc. This holds where none is installed."""
    log = subprocess.run(
        [sys.executable, "-I", "-c", "import tilepool; tilepool.Device()"],
        env=os.environ | {"HWLOC_PLUGINS_VERBOSE": "1"},
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert re.findall(r"Starting plugin dlforeach in (.*)", log) == [""], log


def check_notices() -> None:
    assert {library_name(path) for path in BUNDLE.iterdir()} == set(NOTICES)
    files = importlib.metadata.files("tilepool") or []
    texts = {file.name: file.read_text() for file in files if "licenses" in file.parts}
    for library, words in NOTICES.items():
        assert words in texts[f"{library}.copyright"], library
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in texts["LGPL-2.1"]
    assert "Apache License" in texts["LICENSE"]


check_loaded_copies()
check_no_plugins()
check_notices()
