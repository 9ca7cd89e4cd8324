"""A function of values, called with tensors.

`eager` traces each call, and runs the two passes that `plans` compiles. Under torch.compile,
`dynamo` puts the ops of `ops` in the graph. Only that path imports Dynamo.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, cast

import torch

from ..._fuse import Fused
from . import eager


@functools.cache
def _call_without_dynamo() -> Any:
    return torch.compiler.disable(eager.call)  # type: ignore[no-untyped-call]


def fuse(function: Callable[..., Any]) -> Fused:
    """Makes a function of values take and return tensors, with autograd.

    Its forward is one plan and its backward another. Tensors among the arguments become values,
    also within lists, tuples and dicts, and all else reaches the function as it is. The function
    runs at every call, so it sees the present state of whatever it reads. Its `explain` describes
    the plans of a call.
    """

    def fused(*arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            from .dynamo import call  # it imports Dynamo, which takes a second

            return call(function, arguments, keywords)
        # Where Dynamo has given up on this frame, it would still try those below.
        run = _call_without_dynamo() if "torch._dynamo" in sys.modules else eager.call
        return run(function, arguments, keywords)

    def explain(
        *arguments: Any,
        backward: bool = False,
        graphviz: bool = False,
        programs: bool = False,
        **keywords: Any,
    ) -> str:
        """As `Plan.explain`, for a call's forward plan or its backward one. It computes nothing."""
        plan = eager.plan_of(function, arguments, keywords, backward)
        return plan.explain(graphviz=graphviz, programs=programs)

    # Dynamo counts recompilations for each code object.
    fused.__code__ = fused.__code__.replace(co_name=eager.name_of(function))
    functools.update_wrapper(fused, function)
    vars(fused)["explain"] = explain
    return cast(Fused, fused)
