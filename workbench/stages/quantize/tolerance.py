"""How far from the float model the NPU's result may be: a few times what the same quantized graph is on the CPU.

The functions raise TaskFailed or WorkerDied.
"""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import onnx_ir as ir

from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case, scores_key
from workbench.samples.detection.ordering import in_original_order
from workbench.samples.judging import defined, judge_output
from workbench.samples.meaning import Meaning
from workbench.samples.sample import Array
from workbench.stages.context import Context
from workbench.stages.parted_session import open_parted
from workbench.stages.verify.compare import TIE_SHARE, judge, limited_parts
from workbench.stages.verify.detections import WIDEST_TIE
from workbench.stages.verify.original import with_scores
from workbench.stages.verify.reference import Reference

_TIMES = 3
_NEAR_TIES = 0.2
_LOOSEST = VerifyOptions(min_cosine=0.9, max_error=0.5, min_agreement=0.5)
"""Beyond these, another model's answers could pass."""
_WITH_A_MARGIN = VerifyOptions(min_cosine=0.95, max_error=0.25, min_agreement=0.7)


def loosened(context: Context, model: ir.Model, reference: Reference, limits: VerifyOptions) -> VerifyOptions:
    cosine, error, agreement = 1.0, 0.0, 1.0
    for case, actual in _on_the_cpu(context, model, reference):
        detector = reference.detector
        boxes = detector.errors(case, actual, WIDEST_TIE) if detector else None
        if boxes:
            error = max(error, _TIMES * max(boxes.score_error, boxes.corner_error, boxes.widest_tie))
        if boxes and boxes.matches.share is not None:
            agreement = min(agreement, boxes.matches.share - _NEAR_TIES)
        replaced = detector.replaces(case, actual) if detector else ()
        for name, meaning in reference.meanings.items():
            if name in replaced:
                continue
            pair = defined(case.pair(name, meaning, actual[name]))
            if pair.expected.shape != pair.actual.shape:
                continue
            for judged in limited_parts(pair):
                equal = judged.agreement()
                if equal is not None:
                    agreement = min(agreement, equal - _NEAR_TIES)
                    continue
                error = max(error, _TIMES * judged.deviation)
                if judged.cosine is not None:
                    cosine = min(cosine, 1 - _TIMES * (1 - judged.cosine))
            error = max(error, _TIMES * _deviation_of_scores(case, name, actual) / TIE_SHARE)
    return _looser(
        limits,
        VerifyOptions(
            min_cosine=max(cosine, _LOOSEST.min_cosine),
            max_error=min(error, _LOOSEST.max_error),
            min_agreement=max(agreement, _LOOSEST.min_agreement),
        ),
    )


def loosest(limits: VerifyOptions) -> VerifyOptions:
    """For a quantized model whose own rounding was not measured."""
    return _looser(limits, _LOOSEST)


def without_outliers(context: Context, model: ir.Model, reference: Reference, limits: VerifyOptions) -> Reference:
    """Without the few cases that quantization itself takes near the loosest limits, as one between two classes.

    The guard has counted that loss, and such a case says nothing of the compiler. If most are so, all stay.
    """
    margin = _looser(limits, _WITH_A_MARGIN)
    inputs = [
        given
        for given, (case, actual) in zip(reference.inputs, _on_the_cpu(context, model, reference), strict=True)
        if not any(check.problem for check in judge(reference.meanings, case, actual, margin, reference.detector))
    ]
    if 2 * len(inputs) < len(reference.inputs):
        return reference
    return replace(reference, inputs=inputs, with_outliers=reference.inputs)


def _on_the_cpu(context: Context, model: ir.Model, reference: Reference) -> Iterator[tuple[Case, dict[str, Array]]]:
    scoring, scores = with_scores(model)
    with open_parted(context, scoring, brief=True, optimise=False) as run:
        for case in reference.cases:
            actual = run(case.feeds, [*reference.meanings, *scores])
            yield case, dict(in_original_order(case.expected, actual))


def _deviation_of_scores(case: Case, output: str, actual: dict[str, Array]) -> float:
    """Of those behind an ArgMax or a TopK. The NPU may swap two that are so close."""
    key = scores_key(output)
    if key not in case.expected or key not in actual:
        return 0.0
    pair = defined(case.pair(key, Meaning(), actual[key]))
    return judge_output(pair)[0].deviation if pair.expected.shape == pair.actual.shape else 0.0


def _looser(limits: VerifyOptions, others: VerifyOptions) -> VerifyOptions:
    return msgspec.structs.replace(
        limits,
        min_cosine=min(limits.min_cosine, others.min_cosine),
        max_error=max(limits.max_error, others.max_error),
        min_agreement=min(limits.min_agreement, others.min_agreement),
    )
