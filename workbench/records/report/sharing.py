"""A report as it may be passed on: with its figures, and nothing of the user's samples or other files."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from workbench.records.report.report import Report, Verification

_NOTES_LEFT_OUT = "Notes on the author's samples or other files are left out of this report."


def shareable(report: Report) -> Report:
    private = set(filter(None, report.private))
    evaluation, error, verification = report.evaluation, report.error, report.verification
    if evaluation:
        worst = tuple(replace(each, file=None) for each in evaluation.worst) if evaluation.shares_worst else ()
        evaluation = replace(evaluation, path="", worst=worst, notes=tuple(_notes(evaluation.notes, private)))
    quantization = report.quantization
    if quantization and quantization.own_prompts:
        quantization = replace(quantization, figures=replace(quantization.figures, worst=()))
    if error:
        error = replace(error, message=_without(error.message, private), advice=_without(error.advice, private))
    members = [
        replace(each, verification=_check(each.verification, private), left_out=_without(each.left_out, private))
        for each in report.members
    ]
    return replace(
        report,
        evaluation=evaluation,
        quantization=quantization,
        error=error,
        verification=_check(verification, private),
        members=members,
        notes=_notes(report.notes, private),
        log=_without(report.log, private),
        private=[],
    )


def _check(check: Verification, private: Collection[str]) -> Verification:
    reason = check.reason and _without(check.reason, private)
    return replace(check, reason=reason, unchecked=[_without(each, private) for each in check.unchecked])


def _notes(notes: Iterable[str], private: Collection[str]) -> list[str]:
    return list(dict.fromkeys(_NOTES_LEFT_OUT if note in private else _without(note, private) for note in notes))


def _without(text: str, private: Collection[str]) -> str:
    for part in sorted(private, key=len, reverse=True):  # one may hold another
        text = text.replace(part, "(Left out, since it may quote the author's samples.)")
    return text
