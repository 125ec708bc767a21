"""What in a result needs the user's attention, the gravest first, each with its remedy where there is one."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import PureWindowsPath

from workbench.base.wording import counted
from workbench.records.report.causes import by_cause, operators_of
from workbench.records.report.figures import falls_short, least_agreement
from workbench.records.report.quantization import FLOAT_EXPORT
from workbench.records.report.report import Fallback, Report
from workbench.records.report.sections import Attention
from workbench.records.report.verdict import SOURCE_CHANGED
from workbench.records.report.verification import unchecked_items, wrong_number_items
from workbench.records.report.wording import first_names
from workbench.records.request.remedy import NAMED_REMEDIES, Remedy
from workbench.samples.wording import nothing_found

ESTIMATE = Remedy("Estimate it", "Estimate the latency.", {"estimate": True})
UNSHARED = Remedy("Build an unshared copy", "Give each graph a binary of its own.", {"share_weights": False})
_TUNE = Remedy("Tune for speed", "Try equal forms, and keep the faster ones.", {"tune": True})
_AGAIN = Remedy("Compile it again", "Compile the source as it is now.")
_NAMES_SHOWN = 5


def attention(report: Report) -> list[Attention]:
    """A failed job's error is not among them: it is the page's headline."""
    found = [item for finder in FINDERS for item in finder(report)]
    return sorted(found, key=lambda item: ("error", "warning", "", "good").index(item.tone))


def attention_title(items: Iterable[Attention]) -> str:
    return "Needs attention" if any(item.tone for item in items) else "Worth a look"


def remedy_for(fallback: Fallback) -> Remedy | None:
    """The first release's reports name a remedy, and do not hold it."""
    return fallback.fix or (NAMED_REMEDIES[fallback.remedy] if fallback.remedy else None)


def _source(report: Report) -> Iterator[Attention]:
    if not report.changed_sources:
        return
    names = first_names([PureWindowsPath(path).name for path in report.changed_sources], _NAMES_SHOWN)
    text = f"This result and its figures come from an earlier version of {names}."
    yield Attention(SOURCE_CHANGED, text, remedy=_AGAIN, advice=_AGAIN.advice)


def _evaluation(report: Report) -> Iterator[Attention]:
    found = report.evaluation
    if found and found.proves_nothing:
        text = f"They do not show whether the result is right: {nothing_found(found)}."
        yield Attention(
            "Your samples prove nothing", text, advice="Evaluate it on samples like those that your app sees."
        )
    elif found and falls_short(report):
        usual, side = found.agreement_text(least_agreement(report)), "less" if found.is_error_rate else "more"
        text = f"The {found.headline_name} is {found.agreement_text()}, where {usual} or {side} is wanted."
        yield Attention("It differs on your samples", text)


def _rounded_twice(report: Report) -> Iterator[Attention]:
    found = report.quantization
    if found and found.source_bits and (found.scheme == "w4a16" or not found.passed):
        yield Attention(
            "The source is rounded already",
            f"Its weights have {found.source_bits} bits. From the float export, the same size keeps far more quality.",
            "warning" if report.error else "",
            advice=f"Get it with: {FLOAT_EXPORT}",
            asks_for_float_export=True,
        )


def _too_few_bits(report: Report) -> Iterator[Attention]:
    found = report.quantization
    if found and found.scheme == "w4a16" and not (found.passed or found.reference):
        remedy = Remedy("Use w8a16", "Compile it again with 8-bit weights.", {"quantize": "w8a16"})
        yield Attention("4 bits are too few for this guard", "8 bits lose far less, in a larger package.", "", remedy)


def pin_repairs(report: Report) -> Remedy | None:
    pins = {node: action for repair in report.repairs for node, action in repair.pins.items()}
    earlier = (report.request or {}).get("pinned_repairs", {})
    advice = "Pin the repairs, so that they are made even where nothing can run the result."
    return Remedy("Pin the repairs", advice, {"pinned_repairs": earlier | pins}) if pins else None


def _repairs(report: Report) -> Iterator[Attention]:
    if report.repairs and not report.error:
        first, nodes = report.repairs[0], [repair.node for repair in report.repairs]
        text = f"{first.node} ({first.op}): {first.problem} {first.outcome}."
        yield Attention(
            f"{counted(len(nodes), 'node')} repaired", text, "", pin_repairs(report), first.node, nodes=nodes
        )


def _fallbacks(report: Report) -> Iterator[Attention]:
    for cause in by_cause(report.placement):
        first = cause[0]
        if not first.planned:
            yield Attention(
                f"{counted(len(cause), 'node')} on the CPU",
                first.reason,
                remedy=remedy_for(first),
                node=first.node,
                advice=first.advice,
                operators=operators_of(cause),
                nodes=list(dict.fromkeys(each.node for each in cause)),
            )


def _cures(report: Report) -> Iterator[Attention]:
    estimates = (report.estimate, *report.estimate.others) if report.estimate else ()
    cures = list(dict.fromkeys(cure for each in estimates for cure in each.cures))
    if cures and not (report.tuning or report.error):
        yield Attention("It may run faster", f"Tuning would try this on costly nodes: {'; '.join(cures)}.", "", _TUNE)


FINDERS: tuple[Callable[[Report], Iterable[Attention]], ...] = (
    _source,
    wrong_number_items,
    _evaluation,
    _rounded_twice,
    _too_few_bits,
    _fallbacks,
    _repairs,
    unchecked_items,
    _cures,
)
