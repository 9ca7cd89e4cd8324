"""A function of values, called with tensors."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._cache import find, keep
from .._graph import gradients
from .._node import flatten
from .._plan import nodes_of
from .._value import Value
from ._plan import TensorPlan, dense_form, placeholder
from ._tensors import form_of
from ._threads import device_with


def _run(inputs: list[Value], outputs: list[Value], tensors: Any) -> list[Tensor]:
    threads, key = torch.get_num_threads(), [*map(form_of, tensors)]
    constants = flatten(nodes_of("inputs", inputs), nodes_of("outputs", outputs), key)
    whole = *key, *(node.constant.tobytes() for node in constants)
    plan = find(whole, device_with(threads))
    if plan is None:
        plan = TensorPlan(inputs, outputs, [*map(dense_form, outputs)], threads)
        keep(whole, device_with(threads), plan)
    return plan(*tensors)


class TilepoolFused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Any, outputs: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.graph = inputs, outputs
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        return tuple(_run(inputs, outputs, tensors))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        (inputs, outputs), needs = ctx.graph, ctx.needs_input_grad[2:]
        used = [value for value, grad in zip(outputs, grads, strict=True) if grad is not None]
        given = [grad for grad in grads if grad is not None]
        if not given:
            return (None,) * (2 + len(needs))
        seeds = [placeholder(form_of(grad)) for grad in given]
        found = gradients(used, [x for x, need in zip(inputs, needs, strict=True) if need], seeds)
        results = iter(TilepoolFused.apply(inputs + seeds, found, *ctx.saved_tensors, *given))
        return None, None, *(next(results) if need else None for need in needs)


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function of values take and return tensors, with autograd."""

    @functools.wraps(function)
    def fused(*arguments: Any, **keywords: Any) -> Any:
        tensors, inputs = [], []

        def lift(given: Any) -> Any:
            if not isinstance(given, Tensor):
                return given
            tensors.append(given)
            inputs.append(placeholder(form_of(given)))
            return inputs[-1]

        built = function(*map(lift, arguments), **{k: lift(v) for k, v in keywords.items()})
        if isinstance(built, Value):
            return TilepoolFused.apply(inputs, [built], *tensors)[0]
        return TilepoolFused.apply(inputs, list(built), *tensors)

    return fused
