"""ONNX Runtime, with its inputs and outputs bound in advance."""

import contextlib
from collections.abc import Iterator
from functools import partial

import numpy as np
import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]
import peers
from cells import Cell, Layer
from onnx import NodeProto, helper, numpy_helper
from timer import Entrant, Timer


@contextlib.contextmanager
def session(
    nodes: list[NodeProto], arrays: dict[str, peers.Array], threads: int, opset: int = 18
) -> Iterator[peers.Run]:
    """The first array is the input. Nothing but a session's end stops its threads' spinning."""
    types = {name: helper.np_dtype_to_tensor_dtype(each.dtype) for name, each in arrays.items()}
    x, *outputs = (helper.make_tensor_value_info(n, types[n], a.shape) for n, a in arrays.items())
    constants = {"scale": np.ones((), "f4"), "zero": np.zeros((), arrays[x.name].dtype)}
    initializers = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "pool", [x], outputs, initializers)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", opset)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    own = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = own.io_binding()
    for name, array in arrays.items():
        bind = binding.bind_input if name == x.name else binding.bind_output
        bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    yield lambda: own.run_with_iobinding(binding)
    own = binding = bind = None


def pool_nodes(layer: Layer, op: str) -> list[NodeProto]:
    window = {
        "kernel_shape": layer.kernel,
        "strides": layer.stride,
        "pads": layer.pad + layer.end_pad,
    }
    window |= {"dilations": layer.dilation} if max(layer.dilation) > 1 else {}
    nodes = [helper.make_node(op, [], ["", "indices"] if layer.direction == "train" else [""])]
    if not op.startswith("Global"):
        nodes[0].attribute.extend(helper.make_attribute(*item) for item in window.items())
        if layer.kind == "avg_include":
            nodes[0].attribute.append(helper.make_attribute("count_include_pad", 1))
    # The optimizer makes one op of a quantized average, and folds those transposes that it can.
    if layer.kind != "max" and "8" in layer.type:
        wide, narrow = (
            helper.make_node(each, ["scale", "zero"], [""])
            for each in ("DequantizeLinear", "QuantizeLinear")
        )
        nodes = [wide, *nodes, narrow]
    if layer.layout == "nspc":
        rank = len(layer.dims)
        orders = [0, rank - 1, *range(1, rank - 1)], [0, *range(2, rank), 1]
        first, last = (helper.make_node("Transpose", [], [""], perm=order) for order in orders)
        nodes = [first, *nodes, last]
    for number, node in enumerate(nodes):
        node.input.insert(0, f"v{number}")
        node.output[0] = "y" if node is nodes[-1] else f"v{number + 1}"
    return nodes


def entrants(cell: Cell, timer: Timer) -> list[Entrant]:
    layer = cell.layer
    if not layer or "blocked" in layer.layout or layer.direction == "bwd":
        return []
    # Dilated averages need opset 19, whose plain loop miscounts padding. 18 has the tuned kernel.
    is_max, is_byte = layer.kind == "max", "8" in layer.type
    opset = 19 if not is_max and max(layer.dilation) > 1 else 18
    pads = zip(layer.pad + layer.end_pad, layer.kernel * 2, strict=True)
    if layer.type not in ("f32", "f16", "s8", "u8") or any(pad >= kernel for pad, kernel in pads):
        return []
    if opset == 19 and (is_byte or layer.kind == "avg_include"):
        return []
    data, threads = peers.operands(timer), len(timer.cpus)
    axis = -1 if layer.layout == "nspc" else 1
    arrays = {
        "v0": np.moveaxis(data.inputs[0], 1, axis),
        "y": np.moveaxis(data.outputs[0], 1, axis),
    }
    ops = ["MaxPool" if is_max else "AveragePool"]
    is_global = layer.kernel == layer.dims[2:] and not any(layer.pad + layer.end_pad)
    if layer.direction == "train":
        arrays["indices"] = np.zeros(data.outputs[0].shape, np.int64)
    elif is_global and not (is_max and is_byte):
        ops.append(f"Global{ops[0]}")

    def collect(_: None) -> None:
        if layer.direction == "train":
            data.outputs[1][...] = peers.window_indices(layer, arrays["indices"])

    tiny = {name: np.ones(1, "f4") for name in "xy"}
    with session([helper.make_node("Relu", ["x"], ["y"])], tiny, 1) as run:
        call = peers.median_time(run, 1e-3)
    sessions = {op: partial(session, pool_nodes(layer, op), arrays, threads, opset) for op in ops}
    return [
        peers.entrant(("onnxruntime", op), timer, data, sessions[op], collect, call) for op in ops
    ]
