"""Find the end of a detector: NonMaxSuppression, and the nodes that gather the boxes that it chose."""

import onnx_ir as ir

from workbench.graph.transforms.on_cpu import Kept
from workbench.graph.transforms.work import is_heavy

TAIL = Kept("tail", "NonMaxSuppression keeps a varying number of boxes, so it and what gathers them run on the CPU.")


def detection_tail(graph: ir.Graph) -> set[ir.Node]:
    """Empty if there is none, or if a second stage computes on the boxes. The graph must be sorted."""
    tail: set[ir.Node] = set()
    for node in graph:
        if node.op_type == "NonMaxSuppression" or (tail and not tail.isdisjoint(node.predecessors())):
            tail.add(node)
    return set() if any(map(is_heavy, tail)) else tail
