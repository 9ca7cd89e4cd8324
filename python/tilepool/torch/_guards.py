"""PyTorch's state, for code that torch.compile traces.

Dynamo cannot trace the query for hooks, and in PyTorch 2.10 takes is_exporting() to be always true.
It does read a module's attribute for real, and guards the graph on its value.
"""

import torch

is_exporting: bool
has_saved_tensors_hooks: bool


def __getattr__(name: str) -> bool:
    if name == "is_exporting":
        return torch.compiler.is_exporting()
    if name == "has_saved_tensors_hooks":
        return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
