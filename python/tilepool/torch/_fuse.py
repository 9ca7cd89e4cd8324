"""A function of values, called with tensors."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._C._dynamo.eval_frame import set_eval_frame

from . import _fuse_eager


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function of values take and return tensors, with autograd.

    Its forward is one plan and its backward another. Tensors among the arguments become values,
    also within lists, tuples and dicts, and all else reaches the function as it is. The function
    runs at every call, so it sees the present state of whatever it reads.
    """

    def fused(*arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            from ._fuse_dynamo import call  # it imports Dynamo, which takes a second

            return call(function, arguments, keywords)
        # Where Dynamo has given up on this frame, it would still try those below.
        callback = set_eval_frame(None)
        try:
            return _fuse_eager.call(function, arguments, keywords)
        finally:
            set_eval_frame(callback)

    # Dynamo counts recompilations for each code object.
    fused.__code__ = fused.__code__.replace(co_name=_fuse_eager.name_of(function))
    return functools.wraps(function)(fused)
