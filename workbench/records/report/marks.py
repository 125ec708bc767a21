"""The nodes that the graph outlines, because a job did something to them or found something in them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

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
