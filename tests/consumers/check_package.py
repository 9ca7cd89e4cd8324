"""The installed package works in an environment that has neither of its extras."""

import importlib
import importlib.metadata
import sys
from pathlib import Path

import numpy as np

import tilepool


def check_files() -> None:
    package = Path(tilepool.__file__).parent
    assert package.is_relative_to(sys.prefix), package
    assert (package / "py.typed").is_file()
    assert (package / "_native.pyi").is_file()
    assert [path.name for path in package.glob("*.so")] == ["_native.abi3.so"]
    (backend,) = importlib.metadata.entry_points(group="torch_dynamo_backends")
    assert (backend.name, backend.value) == ("tilepool", "tilepool.torch:backend")
    assert tilepool.__version__ == importlib.metadata.version("tilepool")


def check_pools() -> None:
    x = np.random.default_rng(0).standard_normal((4, 32, 64, 64), dtype=np.float32)
    windows = x.reshape(4, 32, 32, 2, 32, 2)
    assert np.array_equal(tilepool.max_pool(x, 2, 2), windows.max(axis=(3, 5)))
    assert np.allclose(tilepool.avg_pool(x, 2, 2), windows.mean(axis=(3, 5)), atol=1e-6)


def check_missing_extra(extra: str) -> None:
    try:
        importlib.import_module(f"tilepool.{extra}")
    except ModuleNotFoundError as error:
        assert error.name == extra and extra in str(error), error
    else:
        raise AssertionError(f"tilepool.{extra} was imported without {extra}")


check_files()
check_pools()
check_missing_extra("torch")
check_missing_extra("onnx")
