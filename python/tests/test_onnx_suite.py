"""ONNX's own backend suite."""

import itertools
import re
import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx_models import TO, assert_close
from onnx_suite import cases

import tilepool
import tilepool.onnx

ALL = [
    case
    for kind in ("node", "pytorch-converted", "pytorch-operator", "simple")
    for case in cases(kind)
]
POOLS = {
    "AveragePool",
    "GlobalAveragePool",
    "GlobalLpPool",
    "GlobalMaxPool",
    "LpPool",
    "MaxPool",
    "MaxUnpool",
}
POOLING = {case.name: case for case in cases("node") if case.ops & POOLS}
TAKEN = [case for case in ALL if case.ops <= tilepool.onnx.SUPPORTED_OPS]
# These expect of LogSoftmax's expansion an accuracy that only the op itself can have.
UNREACHABLE = {c.name: c for c in TAKEN if re.search("small_log_probability_float(16|32)", c.name)}
OTHERS = [case for case in TAKEN if case.name not in POOLING | UNREACHABLE]

UNPOOL_TO_SHAPE = "test_maxunpool_export_with_output_shape"
OVERHANG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
FOUR_SPATIAL_AXES = "test_maxunpool_export_4d"


def unpooled(values, indices, shape):
    result = np.zeros(shape, values.dtype)
    result.flat[indices] = values
    return result


def averaged_without_overhang(x):
    """Five taps two apart, every three cells, with no pads."""
    result = np.empty((1, 1, 9, 9, 9), x.dtype)
    for place in itertools.product(range(9), repeat=3):
        result[0, 0][place] = x[0, 0][tuple(slice(3 * o, 3 * o + 9, 2) for o in place)].mean()
    return result


RIGHT_VALUES = {UNPOOL_TO_SHAPE: unpooled, OVERHANG: averaged_without_overhang}


def expected_failure(case):
    """Each of RIGHT_VALUES is wrong in some releases of onnx, and must pass in the others."""
    if case.name == FOUR_SPATIAL_AXES:
        return pytest.mark.xfail(strict=True, raises=tilepool.UnsupportedError, reason="6 axes")
    if case.name in RIGHT_VALUES:
        [(inputs, [expected])] = case.data_sets()
        if not np.allclose(expected, RIGHT_VALUES[case.name](*inputs), atol=1e-6):
            return pytest.mark.xfail(strict=True, raises=AssertionError, reason="a wrong case")
    return ()


@pytest.mark.parametrize(
    "case", [pytest.param(c, id=name, marks=expected_failure(c)) for name, c in POOLING.items()]
)
def test_pooling_case(case):
    case.check()


@pytest.mark.parametrize("name", RIGHT_VALUES)
def test_disputed_case_gives_the_right_value(name):
    [(inputs, _)] = POOLING[name].data_sets()
    [got] = tilepool.onnx.run_model(POOLING[name].model, inputs)
    assert_close(got, RIGHT_VALUES[name](*inputs), 1e-6)


def test_the_suite_was_found():
    assert len(POOLING) >= 53
    assert set().union(*(case.ops for case in POOLING.values())) >= POOLS - {"GlobalLpPool"}


def types_in(graph):
    tensors = [*graph.initializer]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.name == "to":
                yield attribute.i
            elif attribute.name == "value":
                tensors.append(attribute.t)
    yield from (tensor.data_type for tensor in tensors)
    yield from (each.type.tensor_type.elem_type for each in (*graph.input, *graph.output))


def reasons_to_refuse(case):
    """Words for what the case holds and tilepool lacks, found without the backend."""
    graph = case.model.graph
    usable = {TO.FLOAT, TO.DOUBLE, TO.FLOAT16, TO.BFLOAT16, TO.FLOAT8E4M3FN, TO.FLOAT8E5M2, TO.BOOL}
    usable |= {getattr(TO, f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)}
    reasons = [f"type {TO.DataType.Name(each).lower()} " for each in {*types_in(graph)} - usable]
    reasons += {each.type.WhichOneof("value") for each in graph.input} - {"tensor_type"}
    settings = {a.name: helper.get_attribute_value(a) for n in graph.node for a in n.attribute}
    if settings.get("training_mode"):
        reasons.append("training mode")
    if case.ops == {"ScatterND"} and "reduction" in settings:
        reasons.append("reduction")
    if case.ops & {"Exp", "Gelu"} and TO.DOUBLE in types_in(graph):
        reasons.append("type double ")
    if case.ops == {"Mod"} and "float" in case.name:
        reasons += ["type float", "type double"]
    if case.ops == {"Conv"} and graph.input[1].type.tensor_type.shape.dim[1].dim_value > 1:
        reasons.append("depthwise")
    if "Transpose" in case.ops and re.search("Shuffle|permute2|tospace|todepth", case.name):
        reasons.append("6 axes")
    if case.ops == {"Pow"}:
        base, exponent = case.data_sets()[0][0]
        reasons += ["exponent"] * (exponent.size > 1) + ["type int"] * (base.dtype.kind == "i")
    return reasons


def refusal(case):
    try:
        case.check()
    except tilepool.UnsupportedError as error:
        return str(error)
    return None


@pytest.mark.parametrize("case", OTHERS, ids=lambda case: case.name)
def test_other_case_passes_or_is_refused_by_name(case):
    if message := refusal(case):
        assert any(reason in message for reason in reasons_to_refuse(case)), message


@pytest.mark.parametrize("case", UNREACHABLE.values(), ids=lambda case: case.name)
def test_unreachable_case_gives_what_the_reference_evaluator_does(case):
    [([x], [expected])] = case.data_sets()
    [wanted] = ReferenceEvaluator(case.model).run(None, {case.model.graph.input[0].name: x})
    assert not np.allclose(wanted, expected, case.source.rtol, case.source.atol)
    assert_close(tilepool.onnx.run_model(case.model, x)[0], wanted, 1e-6)


def test_how_many_other_node_cases_pass():
    passed = [case for case in OTHERS if case.source.kind == "node" and not refusal(case)]
    release = tuple(map(int, onnx.__version__.split(".")[:2]))
    assert len(passed) >= (689 if release >= (1, 24) else 657 if release >= (1, 22) else 641)
    assert set().union(*(case.ops for case in passed)) == tilepool.onnx.SUPPORTED_OPS - POOLS


def test_every_case_with_another_op_is_refused_by_its_name():
    foreign = [case for case in ALL if case.ops - tilepool.onnx.SUPPORTED_OPS]
    assert len(foreign) > 800
    for case in foreign:
        with pytest.raises(tilepool.UnsupportedError) as refused:
            tilepool.onnx.prepare(case.model)
        assert all(op in str(refused.value) for op in case.ops - tilepool.onnx.SUPPORTED_OPS)


def test_the_standard_runner_drives_the_module():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        runner = onnx.backend.test.BackendTest(tilepool.onnx, __name__)
    runner.include(r"^test_(maxpool|lppool|globalaveragepool)")
    tests, result = list(runner.test_suite), unittest.TestResult()
    unittest.TestSuite(tests).run(result)
    assert result.errors + result.failures == []
    ran = {test.id() for test in tests} - {test.id() for test, _ in result.skipped}
    assert len(ran) >= 28
    assert all(name.endswith("_cpu") for name in ran)
