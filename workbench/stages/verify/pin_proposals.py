"""Propose a value for a size that must be pinned, from what the original computes."""

import math

from msgspec.structs import replace

from workbench.graph.steps.syntax import parse_spec
from workbench.records.report.report import Fallback, Placement
from workbench.stages.context import Context
from workbench.stages.verify.activations import Activations
from workbench.stages.verify.reference import Reference
from workbench.worker.process import TaskFailed, WorkerDied

_HEADROOM, _STEP = 1.25, 32
_MOST_INPUTS = 8


def propose_pins(context: Context, placement: Placement, reference: Reference) -> Placement:
    """A copy whose remedies propose sizes. Of a shape, only the largest size is taken to vary."""
    model = reference.original.edited
    wanted = {name for each in placement.fallbacks if (name := size_to_pin(each))}
    values = [value for node in model.graph for value in node.outputs if value.name in wanted]
    inputs = [each for each in reference.inputs if each.trust != "guess"] or reference.inputs[:1]
    try:
        runs = [Activations(context, model, each.case.feeds).arrays(values) for each in inputs[:_MOST_INPUTS]]
    except (TaskFailed, WorkerDied):
        return placement
    proposals = {}
    for value in values:
        sizes = [int(max(each)) for each in zip(*(run[value].ravel() for run in runs), strict=True)]
        if sizes:
            sizes[sizes.index(max(sizes))] = _STEP * math.ceil(max(*sizes, 1) * _HEADROOM / _STEP)
            proposals[value.name] = "/".join(map(str, sizes))

    def with_proposal(fallback: Fallback) -> Fallback:
        proposal = proposals.get(size_to_pin(fallback))
        if not (fallback.fix and proposal):
            return fallback
        fix = replace(fallback.fix, proposal=proposal)
        return replace(fallback, fix=fix, advice=fix.on_the_command_line())

    return replace(placement, fallbacks=list(map(with_proposal, placement.fallbacks)))


def size_to_pin(fallback: Fallback) -> str | None:
    if not (fallback.fix and fallback.fix.open_step):
        return None
    name, parameters = parse_spec(fallback.fix.open_step.spec)
    return parameters.get("on") if name == "pin" else None
