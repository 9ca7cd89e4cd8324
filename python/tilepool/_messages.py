"""The library's messages, with Python's names for arguments, types and shapes."""

import re
from collections.abc import Callable

_KINDS = {"u": "uint", "s": "int", "f": "float", "bf": "bfloat"}

# They apply in this order. The library's number for an axis may not be the caller's, so it goes.
_REWORDINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^tp_\w+( \(node \d+\))?: ": "",
    # Windows
    r"spatial axis \d has no output: kernel\[\d\] spans (\d+), and the padded input only": (
        r"use a smaller kernel or more padding: a window spans \1 cells, and its padded axis only"
    ),
    r"pad_begin\[\d\] is (\S+) and pad_end\[\d\] (\S+);": r"an axis has the widths (\1, \2);",
    r"pad_begin\[\d\] and pad_end\[\d\] overflow": "the padding overflows",
    r"\bpad_(begin|end)\[\d\]": "padding",
    r"^kernel\[\d\] is 0; it must be at least 1": "this padding needs a kernel",
    r"\b(kernel|stride|dilation|output_size)\[\d\]": r"\1",
    r"^kernel is \d+; this window rule .*": "give a kernel or an output_size, but not both",
    r"this window rule does not read it, so it must be 0": "give a kernel too, or leave it out",
    r"the window rule TP_WINDOW_PADDED": 'a kernel, and padding in numbers rather than "same"',
    r"\b(?:kind )?TP_POOL_([A-Z]+)": lambda found: f'"{found[1].lower()}"',
    r"^nan is TP_NAN_IGNORE": "ignore_nan is set",
    r"past TP_MAX_\w+,": "and the most is",
    r"\bTP_INDEX_WINDOW\b": 'index_format="window"',
    r"^indices is no value: .*": "the backward of a max or a min needs its indices",
    r"^pooling is NULL": "window indices need their pool; pass it as pooling=",
    r"^type \d+ is not s8": "dtype is not s8",
    # Arrays
    r"^dims\[\d\] is 0; it must be at least 1": "an axis is empty, and only N and C may be empty",
    r"^dims\[\d\] is (-\d+);.*": r"a size is \1; it must not be negative",
    r"^ndim is (\d+); it must be 0 to 5": r"an array has \1 axes; reshape it to 5 at most",
    r"^order\[\d\] is \d, an empty axis;": "it would move an empty axis into space, and",
    r"^begin is \d+ and end \d+; .*": "the slice is empty, and only N and C may be empty",
    r"^axes names an empty axis of dims \w+,": "it names an empty axis,",
    r"^bindings: .* output .* overlaps .* input .*": "out overlaps an input; pass another array",
    r"^as.strides make the output's elements overlap": "the elements of out overlap each other",
    r"^it is (?=.*the plan expects)": "an array is ",
    r"^its strides .* that the plan expects .*": (
        "an array's strides are not those that the plan expects; use placeholder_like and out_like"
    ),
    r"^the graph has no output: .*": "there is no output; give at least one",
    r"\btp_gradients\b": "tilepool.gradients",
    r"\btp_slice\b": "a slice",
    # Types and shapes
    r"convert src to f32 first": "use astype(np.float32) first",
    r"convert it first": "convert it with astype first",
    r"\bsrc\b": "the source",
    r"\b(u|s|f|bf)(8|16|32|64)\b": lambda found: _KINDS[found[1]] + found[2],
    r"\b(?:dims )?(\d+(?:x\d+)+)\b": lambda found: f"({found[1].replace('x', ', ')})",
}


def reworded(message: str) -> str:
    for pattern, words in _REWORDINGS.items():
        message = re.sub(pattern, words, message)
    return message
