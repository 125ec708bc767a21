"""Mark nodes that are to stay on the CPU. Rewrites leave them alone, and the compiler hides them from the provider."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

import onnx_ir as ir

from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.work import is_heavy

SWITCH = "workbench.on_cpu"
"""The input through which nodes are hidden from a provider. It has a default, and the runtime does not fold it."""
KEEPER = f"{SWITCH}.keeper"
"""A node whose result nothing reads. It keeps the switch in the main graph."""

_KEPT = "workbench.on_cpu"

KeptFor = Literal["asked", "repair", "crumb", "tail", "exact", "lookup", "attention"]
"""As reports store it. A "crumb" is a tiny partition, and "exact" is arithmetic that the NPU would round."""


class Kept(NamedTuple):
    cause: KeptFor
    reason: str


ASKED = Kept("asked", "You chose to keep it on the CPU.")
TAIL = Kept("tail", "NonMaxSuppression keeps a varying number of boxes, so it and what gathers them run on the CPU.")


def keep_on_cpu(nodes: Iterable[ir.Node], why: Kept) -> None:
    for node in nodes:
        node.meta.setdefault(_KEPT, why)


def kept(node: ir.Node) -> Kept | None:
    why: Kept | None = node.meta.get(_KEPT)
    return why


def nodes_of(model: ir.Model, user_names: Collection[str]) -> list[ir.Node]:
    """Those that stand for these nodes of the user's, in branches and loops too."""
    return [node for node in model.graph.all_nodes() if origin_of(node) in user_names and node.op_type != "Constant"]


def detection_tail(graph: ir.Graph) -> set[ir.Node]:
    """NonMaxSuppression and the nodes after it. Empty if a second stage computes on the boxes.

    The graph must be sorted.
    """
    tail: set[ir.Node] = set()
    for node in graph:
        if node.op_type == "NonMaxSuppression" or (tail and not tail.isdisjoint(node.predecessors())):
            tail.add(node)
    return set() if any(map(is_heavy, tail)) else tail
