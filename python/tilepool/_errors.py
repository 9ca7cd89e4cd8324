"""The library's statuses as exceptions. Each carries its message."""


class Error(Exception):
    """The base of tilepool's exceptions."""


class InvalidArgumentError(Error, ValueError):
    """An argument is out of range, or does not fit the others."""


class UnsupportedError(Error, NotImplementedError):
    """The request makes sense, but tilepool cannot do it."""


class OutOfMemoryError(Error, MemoryError):
    """The library could not get memory."""
