"""ONNX Runtime, with its inputs and outputs bound in advance."""

import contextlib
from collections.abc import Iterator
from functools import partial

import numpy as np
import onnx.parser
import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]
import peers
from cells import Cell, Layer
from timer import Entrant, Timer


@contextlib.contextmanager
def session(
    nodes: list[str], arrays: dict[str, peers.Array], threads: int, opset: int = 18
) -> Iterator[peers.Run]:
    """The first array is the input. Nothing but a session's end stops its threads' spinning."""
    types = {name: each.dtype.name.replace("32", "") for name, each in arrays.items()}
    x, *outputs = (f"{types[name]}{list(each.shape)} {name}" for name, each in arrays.items())
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}]> pool ({x}) => ({", ".join(outputs)})'
        f"<float scale = {{1}}, {types['x']} zero = {{0}}> {{ {' '.join(nodes)} }}"
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    own = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = own.io_binding()
    for name, array in arrays.items():
        bind = binding.bind_input if name == "x" else binding.bind_output
        bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    yield lambda: own.run_with_iobinding(binding)
    own = binding = bind = None


def pool_nodes(layer: Layer, op: str) -> list[str]:
    window = f"kernel_shape={layer.kernel},strides={layer.stride},pads={layer.pad + layer.end_pad}"
    window += f",dilations={layer.dilation}" if max(layer.dilation) > 1 else ""
    window += ",count_include_pad=1" if layer.kind == "avg_include" else ""
    node = f"{op}(%s)" if op.startswith("Global") else f"{op}<{window}>(%s)"
    nodes = [f", indices = {node}" if layer.direction == "train" else f"= {node}"]
    # The optimizer makes one op of a quantized average, and folds those transposes that it can.
    if layer.kind != "max" and "8" in layer.type:
        nodes = ["= DequantizeLinear(%s, scale, zero)", *nodes, "= QuantizeLinear(%s, scale, zero)"]
    if layer.layout == "nspc":
        rank = len(layer.dims)
        first, last = [0, rank - 1, *range(1, rank - 1)], [0, *range(2, rank), 1]
        nodes = [f"= Transpose<perm={first}>(%s)", *nodes, f"= Transpose<perm={last}>(%s)"]
    names = ["x", *(f"v{number}" for number in range(1, len(nodes))), "y"]
    return [f"{names[number + 1]} {node % names[number]}" for number, node in enumerate(nodes)]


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
    x, y = (np.moveaxis(each[0], 1, axis) for each in (data.inputs, data.outputs))
    arrays = {"x": x, "y": y}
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
    with session(["y = Relu(x)"], tiny, 1) as run:
        call = peers.median_time(run, 1e-3)
    awake = {op: partial(session, pool_nodes(layer, op), arrays, threads, opset) for op in ops}
    return [peers.entrant(("onnxruntime", op), timer, data, awake[op], collect, call) for op in ops]
