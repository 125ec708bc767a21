"""Find a guilty node by running each distinct operator form of a graph alone."""

from collections import defaultdict
from collections.abc import Sequence

from workbench.stages.verify.fault import Fault, cited
from workbench.stages.verify.piece_runner import Failure, Miss, PieceRunner
from workbench.stages.verify.pieces import Piece, form_of


def wrong_nodes(runner: PieceRunner, pieces: Sequence[Piece]) -> list[Fault]:
    """A form that is wrong or crashes gives a fault for each of its nodes, in the graph's order."""
    alike = _alike(runner, pieces)
    faults = []
    for piece, outcome in runner.check(list(alike)).items():
        match outcome:
            case Miss(problem):
                faults += [Fault("wrong", p.subject, [p.subject], f"{problem} when run alone") for p in alike[piece]]
            case Failure(message, in_compiler=False):
                faults += [Fault("crash", p.subject, [p.subject], failure_words(message)) for p in alike[piece]]
    return _in_order(faults, pieces)


def failure_words(message: str) -> str:
    return f"does not compile or run ({cited(message)})"


def _alike(runner: PieceRunner, pieces: Sequence[Piece]) -> dict[Piece, list[Piece]]:
    """The pieces of each form, under the first of them."""
    forms: defaultdict[str, list[Piece]] = defaultdict(list)
    for piece in pieces:
        forms[form_of(piece, runner.values.constants, runner.values.peak)].append(piece)
    return {each[0]: each for each in forms.values()}


def _in_order(faults: list[Fault], pieces: Sequence[Piece]) -> list[Fault]:
    order = {piece.subject: index for index, piece in enumerate(pieces)}
    return sorted(faults, key=lambda fault: order[fault.node])
