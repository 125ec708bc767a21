"""What in a result needs the user's attention, the gravest first, each with its remedy where there is one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

from workbench.base.wording import counted
from workbench.records.report.causes import by_cause, operators_of
from workbench.records.report.figures import Tone, falls_short, is_checked, least_agreement
from workbench.records.report.report import Fallback, Report
from workbench.records.report.verdict import SOURCE_CHANGED
from workbench.records.request.remedy import NAMED_REMEDIES, Remedy

ESTIMATE = Remedy("Estimate it", "Estimate the latency.", {"estimate": True})
UNSHARED = Remedy("Build an unshared copy", "Give each graph a binary of its own.", {"share_weights": False})
_COMPARE = Remedy("Compare the numbers", "Compare the result's numbers with the original's.", {"verify": "auto"})
_REPAIR = Remedy("Repair it", "Let the app repair wrong nodes.", {"repair": True, "fit": True})
_AGAIN = Remedy("Compile it again", "Compile the source as it is now.")
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Attention:
    title: str
    text: str
    tone: Tone = "warning"
    remedy: Remedy | None = None
    node: str | None = None
    """The user's node to open in the graph."""
    advice: str = ""
    """What to do, where there is no remedy to apply."""
    operators: str = ""
    nodes: Sequence[str] = ()


def attention(report: Report) -> list[Attention]:
    """A failed job's error is not among them: it is the page's headline."""
    found = [item for finder in FINDERS for item in finder(report)]
    return sorted(found, key=lambda item: ("error", "warning", "", "good").index(item.tone))


def remedy_for(fallback: Fallback) -> Remedy | None:
    """The first release's reports name a remedy, and do not hold it."""
    return fallback.fix or (NAMED_REMEDIES[fallback.remedy] if fallback.remedy else None)


def _source(report: Report) -> Iterator[Attention]:
    if not report.changed_sources:
        return
    names = ", ".join(PureWindowsPath(path).name for path in report.changed_sources[:_NAMES_SHOWN])
    if len(report.changed_sources) > _NAMES_SHOWN:
        names += f" and {len(report.changed_sources) - _NAMES_SHOWN:,} more"
    text = f"This result and its figures come from an earlier version of {names}."
    yield Attention(SOURCE_CHANGED, text, remedy=_AGAIN, advice=_AGAIN.advice)


def _numbers(report: Report) -> Iterator[Attention]:
    check = report.verification
    if report.error and (node := check.first_wrong_node or check.overflow_node):
        options = report.request or {}
        is_off = not (options.get("repair", True) and options.get("fit", True))
        by_hand = Remedy(
            "Keep it on the CPU", "Keep that node on the CPU.", {"keep_on_cpu": [*options.get("keep_on_cpu", ()), node]}
        )
        title = "A value overflows half precision" if check.overflow_node else "A node is computed wrongly"
        yield Attention(title, f"The first such node is “{node}”.", "error", _REPAIR if is_off else by_hand, node)
    for warning in check.warnings:
        yield Attention("The numbers need a look", warning, node=check.overflow_node)
    if (found := report.evaluation) and falls_short(report):
        usual = found.agreement_text(least_agreement(report))
        text = f"The {found.agreement_name} is {found.agreement_text()}, where {usual} or more is wanted."
        yield Attention("It differs on your samples", text)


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
        if not (first := cause[0]).planned:
            yield Attention(
                f"{counted(len(cause), 'node')} on the CPU",
                first.reason,
                remedy=remedy_for(first),
                node=first.node,
                advice=first.advice,
                operators=operators_of(cause),
                nodes=list(dict.fromkeys(each.node for each in cause)),
            )


def _unchecked(report: Report) -> Iterator[Attention]:
    check = report.verification
    if report.status == "done" and not is_checked(report):
        why = check.reason if check.status != "passed" and check.level != "none" else None
        was_declined = check.level != "full" and (report.request or {"verify": "load"}).get("verify") in (
            "none",
            "load",
        )
        text = why or "A compiler can accept a model and still compute it wrongly."
        yield Attention("The numbers were not checked", text, "", _COMPARE if was_declined else None)


FINDERS: tuple[Callable[[Report], Iterable[Attention]], ...] = (_source, _numbers, _fallbacks, _repairs, _unchecked)
