"""Seeded random models, against onnx's reference evaluator. Small integers keep floats exact."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import assert_same

import tilepool.onnx

SEEDS = 2 * int(os.environ.get("TILEPOOL_TEST_SCALE", "100"))
TYPES = [np.float32, np.float32, np.float64, np.int32, np.int64]


class Drawing:
    """Each node is evaluated as it is added, so that the next can suit its result."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        shape = self.random.integers(1, 8, self.pick(1, 2, 3, 4, 4, 4, 5))
        x = self.elements(shape, self.pick(*TYPES))
        order = self.random.permutation(x.ndim) if self.pick(0, 1) else np.arange(x.ndim)
        self.arrays = {"x": x.transpose(order)}
        self.nodes, self.constants, self.results = [], [], ["x"]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def elements(self, shape, dtype):
        return self.random.integers(-4, 5, shape).astype(dtype)

    def some_axes(self, x):
        return self.random.permutation(x.ndim)[: self.random.integers(1, x.ndim + 1)]

    def name(self, given):
        if isinstance(given, str):
            return given
        name = f"c{len(self.constants)}"
        self.arrays[name] = np.asarray(given)
        self.constants.append(numpy_helper.from_array(self.arrays[name], name))
        return name

    def add(self, op, *inputs, **attributes):
        names, result = [*map(self.name, inputs)], f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [result], **attributes))
        feed = {name: self.arrays[name] for name in names}
        [made] = ReferenceEvaluator(self.nodes[-1]).run(None, feed)
        self.arrays[result] = np.asarray(made)
        return result

    def model(self, outputs):
        x = self.arrays["x"]
        code = helper.np_dtype_to_tensor_dtype(x.dtype)
        inputs = [helper.make_tensor_value_info("x", code, [None] * x.ndim)]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "drawn", inputs, results, self.constants)
        return helper.make_model(graph)


def transpose(d, name, x):
    return d.add("Transpose", name, perm=d.random.permutation(x.ndim).tolist())


def reshape(d, name, x):
    if d.pick(0, 1) and x.ndim < 5:
        return d.add("Unsqueeze", name, [d.random.integers(x.ndim + 1)])
    if d.pick(0, 1):
        return d.add("Flatten", name, axis=int(d.random.integers(x.ndim + 1)))
    backward = d.add("Slice", d.add("Shape", name), [-1], [-9], [0], [-1])
    return d.add("Reshape", name, backward)


def pad(d, name, x):
    axes, mode = d.some_axes(x), d.pick("constant", "edge", "reflect", "wrap")
    pads = d.random.integers(0, 3, 2 * len(axes))
    return d.add("Pad", name, pads, d.elements((), x.dtype), axes, mode=mode)


def cut(d, name, x):
    axis = d.some_axes(x)[0]
    size = x.shape[axis]
    if d.pick(0, 1):
        places = d.random.integers(-size, size, d.pick((), 1, 3))
        return d.add("Gather", name, places, axis=int(axis))
    step = d.pick(1, 1, 2, 3, -1, -2)
    return d.add("Slice", name, [d.random.integers(size)], [step * 10**6], [axis], [step])


def reduce(d, name, x):
    op, keepdims = (
        d.pick("ReduceMax", "ReduceMin", "ReduceSum", "ArgMax", "ArgMin"),
        d.pick(0, 1, 1),
    )
    if op.startswith("Arg"):
        return d.add(op, name, axis=int(d.some_axes(x)[0]), keepdims=keepdims)
    return d.add(op, name, d.some_axes(x), keepdims=keepdims)


def window(d, name, x):
    if x.ndim < 3 or x.dtype.kind != "f":
        return transpose(d, name, x)
    kernel = [int(d.random.integers(1, min(size, 3) + 1)) for size in x.shape[2:]]
    options = {"kernel_shape": kernel, "strides": [d.pick(1, 2) for _ in kernel]}
    if d.pick(0, 1):
        return d.add("MaxPool", name, **options)
    weights = d.elements((x.shape[1] * d.pick(1, 1, 2), 1, *kernel), x.dtype)
    pads = d.random.integers(0, 2, 2 * len(kernel)).tolist()
    return d.add("Conv", name, weights, group=x.shape[1], pads=pads, **options)


def broadcasts(a, b):
    return all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False))


def combine(d, name, x):
    others = [
        each
        for each in d.results
        if d.arrays[each].dtype == x.dtype and broadcasts(d.arrays[each].shape, x.shape)
    ]
    shape = [d.pick(1, size) for size in x.shape[d.random.integers(x.ndim + 1) :]]
    other = d.name(d.pick(*others, d.elements(shape, x.dtype)))
    if d.pick(0, 0, 1):
        mask = d.add("Xor", d.add("Less", name, other), d.elements(shape, bool))
        return d.add("Where", d.add("Not", mask), name, other)
    return d.add(d.pick("Add", "Sub", "Mul", "Max", "Min"), name, other)


def convert(d, name, x):
    if d.pick(0, 1):
        return d.add(d.pick("Sign", "Abs", "Neg", "Relu"), name)
    return d.add("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(d.pick(*TYPES))))


def repeat(d, name, x):
    if d.pick(0, 1):
        return d.add("Concat", name, d.add("Neg", name), axis=int(d.some_axes(x)[0]))
    return d.add("Expand", name, [d.pick(1, 3) if size == 1 else 1 for size in x.shape])


STEPS = [transpose, reshape, pad, cut, reduce, window, window, combine, combine, convert, repeat]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_model(seed):
    d = Drawing(seed)
    for _ in range(d.random.integers(2, 9)):
        name = d.pick(*d.results[-1:] * 4, *d.results)
        x = d.arrays[name]
        made = d.pick(*STEPS)(d, name, x) if x.ndim else combine(d, name, x)
        y = d.arrays[made]
        if y.size < 20000 and np.abs(y).max() < 2**9:
            d.results.append(made)
    outputs = sorted({d.results[-1], d.pick(*d.results), d.pick(*d.results)})
    got = tilepool.onnx.run_model(d.model(outputs), d.arrays["x"])
    for name in outputs:
        assert_same(got[name], d.arrays[name])
