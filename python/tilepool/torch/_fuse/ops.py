"""A fused function in a compiled graph: a custom op for each pass.

An op names a call of this process, and traces its function at each run. All that the compiler may
know of the results is among the op's own arguments. So a graph from a cache on disk is right for
whichever function has that name now.

What the forward saves depends on the sizes in no way that the compiler could follow. So the graph
saves only the inputs and a token, whose storage holds the rest.
"""

import ast
import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from ..._arrays import Shape
from ..._cache import CAPACITY
from ..._errors import InvalidArgumentError, UnsupportedError
from ..._node import Node, graph_key
from ..._value import Value
from .._plan import TORCH_DTYPES
from .._tensors import Form, aligned, dtype_name, form_of
from .eager import filled, trace_of
from .plans import Orders, Program, Trace, new_input, program_of
from .state import OwnTensorsOnly


class _Call(NamedTuple):
    tree: Any
    leaves: Sequence[int | Callable[[], Any]]
    has_grad: bool
    autocast: torch.dtype | None


_calls: dict[str, _Call] = {}
_next_number = itertools.count().__next__


def _autocast() -> torch.dtype | None:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None


def register(name: str, tree: Any, leaves: Sequence[int | Callable[[], Any]]) -> str:
    """The tree holds a function and its arguments. A leaf is an input's number, or gives an object.

    The call is forgotten along with any object that it refers to weakly.
    """
    call = f"{name}#{_next_number()}"
    _calls[call] = _Call(tree, leaves, torch.is_grad_enabled(), _autocast())
    for leaf in leaves:
        if isinstance(leaf, weakref.ref):
            weakref.finalize(leaf(), _calls.pop, call, None)
    return call


def trace_call(call: str, forms: tuple[Form, ...]) -> tuple[Trace, Any]:
    """The function runs in the modes of its call, which are not those of a guard or an op."""
    if call not in _calls:
        raise InvalidArgumentError(f"this process no longer has the fused function {call}")
    tree, leaves, has_grad, dtype = _calls[call]
    inputs = [*map(new_input, forms)]
    given = [Value(inputs[leaf]) if isinstance(leaf, int) else leaf() for leaf in leaves]
    function, arguments, keywords = filled(tree, given)
    cast = nullcontext() if dtype == _autocast() else torch.autocast("cpu", dtype, bool(dtype))
    with torch.set_grad_enabled(has_grad), cast, torch._C._EnableTorchFunction(), OwnTensorsOnly():
        built = function(*arguments, **keywords)
    return trace_of(function, forms, inputs, built)


class Results(NamedTuple):
    """All but the sizes. Its repr, as a plain tuple, is an argument of the ops."""

    dtypes: tuple[str, ...]
    dependencies: tuple[Shape, ...]
    orders: Orders

    @property
    def needs(self) -> tuple[bool, ...]:
        inputs = range(len(self.orders) - len(self.dtypes))
        return tuple(any(i in each for each in self.dependencies) for i in inputs)


def dtypes_of(trace: Trace) -> tuple[str, ...]:
    return tuple(dtype_name(TORCH_DTYPES[node.traits.type]) for node in trace.outputs)


@functools.lru_cache(CAPACITY)
def _parse(text: str) -> tuple[Results, tuple[bool, ...]]:
    results = Results(*ast.literal_eval(text))
    return results, results.needs


class _Saved(NamedTuple):
    program: Program
    constants: list[Node]
    saved: list[Tensor]


def _forward(call: str, text: str, inputs: list[Tensor]) -> tuple[Trace, list[Tensor], _Saved]:
    (results, needs), inputs = _parse(text), [*map(aligned, inputs)]
    trace, _ = trace_call(call, tuple(map(form_of, inputs)))
    ranks = [len(node.traits.shape) for node in trace.outputs + trace.inputs]
    if dtypes_of(trace) != results.dtypes or ranks != [*map(len, results.orders)]:
        raise _changed(trace)
    program, constants = program_of(trace, needs, results.orders)
    if program.dependencies != results.dependencies:
        raise _changed(trace)
    outputs, saved = program.forward(inputs, constants)
    return trace, outputs, _Saved(program, constants, saved)


def _changed(trace: Trace) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{trace.name}: it reads something that has changed while its compiled graph was in use; "
        "pass that as an argument"
    )


def _digest(trace: Trace) -> int:
    return hash(graph_key(trace.inputs, trace.outputs))


def _run(call: str, text: str, inputs: list[Tensor], sizes: list[int]) -> list[Tensor]:
    trace, outputs, kept = _forward(call, text, inputs)
    if [size for output in outputs for size in output.shape] != sizes[:-1]:
        raise _changed(trace)
    has_backward = any(kept.program.dependencies)
    token = torch.full((1,), _digest(trace) if has_backward else 0, dtype=torch.int64, device="cpu")
    if has_backward:
        token.untyped_storage().tilepool_saved = kept  # type: ignore[attr-defined]
    return [*outputs, token]


def _empty(like: Tensor, shape: Sequence[int], order: Shape, dtype: torch.dtype) -> Tensor:
    return torch.empty_permuted(shape, order, dtype=dtype, device=like.device)


def _fake(call: str, text: str, inputs: list[Tensor], sizes: list[int]) -> list[Tensor]:
    """The sizes are those of each output in turn, and then the token's."""
    results, remaining = _parse(text)[0], iter(sizes)
    outputs = [
        _empty(inputs[0], [next(remaining) for _ in order], order, getattr(torch, dtype))
        for dtype, order in zip(results.dtypes, results.orders, strict=False)
    ]
    return [*outputs, inputs[0].new_empty([*remaining], dtype=torch.int64)]


def _reached(text: str, used: Sequence[int]) -> list[int]:
    return sorted({i for output in used for i in _parse(text)[0].dependencies[output]})


def _run_backward(
    call: str, text: str, inputs: list[Tensor], token: Tensor, used: list[int], grads: list[Tensor]
) -> list[Tensor]:
    kept = getattr(token.untyped_storage(), "tilepool_saved", None)
    if kept is None:  # a saved-tensor hook has copied the token
        trace, _, kept = _forward(call, text, inputs)
        if _digest(trace) != token.item():
            raise _changed(trace)
    program, constants, saved = kept
    given = dict(zip(used, map(aligned, grads), strict=True))
    return [*program.backward([*map(aligned, inputs)], constants, saved, given).values()]


def _fake_backward(
    call: str, text: str, inputs: list[Tensor], token: Tensor, used: list[int], grads: list[Tensor]
) -> list[Tensor]:
    orders = _parse(text)[0].orders[-len(inputs) :]
    return [
        _empty(token, inputs[i].shape, orders[i], inputs[i].dtype) for i in _reached(text, used)
    ]


def _save(ctx: Any, inputs: Sequence[Any], output: list[Tensor]) -> None:
    ctx.call, ctx.text, tensors, _ = inputs
    ctx.save_for_backward(*tensors, output[-1])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, grads: list[Tensor | None]) -> tuple[Any, ...]:
    *inputs, token = ctx.saved_tensors
    dependencies, found = _parse(ctx.text)[0].dependencies, {}
    used = [i for i, reached in enumerate(dependencies) if reached and grads[i] is not None]
    if used:
        made = fused_backward_op(ctx.call, ctx.text, inputs, token, used, [grads[i] for i in used])
        found = dict(zip(_reached(ctx.text, used), made, strict=True))
    return None, None, [*map(found.get, range(len(inputs)))], None


def _refuse_second_derivative(ctx: Any, grads: list[Tensor]) -> NoReturn:
    raise UnsupportedError("a fused function has a second derivative only outside torch.compile")


fused_op = torch.library.custom_op(
    "tilepool::fused",
    _run,
    mutates_args=(),
    device_types="cpu",
    schema="(str call, str results, Tensor[] inputs, SymInt[] sizes) -> Tensor[]",
)
fused_backward_op = torch.library.custom_op(
    "tilepool::fused_backward",
    _run_backward,
    mutates_args=(),
    device_types="cpu",
    schema="(str call, str results, Tensor[] inputs, Tensor token, int[] used, Tensor[] grads) "
    "-> Tensor[]",
)
fused_op.register_fake(_fake)
fused_backward_op.register_fake(_fake_backward)
fused_op.register_autograd(_differentiate, setup_context=_save)
fused_backward_op.register_autograd(_refuse_second_derivative)
