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
def session(nodes: list[str], x: peers.Array, y: peers.Array, threads: int) -> Iterator[peers.Run]:
    """Only a session's end stops its threads spinning. Later opsets lose the tuned average."""
    type_ = x.dtype.name.replace("32", "")
    header = f"pool ({type_}{list(x.shape)} x) => ({type_}{list(y.shape)} y)"
    body = f"<float scale = {{1}}, {type_} zero = {{0}}> {{ {' '.join(nodes)} }}"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {header} {body}')
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    own = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = own.io_binding()
    binding.bind_input("x", "cpu", 0, x.dtype, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    yield lambda: own.run_with_iobinding(binding)
    own = binding = None


def pool_nodes(layer: Layer, op: str) -> list[str]:
    window = f"kernel_shape={layer.kernel},strides={layer.stride},pads={layer.pad + layer.end_pad}"
    window += f",dilations={layer.dilation}" if max(layer.dilation) > 1 else ""
    window += ",count_include_pad=1" if layer.kind == "avg_include" else ""
    nodes = [f"{op}(%s)" if op.startswith("Global") else f"{op}<{window}>(%s)"]
    # The optimizer makes one op of a quantized average, and folds those transposes that it can.
    if layer.kind != "max" and "8" in layer.type:
        nodes = ["DequantizeLinear(%s, scale, zero)", *nodes, "QuantizeLinear(%s, scale, zero)"]
    if layer.layout == "nspc":
        rank = len(layer.dims)
        first, last = [0, rank - 1, *range(1, rank - 1)], [0, *range(2, rank), 1]
        nodes = [f"Transpose<perm={first}>(%s)", *nodes, f"Transpose<perm={last}>(%s)"]
    names = ["x", *(f"v{number}" for number in range(1, len(nodes))), "y"]
    return [f"{names[number + 1]} = {node % names[number]}" for number, node in enumerate(nodes)]


def entrants(cell: Cell, timer: Timer) -> list[Entrant]:
    layer = cell.layer
    if not layer or "blocked" in layer.layout or layer.type not in ("f32", "f16", "s8", "u8"):
        return []
    is_max, pads = layer.kind == "max", layer.pad + layer.end_pad
    overhangs = any(pad >= kernel for pad, kernel in zip(pads, layer.kernel * 2, strict=True))
    if layer.direction != "fwd" or overhangs or (not is_max and max(layer.dilation) > 1):
        return []
    data, axis = peers.operands(timer), -1 if layer.layout == "nspc" else 1
    x, y = (np.moveaxis(each[0], 1, axis) for each in (data.inputs, data.outputs))
    ops = ["MaxPool" if is_max else "AveragePool"]
    if layer.kernel == layer.dims[2:] and not any(pads) and not (is_max and "8" in layer.type):
        ops.append(f"Global{ops[0]}")
    one = np.ones(1, "f4")
    with session(["y = Relu(x)"], one, one, 1) as run:
        call = peers.median_time(run, 1e-3)
    awake = {op: partial(session, pool_nodes(layer, op), x, y, len(timer.cpus)) for op in ops}
    return [peers.entrant(("onnxruntime", op), timer, data, awake[op], call) for op in ops]
