"""ONNX's backend interface."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper
from onnx.backend import base

from .._device import Device
from .._errors import InvalidArgumentError, UnsupportedError
from ._prepared import BackendRep


def _inputs_of_node(node: onnx.NodeProto, inputs: Any) -> Mapping[str, Any]:
    """A list has an array for each input that has a name, or for each different name."""
    if isinstance(inputs, Mapping):
        return inputs
    listed = inputs if isinstance(inputs, list | tuple) else [inputs]
    arrays = [each for each in listed if each is not None]
    named = [name for name in node.input if name]
    for names in named, list(dict.fromkeys(named)):
        if len(arrays) == len(names):
            return dict(zip(names, arrays, strict=True))
    raise InvalidArgumentError(f"{len(arrays)} arrays were given for inputs {named}")


def _declaration(name: str, given: Any) -> onnx.ValueInfoProto:
    dtype = np.asarray(given).dtype
    try:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)
    except (KeyError, ValueError):
        raise UnsupportedError(f"input {name!r}: type {dtype} is not supported") from None


class Backend(base.Backend):
    """A `device` is "CPU", or a `tilepool.Device`. Keywords for other backends are ignored."""

    @classmethod
    def supports_device(cls, device: str | Device) -> bool:
        return isinstance(device, Device) or device in ("CPU", "CPU:0")

    @classmethod
    def is_compatible(
        cls, model: onnx.ModelProto, device: str | Device = "CPU", **kwargs: Any
    ) -> bool:
        """Whether `prepare` takes the model."""
        try:
            cls.prepare(model, device)
        except (InvalidArgumentError, UnsupportedError):
            return False
        return True

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str | Device = "CPU", **kwargs: Any
    ) -> BackendRep:
        """Raises UnsupportedError, with the name of what tilepool lacks."""
        if not isinstance(model, onnx.ModelProto):
            raise TypeError(f"expected a model, as from onnx.load, not {type(model).__name__}")
        if not cls.supports_device(device):
            raise UnsupportedError(f"device {device} is not supported")
        return BackendRep(model, device if isinstance(device, Device) else None)

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str | Device = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str | Device = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """The keyword `opset_version` defaults to the newest."""
        named = _inputs_of_node(node, inputs)
        graph = helper.make_graph(
            [node],
            node.op_type,
            [_declaration(name, given) for name, given in named.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        opset = helper.make_opsetid("", kwargs.get("opset_version", defs.onnx_opset_version()))
        return cls.run_model(helper.make_model(graph, opset_imports=[opset]), named, device)
