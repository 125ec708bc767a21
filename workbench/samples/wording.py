"""The figures in words, for the terminal, the window and the page."""

from collections.abc import Callable
from dataclasses import dataclass

from workbench.base.wording import share_text
from workbench.samples.figures import Figures, Histogram, PartFigures, WorstSample, measure_name, measure_text

_PARTS_SHOWN = 6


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
        meaning = f"Original, then result, on {accuracy.samples:,} with a label"
        lines.append(FigureLine("Accuracy", f"{share_text(accuracy.before)} → {share_text(accuracy.after)}", meaning))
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


def _part_line(part: PartFigures, is_weakest: bool) -> FigureLine:
    meaning = f"{_meaning(part)}; the weakest" if is_weakest else _meaning(part)
    return FigureLine(
        f"{'Part' if part.part else 'Output'} {part.title}", measure_text(part.measure, part.agreement), meaning
    )


def _meaning(part: PartFigures) -> str:
    if part.measure == "size":
        return "1 less the squared error over the squared size"
    return measure_name(part.measure).capitalize()


def outcome_line(outcome: WorstSample) -> str:
    parts = [f"{outcome.expected} → {outcome.actual}"] if outcome.expected else [outcome.actual or ""]
    parts.append(outcome.finding)
    if outcome.cosine is not None:
        parts.append(f"cosine {outcome.cosine:.5f}")
    elif outcome.difference is not None:
        parts.append(f"off by {outcome.difference:.3g}")
    if outcome.output:
        parts.append(f"worst in {outcome.output}")
    return " · ".join(filter(None, parts))


def histogram_title(histogram: Histogram) -> str:
    return "Samples by cosine" if histogram.of == "cosine" else "Samples by largest difference"
