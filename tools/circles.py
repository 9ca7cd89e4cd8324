"""Usage: python tools/circles.py FILE...

Fails if modules among these files depend on each other in a circle. A Python file is a module,
which depends on those that it imports. A C file and its header are one, which depends on those that
it includes, and on those that define a function or a variable that it names.
"""

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_COMMENTS_AND_STRINGS = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.S)
_SYMBOL = r"\btpi?_\w+"
_DEFINITION = re.compile(
    rf"^(?!static|extern|typedef)\w[^;=(){{}}#]*?({_SYMBOL})"
    r"(?:\([^;{}]*\) \{|(?:\[\w*\])*(?: =|;))",
    re.M,
)


def _imports(file: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            package = file.parents[node.level - 1]
            names = [node.module] if node.module else [alias.name for alias in node.names]
            yield from (package.joinpath(*name.split(".")) for name in names)


def dependencies(files: list[Path]) -> dict[Path, set[Path]]:
    needs: dict[Path, set[Path]] = {file.with_suffix(""): set() for file in files}
    code = {f: _COMMENTS_AND_STRINGS.sub("", f.read_text()) for f in files if f.suffix != ".py"}
    owners = {
        symbol: file.with_suffix("")
        for file, text in code.items()
        if file.suffix == ".c"
        for symbol in _DEFINITION.findall(text)
    }
    for file in files:
        module = file.with_suffix("")
        if file.suffix == ".py":
            needs[module].update(_imports(file))
            continue
        needs[module].update(map(Path, re.findall(r'^#include "(.*)\.h"', file.read_text(), re.M)))
        # To declare what another module defines is not to use it.
        uses = re.sub(r"^(?!static)\w[^;{}]*;$", "", code[file], flags=re.M)
        needs[module].update(owners[name] for name in re.findall(_SYMBOL, uses) if name in owners)
    return {module: used - {module} for module, used in needs.items()}


def main() -> None:
    try:
        graphlib.TopologicalSorter(dependencies([*map(Path, sys.argv[1:])])).prepare()
    except graphlib.CycleError as error:
        sys.exit("these modules form a circle: " + " -> ".join(map(str, reversed(error.args[1]))))


if __name__ == "__main__":
    main()
