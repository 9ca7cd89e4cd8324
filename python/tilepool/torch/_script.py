"""Has TorchScript compile PyTorch's own pool wherever a program calls tilepool's."""

import inspect

from torch._jit_internal import boolean_dispatched
from torch.jit._builtins import _register_builtin

from . import _functional, _stock


def _alias(name: str) -> None:
    function, stock = getattr(_functional, name), getattr(_stock, name)
    if inspect.isbuiltin(stock):
        _register_builtin(function, f"aten::{name}")
    elif stock in boolean_dispatched:  # return_indices picks one of two functions
        boolean_dispatched[function] = boolean_dispatched[stock]
    else:
        function.__prepare_scriptable__ = lambda: stock


def alias_functions() -> None:
    for name in _stock.__all__:
        _alias(name)
