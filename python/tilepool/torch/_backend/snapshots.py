"""Keeps the backward pass from reading an input that the function has since overwritten.

Inductor's partitioner, and `min_cut` too, may compute a forward value again from the inputs. So the
forward pass reads such an input through a copy, by an op that no compiler sees through.
"""

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Graph, Node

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
