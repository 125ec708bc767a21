"""Rank results by quality, size and speed, as far as their figures were measured alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workbench.records.report.figures import figures, measures, on_samples, original_of
from workbench.records.report.report import Report
from workbench.records.report.sections import Figure
from workbench.records.report.verification import is_checked
from workbench.samples.figures import DECODED_MEASURES, measure_title, on_its_own_scale


@dataclass(frozen=True)
class Standing:
    figure: Figure
    share: float | None = None
    """The length of its bar, from 0 to 1. None if it cannot be set against the others."""
    remark: str = ""
    is_best: bool = False


@dataclass(frozen=True)
class Ranking:
    title: str
    standings: Sequence[Standing]
    note: str = ""
    """Why some are not ranked."""


def rankings(reports: Sequence[Report]) -> list[Ranking]:
    _, accuracy, latency, size = zip(*map(figures, reports), strict=True)
    sizes = [measures(report).bytes if report.status == "done" else None for report in reports]
    return [
        _quality(reports, accuracy),
        Ranking("Size", _least_wins(size, sizes, "Smallest")),
        _speed(reports, latency),
    ]


def accuracies(reports: Sequence[Report]) -> tuple[str, list[float | None]]:
    """The name of the figure that tells the results apart best, and each one's."""
    judged, found = list(map(on_samples, reports)), list(map(measures, reports))
    known = [each.weakest().measure for each in judged if each and not each.proves_nothing]
    if "tokens" in known:
        return measure_title("tokens"), [each.agreement if each and each.kind == "text" else None for each in judged]
    if len(known) == len(judged) and len(set(known)) == 1 and known[0] in DECODED_MEASURES:
        values = [on_its_own_scale(known[0], each.agreement) if each else None for each in judged]
        return measure_title(known[0]), values
    agreements = [each.top1_agreement for each in found]
    cosines = [each.cosine for each in found]
    if (None not in agreements and len(set(agreements)) > 1) or set(cosines) == {None}:
        return "Label agreement", agreements
    return "Cosine", cosines


def _quality(reports: Sequence[Report], shown: Sequence[Figure]) -> Ranking:
    values = _measured_alike(
        [None if figure.tone == "error" else _agreement(report) for report, figure in zip(reports, shown, strict=True)]
    )
    best = _winners(shown, values, max)
    standings = [
        _unranked(figure) if value is None else Standing(figure, min(max(value, 0), 1), "Closest" if wins else "", wins)
        for figure, value, wins in zip(shown, values, best, strict=True)
    ]
    ranked = [report for report, value in zip(reports, values, strict=True) if value is not None]
    title = "Quality"
    if ranked:
        judged = on_samples(ranked[0])
        title += f": {judged.headline_name if judged else 'cosine'}"
    note = "To rank them all by quality, evaluate each on the same samples."
    return Ranking(title, standings, note if None in values else "")


def _agreement(report: Report) -> tuple[object, float] | None:
    """How it was measured, and the figure, of which more is better."""
    if report.status != "done" or report.changed_sources:
        return None
    if judged := on_samples(report):
        basis = judged.weakest().measure, judged.samples, original_of(report) if judged.kl is not None else ""
        return None if judged.proves_nothing else (basis, judged.agreement)
    cosine = measures(report).cosine
    return (report.verification.inputs, cosine) if cosine is not None and is_checked(report) else None


def _speed(reports: Sequence[Report], shown: Sequence[Figure]) -> Ranking:
    values = _measured_alike(list(map(_latency, reports)))
    note = ""
    if any(report.estimate is None for report in reports):
        note = "Open a result that has no latency to estimate it."
    elif None in values:
        note = "A latency is not ranked if it is incomplete, or was found in another way."
    labels = {report.estimate.label for report in reports if report.estimate}
    title = f"Latency for {labels.pop()}" if len(labels) == 1 and all(labels) else "Latency"
    return Ranking(title, _least_wins(shown, values, "Fastest"), note)


def _latency(report: Report) -> tuple[object, float] | None:
    """How it was found, and the time. An estimate leaves out the CPU's nodes, so fallbacks would look fast."""
    estimate, kind = report.estimate, measures(report).latency_kind
    if report.status != "done" or estimate is None or kind == "lower_bound":
        return None
    if kind == "estimate" and report.placement.unplanned:
        return None
    return (kind, estimate.label), estimate.latency_ms


def _measured_alike(found: Sequence[tuple[object, float] | None]) -> list[float | None]:
    """The values that were measured in the commonest way."""
    ways = [each[0] for each in found if each]
    commonest = max(ways, key=ways.count, default=None)
    return [each[1] if each and each[0] == commonest else None for each in found]


def _unranked(figure: Figure) -> Standing:
    return Standing(figure, remark="Not ranked" if figure.is_known else "")


def _least_wins(shown: Sequence[Figure], values: Sequence[float | None], word: str) -> list[Standing]:
    known = [value for value in values if value]
    best = _winners(shown, values, min)
    standings = []
    for figure, value, wins in zip(shown, values, best, strict=True):
        if not value:
            standings.append(_unranked(figure))
            continue
        remark = word if wins else ""
        if any(best) and not wins:
            ratio = value / min(known)
            remark = f"{ratio:.1f}×" if ratio >= 2 else f"{ratio - 1:+.1%}"
        standings.append(Standing(figure, value / max(known), remark, wins))
    return standings


def _winners(
    shown: Sequence[Figure],
    values: Sequence[float | None],
    choose: Callable[[list[tuple[float, str]]], tuple[float, str]],
) -> list[bool]:
    """Figures that read the same are tied, and there is no winner if all are."""
    known = [(value, figure.value) for figure, value in zip(shown, values, strict=True) if value is not None]
    if len({text for _, text in known}) < 2:
        return [False] * len(shown)
    _, best = choose(known)
    return [value is not None and figure.value == best for figure, value in zip(shown, values, strict=True)]
