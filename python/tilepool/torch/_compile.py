"""The torch.compile back end's names. They import it late, as Inductor takes seconds to load."""

from collections.abc import Callable, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any

import torch
from torch.fx import GraphModule

if TYPE_CHECKING:
    from ._backend.report import Report


def backend(module: GraphModule, examples: Sequence[Any], **settings: Any) -> Any:
    """What torch.compile finds as "tilepool". It takes Inductor's `mode` and `options`."""
    from ._backend import compile_graph

    return compile_graph(module, examples, **settings)


def explain(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> "Report":
    """Calls the function once, and says what `backend="tilepool"` takes of it and leaves."""
    from torch._dynamo.convert_frame import register_bytecode_hook

    from ._backend import reporting_backend
    from ._backend.report import Report

    def call() -> Any:
        return function(*arguments, **keywords)

    # Dynamo keeps only a few graphs for a function, and these are of no further use.
    report, compiled = Report(), list[CodeType]()
    hook = register_bytecode_hook(lambda code, _: compiled.append(code))
    try:
        torch.compile(call, backend=reporting_backend(report), dynamic=False)()
    finally:
        hook.remove()
        for code in call.__code__, *compiled:
            torch._dynamo.reset_code(code)  # type: ignore[attr-defined]
    return report
