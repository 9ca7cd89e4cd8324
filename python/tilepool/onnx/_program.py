"""A model as a list of steps: checked, typed, and with its constants folded."""

from collections.abc import Collection

import onnx
from onnx import defs

from .._device import Device
from .._errors import InvalidArgumentError, UnsupportedError
from ._declarations import declared_dims
from ._dtypes import S64, dtype_of, elements_of, name_of
from ._executable import Declaration, Step
from ._node import Node, Symbol, blaming, same
from ._operands import Known, Operand, check_rank, check_size
from ._operators import OPERATORS

_DEFAULT_DOMAIN = ("", "ai.onnx")


def _refuse_missing_ops(graph: onnx.GraphProto) -> None:
    missing = {
        node.op_type if node.domain in _DEFAULT_DOMAIN else f"{node.domain}.{node.op_type}"
        for node in graph.node
        if node.domain not in _DEFAULT_DOMAIN or node.op_type not in OPERATORS
    }
    if missing:
        raise UnsupportedError(f"these ops are not supported: {', '.join(sorted(missing))}")


def _opset(model: onnx.ModelProto) -> int:
    versions = [each.version for each in model.opset_import if each.domain in _DEFAULT_DOMAIN]
    if not versions and model.ir_version >= 3:
        raise InvalidArgumentError("the model imports no opset of the default domain")
    opset: int = max(versions, default=1)
    if opset > defs.onnx_opset_version():
        raise UnsupportedError(f"opset {opset} is newer than onnx {onnx.__version__} defines")
    return opset


def _input(declared: onnx.ValueInfoProto) -> Symbol:
    kind = declared.type.WhichOneof("value")
    if kind != "tensor_type":
        raise UnsupportedError(f"{kind or 'an undeclared type'} is not supported")
    dims = declared_dims(declared)
    check_rank(len(dims or ()))
    check_size(tuple(dim or 1 for dim in dims or ()))
    dtype, name = dtype_of(declared.type.tensor_type.elem_type), declared.name
    return Symbol(dtype, dims, input_name=name, sources=frozenset({name}))


def _constant(known: Operand) -> Symbol:
    assert isinstance(known, Known)
    return Symbol(known.dtype, known.shape, known)


def _is_like_a_shape(symbol: Symbol) -> bool:
    return symbol.dtype == S64 and symbol.dims is not None and len(symbol.dims) <= 1


class Program:
    """`fed` names the inputs that runs give; the others take their initializers."""

    def __init__(self, model: onnx.ModelProto, fed: Collection[str], device: Device | None) -> None:
        graph = model.graph
        _refuse_missing_ops(graph)
        if graph.sparse_initializer:
            name = graph.sparse_initializer[0].values.name
            raise UnsupportedError(f"sparse initializer {name!r} is not supported")
        self._opset, self._device = _opset(model), device
        self._symbols: dict[str, Symbol] = {}
        self._misinferred: set[str] = set()  # the results whose declared sizes may be wrong
        self.inputs: dict[str, Symbol] = {}
        self.parameters: set[str] = set()  # the inputs whose elements a plan is compiled for
        self.steps: list[Step] = []
        for tensor in graph.initializer:
            with blaming(f"initializer {tensor.name!r}"):
                self._symbols[tensor.name] = _constant(Known(elements_of(tensor)))
        for declared in graph.input:
            if declared.name in fed:
                with blaming(f"input {declared.name!r}"):
                    self.inputs[declared.name] = _input(declared)
        self._symbols |= self.inputs
        for number, proto in enumerate(graph.node):
            self._add(proto, f"{proto.op_type} (node {proto.name or number})")
        self.outputs = [self._find(declared.name) for declared in graph.output]
        results = {name for proto in graph.node for name in proto.output if name in self._symbols}
        self.declarations = [
            *(
                self._declaration("value", each)
                for each in graph.value_info
                if each.name in results
            ),
            *(self._declaration("output", each) for each in graph.output),
        ]

    def _find(self, name: str) -> Symbol:
        if name not in self._symbols:
            raise InvalidArgumentError(f"{name!r} is no input, initializer or earlier result")
        return self._symbols[name]

    def _declaration(self, role: str, declared: onnx.ValueInfoProto) -> Declaration:
        """The type is checked now, and the dims when a plan is made."""
        label = f"{role} {declared.name!r}"
        symbol, element_type = self._find(declared.name), declared.type.tensor_type.elem_type
        if element_type and dtype_of(element_type) != symbol.dtype:
            raise InvalidArgumentError(
                f"{label} is {name_of(symbol.dtype)}, "
                f"but is declared as {name_of(dtype_of(element_type))}"
            )
        dims = declared_dims(declared)
        if dims and declared.name in self._misinferred:
            dims = (None,) * len(dims)
        return Declaration(label, symbol, dims)

    def _add(self, proto: onnx.NodeProto, label: str) -> None:
        with blaming(label):
            given = [self._find(name) if name else None for name in proto.input]
            node = Node(proto, label, self._opset, given)
            lowering = OPERATORS[proto.op_type](node)
            for place in lowering.parameters:
                self._add_parameter(node, place)
        if lowering.is_misinferred or self._misinferred.intersection(proto.input):
            self._misinferred.update(filter(None, proto.output))
        inputs = node.inputs[: lowering.arity]
        read = [each.sources for each in inputs if each and lowering.reads_elements]
        outputs = [Symbol(dtype, sources=frozenset().union(*read)) for dtype in lowering.dtypes]
        step = Step(label, lowering, inputs, outputs)
        if lowering.build is same:
            outputs = [self._find(proto.input[0])]
        elif all(each is None or each.known for each in inputs):
            results = step.apply([each.known if each else None for each in inputs], self._device)
            outputs = [*map(_constant, results)]
        else:
            self.steps.append(step)
        for name, symbol in zip(proto.output, outputs, strict=False):
            if name in self._symbols:
                raise InvalidArgumentError(f"{label}: {name!r} is defined twice")
            if name:
                self._symbols[name] = symbol

    def _add_parameter(self, node: Node, place: int) -> None:
        symbol = node.input(place)
        if symbol is None:
            return
        sources = (self.inputs[name] for name in symbol.sources)
        if symbol.input_name is None and not all(map(_is_like_a_shape, sources)):
            raise UnsupportedError(
                f"a computed {node.input_name(place)} is not supported; "
                "it must be an input of the model, or follow from constants and shapes"
            )
        self.parameters |= symbol.sources
