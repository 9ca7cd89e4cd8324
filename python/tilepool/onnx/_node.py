"""A node as `prepare` sees it, with types but no shapes, and what an op makes of it."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import onnx
from onnx import checker, defs, helper

from .._arrays import Shape
from .._errors import Error, InvalidArgumentError, OutOfMemoryError, UnsupportedError
from .._types import DType
from .._value import Value
from ._declarations import Dims
from ._dtypes import ALL, name_of
from ._operands import Known, Operand

_NEWEST_OPSET = 29  # a later definition may give an op another meaning


@dataclass(frozen=True, eq=False)
class Symbol:
    """A tensor of the model."""

    dtype: DType
    dims: Dims | None = None  # as far as they are declared
    known: Known | None = None
    input_name: str | None = None
    sources: frozenset[str] = frozenset()  # the inputs whose elements it depends on


@dataclass(frozen=True)
class Lowering:
    """`build` takes an operand, or None, for each input, and makes the outputs."""

    dtypes: Sequence[DType]
    build: Callable[..., Value | Operand | tuple[Value | Operand, ...]]
    parameters: Sequence[int] = ()  # the inputs that `build` needs as `Known`
    arity: int | None = None  # if `build` takes only the first inputs
    reads_elements: bool = True  # or else only shapes
    is_misinferred: bool = False  # ONNX's shape inference may give its outputs other sizes


def same(x: Operand) -> Operand:
    """The build of a node whose output is only another name for its first input."""
    return x


class Node:
    """A node that agrees with its op's definition, and has the defaults of its attributes."""

    def __init__(
        self, proto: onnx.NodeProto, label: str, opset: int, inputs: list[Symbol | None]
    ) -> None:
        self.label = label
        self._schema = _checked_schema(proto, opset)
        self.version: int = self._schema.since_version
        self.inputs = inputs
        self.outputs = list(proto.output)
        self.attributes: dict[str, Any] = {
            name: _attribute(each.default_value)
            for name, each in self._schema.attributes.items()
            if each.default_value.type
        }
        self.attributes |= {each.name: _attribute(each) for each in proto.attribute}
        self._check_types()

    def input(self, place: int) -> Symbol | None:
        return self.inputs[place] if place < len(self.inputs) else None

    def input_name(self, place: int) -> str:
        return str(self._formal(place).name)

    def moved_dtype(self, *places: int) -> DType:
        """The type of inputs whose elements are only moved. NumPy moves constants of any type."""
        symbols = map(self.input, places or [0])
        return self.dtype(0, ALL if any(each and each.sources for each in symbols) else None)

    def integers(self, name: str, given: Known | None) -> Shape | None:
        """A list that is an attribute in an op's earlier versions, and an input in later ones."""
        if given is not None:
            return given.integers
        return tuple(self.attributes[name]) if name in self.attributes else None

    def dtype(self, place: int, supported: Collection[DType] | None = None) -> DType:
        """The type of a required input, which is refused unless it is `supported`."""
        symbol = self.input(place)
        if symbol is None:
            raise InvalidArgumentError(f"input {self.input_name(place)} is missing")
        if supported is not None and symbol.dtype not in supported:
            raise UnsupportedError(
                f"type {name_of(symbol.dtype)} is not supported for {self.input_name(place)}"
            )
        return symbol.dtype

    def _formal(self, place: int) -> Any:
        return self._schema.inputs[min(place, len(self._schema.inputs) - 1)]

    def _check_types(self) -> None:
        bound: dict[str, DType] = {}
        for place, symbol in enumerate(self.inputs):
            formal = self._formal(place)
            if symbol is None and formal.option == defs.OpSchema.FormalParameterOption.Optional:
                continue
            dtype = self.dtype(place)
            if f"tensor({name_of(dtype)})" not in formal.types:
                raise InvalidArgumentError(
                    f"version {self.version} does not allow {name_of(dtype)} for {formal.name}"
                )
            if bound.setdefault(formal.type_str, dtype) != dtype:
                raise InvalidArgumentError(
                    f"{formal.name} is {name_of(dtype)}, "
                    f"but must be {name_of(bound[formal.type_str])}"
                )


Operator: TypeAlias = Callable[[Node], Lowering]


def _attribute(proto: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(proto)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _checked_schema(proto: onnx.NodeProto, opset: int) -> defs.OpSchema:
    context = checker.C.CheckerContext()
    context.ir_version = onnx.IR_VERSION
    context.opset_imports = {"": opset}
    if proto.domain:  # the checker does not know the default domain as "ai.onnx"
        proto = onnx.NodeProto.FromString(proto.SerializeToString())
        proto.ClearField("domain")
    try:
        checker.check_node(proto, context)
    except checker.ValidationError as error:
        raise InvalidArgumentError(str(error)) from None
    schema = defs.get_schema(proto.op_type, opset)
    if schema.since_version > _NEWEST_OPSET:
        raise UnsupportedError(f"version {schema.since_version} is not supported")
    return schema


@contextlib.contextmanager
def blaming(label: str) -> Iterator[None]:
    """Puts the label before the message of an error."""
    try:
        yield
    except Error as error:
        raise type(error)(f"{label}: {error}") from None
    except MemoryError as error:  # NumPy's, for a constant
        raise OutOfMemoryError(f"{label}: {error}") from None
