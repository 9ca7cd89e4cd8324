"""PyTorch's Lp pools, as one plan each way.

They are `(taps * avg_pool(x ** p)) ** (1 / p)`, which is not the p-norm: negative inputs keep their
sign for odd p, and a window that ceil_mode cuts short is scaled up to the whole kernel.
"""

import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._cache import CAPACITY
from .._graph import where
from .._value import Value
from . import _stock
from ._layouts import elementwise_strides, pools_channels_last
from ._plan import TensorPlan, pool_plan
from ._tensors import Form, form_of, has_saved_tensors_hooks, is_plain, needs_gradient
from ._windows import Pool, fits, pooled_shape, to_pooling

_MAX_EXPONENT = 2.0**24  # p, 1 / p and p - 1 must all mean something in float32


def _widened(x: Value) -> Value:
    return x if x.dtype == np.float64 else x.astype(np.float32)


def _power(x: Value, exponent: float) -> Value:
    """As torch.pow, whose roots differ from C's pow at negative infinity."""
    if abs(exponent) == 0.5:
        return x.sqrt() if exponent > 0 else 1 / x.sqrt()
    if exponent == 3:
        return x.square() * x
    return x if exponent == 1 else x**exponent


def _sums(x: Value, pool: Pool, p: float) -> Value:
    """Adding 0 turns -0 into 0, as PyTorch's sign(s) * relu(abs(s)) does."""
    return _power(x, p).pool(to_pooling(pool)) * math.prod(pool.kernel) + 0.0


def _signed(x: Value, p: float) -> Value:
    """The least of some values is the negated greatest of their negations."""
    return x if p > 0 else -x


def _forward(x: Value, pool: Pool, p: float) -> Value:
    if pool.is_max:
        return _signed(_signed(x.abs(), p).pool(to_pooling(pool)), p)
    return _power(_sums(x, pool, p), 1 / p)


def _backward(grad: Value, x: Value, pool: Pool, p: float) -> Value:
    """It follows autograd's steps through PyTorch's formula, so its zeros and NaNs are the same."""
    pooling = to_pooling(pool)
    if pool.is_max:
        _, taps = _signed(x.abs(), p).pool_with_indices(pooling, "window")
        return grad.pool_backward(pooling, x.shape, taps, "window") * ((x > 0) - (x < 0))
    sums = _sums(x, pool, p)
    # With p = 1 a NaN sum passes no gradient, since its sign is 0.
    shares = grad * (sums.abs() > 0 if p == 1 else _power(sums, 1 / p - 1))
    spread = where(sums == 0, 0, shares * math.prod(pool.kernel)).pool_backward(pooling, x.shape)
    return spread if p == 1 else spread * _power(x, p - 1)


@functools.cache
def _infinite_p_is_max() -> bool:
    """PyTorch 2.10 puts an infinite p through its formula, and later versions take the limit."""
    return _stock.lp_pool1d(torch.zeros(1, 1, device="cpu"), math.inf, 1).item() == 0


def _has_power(p: float, dtype: torch.dtype) -> bool:
    if abs(p) == math.inf:
        return _infinite_p_is_max()
    if dtype == torch.float64:  # it has only a few powers
        return p in (1, 2)
    return 1 / _MAX_EXPONENT < abs(p) < _MAX_EXPONENT


@functools.lru_cache(CAPACITY)
def _plan_of(
    pool: Pool, p: float, form: Form, needs_grad: bool, grad: Form | None, threads: int
) -> TensorPlan | None:
    """The forward's plan, or with the form of a gradient the backward's."""
    dtype, shape, strides = form
    pool = pool._replace(is_max=abs(p) == math.inf)
    if not fits(pool, shape) or not _has_power(p, dtype):
        return None

    def build(*values: Value) -> Value:
        formula: Any = _backward if grad else _forward
        result: Value = formula(*map(_widened, values), pool, p)
        return result.astype(values[0].dtype)

    name, inputs, made = f"lp_pool{pool.axes}d", [form], pooled_shape(pool, shape)
    if grad:
        name, inputs, made = f"{name}_backward", [grad, form], shape
    powers = elementwise_strides(shape, strides)
    channels_last = pools_channels_last(pool, shape, powers, needs_grad)
    return pool_plan(name, build, inputs, made, pool.axes, channels_last, threads)


def _backward_by_pytorch(grad: Tensor, input: Tensor, pool: Pool, p: float) -> Tensor:
    stock = getattr(_stock, f"lp_pool{pool.axes}d")
    kernel = pool.kernel[0] if pool.axes == 1 else pool.kernel
    with torch.enable_grad():
        alias = input.view_as(input)  # or the input's hooks would run twice
        result = stock(alias, p, kernel, pool.stride, pool.ceil_mode)
    return torch.autograd.grad(result, alias, grad, create_graph=torch.is_grad_enabled())[0]


class TilepoolLpPool(torch.autograd.Function):
    """It saves only its input, and the backward computes the sums again."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, plan: TensorPlan, pool: Pool, p: float) -> Tensor:
        ctx.settings = pool, p
        ctx.save_for_backward(input)
        return plan(input)[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (input,), plan = ctx.saved_tensors, None
        is_traced = torch.compiler.is_compiling() or torch.is_grad_enabled()
        if not is_traced and is_plain(grad) and is_plain(input):
            threads = torch.get_num_threads()
            plan = _plan_of(*ctx.settings, form_of(input), True, form_of(grad), threads)
        if plan is None:
            return _backward_by_pytorch(grad, input, *ctx.settings), None, None, None
        return plan(grad, input)[0], None, None, None


def pool(input: Tensor, pool: Pool, p: float) -> Tensor | None:
    needs_grad = needs_gradient(input)
    # A checkpoint may leave either of its passes to PyTorch, whose formula saves many tensors.
    if needs_grad and has_saved_tensors_hooks():
        return None
    plan = _plan_of(pool, p, form_of(input), needs_grad, None, torch.get_num_threads())
    if plan is None:
        return None
    if not needs_grad:
        return plan(input)[0]
    result: Tensor = TilepoolLpPool.apply(input, plan, pool, p)  # type: ignore[no-untyped-call]
    return result
