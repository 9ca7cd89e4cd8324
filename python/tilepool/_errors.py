"""The library's statuses as exceptions. Each carries its message."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ._messages import reworded

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class Error(Exception):
    """The base of tilepool's exceptions."""

    _cause: str | None = None

    def _blame(self, call: str) -> None:
        """Starts the message with this call's name, in place of an inner call's."""
        if self._cause is None:
            self._cause = reworded(str(self))
        self.args = (f"{call}: {self._cause}",)

    def _blame_unless_named(self, fused: object) -> None:
        """A fused function is at fault only if none of its ops is."""
        if self._cause is None:
            self._blame(getattr(fused, "__name__", "fuse"))


class InvalidArgumentError(Error, ValueError):
    """An argument is out of range, or does not fit the others."""


class UnsupportedError(Error, NotImplementedError):
    """The request makes sense, but tilepool cannot do it."""


class OutOfMemoryError(Error, MemoryError):
    """The library could not get memory."""


def names_errors(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """The outermost function with this decorator is the one that the user called."""

    @functools.wraps(function)
    def named(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        try:
            return function(*arguments, **keywords)
        except Error as error:
            error._blame(function.__name__)
            raise

    return named
