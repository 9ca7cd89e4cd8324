"""A term is a tensor of a program while its plan is built. It puts off broadcasts and reshapes.

Autograd's graphs are full of both, and in the library each would cost a pass over memory.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import torch

from ... import _arithmetic
from ..._arrays import Shape
from ..._enums import Layout
from ..._node import source
from ..._types import DTYPES, type_of
from ..._value import Value
from .._plan import TORCH_DTYPES, library_type


class Term(NamedTuple):
    value: Value  # it has the term's axes, and broadcasts along those where its size is 1
    shape: Shape
    number: float | None = None  # that of every element, if it is a constant
    unreshaped: Value | None = None  # the value, before any reshapes

    @property
    def ndim(self) -> int:
        return len(self.shape)


Operand: TypeAlias = Term | float


def term_of(value: Value) -> Term:
    return Term(value, value.shape)


def constant(number: float, dtype: torch.dtype, shape: Sequence[int] = ()) -> Term:
    with np.errstate(over="ignore"):  # to infinity, as in PyTorch
        elements = np.full((1,) * len(shape), number).astype(DTYPES[library_type(dtype)])
    return Term(Value(_arithmetic.exact_constant(elements)), tuple(shape), elements.item())


def zeros(shape: Sequence[int], dtype: np.dtype[np.generic]) -> Value:
    """A value of the whole shape, whose elements all lie in one place."""
    tensor = type_of(dtype), Layout.STRIDED, tuple(shape), (0,) * len(shape)
    return Value(source(tensor, np.zeros(1, dtype)))


def materialized(term: Term) -> Value:
    """Carries out the broadcast."""
    node = term.value._node
    if term.value.shape == term.shape:
        return term.value
    return Value(_arithmetic.where(zeros(term.shape, np.dtype(np.uint8))._node, node, node))


def converted(term: Term, dtype: torch.dtype) -> Term:
    node = _arithmetic.convert(term.value._node, library_type(dtype))
    if node is term.value._node:
        return term
    if term.number is not None:
        return constant(term.number, dtype, term.shape)
    return Term(Value(node), term.shape)


def axis_groups(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """Pairs the smallest groups of axes that hold the same elements, less axes of size 1."""
    olds, news = (iter([axis for axis, n in enumerate(shape) if n != 1]) for shape in (old, new))
    for first in olds:
        here, there = [first], [next(news)]
        while excess := math.prod(old[i] for i in here) - math.prod(new[i] for i in there):
            if excess > 0:
                there.append(next(news))
            else:
                here.append(next(olds))
        yield here, there


def reshaped(term: Term, shape: Shape) -> Term:
    if shape == term.shape:
        return term
    if term.number is not None:
        return constant(term.number, dtype_of(term), shape)
    value, sizes = term.value, list(shape)
    for here, there in axis_groups(term.shape, shape):
        are_broadcast = [value.shape[axis] == 1 for axis in here]
        if all(are_broadcast):
            for axis in there:
                sizes[axis] = 1
        elif any(are_broadcast):
            return reshaped(term_of(materialized(term)), shape)
    base = value if term.unreshaped is None else term.unreshaped
    return Term(base.reshape(sizes), shape, None, base)


def dtype_of(term: Term) -> torch.dtype:
    return TORCH_DTYPES[term.value._node.traits.type]


def with_ndim(term: Term, ndim: int) -> Term:
    return reshaped(term, (1,) * (ndim - term.ndim) + term.shape)


def expanded(term: Term, shape: Sequence[int]) -> Term:
    wide = with_ndim(term, len(shape))
    sizes = tuple(own if size == -1 else size for own, size in zip(wide.shape, shape, strict=True))
    return wide if sizes == wide.shape else Term(wide.value, sizes, wide.number)


def broadcast_shape(operands: Sequence[Operand]) -> Shape:
    shapes = [each.shape[::-1] for each in operands if isinstance(each, Term)]
    return tuple(map(max, itertools.zip_longest(*shapes, (), fillvalue=1)))[::-1]


def sliced(term: Term, axis: int, begin: int | None, end: int | None) -> Term:
    axis %= term.ndim
    size = len(range(term.shape[axis])[begin:end])
    if size == term.shape[axis]:
        return term
    value = term.value
    if value.shape[axis] != 1 and size:  # nothing reads an empty term
        value = value[(*[slice(None)] * axis, slice(begin, end))]
    return Term(value, (*term.shape[:axis], size, *term.shape[axis + 1 :]), term.number)
