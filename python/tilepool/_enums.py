"""The header's enums, whose members come from the library's tables."""

from collections.abc import Iterator
from enum import IntEnum
from typing import TYPE_CHECKING, TypeVar

from ._native import BINARY_OPS, ELTWISE_OPS, LAYOUTS, TYPES

if TYPE_CHECKING:  # which cannot see members that are made at run time
    _Member = TypeVar("_Member")

    class _Members(type):
        def __getattr__(cls: type[_Member], name: str) -> _Member: ...
        def __iter__(cls: type[_Member]) -> Iterator[_Member]: ...

    class _Enum(int, metaclass=_Members):
        name: str

    class Type(_Enum): ...

    class Layout(_Enum): ...

    class Eltwise(_Enum): ...

    class Binary(_Enum): ...

else:
    Type = IntEnum("Type", {name.upper(): row[0] for name, row in TYPES.items()})
    Layout = IntEnum("Layout", {name.upper(): number for name, number in LAYOUTS.items()})
    Eltwise = IntEnum("Eltwise", {name.upper(): number for name, number in ELTWISE_OPS.items()})
    Binary = IntEnum("Binary", {name.upper(): row[0] for name, row in BINARY_OPS.items()})
