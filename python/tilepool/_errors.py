"""The library's statuses as exceptions. Each carries its message."""

import functools
import re
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# From the library's words to Python's. The library's number for an axis may not be the caller's.
_REWORDINGS = {
    r"^tp_\w+( \(node \d+\))?: ": "",
    r"spatial axis \d has no output: kernel\[\d\] spans (\d+), and the padded input only": (
        r"use a smaller kernel or more padding: a window spans \1 cells, and its padded axis only"
    ),
    r"^dims\[\d\] is 0; it must be at least 1": "an axis is empty, and only N and C may be empty",
    r"^ndim is (\d+); it must be 0 to 5": r"an array has \1 axes; reshape it to 5 at most",
    r"^bindings: .* output .* overlaps .* input .*": "out overlaps an input; pass another array",
    r"no form in f64; convert src to f32 first": "no form in float64; use astype(np.float32) first",
    r"\btp_gradients\b": "tilepool.gradients",
    r"\btp_slice\b": "a slice",
    r"\bTP_INDEX_WINDOW\b": 'index_format="window"',
}


def _reworded(message: str) -> str:
    for pattern, words in _REWORDINGS.items():
        message = re.sub(pattern, words, message)
    return message


class Error(Exception):
    """The base of tilepool's exceptions."""

    _cause: str | None = None

    def _blame(self, call: str) -> None:
        """Starts the message with this call's name, in place of an inner call's."""
        if self._cause is None:
            self._cause = _reworded(str(self))
        self.args = (f"{call}: {self._cause}",)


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
