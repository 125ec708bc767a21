"""Find the least run of nodes that is wrong although each is right alone, as when the compiler fuses them wrongly."""

from collections.abc import Sequence

import onnx_ir as ir

from workbench.graph.transforms.work import is_heavy
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.forms import failure_words
from workbench.stages.verify.probes import Probe, joined
from workbench.stages.verify.probing import Failure, Miss, Prober

_FUSED_NODES = 3
_SMALL_REGION = 16
_GARBAGE = 0.8
"""Rounding that grows over many layers stays above this cosine."""
_GROSS = 0.99


def find_region(prober: Prober, probes: Sequence[Probe], *, failed: bool) -> Fault | None:
    """With `failed`, look for what crashes; else for wrong numbers. None if the error only builds up."""
    span, outcome = list(probes), None
    while len(span) > 1:
        parts = {joined(part): part for part in _parts(span)}
        if not (bad := _first_bad(prober, list(parts), failed)):
            break
        span, outcome = parts[bad[0]], bad[1]
    if span and outcome is None and (bad := _first_bad(prober, [joined(span)], failed)):
        outcome = bad[1]
    if outcome is None:
        return None
    region, together = [probe.subject for probe in span], f" together with the next {len(span) - 1:,}" * (len(span) > 1)
    if isinstance(outcome, Failure):
        return Fault("crash", region[0], region, failure_words(outcome.message) + together)
    similarity = 0.0 if outcome.cosine is None else outcome.cosine
    is_one_layer = len(span) <= _SMALL_REGION and sum(map(is_heavy, region)) <= 1
    is_gross = similarity < (_GROSS if is_one_layer else _GARBAGE)
    if not (is_gross or len(span) <= _FUSED_NODES):
        return None
    whole = joined(span)
    floats = {value for node in whole.nodes for value in node.outputs if value.dtype == ir.DataType.FLOAT}
    if not prober.lost_to_rounding([whole], floats):
        return Fault("wrong", region[0], region, f"{outcome.problem} when run{together or ' alone'}")
    if is_gross and is_one_layer and outcome.cosine is not None:
        return Fault("precision", region[0], region, f"needs more digits than half precision has{together}")
    return None


def _parts(span: list[Probe]) -> list[list[Probe]]:
    """Three overlapping halves and, of a small span, all but either end."""
    half, rest = (len(span) + 1) // 2, len(span) // 2
    cuts = [(start, start + half) for start in (0, rest // 2, rest)]
    cuts += [(1, len(span)), (0, len(span) - 1)] if len(span) <= _SMALL_REGION else []
    return [span[start:stop] for start, stop in dict.fromkeys(cuts)]


def _first_bad(prober: Prober, probes: list[Probe], failed: bool) -> tuple[Probe, Miss | Failure] | None:
    for probe in probes:  # one at a time, since the first is often enough
        outcome = prober.check([probe]).get(probe)
        if outcome and isinstance(outcome, Failure) == failed:
            return probe, outcome
    return None
