"""Rules for constants, views, concats and reductions."""

import math
from collections.abc import Sequence

import torch

from ..._errors import UnsupportedError
from ..._graph import concat
from .elementwise import need_floats
from .rules import rule
from .terms import (
    Term,
    axis_groups,
    constant,
    converted,
    expanded,
    materialized,
    reshaped,
    sliced,
    term_of,
)

aten = torch.ops.aten


@rule("view", aten.full.default)
def _full(dtype: torch.dtype, shape: list[int], number: float, *_: object) -> Term:
    return constant(number, dtype, shape)


@rule("view", aten.scalar_tensor.default)
def _scalar(dtype: torch.dtype, number: float, *_: object) -> Term:
    return constant(number, dtype)


@rule("view", aten.empty.memory_format, aten.empty_permuted.default)
def _empty(dtype: torch.dtype, shape: list[int], *_: object) -> Term:
    return constant(0, dtype, shape)


@rule("view", aten.alias.default)
def _alias(_: torch.dtype, x: Term) -> Term:
    return x


@rule("view", aten.view.default, aten.reshape.default)
def _view(_: torch.dtype, x: Term, shape: list[int]) -> Term:
    inferred = math.prod(x.shape) // abs(math.prod(shape))
    return reshaped(x, tuple(inferred if size == -1 else size for size in shape))


@rule("view", aten.unsqueeze.default)
def _unsqueeze(_: torch.dtype, x: Term, axis: int) -> Term:
    axis %= x.ndim + 1
    return reshaped(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def _counted(axes: Sequence[int], ndim: int) -> set[int]:
    """A tensor with no axes takes 0 and -1."""
    return {axis % ndim for axis in axes} if ndim else set()


@rule("view", aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims)
def _squeeze(_: torch.dtype, x: Term, given: int | list[int] | None = None) -> Term:
    listed = range(x.ndim) if given is None else [given] if isinstance(given, int) else given
    axes = _counted(listed, x.ndim)
    return reshaped(x, tuple(n for axis, n in enumerate(x.shape) if n != 1 or axis not in axes))


@rule("view", aten.expand.default)
def _expand(_: torch.dtype, x: Term, shape: list[int], _implicit: bool) -> Term:
    return expanded(x, shape)


@rule("view", aten.permute.default)
def _permute(_: torch.dtype, x: Term, order: list[int]) -> Term:
    return Term(x.value.transpose(order), tuple(x.shape[axis] for axis in order), x.number)


def need_unit_step(step: int) -> None:
    if step != 1:
        raise UnsupportedError(f"its step is {step}")


@rule("view", aten.slice.Tensor)
def _slice(
    _: torch.dtype, x: Term, axis: int, begin: int | None, end: int | None, step: int
) -> Term:
    need_unit_step(step)
    return sliced(x, axis, begin, end)


@rule("view", aten.select.int)
def _select(dtype: torch.dtype, x: Term, axis: int, index: int) -> Term:
    index %= x.shape[axis]
    return _squeeze(dtype, sliced(x, axis, index, index + 1), axis)


@rule("view", aten.split.Tensor, aten.split_with_sizes.default)
def _split(_: torch.dtype, x: Term, sizes: int | list[int], axis: int, part: int) -> Term:
    if isinstance(sizes, int):
        return sliced(x, axis, sizes * part, sizes * (part + 1))
    return sliced(x, axis, sum(sizes[:part]), sum(sizes[: part + 1]))


@rule("concat", aten.cat.default)
def concatenated(dtype: torch.dtype, parts: list[Term], axis: int) -> Term:
    filled = [converted(part, dtype) for part in parts if 0 not in part.shape]
    return term_of(concat([*map(materialized, filled)], axis))


def _reduce(name: str, dtype: torch.dtype, x: Term, given: list[int] | None, keep: bool) -> Term:
    need_floats(dtype)
    axes = _counted(given or range(x.ndim), x.ndim)
    shape = tuple(1 if i in axes else n for i, n in enumerate(x.shape) if keep or i not in axes)
    if x.unreshaped is not None and x.value.shape == x.shape:
        # It reduces what was there before a reshape if it can, and so joins that value's stage.
        groups = list(axis_groups(x.unreshaped.shape, x.shape))
        if all(axes.issuperset(new) or axes.isdisjoint(new) for _, new in groups):
            x = term_of(x.unreshaped)
            axes = {axis for old, new in groups if new[0] in axes for axis in old}
    reduced = getattr(materialized(converted(x, dtype)), name)(sorted(axes), keepdims=True)
    return reshaped(term_of(reduced), shape)


def _reduction_rule(name: str, *ops: torch._ops.OpOverload) -> None:
    @rule("reduction", *ops)
    def build(
        dtype: torch.dtype, x: Term, axes: list[int] | None = None, keep: bool = False, *_: object
    ) -> Term:
        return _reduce(name, dtype, x, axes, keep)


_reduction_rule("sum", aten.sum.default, aten.sum.dim_IntList)
_reduction_rule("mean", aten.mean.default, aten.mean.dim)
_reduction_rule("max", aten.max.default, aten.amax.default)
_reduction_rule("min", aten.min.default, aten.amin.default)
