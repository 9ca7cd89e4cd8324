"""What keeps a fused function in a compiled graph from reading stale state.

The compiler does not know what the function reads besides its arguments. It puts off changes to
Python objects until after the graph, and may move a write to memory across the call. So the
function may read no other tensor. The graph may change no object before the call, and no NumPy
array at all.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch._functorch import config
from torch.fx import Graph, Node
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from ..._errors import UnsupportedError


class OwnTensorsOnly(TorchFunctionMode):
    """Refuses any use of a tensor that was not made under this mode."""

    def __init__(self) -> None:
        self._made: dict[int, object] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        for leaf in tree_leaves((args, kwargs)):
            if isinstance(leaf, Tensor) and id(leaf) not in self._made:
                raise UnsupportedError(
                    "in a compiled graph, each tensor that it reads must be an argument"
                )
        result = func(*args, **kwargs or {})
        self._made |= {id(leaf): leaf for leaf in tree_leaves(result)}
        return result


def is_new(variable: Any) -> bool:
    """Whether the compiled code has made the object behind one of Dynamo's variables."""
    return type(variable.mutation_type).__name__.endswith("New")


def check_side_effects(effects: Any) -> None:
    for variable in effects.id_to_variable.values():
        if not is_new(variable) and effects.is_modified(variable):
            names = [*effects.store_attr_mutations.get(variable, ())]
            what = names[0] if names else f"a {variable.python_type().__name__}"
            raise UnsupportedError(
                f"it would not see that the compiled code has changed {what}; make that change "
                "after the call, or outside the compiled code"
            )


def _writes_to_array(node: Node) -> bool:
    """Dynamo's examples start at version 0. A storage that NumPy shares cannot be resized."""
    example = node.meta.get("example_value")
    is_written = isinstance(example, Tensor) and not example.is_inference() and example._version
    return bool(is_written) and not node.meta["grapharg"].example.untyped_storage().resizable()


def _has_memory_budget(graph: Graph) -> bool:
    keys = {key for node in graph.nodes for key in (*node.meta, *node.meta.get("custom", ()))}
    is_global = config.activation_memory_budget < 1 or config.aggressive_recomputation
    return is_global or any("memory_budget" in str(key) for key in keys)


def check_graph(graph: Graph) -> None:
    if any(map(_writes_to_array, graph.find_nodes(op="placeholder"))):
        raise UnsupportedError(
            "it would not see when the compiled code changes memory that NumPy shares; make that "
            "change outside the compiled code"
        )
    if _has_memory_budget(graph):
        raise UnsupportedError("under a memory budget, the backward would read its state again")
