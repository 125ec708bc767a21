"""Try equal forms of a graph's costliest places, and keep each that the simulator or the device shows to be faster."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.forms.catalogue import CPU_LOOKUP, FORMS, Formed, in_form, ready_for_forms
from workbench.records.report.latency import Estimate
from workbench.records.report.tuning import Tuning
from workbench.records.report.wording import format_ms
from workbench.records.request.tuning import TuneOptions
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.latency.cures import ranked_forms
from workbench.stages.latency.stage import time_unit

_LEAST_SHARE = 0.01
_LEAST_GAIN = {"simulated": 0.01, "measured": 0.03}
"""A measurement varies from run to run."""


@dataclass(frozen=True)
class Tuned:
    model: ir.Model
    changes: tuple[str, ...] = ()
    record: Tuning | None = None
    estimate: Estimate | None = None
    """Of `model`."""


def tune(context: Context, unit: CompileUnit, options: TuneOptions) -> Tuned:
    """Without `tune`, only the pinned forms are applied, and nothing is timed."""
    graph = _graph_name(unit)
    pinned = options.pinned_forms.get(graph)
    tuned = Tuned(unit.model) if pinned is None else context.compute(partial(_with_forms, unit, pinned))
    if not (options.tune and unit.choice.places_nodes):
        return tuned
    before = _time(context, unit, unit.model, "as it is")
    if before is None:
        context.note(f"Nothing was tuned for the {unit.choice.target.label}, since nothing here can time it.")
        return tuned
    if pinned is None:
        return _search(context, unit, before, time.monotonic() + options.tune_time)
    after = _time(context, unit, tuned.model, "in its pinned forms") if tuned.changes else before
    record = Tuning(before.latency_ms, after.latency_ms, tuned.changes, pins={graph: pinned}) if after else None
    return replace(tuned, record=record, estimate=after)


def _graph_name(unit: CompileUnit) -> str:
    """What is faster for one vendor says nothing of another."""
    return f"{(unit.choice.backend.genai_name or unit.choice.target.id).lower()}:{unit.component}"


def _allowed(unit: CompileUnit, names: Iterable[str]) -> list[str]:
    return [name for name in names if not (name == CPU_LOOKUP and unit.options.require_full_npu)]


def _with_forms(unit: CompileUnit, pinned: str) -> Tuned:
    names = [name.strip() for name in pinned.split(",") if name.strip()]
    if unknown := [name for name in names if name not in FORMS]:
        raise WorkbenchError(f"There is no form {unknown[0]}.", f"Pin some of these: {', '.join(FORMS)}.")
    tuned, ready = Tuned(unit.model), ready_for_forms(unit.model)
    for name in _allowed(unit, names):
        if formed := in_form(ready, name):
            tuned, ready = Tuned(formed.model, tuned.changes + formed.changes), formed.model
    return tuned


def _search(context: Context, unit: CompileUnit, before: Estimate, deadline: float) -> Tuned:
    """The order depends on the profile alone, so only the deadline can make two PCs differ."""
    tuned, best, kept = Tuned(unit.model), before, []
    applied: list[str] = []
    rejected: list[str] = []
    ready = context.compute(partial(ready_for_forms, unit.model))
    ranked = context.compute(partial(ranked_forms, ready, before))
    for name in _allowed(unit, (name for name, share in ranked.items() if share >= _LEAST_SHARE)):
        formed = context.compute(partial(in_form, ready, name))
        if formed is None:
            continue
        if time.monotonic() > deadline:
            rejected.append(f"Not tried within --tune-time: {_text(formed)}.")
            continue
        found = _time(context, unit, formed.model, name)
        if found and _is_better(found, best):
            applied.append(f"{_text(formed)}: {format_ms(best.latency_ms - found.latency_ms)} less.")
            tuned, best, ready = Tuned(formed.model, tuned.changes + formed.changes), found, formed.model
            kept.append(name)
        else:
            rejected.append(f"No faster: {_text(formed)}.")
    pins = {_graph_name(unit): ",".join(kept)}
    record = Tuning(before.latency_ms, best.latency_ms, tuple(applied), tuple(rejected), pins)
    return replace(tuned, record=record, estimate=best)


def _text(formed: Formed) -> str:
    return "; ".join(formed.changes)


def _time(context: Context, unit: CompileUnit, model: ir.Model, form: str) -> Estimate | None:
    label = ", ".join(filter(None, [unit.label, form]))
    found = time_unit(context, replace(unit, model=model.clone(), label=label, place=None, group=None), "tune")
    return found[0] if found else None


def _is_better(found: Estimate, best: Estimate) -> bool:
    """What a simulation leaves out is no gain."""
    is_comparable = found.cpu_nodes <= best.cpu_nodes and len(found.uncosted) <= len(best.uncosted)
    return is_comparable and found.latency_ms <= best.latency_ms * (1 - _LEAST_GAIN[found.method])
