"""An ONNX backend, which runs a whole model as one fused plan. See docs/onnx.md."""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ModuleNotFoundError("tilepool.onnx needs: pip install 'tilepool[onnx]'", name="onnx")

from ._backend import Backend
from ._operators import OPERATORS
from ._prepared import BackendRep

is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

SUPPORTED_OPS = frozenset(OPERATORS)

__all__ = [
    "SUPPORTED_OPS",
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]
