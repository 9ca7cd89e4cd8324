"""The table of the ATen ops that a plan can compute."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from torch._ops import OpOverload

from .terms import Term

Kind: TypeAlias = Literal[
    "view", "map", "reduction", "concat", "pad", "pool", "pool_backward", "convolution"
]
"""Constants count as views: both are made again wherever they are read."""

Build: TypeAlias = Callable[..., Term]
"""Takes the dtype to compute in, and then all the arguments of the op's schema."""


class Rule(NamedTuple):
    name: str
    kind: Kind
    build: Build
    shape_only: str = ""  # the argument that it takes as a shape, since it reads no element


RULES: dict[str, Rule] = {}


def rule_name(op: object, result: int | None = None) -> str:
    """An op with several results has a rule for each."""
    return str(op) if result is None else f"{op}[{result}]"


def rule(
    kind: Kind, *ops: OpOverload, result: int | None = None, shape_only: str = ""
) -> Callable[[Build], Build]:
    def register(build: Build) -> Build:
        for op in ops:
            name = rule_name(op, result)
            RULES[name] = Rule(name, kind, build, shape_only)
        return build

    return register
