"""Small ONNX models for tests, and comparisons of their results."""

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

import tilepool.onnx

TO = onnx.TensorProto


def model(text, opset=22, **initializers):
    """From a graph in ONNX's text syntax, less its name."""
    parsed = parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> graph {text}')
    for name, elements in initializers.items():
        parsed.graph.initializer.append(numpy_helper.from_array(np.asarray(elements), name))
    return parsed


def one_node(op, inputs, opset=23, constants=(), outputs=("y",), **attributes):
    """A model and its feed. An input of None is left out; `constants` lists places."""
    names = ["" if each is None else f"in{place}" for place, each in enumerate(inputs)]
    arrays = {name: np.asarray(each) for name, each in zip(names, inputs, strict=True) if name}
    fixed = [numpy_helper.from_array(arrays.pop(names[p]), names[p]) for p in constants]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
        for name, each in arrays.items()
    ]
    results = [onnx.ValueInfoProto(name=name) for name in outputs if name]
    node = helper.make_node(op, names, outputs, **attributes)
    graph = helper.make_graph([node], op, declared, results, fixed)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), arrays


def run(op, *inputs, **options):
    """The first output of one node."""
    return tilepool.onnx.run_model(*one_node(op, inputs, **options))[0]


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def floats(*elements):
    return np.array(elements, np.float32)


def assert_same(got, wanted):
    wanted = np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    if wanted.dtype.kind not in "biu":
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
    np.testing.assert_array_equal(got, wanted)


def assert_close(got, wanted, tolerance=1e-5):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    got, wanted = got.astype(np.float64), wanted.astype(np.float64)
    np.testing.assert_allclose(got, wanted, tolerance, tolerance)
