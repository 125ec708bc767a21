"""Try equal forms of a graph's costliest places, and keep each that the simulator or the device shows to be faster."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.forms.catalogue import CPU_LOOKUP, FORMS, Formed, in_form, ready_for_forms
from workbench.records.report.latency import Estimate
from workbench.records.report.tuning import Tuning
from workbench.records.report.wording import format_ms
from workbench.records.request.tuning import TuneOptions
from workbench.stages.compile.unit import CompileUnit, graph_name
from workbench.stages.context import Context
from workbench.stages.latency.cures import ranked_forms
from workbench.stages.latency.stage import time_unit

_LEAST_SHARE = 0.01
_LEAST_GAIN = {"simulated": 0.01, "measured": 0.03}
"""A measurement varies from run to run."""
_PINNED = "The forms were pinned, so no others were tried."


@dataclass(frozen=True)
class Tuned:
    model: ir.Model
    changes: tuple[str, ...] = ()
    forms: tuple[str, ...] = ()
    record: Tuning | None = None
    estimate: Estimate | None = None
    """Of `model`."""

    def then(self, name: str, formed: Formed) -> "Tuned":
        return Tuned(formed.model, self.changes + formed.changes, (*self.forms, name))


def tune(context: Context, unit: CompileUnit, options: TuneOptions) -> Tuned:
    """Without `tune`, only the pinned forms are applied, and nothing is timed."""
    graph = graph_name(unit)
    pinned = {key: _named(forms) for key, forms in options.pinned_forms.items()}.get(graph)
    tuned = Tuned(unit.model) if pinned is None else _with_forms(context, unit, pinned)
    if not (options.tune and unit.choice.places_nodes):
        return tuned
    before = _time(context, unit, unit.model, "as it is")
    if before is None:
        context.note(f"Nothing was tuned for the {unit.choice.target.label}, since it could not be timed here.")
        return tuned
    if pinned is None:
        return _search(context, unit, before, options.tune_time)
    after = _time(context, unit, tuned.model, "in its pinned forms") if tuned.changes else before
    pins = {graph: ",".join(tuned.forms)}
    record = Tuning(before.latency_ms, after.latency_ms, tuned.changes, (_PINNED,), pins) if after else None
    return replace(tuned, record=record, estimate=after)


def _allowed(unit: CompileUnit, names: Iterable[str]) -> list[str]:
    return [name for name in names if not (name == CPU_LOOKUP and unit.options.require_full_npu)]


def _named(pinned: str) -> list[str]:
    names = [name.strip() for name in pinned.split(",") if name.strip()]
    if unknown := [name for name in names if name not in FORMS]:
        raise WorkbenchError(f"There is no form {unknown[0]}.", f"Pin some of these: {', '.join(FORMS)}.")
    return names


def _with_forms(context: Context, unit: CompileUnit, names: Sequence[str]) -> Tuned:
    tuned, ready = Tuned(unit.model), context.compute(partial(ready_for_forms, unit.model))
    for name in names:
        formed = context.compute(partial(in_form, ready, name)) if _allowed(unit, [name]) else None
        if formed:
            tuned, ready = tuned.then(name, formed), formed.model
        else:
            context.note(f"The pinned form {name} has no place in this graph, or --require-full-npu forbids it.")
    return tuned


def _search(context: Context, unit: CompileUnit, before: Estimate, seconds: float) -> Tuned:
    """The order depends on the profile alone, so only the time limit can make two PCs differ."""
    tuned, best, taken = Tuned(unit.model), before, context.reuse.stopwatch()
    applied: list[str] = []
    rejected: list[str] = []
    ready = context.compute(partial(ready_for_forms, unit.model))
    ranked = context.compute(partial(ranked_forms, ready, before))
    names = _allowed(unit, (name for name, share in ranked.items() if share >= _LEAST_SHARE))
    for done, name in enumerate(names):
        formed = context.compute(partial(in_form, ready, name))
        if formed is None:
            continue
        if taken() >= seconds:
            rejected.append(f"Not tried within --tune-time: {_text(formed)}.")
            context.note("Tuning ran out of time. To search further, raise --tune-time and leave out --pin-forms.")
            continue
        with context.counting("tune", f"form {done + 1} of {len(names)}", (done, len(names)), seconds - taken()):
            found = _time(context, unit, formed.model, name)
        objection = _objection(found, best)
        if found and not objection:
            applied.append(f"{_text(formed)}: {format_ms(best.latency_ms - found.latency_ms)} less.")
            tuned, best, ready = tuned.then(name, formed), found, formed.model
        else:
            rejected.append(f"{objection}: {_text(formed)}.")
    pins = {graph_name(unit): ",".join(tuned.forms)}
    record = Tuning(before.latency_ms, best.latency_ms, tuple(applied), tuple(rejected), pins)
    return replace(tuned, record=record, estimate=best)


def _text(formed: Formed) -> str:
    return "; ".join(formed.changes)


def _time(context: Context, unit: CompileUnit, model: ir.Model, form: str) -> Estimate | None:
    label = ", ".join(filter(None, [unit.label, form]))
    found = time_unit(context, replace(unit, model=model.clone(), label=label, place=None, group=None), "tune")
    return found[0] if found else None


def _objection(found: Estimate | None, best: Estimate) -> str:
    """Empty if it is better. What a simulation leaves out is no gain."""
    if found is None:
        return "Did not compile"
    if found.cpu_nodes > best.cpu_nodes:
        return "Would leave more on the CPU"
    if len(found.uncosted) > len(best.uncosted):
        return "Could not be timed whole"
    return "" if found.latency_ms <= best.latency_ms * (1 - _LEAST_GAIN[found.method]) else "No faster"
