"""Keys for arguments that are plain data."""

import marshal

from ._native import is_literal


def literal_key(arguments: tuple[object, ...]) -> bytes | None:
    """Bytes that `marshal.loads` turns back, or None if an argument might hide a mutable state.

    The arguments themselves would not do as a key: 2 equals 2.0, and a list cannot be hashed.
    """
    # From version 3 on, the bytes depend on the objects' reference counts.
    return marshal.dumps(arguments, 2) if is_literal(arguments) else None  # type: ignore[arg-type]
