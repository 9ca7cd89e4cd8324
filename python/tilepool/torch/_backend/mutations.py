"""Keeps results right where a function overwrites an input.

Inductor's partitioner, and `min_cut` too, may compute a forward value again from the inputs. So the
forward pass reads such an input through a snapshot: a copy, by an op that no compiler sees through.

NumPy and DLPack can give two storages one memory. AOTAutograd takes those for unrelated, and the
write may then pass any read of the other. Such a call runs eagerly.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch._C import _has_storage
from torch._ops import OpOverload
from torch.fx import Graph, GraphModule, Node

from .min_cut import after_tangents


def _snapshot(input: Tensor) -> Tensor:
    """It keeps the strides, which the graph's views rely on."""
    reach = sum(
        (size - 1) * stride for size, stride in zip(input.shape, input.stride(), strict=True)
    )
    span = input.as_strided([reach + 1 if input.numel() else 0], [1])
    return span.clone().as_strided(input.shape, input.stride())


torch.library.define("tilepool::snapshot", "(Tensor input) -> Tensor")
torch.library.impl("tilepool::snapshot", "default", _snapshot)
torch.library.register_fake("tilepool::snapshot", _snapshot)


def _writes(node: Node) -> bool:
    return isinstance(node.target, OpOverload) and node.target._schema.is_mutable


def _written_inputs(graph: Graph) -> list[Node]:
    """AOTAutograd writes some in the graph, and the others after it, from results that it marks."""
    marks = graph.output_node().meta.get("desc", ())
    later = [mark.mutated_input for mark in marks if hasattr(mark, "mutated_input")]
    return [
        node
        for node in graph.find_nodes(op="placeholder")
        if node.meta.get("desc") in later
        or any(_writes(user) and user.args[0] is node for user in node.users)
    ]


def insert_snapshots(graph: Graph) -> None:
    backward = after_tangents(graph)
    needed = set(backward)
    for node in reversed(graph.nodes):
        if node in needed and not _writes(node):
            needed.update(node.all_input_nodes)
    for written in _written_inputs(graph):
        readers = [
            user
            for user in written.users
            if user in needed and user.meta.get("partitioner_tag") != "is_backward"
            if user not in backward and not _writes(user)
        ]
        if not readers:
            continue
        with graph.inserting_before(min(readers)):
            snapshot = graph.call_function(torch.ops.tilepool.snapshot.default, (written,))
        with written.meta["val"].fake_mode:
            snapshot.meta["val"] = torch.ops.tilepool.snapshot.default(written.meta["val"])
        for reader in readers:
            reader.replace_input_with(written, snapshot)


def _is_written(placeholder: Node) -> bool:
    """Dynamo's examples start at version 0, and an inference tensor has none."""
    example: Tensor = placeholder.meta["example_value"]
    return example.is_inference() or example._version > 0


def _overlap(a: UntypedStorage, b: UntypedStorage) -> bool:
    return -b.nbytes() < b.data_ptr() - a.data_ptr() < a.nbytes()


def hidden_alias_check(
    module: GraphModule, examples: Sequence[Any]
) -> Callable[[Sequence[Any]], bool] | None:
    """Tells whether a call overwrites memory that another storage shares. None if no call can."""
    placeholders = module.graph.find_nodes(op="placeholder")
    places = [
        place
        for place, each in enumerate(examples)
        if type(each) in (Tensor, torch.nn.Parameter) and each.is_cpu and _has_storage(each)
    ]
    written = [place for place in places if _is_written(placeholders[place])]

    def check(inputs: Sequence[Any]) -> bool:
        storages = {place: inputs[place].untyped_storage() for place in places}
        # At least one of such a pair borrows its memory, and so cannot be resized.
        borrowed = [each for each in storages.values() if not each.resizable()]
        return any(
            target is not other and _overlap(target, other)
            for target in map(storages.__getitem__, written)
            for other in (borrowed if target.resizable() else storages.values())
        )

    return check if written and len(places) > 1 else None
