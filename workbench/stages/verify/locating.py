"""Find the nodes that the compiler gets wrong: those that are wrong on the CPU's own inputs."""

from collections.abc import Sequence

from workbench.stages.verify import durations
from workbench.stages.verify.activations import Activations
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.piece_runner import PieceRunner
from workbench.stages.verify.pieces import Piece, node_pieces
from workbench.stages.verify.reference import Input
from workbench.stages.verify.regions import find_region
from workbench.stages.verify.single_nodes import wrong_nodes
from workbench.stages.verify.subject import Subject


class Locator:
    """Looks into a graph on one input. The methods raise TaskFailed or WorkerDied if the CPU cannot run it."""

    def __init__(self, subject: Subject, given: Input) -> None:
        self._subject = subject
        self.activations = Activations(subject.context, subject.unit.model, given.case.feeds)
        self.runner = PieceRunner(subject.context, subject.unit, self.activations)
        self.pieces = node_pieces(self.activations, subject.is_on_cpu)

    def wrong_nodes(self, among: Sequence[Piece] | None = None) -> list[Fault]:
        self._subject.context.progress("verify", "running single nodes")
        number_format, pieces = self._subject.unit.choice.number_format, among or self.pieces
        if number_format:  # an overflow is not the compiler's fault
            pieces = [each for each in pieces if self.activations.largest_at(each.subject) <= number_format.largest]
        return wrong_nodes(self.runner, pieces)

    def wrong_region(self, among: Sequence[Piece] | None = None, *, failed: bool = False) -> list[Fault]:
        self._subject.context.progress("verify", "narrowing down")
        return find_region(self.runner, among or self.pieces, failed=failed)

    def wrong_bodies(self) -> list[Fault]:
        """The nodes in branches and loops cannot be cut out, so they are blamed together when no other is."""
        inside = [node for node in self._subject.npu_nodes if node.graph is not self._subject.unit.model.graph]
        problem = "is in a branch or a loop, and no node outside those is wrong"
        return [Fault("wrong", inside[0], inside, problem)] if inside else []

    def crashing(self) -> list[Fault]:
        """After the result failed to load or run."""
        subject = self._subject
        if not subject.runs_on or subject.seconds(subject.npu_nodes) > durations.MOST_SECONDS:
            return []
        return [fault for fault in self.wrong_nodes() if fault.kind == "crash"] or self.wrong_region(failed=True)
