"""Hold the judgements of a result's outputs to the thresholds."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from workbench.base.wording import number_text, share_text
from workbench.records.report.report import OutputCheck
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case, OutputPair
from workbench.samples.detection.ordering import in_original_order
from workbench.samples.judging import Judgement, defined, judge_output
from workbench.samples.meaning import Meaning
from workbench.samples.sample import Array
from workbench.stages.verify.detections import Detector

TIE_SHARE = 0.2
"""Two scores are tied if they differ by less than this share of the error that a score may have."""

VALUES = Meaning()
SCORES = Meaning(kind="classes")


def judge(
    meanings: Mapping[str, Meaning],
    case: Case,
    actual: Mapping[str, Array],
    limits: VerifyOptions,
    detector: Detector | None = None,
) -> list[OutputCheck]:
    """A check for each output. Those of a `detector` share the verdict on its detections."""
    detected: OutputCheck | None = None
    decoded = replaced = tuple[str, ...]()
    if detector and meanings.keys() >= set(detector.layout.outputs):
        detected = detector.check(case, actual, limits)
        decoded, replaced = detector.layout.outputs, detector.replaces(case, actual)
    actual = in_original_order(case.expected, actual)

    def check(name: str) -> OutputCheck:
        if detected and (name in replaced or (name in decoded and detected.problem)):
            return replace(detected, name=name)
        return _check(name, defined(case.pair(name, meanings[name], actual[name])), limits)

    return list(map(check, meanings))


def compare(name: str, expected: Array, actual: Array, limits: VerifyOptions, meaning: Meaning = VALUES) -> OutputCheck:
    """Of a joined output, the cosine is that of its worst part."""
    return _check(name, OutputPair(meaning, expected, actual), limits)


def limited_parts(pair: OutputPair) -> list[Judgement]:
    """Those that the thresholds apply to: a joined output's parts, or else the whole."""
    judgements = judge_output(pair)
    return [each for each in judgements if each.part] or judgements


def sort_key(check: OutputCheck) -> tuple[bool, float, float]:
    """For sorting, the worst first."""
    return check.problem is None, 1.0 if check.cosine is None else check.cosine, -(check.max_abs_diff or 0)


def _check(name: str, pair: OutputPair, limits: VerifyOptions) -> OutputCheck:
    expected, actual = pair.expected, pair.actual
    if expected.shape != actual.shape:
        return OutputCheck(name, None, None, problem=f"has the shape {actual.shape}, not {expected.shape}")
    for whose, array in (("the original's", expected), ("the compiled model's", actual)):
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            return OutputCheck(name, None, None, problem=f"holds NaN or infinity in {whose} result")
    parts = limited_parts(pair)
    agreement = parts[0].agreement(TIE_SHARE * limits.max_error)
    if agreement is None and pair.meaning.kind == "classes" and expected.size and expected.shape[-1:] > (1,):
        agreement = float(np.mean(expected.argmax(-1) == actual.argmax(-1)))
    return OutputCheck(
        name,
        min((each.cosine for each in parts if each.cosine is not None), default=None),
        max((each.difference for each in parts if each.difference is not None), default=None),
        agreement,
        next(filter(None, (_named_problem(each, limits) for each in parts)), None),
    )


def _named_problem(judged: Judgement, limits: VerifyOptions) -> str | None:
    problem = _problem(judged, limits)
    return f"{problem}, in its part {judged.part}" if problem and judged.part else problem


def _problem(judged: Judgement, limits: VerifyOptions) -> str | None:
    agreement = judged.agreement(TIE_SHARE * limits.max_error)
    if agreement is not None:
        if agreement >= limits.min_agreement:
            return None
        least = share_text(limits.min_agreement)
        return f"agrees in {share_text(agreement)} of its values, under the threshold of {least}"
    if judged.cosine is not None and judged.cosine < limits.min_cosine:
        return f"has cosine {judged.cosine:.6g}, under the threshold of {limits.min_cosine:.6g}"
    if judged.deviation <= limits.max_error:
        return None
    if judged.quantity in ("probabilities", "distribution"):
        return f"is off by {judged.deviation:.4g} in probability, more than {limits.max_error:g}"
    difference, scale = number_text(judged.difference or 0), number_text(judged.scale)
    return f"is off by {difference}, more than {limits.max_error:g} of its largest value ({scale})"
