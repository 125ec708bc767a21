"""Compare one output of the compiled model with the original's."""

import numpy as np

from workbench.graph.transforms.values import Array
from workbench.records.report.report import OutputCheck
from workbench.records.request.verification import VerifyOptions
from workbench.samples.statistics import NEGLIGIBLE, cosine
from workbench.stages.verify.outputs import Meaning, Part, Quantity

_FAINT_PROBABILITY = 0.02
"""Below this, the NPU's own rounding of a probability is a large share of it."""
_LEAST_SCALE_OF_ONE_NUMBER = 0.1

VALUES = Meaning()
SCORES = Meaning(has_classes=True)


def compare(name: str, expected: Array, actual: Array, limits: VerifyOptions, meaning: Meaning = VALUES) -> OutputCheck:
    """Of a joined output, the cosine is that of its worst part."""
    if expected.shape != actual.shape:
        return OutputCheck(name, None, None, problem=f"has the shape {actual.shape}, not {expected.shape}")
    if expected.dtype.kind != "f":
        return _compare_exact(name, expected, actual, limits, ranked=meaning.parts[0].quantity == "ranks")
    for whose, array in (("the original's", expected), ("the compiled model's", actual)):
        if not np.isfinite(array).all():
            return OutputCheck(name, None, None, problem=f"holds NaN or infinity in {whose} result")
    cosines, problems = [], []
    for part in parts_of(expected, meaning):
        wanted, got = (each if part.where is None else each.ravel()[part.where] for each in (expected, actual))
        similarity, problem = _judge(wanted, got, part.quantity, limits)
        cosines += [] if similarity is None else [similarity]
        problems += [f"{problem}, in its part {part.name}" if part.name else problem] if problem else []
    has_classes = meaning.has_classes and expected.size > 0 and expected.ndim > 0 and expected.shape[-1] > 1
    top1 = float(np.mean(expected.argmax(-1) == actual.argmax(-1))) if has_classes else None
    return OutputCheck(
        name, min(cosines, default=None), _largest_gap(expected, actual), top1, next(iter(problems), None)
    )


def parts_of(output: Array, meaning: Meaning) -> tuple[Part, ...]:
    fits = all(part.where is None or part.where.size == output.size for part in meaning.parts)
    return meaning.parts if fits else VALUES.parts


def where_defined(expected: Array, actual: Array) -> tuple[Array, Array]:
    """Both with zeros where the original has no number, as generated inputs may cause."""
    if expected.dtype.kind != "f" or expected.shape != actual.shape or (defined := np.isfinite(expected)).all():
        return expected, actual
    return np.where(defined, expected, 0), np.where(defined, actual, 0)


def _judge(
    expected: Array, actual: Array, quantity: Quantity, limits: VerifyOptions
) -> tuple[float | None, str | None]:
    gap, scale = _largest_gap(expected, actual), float(np.abs(expected).max(initial=0))
    is_probability = quantity in ("probabilities", "distribution")
    has_cosine = expected.size != 1 and not (is_probability and scale < _FAINT_PROBABILITY)
    similarity = cosine(expected, actual) if has_cosine else None
    if similarity is not None and similarity < limits.min_cosine:
        return similarity, f"has cosine {similarity:.6g}, under the threshold of {limits.min_cosine}"
    if is_probability:
        if quantity == "distribution":  # the share of each distribution that moved, which sums over many classes
            gap = max(gap, float(np.abs(expected.astype(np.float64) - actual).sum() / 2 / max(expected.sum(), 1)))
        return similarity, f"is off by {gap:.4g} in probability, more than {limits.max_error:g}" * (
            gap > limits.max_error
        ) or None
    if gap > limits.max_error * max(scale, _LEAST_SCALE_OF_ONE_NUMBER if expected.size == 1 else NEGLIGIBLE):
        return similarity, f"is off by {gap:.4g}, more than {limits.max_error:g} of its largest value ({scale:.4g})"
    return similarity, None


def _largest_gap(expected: Array, actual: Array) -> float:
    return float(np.abs(expected.astype(np.float64) - actual).max(initial=0))


def _compare_exact(name: str, expected: Array, actual: Array, limits: VerifyOptions, *, ranked: bool) -> OutputCheck:
    agreement = 1.0
    if expected.size:
        agreement = float(np.mean(_found_in_row(expected, actual) if ranked and expected.ndim else expected == actual))
    problem = None
    if agreement < limits.min_agreement:
        problem = f"agrees in {agreement:.0%} of its values, under the threshold of {limits.min_agreement:.0%}"
    if expected.dtype.kind not in "iub":
        return OutputCheck(name, None, None, agreement, problem)
    gap = _largest_gap(expected, actual)
    are_other_indices = gap > 0 and expected.dtype.itemsize >= 4  # narrower integers are pixels or samples
    has_cosine = expected.size != 1 and not are_other_indices
    return OutputCheck(name, cosine(expected, actual) if has_cosine else None, gap, agreement, problem)


def _found_in_row(expected: Array, actual: Array) -> Array:
    """Near ties may come in either order. Each row gets a range of numbers of its own, so that one search serves."""
    rows = np.arange(expected.size).reshape(expected.shape) // expected.shape[-1]
    span = int(max(expected.max(), actual.max())) - int(min(expected.min(), actual.min())) + 1
    return np.isin(expected + rows * span, actual + rows * span)


def sort_key(check: OutputCheck) -> tuple[bool, float, float]:
    """For sorting, the worst first."""
    return check.problem is None, 1.0 if check.cosine is None else check.cosine, -(check.max_abs_diff or 0)
