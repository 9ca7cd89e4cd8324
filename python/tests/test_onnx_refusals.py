"""What the backend lacks, and what is malformed, is refused with its name."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import TO, floats, model, normal, one_node, run

import tilepool.onnx
from tilepool import InvalidArgumentError, UnsupportedError

X, ONE, THREE = normal(2, 3, 4), np.float32(1), floats(1, 1, 1)
NORMALIZED = [X, THREE, THREE, THREE, THREE]
WINDOW = {"kernel_shape": [2]}

LACKING = [
    ("Softmax", [X], {}, "Softmax"),
    ("Relu", [X], {"domain": "com.example"}, "com.example.Relu"),
    ("Relu", [X], {"opset": 999}, "opset 999"),
    ("Tanh", [X.astype(np.float64)], {}, "Tanh.*type double"),
    ("LpPool", [X.astype(np.float64)], {"p": 3, **WINDOW}, "p of 3.*double"),
    ("Conv", [X, normal(3, 3, 1)], {}, "Conv that mixes 3 channels"),
    ("Cast", [X], {"to": TO.STRING}, "Cast.*type string"),
    ("Gelu", [X], {"approximate": "fast"}, "approximate fast"),
    ("MaxPool", [X], {"auto_pad": "SAME", **WINDOW}, "auto_pad SAME"),
    ("MaxPool", [X], {"storage_order": 2, **WINDOW}, "storage_order 2"),
    ("MaxPool", [X], {"kernel_shape": [1] * 4}, "kernel_shape of 4 axes"),
    ("LpPool", [X], {"p": 0, **WINDOW}, "p of 0"),
    ("Pow", [X, X], {}, "exponent of shape"),
    ("Pad", [X, [0] * 6], {"mode": "mirror"}, "mode mirror"),
    ("BatchNormalization", NORMALIZED, {"training_mode": 1}, "training"),
    ("BatchNormalization", NORMALIZED, {"opset": 6}, "training"),
    ("BatchNormalization", NORMALIZED, {"opset": 9, "outputs": list("yabcd")}, "training"),
    ("Mod", [X, X], {"fmod": 1}, "Mod.*type float"),
    ("QuantizeLinear", [X, ONE], {"precision": TO.DOUBLE}, "double.*precision"),
    ("QuantizeLinear", [X, ONE], {"output_dtype": TO.INT4}, "type int4"),
    ("Constant", [], {"value_string": "text"}, "value_string"),
    ("Relu", [normal(1, 1, 1, 1, 1, 2)], {}, "6 axes"),
]


@pytest.mark.parametrize(("op", "inputs", "options", "words"), LACKING)
def test_prepare_refuses_without_knowing_the_batch(op, inputs, options, words):
    proto, _ = one_node(op, inputs, **options)
    for declared in proto.graph.input[:1]:
        declared.type.tensor_type.shape.dim[0].dim_param = "N"
    with pytest.raises(UnsupportedError, match=words):
        tilepool.onnx.prepare(proto)
    assert not tilepool.onnx.is_compatible(proto)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(float[N] x) => (float[N] y) { a = Sin(x) b = Relu(a) y = Cos(b) }", "Cos, Sin$"),
        ("(float[N] x, float p) => (float[N] y) { q = Neg(p) y = Pow(x, q) }", "computed Y"),
        ("(seq(float[N]) x) => (seq(float[N]) y) { y = Identity(x) }", "sequence"),
        (f"(float[{2**62}, 4] x) => (float[?, 4] y) {{ y = Relu(x) }}", "'x'.*too large"),
    ],
)
def test_prepare_refuses_a_model(text, words):
    with pytest.raises(UnsupportedError, match=words):
        tilepool.onnx.prepare(model(text))


@pytest.mark.parametrize(
    ("op", "inputs", "options", "words"),
    [
        ("Expand", [X, [2, 1, 1, 1, 1, 1]], {}, "6 axes"),
        ("ConstantOfShape", [[2**40, 2**40]], {}, "too large"),
        ("Range", [0, 2**62, 1], {}, "too large"),
        ("Tile", [X, [1, 1, 2**62]], {}, "too large"),
        ("Expand", [X, [2**63 - 1, 1, 1, 1]], {}, "too large"),
        ("Reshape", [X[:0], [0, 2**62, 2**62]], {}, "too large"),
        ("Unsqueeze", [X, range(70)], {}, "73 axes"),
        ("Gather", [X, [0] * 300], {}, "300 ranges"),
        ("Relu", [X[..., :0]], {}, "empty"),
        ("Pow", [X, np.int64(2**24 + 1)], {}, "exponent 16777217"),
        ("MaxUnpool", [X[..., :1], np.zeros((2, 3, 1), np.int64)], WINDOW, "another channel"),
        ("MaxUnpool", [X, np.zeros(X.shape, np.int64), [1, 1, 24]], WINDOW, "output_shape"),
    ],
)
def test_run_refuses_what_only_it_can_see(op, inputs, options, words):
    proto, arrays = one_node(op, inputs, **options)
    prepared = tilepool.onnx.prepare(proto)
    with pytest.raises(UnsupportedError, match=f"{op}.*{words}"):
        prepared.run(arrays)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "words"),
    [
        ("Add", [X, X.astype(np.float16)], {}, "B is float16, but must be float"),
        ("Add", [X, THREE], {}, "broadcast"),
        ("Sqrt", [np.int32(4)], {}, "does not allow int32"),
        ("Relu", [X], {"slope": 1.0}, "slope"),
        ("Gelu", [X], {"opset": 13}, "Gelu"),
        ("MaxPool", [X], {}, "kernel_shape"),
        ("MaxPool", [X], {"kernel_shape": [2, 2, 2]}, "kernel"),
        ("GlobalMaxPool", [X[0]], {}, "spatial axis"),
        ("Slice", [X, [0], [4], [2], [0]], {}, "step other than 0"),
        ("Gather", [X, [2]], {}, "outside axis 0"),
        ("Reshape", [X, [5, -1]], {}, "cannot become"),
        ("Reshape", [X, [-1, -1, 24]], {}, "cannot become"),
        ("Flatten", [X], {"axis": 4}, "axis 4"),
        ("Squeeze", [X, [1]], {}, "size 1"),
        ("Unsqueeze", [X, [1, -4]], {}, "once"),
        ("Transpose", [X], {"perm": [0, 1, 1]}, "perm"),
        ("Expand", [X, [5]], {}, "broadcast"),
        ("Tile", [X, [1, -1, 1]], {}, "negative"),
        ("ConstantOfShape", [[-1]], {}, "negative"),
        ("Range", [0, 5, 0], {}, "no range"),
        ("Range", [0.0, 1e300, 1e-300], {}, "no range"),
        ("Pad", [X, [1, 1]], {}, "6 entries"),
        ("Pad", [X, [-2, 0, 0, -1, 0, 0]], {}, "more than all"),
        ("Pad", [X, [-2, 0, 0, 1, 0, 0]], {"mode": "edge"}, "no elements"),
        ("ReduceSum", [X, [3]], {}, "axis 3"),
        ("ArgMax", [X[:0]], {}, "empty"),
        ("Conv", [X, normal(3, 1, 2)], {}, "group 1"),
        ("Conv", [X, normal(3, 1, 2), floats(1)], {"group": 3}, "B of"),
        ("ScatterND", [X, [[0]], X], {}, "updates"),
        ("ScatterND", [X[:0], [[0]], X[:1]], {}, "outside"),
        ("QuantizeLinear", [X, X], {"block_size": 2}, "block_size 2"),
        ("MaxPool", [X], {"strides": [0], **WINDOW}, "strides"),
        ("MaxPool", [X], {"pads": [0, -1], **WINDOW}, "pads"),
        ("MaxPool", [X], {"pads": [1, 1], "auto_pad": "VALID", **WINDOW}, "pads"),
        ("MaxUnpool", [X[:1, :1], [[[0, 1, 2, 5]]]], WINDOW, "outside the output"),
        ("MaxUnpool", [X[:1, :1], [[[0, 1, 2, -1]]]], WINDOW, "outside the output"),
        ("Clip", [X, THREE], {}, "scalar"),
        ("PRelu", [THREE, normal(2, 3)], {}, "slope"),
        ("Concat", [X, X[:1]], {"axis": 1}, "differ"),
        ("Slice", [X, [0, 0], [1, 1], [1, -2]], {}, "axes"),
        ("QuantizeLinear", [X, THREE], {"axis": 2}, "axis 2"),
        ("QuantizeLinear", [X, ONE, np.uint8(0)], {"output_dtype": TO.INT8}, "output_dtype"),
        ("BatchNormalization", [X[:, :1], *NORMALIZED[1:]], {}, "parameter of shape"),
    ],
)
def test_malformed_nodes(op, inputs, options, words):
    with pytest.raises(InvalidArgumentError, match=f"(?s)^{op} .*{words}"):
        run(op, *inputs, **options)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(float[2] x) => (float[2] y) { y = Relu(z) }", "'z' is no input"),
        ("(float[2] x) => (float[2] y) { z = Relu(x) }", "'y' is no input"),
        ("(float[2] x) => (float[2] y) { y = Relu(x) y = Neg(x) }", "defined twice"),
        ("(float[2] x) => (int32[2] y) { y = Relu(x) }", "declared as int32"),
        ("(float[2] x) => (float[3] y) { y = Relu(x) }", r"'y' has shape \(2,\).*as \(3,\)"),
        ("(float[2] x) => (float[N, 2] y) { y = Identity(x) }", "output 'y' has shape"),
        ("() => (float[3] y) { y = Constant<value_floats = [1.0]>() }", "output 'y' has shape"),
        ("(float[2] x) => (float[2] y) <float[1] z> { z = Abs(x) y = Neg(z) }", "'z' has shape"),
        ("(float[2] x) => (float[2] y) <int8[2] z> { z = Abs(x) y = Neg(z) }", "declared as int8"),
    ],
)
def test_malformed_graphs(text, words):
    with pytest.raises(InvalidArgumentError, match=words):
        tilepool.onnx.prepare(model(text))


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([X, X], "2 arrays"),
        ({}, "'x' is missing"),
        ({"x": X, "z": X}, "no input 'z'"),
        (X.astype(np.float64), "float64, not float32"),
        (X.astype(">f4"), "not float32"),
        (X[0], "has shape"),
        (X[:, :2], "has shape"),
    ],
)
def test_wrong_inputs(inputs, words):
    prepared = tilepool.onnx.prepare(model("(float[N, 3, W] x) => (float[N, 3, W] y) {y = Abs(x)}"))
    with pytest.raises(InvalidArgumentError, match=words):
        prepared.run(inputs)


def test_a_result_that_contradicts_its_dims_only_for_some_inputs():
    text = "(float[N, 1, W] x) => (float[N, 1, 3] y) { y = MaxPool<kernel_shape = [2]>(x) }"
    prepared = tilepool.onnx.prepare(model(text))
    assert prepared.run(normal(2, 1, 4))[0].shape == (2, 1, 3)
    for _ in range(2):
        with pytest.raises(InvalidArgumentError, match=r"\(2, 1, 4\).*as \(None, 1, 3\)"):
            prepared.run(normal(2, 1, 5))


@pytest.mark.parametrize(("opset", "kernel"), [(22, 1), (20, 2)])
def test_ceil_mode_excuses_only_sizes_that_onnx_may_infer_wrongly(opset, kernel):
    pool = f"MaxPool<kernel_shape = [{kernel}], strides = [2], ceil_mode = 1>"
    text = f"(float[2, 3, 4] x) => (float[2, 3, 3] y) {{ y = {pool}(x) }}"
    with pytest.raises(InvalidArgumentError, match="declared"):
        tilepool.onnx.prepare(model(text, opset))


def test_broadcasting_may_not_move_an_empty_axis_past_c():
    with pytest.raises(UnsupportedError, match=r"Add.*\(1, 2, 0, 4\).*empty"):
        run("Add", X[:, :0], normal(1, 1, 1, 4))


def test_a_constant_that_no_memory_holds_names_its_node():
    with pytest.raises(tilepool.OutOfMemoryError, match="^ConstantOfShape.*allocate"):
        run("ConstantOfShape", [2**48])


def test_devices_and_other_arguments():
    proto, _ = one_node("Relu", [X])
    assert tilepool.onnx.supports_device("CPU")
    assert tilepool.onnx.is_compatible(proto)
    assert not tilepool.onnx.supports_device("CUDA")
    assert not tilepool.onnx.is_compatible(proto, "CUDA:1")
    with pytest.raises(UnsupportedError, match="CUDA"):
        tilepool.onnx.prepare(proto, "CUDA")
    with pytest.raises(TypeError, match="onnx.load"):
        tilepool.onnx.prepare("model.onnx")
    with pytest.raises(TypeError, match="masked"):
        tilepool.onnx.run_model(proto, np.ma.masked_less(X, 0))
    values = onnx.numpy_helper.from_array(floats(1), "w")
    places = onnx.numpy_helper.from_array(np.array([0]))
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2]))
    with pytest.raises(UnsupportedError, match="sparse initializer 'w'"):
        tilepool.onnx.prepare(proto)
