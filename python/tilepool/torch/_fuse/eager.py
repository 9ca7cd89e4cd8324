"""A fused function outside torch.compile: its trace, its tensors and its autograd node."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch, _TorchDispatchModeKey
from torch.autograd import forward_ad

from ..._errors import Error, UnsupportedError
from ..._gradients import gradients
from ..._node import Node
from ..._plan import Plan
from ..._value import Value
from .._tensors import Form, form_of, is_plain, needs_gradient
from .plans import Program, Trace, in_form, new_input, program_of

_TRACING_MODES = _TorchDispatchModeKey.PROXY, _TorchDispatchModeKey.FUNCTIONAL


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Through lists, tuples, named tuples and dicts. Dynamo can trace it."""
    kind = type(tree)
    if kind is tuple or kind is list:
        return kind([map_leaves(function, each) for each in tree])
    if kind is dict or kind is OrderedDict:
        return kind({key: map_leaves(function, each) for key, each in tree.items()})
    if isinstance(tree, tuple) and hasattr(tree, "_fields"):
        return kind(*[map_leaves(function, each) for each in tree])
    return function(tree)


def filled(tree: Any, leaves: Sequence[Any]) -> Any:
    remaining = iter(leaves)
    return map_leaves(lambda _: next(remaining), tree)


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", "fuse")


def trace_of(
    function: Callable[..., Any], forms: tuple[Form, ...], inputs: list[Node], built: Any
) -> tuple[Trace, Any]:
    """It also returns the results' tree, with None for each."""
    outputs: list[Node] = []

    def collect(result: Any) -> None:
        if not isinstance(result, Value):
            raise TypeError(f"{name_of(function)} must return values, not {type(result).__name__}")
        outputs.append(result._node)

    tree = map_leaves(collect, built)
    return Trace(name_of(function), forms, inputs, outputs), tree


def _is_traced() -> bool:
    return bool(
        torch._C._get_tracing_state()
        or torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch)
        or any(map(torch._C._get_dispatch_mode, _TRACING_MODES))
    )


def _obstacle(tensor: Tensor) -> str | None:
    if torch._C._are_functorch_transforms_active() or _functorch.is_legacy_batchedtensor(tensor):
        return "torch.func's transforms and batched gradients are not supported"
    if forward_ad._current_level >= 0:
        return "forward-mode differentiation is not supported"
    if _is_traced():
        return "it can be traced by torch.compile, but not by export, make_fx or torch.jit.trace"
    if type(tensor) not in (Tensor, torch.nn.Parameter):
        return f"it takes plain tensors, not a {type(tensor).__name__}"
    if tensor.device.type != "cpu":
        return f"it takes tensors on the CPU, not on {tensor.device}"
    if tensor.layout != torch.strided or tensor.is_nested:
        return "it takes dense tensors, not sparse, nested or mkldnn ones"
    return None


def readable(tensor: Tensor) -> Tensor:
    """Modes that only watch, such as a counter of flops, do not see a fused function."""
    if is_plain(tensor):
        return tensor
    if obstacle := _obstacle(tensor):
        raise UnsupportedError(obstacle)
    is_lazy = tensor.is_neg() or tensor._is_zerotensor()
    return tensor.clone() if is_lazy or tensor.data_ptr() % tensor.element_size() else tensor


def _differentiable_backward(
    trace: Trace, program: Program, inputs: Sequence[Tensor], grads: dict[int, Tensor]
) -> dict[int, Tensor]:
    """The gradients as a fused function of the inputs and the outputs' gradients."""
    forms = tuple(map(form_of, grads.values()))
    seeds, reached = [*map(new_input, forms)], {i for o in grads for i in program.dependencies[o]}
    found = gradients([trace.outputs[o] for o in grads], [trace.inputs[i] for i in reached], seeds)
    derivative = Trace(f"{trace.name}_backward", trace.forms + forms, trace.inputs + seeds, found)
    tensors = [*map(in_form, inputs, trace.forms), *grads.values()]
    return dict(zip(reached, run(derivative, tensors), strict=True))


class TilepoolFused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, call: tuple[Trace, Program, list[Node]], *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.call = _, program, constants = call
        outputs, saved = program.forward(inputs, constants)
        ctx.save_for_backward(*inputs, *saved)
        ctx.set_materialize_grads(False)  # zeros would turn an unused infinite slope into NaN
        if not all(program.dependencies):
            pairs = zip(outputs, program.dependencies, strict=True)
            ctx.mark_non_differentiable(*(output for output, reached in pairs if not reached))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        if torch.compiler.is_dynamo_compiling():  # by compiled autograd
            return torch.compiler.disable(_backward)(ctx, grads)  # type: ignore[no-any-return,no-untyped-call]
        return _backward(ctx, grads)


def _backward(ctx: Any, grads: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
    trace, program, constants = ctx.call
    count, found = len(trace.inputs), {}
    try:
        given = {
            i: readable(grad)
            for i, grad in enumerate(grads)
            if grad is not None and program.dependencies[i]
        }
        saved = [*map(readable, ctx.saved_tensors)]
        if given and torch.is_grad_enabled():
            found = _differentiable_backward(trace, program, saved[:count], given)
        elif given:
            found = program.backward(saved[:count], constants, saved[count:], given)
    except Error as error:
        error._blame(trace.name)
        raise
    return None, *map(found.get, range(count))


def run(trace: Trace, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    program, constants = program_of(trace, tuple(map(needs_gradient, tensors)))
    if any(program.dependencies):
        return TilepoolFused.apply((trace, program, constants), *tensors)  # type: ignore[no-untyped-call,no-any-return]
    return program.forward(tensors, constants)[0]


def _trace_call(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Trace, Any, list[Tensor]] | None:
    """Returns the trace, the results' tree and the inputs, or None for a call on values."""
    tensors: list[Tensor] = []
    forms: list[Form] = []
    inputs: list[Node] = []
    is_inner = False

    def lift(leaf: Any) -> Any:
        nonlocal is_inner
        if not isinstance(leaf, Tensor):
            is_inner |= isinstance(leaf, Value)
            return leaf
        tensors.append(readable(leaf))
        forms.append(form_of(tensors[-1]))
        inputs.append(new_input(forms[-1]))
        return Value(inputs[-1])

    given, named = map_leaves(lift, arguments), keywords and map_leaves(lift, keywords)
    if is_inner:
        return None
    return *trace_of(function, tuple(forms), inputs, function(*given, **named)), tensors


def call(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    try:
        traced = _trace_call(function, arguments, keywords)
        if traced is None:  # inside another graph, it adds to that one
            return function(*arguments, **keywords)
        trace, tree, tensors = traced
        results = run(trace, tensors) if trace.outputs else ()
    except Error as error:
        error._blame_unless_named(function)
        raise
    return results[0] if tree is None else filled(tree, results)


def plan_of(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    backward: bool,
) -> Plan:
    try:
        traced = _trace_call(function, arguments, keywords)
        if traced is None:
            raise TypeError("explain takes tensors; for values, make a Plan")
        trace, _, tensors = traced
        return program_of(trace, tuple(map(needs_gradient, tensors)))[0].plan(backward)
    except Error as error:
        error._blame_unless_named(function)
        raise
