"""The figures in words, for the terminal, the window and the page."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from workbench.base.wording import counted, share_text
from workbench.samples.figures import (
    DECODED_MEASURES,
    BeforeAfter,
    Figures,
    Histogram,
    Measure,
    PartFigures,
    WorstSample,
    measure_name,
    measure_text,
    measure_title,
    psnr_text,
)

_PARTS_SHOWN = 6
_CLASSES_SHOWN = 8
_MEANINGS: dict[Measure, str] = {
    "boxes": "Of all that either model detects, by class and an IoU of 0.5",
    "iou": "Of the result's region with the original's, over the classes",
    "psnr": "Of the result's output against the original's",
    "entities": "Of all that either model finds, by type and extent",
    "spans": "The result marks the same words as the original",
    "words": "Of the result's text against the original's",
}


@dataclass(frozen=True)
class FigureLine:
    name: str
    value: str
    meaning: str


def figure_lines(figures: Figures) -> list[FigureLine]:
    """The most telling first."""
    lines = []
    if len(figures.parts) > 1:
        lines += [_part_line(each, each is figures.parts[0]) for each in figures.parts[:_PARTS_SHOWN]]
    elif figures.weakest().measure in ("equality", "size"):
        lines.append(FigureLine("Agreement", figures.agreement_text(), _meaning(figures.weakest())))
    lines += _decoded_lines(figures)

    def add(name: str, value: float | None, text: Callable[[float], str], meaning: str) -> None:
        if value is not None:
            lines.append(FigureLine(name, text(value), meaning))

    if perplexity := figures.perplexity:
        add("Top-token agreement", figures.agreement, share_text, "The result's likeliest next token is the original's")
        add("KL divergence", figures.kl, kl_text, "How far its probabilities are from the original's; 0 is equal")
        meaning = f"Original, then result, on {perplexity.samples:,} tokens of the original's replies"
        lines.append(FigureLine("Perplexity", f"{perplexity.before:.3f} → {perplexity.after:.3f}", meaning))
    add("Label agreement", figures.top1_agreement, share_text, "The result gives the original's label")
    add("Top-5 overlap", figures.top5_overlap, share_text, "The original's five best are among the result's")
    add(
        "Rank agreement", figures.rank_agreement, "{:.4f}".format, "Spearman of the result's scores with the original's"
    )
    if accuracy := figures.accuracy:
        lines.append(_against_truth("Accuracy", accuracy, "a label"))
    add("Mean cosine", figures.mean_cosine, "{:.5f}".format, "Of the result's output with the original's")
    add("Min. cosine", figures.min_cosine, "{:.5f}".format, "On the worst sample")
    add("Same neighbours", figures.neighbour_overlap, share_text, "Each sample's nearest others stay the same")
    if spearman := figures.spearman:
        meaning = f"Original, then result, with your {spearman.samples:,} scores"
        lines.append(FigureLine("Spearman", f"{spearman.before:.4f} → {spearman.after:.4f}", meaning))
    if figures.max_difference is not None:
        lines.append(FigureLine("Largest difference", f"{figures.max_difference:.3g}", "In any one value"))
    if figures.not_finite:
        lines.append(FigureLine("NaN or infinity", f"{figures.not_finite:,}", "Samples on which the result has them"))
    return lines


def kl_text(kl: float) -> str:
    return f"{kl:.3f}" if kl >= 0.1 else f"{kl:.4f}"


def nothing_found(figures: Figures) -> str:
    """Why the samples prove nothing."""
    thing = {"detections": "a detection", "tokens": "an entity", "speech": "a word"}
    kind = next(each.kind for each in figures.parts if each.kind in thing)
    return f"neither model finds {thing[kind]} in {counted(figures.samples, 'sample')}"


def _decoded_lines(figures: Figures) -> Iterator[FigureLine]:
    part = next((each for each in figures.parts if each.measure in DECODED_MEASURES), None)
    if part and not figures.proves_nothing:
        rate = figures.word_error_rate  # it may pass 100 %, where the agreement stays at 0
        value = measure_text(part.measure, part.agreement) if rate is None else share_text(rate)
        yield FigureLine(measure_title(part.measure), value, _MEANINGS[part.measure])
    if figures.matches and not figures.proves_nothing:
        counts = figures.matches
        yield FigureLine("Matched", f"{counts.matched:,}", "Both models have them")
        yield FigureLine("Missed", f"{counts.missed:,}", "Only the original has them")
        yield FigureLine("Added", f"{counts.added:,}", "Only the result has them")
    if figures.empty_samples:
        yield FigureLine(
            "Empty samples", f"{figures.empty_samples:,}", "Neither model finds anything; they do not count"
        )
    if figures.map and figures.map50:
        yield _against_truth("mAP", figures.map, "labels")
        yield _against_truth("mAP at IoU 0.5", figures.map50, "labels")
    if figures.true_word_error_rate:
        yield _against_truth("True word error rate", figures.true_word_error_rate, "a transcript")
    if figures.min_psnr is not None:
        yield FigureLine("Min. PSNR", psnr_text(figures.min_psnr), "On the worst sample")
    if figures.pixel_agreement is not None:
        yield FigureLine(
            "Pixel agreement", share_text(figures.pixel_agreement), "The result gives the original's class"
        )
    for each in figures.class_iou[:_CLASSES_SHOWN]:
        yield FigureLine(f"IoU of {each.name}", share_text(each.iou), f"It has {share_text(each.share)} of the pixels")


def _against_truth(name: str, found: BeforeAfter, truth: str) -> FigureLine:
    meaning = f"Original, then result, on {found.samples:,} with {truth}"
    return FigureLine(name, f"{share_text(found.before)} → {share_text(found.after)}", meaning)


def _part_line(part: PartFigures, is_weakest: bool) -> FigureLine:
    meaning = f"{_meaning(part)}; the weakest" if is_weakest else _meaning(part)
    return FigureLine(
        f"{'Part' if part.part else 'Output'} {part.title}", measure_text(part.measure, part.agreement), meaning
    )


def _meaning(part: PartFigures) -> str:
    if part.measure == "size":
        return "1 less the squared error over the squared size"
    return measure_title(part.measure)


def outcome_line(outcome: WorstSample) -> str:
    parts = [f"{outcome.expected} → {outcome.actual}"] if outcome.expected else [outcome.actual or ""]
    if outcome.finding:
        parts.insert(0, outcome.finding)
    elif outcome.cosine is not None:
        parts.append(f"cosine {outcome.cosine:.5f}")
    elif outcome.difference is not None:
        parts.append(f"off by {outcome.difference:.3g}")
    if outcome.output:
        parts.append(f"worst in {outcome.output}")
    return " · ".join(filter(None, parts))


def histogram_title(histogram: Histogram) -> str:
    if histogram.of == "psnr":
        return "Samples by PSNR, in dB"
    if histogram.of in DECODED_MEASURES:
        return f"Samples by {measure_name(histogram.of)}"
    return "Samples by cosine" if histogram.of == "cosine" else "Samples by largest difference"
