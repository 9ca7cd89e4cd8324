"""The torch.compile back end's names. They import it late, as Inductor takes seconds to load."""

from collections.abc import Callable, Sequence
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
    from ._backend import reporting_backend
    from ._backend.report import Report

    def call() -> Any:
        return function(*arguments, **keywords)

    report = Report()
    try:
        torch.compile(call, backend=reporting_backend(report), dynamic=False)()
    finally:
        torch._dynamo.reset_code(call.__code__)  # type: ignore[attr-defined]
    return report
