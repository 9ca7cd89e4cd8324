"""A call of a fused function, as Dynamo traces it.

Dynamo does not trace the function itself. The graph gets an op that runs it, and a guard that
runs it too, and asks for a new graph if the results' types or sizes are no longer the graph's.
"""

import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._dynamo import exc, guards, variables
from torch._dynamo.comptime import ComptimeContext, comptime
from torch._dynamo.variables.builder import SourcelessBuilder
from torch._dynamo.variables.functions import BaseUserFunctionVariable
from torch.autograd import forward_ad
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import guard_scalar, has_free_unbacked_symbols

from ..._arrays import Shape, strides_in_order
from ..._cache import CAPACITY
from ..._errors import UnsupportedError
from . import eager
from .eager import filled, map_leaves, name_of
from .ops import Results, dtypes_of, fused_op, register, trace_call
from .sizes import evaluate, guess
from .state import check_graph, check_side_effects, is_new

_call_eagerly = torch.compiler.disable(eager.call)  # type: ignore[no-untyped-call]


def _referent(variable: Any) -> Callable[[], Any]:
    """Gives the real object behind one of Dynamo's variables, and guards the graph on it."""
    is_function = type(variable) is variables.UserFunctionVariable
    is_object = isinstance(variable, variables.UserDefinedObjectVariable)
    if (is_function or is_object) and variable.source and not is_new(variable):
        thing = variable.fn if is_function else variable.value
        guards.install_guard(variable.source.make_guard(guards.GuardBuilder.ID_MATCH))
        with contextlib.suppress(TypeError):
            return weakref.ref(thing)
    elif variable.is_python_constant() and not isinstance(variable, BaseUserFunctionVariable):
        thing = variable.as_python_constant()
    else:
        raise UnsupportedError(
            "in a compiled graph it takes tensors, constants, and objects and functions that were "
            f"made outside that graph, not this {variable.python_type().__name__}"
        )
    return lambda: thing


def _example_of(variable: Any) -> Tensor:
    example: Tensor = variable.as_proxy().node.meta["example_value"]
    is_plain = variable.python_type() in (Tensor, torch.nn.Parameter) and not example.is_nested
    if not is_plain or example.device.type != "cpu" or example.layout != torch.strided:
        raise UnsupportedError("it takes plain dense tensors on the CPU")
    if has_free_unbacked_symbols(example):
        raise UnsupportedError("in a compiled graph it takes no size that depends on data")
    return example


def _hints(sizes: Sequence[Any]) -> Shape:
    return tuple(size if isinstance(size, int) else int(size.node.hint) for size in sizes)


def _guard_on_shapes(
    source: Any, examples: list[Tensor], holds: Callable[[list[Shape]], bool], name: str
) -> None:
    """The shapes come from the frame's own tensors, in the way of Dynamo's guards on them."""
    sizes = [[s if isinstance(s, int) else s.node.expr for s in each.shape] for each in examples]
    used = {x for each in sizes for s in each for x in getattr(s, "free_symbols", ())}
    symbols = sorted(used, key=str)
    sources = examples[0].fake_mode.shape_env.var_to_sources  # type: ignore[attr-defined]
    code = f"results_hold({', '.join(sources[symbol][0].name for symbol in symbols)})"

    @functools.lru_cache(CAPACITY)
    def shapes_at(*values: int) -> list[Shape]:
        known = dict(zip(symbols, values, strict=True))
        return [
            tuple(s if isinstance(s, int) else int(s.xreplace(known)) for s in each)
            for each in sizes
        ]

    def fused_results(builder: Any, _: object) -> None:
        names = guards._get_closure_vars() | {"results_hold": lambda *at: holds(shapes_at(*at))}
        builder.add_python_lambda_leaf_guard_to_root([code], [f"{name} has other results"], names)

    guards.install_guard(source.make_guard(fused_results))


def _check_whole_graph(module: GraphModule) -> None:
    """It is too late for a graph break, so Dynamo leaves the whole frame to Python."""
    try:
        check_graph(module.graph)
    except UnsupportedError as error:
        raise exc.Unsupported(f"tilepool.torch.fuse: {error}") from None


def _describe_call(tx: Any, tree: Any, given: list[Any]) -> tuple[Any, ...]:
    """`given` has Dynamo's variable for each leaf of the tree. The first is the function."""
    if tx.output.export:
        raise UnsupportedError("it can be traced by torch.compile, but not by export")
    if torch._C._are_functorch_transforms_active():
        raise UnsupportedError("torch.func's transforms are not supported")
    examples: list[Tensor] = []
    leaves: list[int | Callable[[], Any]] = []
    for variable in given:
        if variable.is_tensor() and not isinstance(variable, variables.NumpyNdarrayVariable):
            leaves.append(len(examples))
            examples.append(_example_of(variable))
        else:
            leaves.append(_referent(variable))
    if not examples or not given[0].source:
        raise UnsupportedError("in a compiled graph it needs a tensor, and to be made outside")
    check_side_effects(tx.output.side_effects)
    check_graph(tx.output.root_tracer.graph)
    name = name_of(_referent(given[0])())
    call, dtypes = register(name, tree, leaves), [each.dtype for each in examples]
    needs = [torch.is_grad_enabled() and each.requires_grad for each in examples]

    def summary(shapes: list[Shape]) -> tuple[list[int], Any]:
        """The results' sizes, and all else that the graph relies on."""
        strides = [strides_in_order(shape, tuple(range(len(shape)))) for shape in shapes]
        try:
            trace, made = trace_call(call, tuple(zip(dtypes, shapes, strides, strict=True)))
        except Exception:  # the eager call raises it
            return [], None
        ends = [node.traits.shape for node in trace.outputs]
        rest = made, dtypes_of(trace), [*map(len, ends)], trace.dependencies(needs)
        return [size for shape in ends for size in shape], rest

    shapes = [_hints(each.shape) for each in examples]
    dynamic = [
        (tensor, axis)
        for tensor, each in enumerate(examples)
        for axis, size in enumerate(each.shape)
        if not isinstance(size, int) and size.node.expr.free_symbols
    ]
    formulas = guess(lambda at: summary(at)[0], shapes, dynamic)
    expected = summary(shapes)[1]

    def holds(at: list[Shape]) -> bool:
        sizes, rest = summary(at)
        return bool(rest == expected and (not rest or sizes == evaluate(formulas, at)))

    _guard_on_shapes(given[0].source, examples, holds, name)
    forms = zip(dtypes, shapes, (_hints(each.stride()) for each in examples), strict=True)
    trace, made = trace_call(call, tuple(forms))
    results = Results(dtypes_of(trace), trace.dependencies(needs), trace.orders())
    tx.output.add_graph_finalizer(_check_whole_graph)
    return call, repr(tuple(results)), tuple(formulas), results.dependencies, made


def _at_compile_time(context: ComptimeContext) -> None:
    """Reads `tree` and `leaves` in the frame of `call`, and sets `refusal` or `found` there."""
    tx: Any = context._i_will_not_complain_if_bc_breaks_InstructionTranslator()
    frame = tx.symbolic_locals
    given = [variable.realize() for variable in frame["leaves"].items]
    try:
        name, result = "found", _describe_call(tx, frame["tree"].as_python_constant(), given)
    except Exception as error:  # the function's own are raised again by the eager call
        name, result = "refusal", (f"tilepool.torch.fuse: {error}",)
    frame[name] = SourcelessBuilder.create(tx, result)


def _leaves_of(whole: Any) -> tuple[Any, list[Any]]:
    leaves: list[Any] = []

    def collect(leaf: Any) -> None:
        leaves.append(guard_scalar(leaf) if type(leaf) in (bool, int, float) else leaf)

    return map_leaves(collect, whole), leaves


def call(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    tree, leaves = _leaves_of((function, arguments, keywords))  # noqa: RUF059
    found: tuple[Any, ...] = ()
    refusal = ("tilepool.torch.fuse: forward-mode differentiation is not supported",)
    if forward_ad._current_level < 0:
        comptime(_at_compile_time)
    if not found:
        torch._dynamo.graph_break(msg=refusal[0])
        return _call_eagerly(function, arguments, keywords)
    name, results, formulas, dependencies, made = found
    inputs = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    sizes = evaluate(formulas, [each.shape for each in inputs])
    outputs = fused_op(name, results, inputs, [*sizes, 1])
    ends = [
        outputs[i] if reached else outputs[i].detach() for i, reached in enumerate(dependencies)
    ]
    return filled(made, ends)
