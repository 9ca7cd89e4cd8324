"""Makes PyTorch's pooling modules call tilepool.

Tools look modules up by their exact class, so a module keeps it and gets a `forward` of its own.
"""

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar

import torch.nn.functional as F
from torch import Tensor, nn
from torch.serialization import add_safe_globals

from . import _functional, _stock

Model = TypeVar("Model", bound=nn.Module)

_WINDOWS = "kernel_size", "stride", "padding"
_MAX = *_WINDOWS, "dilation", "ceil_mode", "return_indices"
_AVG = *_WINDOWS, "ceil_mode", "count_include_pad"
_LP = "norm_type", "kernel_size", "stride", "ceil_mode"

# Each class, its function, and the attributes that it passes to it.
_POOLS: list[tuple[type[nn.Module], str, tuple[str, ...]]] = [
    (nn.MaxPool1d, "max_pool1d", _MAX),
    (nn.MaxPool2d, "max_pool2d", _MAX),
    (nn.MaxPool3d, "max_pool3d", _MAX),
    (nn.AvgPool1d, "avg_pool1d", _AVG),
    (nn.AvgPool2d, "avg_pool2d", (*_AVG, "divisor_override")),
    (nn.AvgPool3d, "avg_pool3d", (*_AVG, "divisor_override")),
    (nn.AdaptiveMaxPool1d, "adaptive_max_pool1d", ("output_size", "return_indices")),
    (nn.AdaptiveMaxPool2d, "adaptive_max_pool2d", ("output_size", "return_indices")),
    (nn.AdaptiveMaxPool3d, "adaptive_max_pool3d", ("output_size", "return_indices")),
    (nn.AdaptiveAvgPool1d, "adaptive_avg_pool1d", ("output_size",)),
    (nn.AdaptiveAvgPool2d, "adaptive_avg_pool2d", ("output_size",)),
    (nn.AdaptiveAvgPool3d, "adaptive_avg_pool3d", ("output_size",)),
    (nn.LPPool1d, "lp_pool1d", _LP),
    (nn.LPPool2d, "lp_pool2d", _LP),
    (nn.LPPool3d, "lp_pool3d", _LP),
    (nn.MaxUnpool1d, "max_unpool1d", _WINDOWS),
    (nn.MaxUnpool2d, "max_unpool2d", _WINDOWS),
    (nn.MaxUnpool3d, "max_unpool3d", _WINDOWS),
]


def _make_forward(cls: type[nn.Module], name: str, settings: tuple[str, ...]) -> Callable[..., Any]:
    stock_forward, stock, function = cls.forward, getattr(_stock, name), getattr(_functional, name)

    def is_patched(module: nn.Module) -> bool:
        """Profilers and quantizers patch the class or the function, and expect to be called."""
        return type(module).forward is not stock_forward or getattr(F, name) is not stock

    def pool(self: nn.Module, input: Tensor, *more: Any, **named: Any) -> Any:
        if more or named or is_patched(self):
            return type(self).forward(self, input, *more, **named)
        arguments = [getattr(self, setting) for setting in settings]
        if name.startswith("lp"):
            arguments[0] = float(arguments[0])
        return function(input, *arguments)

    def own_unpool(
        self: nn.Module, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Any:
        windows = [getattr(self, setting) for setting in settings]
        return function(input, indices, *windows, output_size)

    def unpool(self: nn.Module, *arguments: Any, **named: Any) -> Any:
        return (type(self).forward if is_patched(self) else own_unpool)(self, *arguments, **named)

    # TorchScript follows __wrapped__ to PyTorch's source, and finds its F and Tensor in this file.
    forward: Callable[..., Any] = unpool if "unpool" in name else pool
    return functools.wraps(stock_forward)(forward)


_FORWARDS = {cls: _make_forward(cls, name, settings) for cls, name, settings in _POOLS}


def _replace(module: nn.Module) -> None:
    if type(module) in _FORWARDS and "forward" not in vars(module):
        vars(module).update(
            forward=MethodType(_FORWARDS[type(module)], module),
            __reduce_ex__=functools.partial(_reduce, module),
        )


def _reduce(module: nn.Module, protocol: int) -> tuple[Any, ...]:
    """A copy needs a `forward` bound to itself, or it would pool with the original's settings."""
    state = dict(module.__getstate__())  # type: ignore[no-untyped-call]
    del state["__reduce_ex__"]
    if getattr(state.get("forward"), "__func__", None) in _FORWARDS.values():
        del state["forward"]
        if type(module) in _LOADERS:  # a tool may have changed its class since
            return _LOADERS[type(module)], (), state
    return object.__new__, (type(module),), state


def _make_loader(cls: type[nn.Module]) -> type:
    """The class that stored pickles name. An instance becomes a replaced `cls` as it loads."""

    def set_state(self: nn.Module, state: dict[str, Any]) -> None:
        self.__class__ = cls
        self.__setstate__(state)  # type: ignore[no-untyped-call]
        _replace(self)

    members = {"__module__": __name__, "__init__": object.__init__, "__setstate__": set_state}
    return type(f"Tilepool{cls.__name__}", (cls,), members)


_LOADERS = {cls: _make_loader(cls) for cls in _FORWARDS}
globals().update({loader.__name__: loader for loader in _LOADERS.values()})
# Whoever allows a model's classes in torch.load cannot see these among them.
add_safe_globals([*_LOADERS.values()])


def replace_pooling(model: Model) -> Model:
    """Makes the model's pooling modules call tilepool, in place, and returns the model.

    Each stays the same object, with its class, hooks and attributes. Instances of subclasses and
    those with a `forward` of their own are left alone, since they may pool differently.
    """
    for module in model.modules():
        _replace(module)
    return model
