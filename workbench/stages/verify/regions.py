"""Find the least run of nodes that is wrong although each is right alone, as when the compiler fuses them wrongly."""

from collections.abc import Sequence

from workbench.graph.transforms.work import is_heavy
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.piece_runner import Failure, Miss, PieceRunner
from workbench.stages.verify.pieces import Piece, joined
from workbench.stages.verify.single_nodes import failure_words
from workbench.stages.verify.suspects import faults_among

_FUSED_NODES = 3
_SMALL_REGION = 16
_GARBAGE = 0.8
"""Rounding that grows over many layers stays above this cosine."""
_GROSS = 0.99


def find_region(runner: PieceRunner, pieces: Sequence[Piece], *, failed: bool) -> list[Fault]:
    """With `failed`, look for what crashes; else for wrong numbers. Empty if the error only builds up."""
    span, outcome = list(pieces), None
    while len(span) > 1:
        parts = {joined(part): part for part in _parts(span)}
        bad = _first_bad(runner, list(parts), failed)
        if bad is None:
            break
        span, outcome = parts[bad[0]], bad[1]
    if span and outcome is None:
        bad = _first_bad(runner, [joined(span)], failed)
        outcome = bad[1] if bad else None
    if outcome is None:
        return []
    region = [piece.subject for piece in span]
    together = f" together with the next {len(span) - 1:,}" if len(span) > 1 else ""
    if isinstance(outcome, Failure):
        offered = [piece.subject for piece in pieces]
        return faults_among("crash", region, outcome.message, failure_words(outcome.message), offered)
    similarity = 0.0 if outcome.cosine is None else outcome.cosine
    is_one_layer = len(span) <= _SMALL_REGION and sum(map(is_heavy, region)) <= 1
    is_gross = similarity < (_GROSS if is_one_layer else _GARBAGE)
    if not (is_gross or len(span) <= _FUSED_NODES) or runner.is_lost_to_rounding(joined(span)):
        return []
    return [Fault("wrong", region[0], region, f"{outcome.problem} when run{together or ' alone'}")]


def _parts(span: list[Piece]) -> list[list[Piece]]:
    """Three overlapping halves and, of a small span, all but either end."""
    half, rest = (len(span) + 1) // 2, len(span) // 2
    cuts = [(start, start + half) for start in (0, rest // 2, rest)]
    if len(span) <= _SMALL_REGION:
        cuts += (1, len(span)), (0, len(span) - 1)
    return [span[start:stop] for start, stop in dict.fromkeys(cuts)]


def _first_bad(runner: PieceRunner, pieces: list[Piece], failed: bool) -> tuple[Piece, Miss | Failure] | None:
    # One that crashes takes the others of its run with it, so those are run in turn.
    outcomes = {} if failed else runner.check(pieces)
    for piece in pieces:
        outcome = (runner.check([piece]) if failed else outcomes).get(piece)
        if outcome and isinstance(outcome, Failure) == failed:
            return piece, outcome
    return None
