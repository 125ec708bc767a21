"""The nodes that the graph outlines, because a job did something to them or found something in them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from workbench.records.report.profile import time_text
from workbench.records.report.report import Report
from workbench.records.report.verification import wrong_node, wrong_node_sentence


@dataclass(frozen=True)
class Mark:
    kind: str
    """A word or two, for the legend and as the title of its group in the list."""
    text: str
    """A sentence on this node."""


def node_marks(report: Report) -> dict[str, Mark]:
    """By the user's name for the node. Of two marks on one node, the earlier kind wins."""
    marks: dict[str, Mark] = {}
    for finder in MARKS:
        for node, mark in finder(report):
            marks.setdefault(node, mark)
    return marks


def node_cost(report: Report, node: str) -> str:
    """A node's precision and time, in sentences. Empty for one that is not on the NPU."""
    if report.placement.nodes.get(node) != "npu":
        return ""
    quantized, estimate = report.quantization, report.estimate
    raised = {layer.node: layer.raised_to for layer in quantized.ranking} if quantized else {}
    precision: str = raised.get(node) or (quantized.scheme if quantized else "float")
    if precision == "float":
        precision = report.verification.number_format or precision
    share = sum(layer.share for layer in estimate.layers if layer.node == node) if estimate else 0
    if estimate and share:
        return f"It computes in {precision}. Simulated time: {time_text(estimate, share)}."
    fused = " It has no time of its own, and may be fused with a neighbour." if estimate and estimate.layers else ""
    return f"It computes in {precision}.{fused}"


def _wrong(report: Report) -> Iterator[tuple[str, Mark]]:
    if node := wrong_node(report):
        yield node, Mark("Wrong", wrong_node_sentence(report.verification))


def _repaired(report: Report) -> Iterator[tuple[str, Mark]]:
    for repair in report.repairs:
        yield repair.node, Mark("Repaired", f"{repair.problem} {repair.outcome}.")


def _raised(report: Report) -> Iterator[tuple[str, Mark]]:
    if not report.quantization:
        return
    for rank, layer in enumerate(report.quantization.ranking, 1):
        if layer.raised_to:
            text = f"It ranks {rank} by the harm of quantizing it, and is held in {layer.raised_to}."
            yield layer.node, Mark("Raised", text)


MARKS: tuple[Callable[[Report], Iterable[tuple[str, Mark]]], ...] = (_wrong, _repaired, _raised)
