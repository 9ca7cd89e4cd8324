"""Estimates, in cycles of one core of a typical machine. They decide speed, and never a value."""

import math

import torch
from torch import Tensor
from torch.fx import Node

from .sizes import hint
from .steps import Step, Steps

aten = torch.ops.aten

_CALL = 200_000  # of the op, from Inductor's Python
_ONEDNN_CALL = 100_000
_PORT = 10_000  # to allocate and pass one more tensor
_READ, _WRITE = 0.12, 0.25  # for each byte

_MAP, _DIVISION, _TRANSCENDENTAL = 0.08, 0.4, 1.5
_DIVISIONS = {"div", "reciprocal", "rsqrt", "sqrt"}
_TRANSCENDENTALS = {"exp", "log", "sigmoid", "tanh"}

_FILLS_VECTORS = 8  # the channels from which oneDNN's depthwise kernels are as fast as ours
_MAX_UNROLLED_TAPS = 25  # past which Inductor calls ATen's scalar pools


def _elements(node: Node) -> int:
    return math.prod(map(hint, node.meta["val"].shape))


def is_indices(step: Step) -> bool:
    return step.rule.kind == "pool" and not step.dtype.is_floating_point


def _bytes(steps: Steps, node: Node) -> int:
    """Indices that only a backward pool reads take a byte each."""
    is_narrow = node in steps and is_indices(steps[node])
    return _elements(node) * (1 if is_narrow else int(node.meta["val"].itemsize))


def read(steps: Steps, node: Node) -> float:
    return _READ * _bytes(steps, node)


def write(steps: Steps, node: Node) -> float:
    return _PORT + _WRITE * _bytes(steps, node)


def _kernel(step: Step) -> list[int]:
    """The window's taps along each axis. An adaptive pool gives none."""
    if step.weights:
        return [*map(hint, step.weights[0].meta["val"].shape[2:])]
    kernel = [*map(hint, step.arguments.get("kernel_size", []))]
    return kernel * (3 if "3d" in step.rule.name else 2) if len(kernel) == 1 else kernel


def compute(steps: Steps, node: Node) -> float:
    """The cost of a step in a plan, with its operands in the cache."""
    step = steps[node]
    elements = max(map(_elements, [node, *step.operands]))
    match step.rule.kind:
        case "map":
            name = step.rule.name.split(".")[1]
            if name in _TRANSCENDENTALS or step.arguments.get("exponent", 2) not in (1, 2, 3):
                return elements * _TRANSCENDENTAL
            return elements * (_DIVISION if name in _DIVISIONS else _MAP)
        case "convolution":
            return elements * 0.3 + _elements(node) * 0.08 * math.prod(_kernel(step))
        case "pool" | "pool_backward":
            return elements * (0.3 + 0.08 * sum(_kernel(step)))
    return elements * 0.3


def _has_vector_pixels(node: Node, layout_opt: bool) -> bool:
    """Whether Inductor's loops go along the channels, which is where its windows are fast."""
    tensor: Tensor = node.meta["val"]
    if tensor.ndim < 3 or hint(tensor.shape[1]) < _FILLS_VECTORS:
        return False
    return (layout_opt and tensor.ndim == 4) or hint(tensor.stride(1)) == 1


def _pad_gain(steps: Steps, node: Node, layout_opt: bool) -> float:
    if node.target is aten.slice_scatter.default and steps.base(steps[node].operands[0]):
        return -write(steps, node) - read(steps, node)  # Inductor may write the slice in place
    if _has_vector_pixels(node, layout_opt):
        return 0
    # It masks vectors for a constant, but gathers any other border, and is slow on bools.
    is_masked = node.target in (aten.slice_scatter.default, aten.constant_pad_nd.default)
    return 0 if is_masked and steps[node].dtype != torch.bool else _elements(node) * 1.5


def _convolution_gain(step: Step, node: Node, layout_opt: bool) -> float:
    """oneDNN is fast only with one filter for each of many channels, which lie last."""
    filters = hint(step.weights[0].meta["val"].shape[0])
    if filters < _FILLS_VECTORS or filters != hint(step.arguments["groups"]):
        return _ONEDNN_CALL + _elements(node) * (8 + 0.2 * math.prod(_kernel(step)))
    return 0 if _has_vector_pixels(node, layout_opt) else _elements(node) * 3


def _pool_gain(step: Step, node: Node, layout_opt: bool) -> float:
    windows, cells = sorted(map(_elements, [node, step.operands[0]]))
    is_vector, is_backward = _has_vector_pixels(node, layout_opt), step.rule.kind == "pool_backward"
    if not _kernel(step):
        return 0 if is_vector else cells
    taps = math.prod(_kernel(step))
    if taps > _MAX_UNROLLED_TAPS:
        each_tap = 0.3
    elif is_vector and is_backward:
        each_tap = 0.7 if windows * taps > cells else 0
    elif is_vector:
        each_tap = 0.3 if is_indices(step) else 0
    else:
        is_scalar = is_backward or "max" in step.rule.name or any(step.arguments["padding"])
        each_tap = 1 if is_scalar else 0.15
    return windows * taps * each_tap


def _gain(steps: Steps, node: Node, layout_opt: bool) -> float:
    """How much longer Inductor takes than a plan. Elementwise work costs both the same."""
    match steps[node].rule.kind:
        case "pad":
            return _pad_gain(steps, node, layout_opt)
        case "convolution":
            return _convolution_gain(steps[node], node, layout_opt)
        case "pool" | "pool_backward":
            return _pool_gain(steps[node], node, layout_opt)
    return 0


def has_windows(steps: Steps, nodes: list[Node]) -> bool:
    return any(
        steps[node].rule.kind not in ("view", "map", "reduction", "concat") for node in nodes
    )


def _fuses_in_inductor(node: Node) -> bool:
    tags = getattr(node.target, "tags", ())
    return torch.Tag.pointwise in tags or "var_mean" in str(node.target)


def is_dense_convolution(steps: Steps, node: Node) -> bool:
    return node.target is aten.convolution.default and node not in steps


def net_gain(
    steps: Steps, members: list[Node], inputs: list[Node], outputs: list[Node], layout_opt: bool
) -> float:
    """The cycles that a plan saves over Inductor.

    At a port, a plan separates ops that Inductor would have fused. With `layout_opt`, Inductor
    keeps images channels-last for the graph's convolutions, and an output must be converted back.
    """
    gain = sum(_gain(steps, node, layout_opt) for node in members)
    gain -= _CALL + _PORT * len(inputs + outputs)
    for node in inputs:
        if _fuses_in_inductor(node):
            gain -= write(steps, node) + read(steps, node)
    for node in outputs:
        if any(user not in members and _fuses_in_inductor(user) for user in node.users):
            gain -= write(steps, node) + read(steps, node)
        if layout_opt and node.meta["val"].ndim == 4 and hint(node.meta["val"].stride(1)) != 1:
            gain -= 2 * (write(steps, node) + read(steps, node))
    return gain
