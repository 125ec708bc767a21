"""What quantization tried and chose, and the sections that show it."""

from typing import Literal

from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes
from workbench.base.wording import counted, share_text
from workbench.records.report.latency import Estimate, latency_figure
from workbench.records.report.sections import Bar, Section, Table
from workbench.records.report.wording import NO_VALUE, first_names
from workbench.records.request.quantization import AS_IT_IS
from workbench.samples.figures import Figures, Measure, measure_name, measure_text, measure_title
from workbench.samples.wording import figure_lines, kl_text, nothing_found

Precision = Literal["float", "w8a8", "w8a16", "w4a16"]

FLOAT_EXPORT = "workbench get MODEL_ID --task genai-fp32 -o FOLDER"
_BARS = 12


class Candidate(Struct, frozen=True):
    scheme: Precision
    raised: int
    """How many layers it holds in more bits than its scheme."""
    agreement: float
    mean_cosine: float | None
    passes: bool
    bytes: int
    """Of the compiled model if there is an estimate, and else of the weights."""
    estimate: Estimate | None = None
    chosen: bool = False
    measure: Measure | None = None
    """What `agreement` is. The first release stored none, and had that of the figures."""
    weakest: str = ""
    """The output or part that `agreement` is of, where there are several."""
    kl: float | None = None

    @property
    def title(self) -> str:
        return f"{self.scheme}, {self.raised:,} raised" if self.raised else self.scheme


class Layer(Struct, frozen=True):
    node: str
    op: str
    harm: float
    """The outputs' relative squared error when this layer alone is quantized; in a chat model, the hidden state's."""
    raised_to: Literal["16 bits", "w8a16", "float"] | None = None


class Quantization(Struct, frozen=True, kw_only=True):
    scheme: Precision
    samples: int
    """How many calibrated it."""
    held_out: int
    least_agreement: float
    passed: bool
    figures: Figures
    """On the held-out samples, on the CPU. They hold no sample's text, but for a chat model's worst prompts."""
    candidates: tuple[Candidate, ...] = ()
    ranking: tuple[Layer, ...] = ()
    """The most harmful first; empty if no mixed precision was looked for."""
    own_prompts: int = 0
    """This and the rest are for a chat model. How many of the prompts were the user's."""
    texts_digest: str = ""
    """Of the calibration texts. It tells whether a later simulation has the package's weights."""
    reference: str = ""
    """The name of the folder that it was judged against, if that is not the source."""
    source_bits: int | None = None
    """Of the source's weights, if they were rounded already."""

    @property
    def is_of_text(self) -> bool:
        return self.figures.kind == "text"

    @property
    def raised(self) -> list[Layer]:
        return [layer for layer in self.ranking if layer.raised_to]


class GuardMissed(WorkbenchError):
    def __init__(self, miss: str, found: Quantization) -> None:
        advice = "Try --quantize auto, which may keep float; give more samples; or lower --guard."
        if found.is_of_text:
            advice = "Try --quantize auto, which takes the fastest scheme that passes, or lower --guard."
        if found.source_bits and found.reference:
            advice = (
                f"That includes what the source's {found.source_bits} bits lost. Compile {found.reference} instead."
            )
        elif found.source_bits and found.scheme == "w4a16":
            advice = f"Its weights had {found.source_bits} bits already, so start from the float export, or use w8a16."
        tried = "" if found.is_of_text else ", with mixed precision too"
        super().__init__(f"Quantizing to {found.scheme} loses too much{tried}: {miss}.", advice)
        self.found = found


def quantization_sentence(found: Quantization) -> str:
    if found.is_of_text:
        return _chat_sentence(found)
    if found.scheme == "float":
        return "Float was the best candidate, so nothing was quantized."
    mixed = f", with {counted(len(found.raised), 'layer')} raised" if found.raised else ""
    figures = found.figures
    if figures.proves_nothing:
        return f"Quantized to {found.scheme}{mixed}, unjudged: {nothing_found(figures)}."
    weakest = f" in {figures.weakest_title}," if figures.weakest_title else ""
    return (
        f"Quantized to {found.scheme}{mixed}: {figures.agreement_name} {figures.agreement_text()}{weakest} "
        f"on {found.held_out:,} held-out samples."
    )


def _chat_sentence(found: Quantization) -> str:
    figures = found.figures
    quality = (
        f"top-token agreement {figures.agreement_text()} and KL {kl_text(figures.kl or 0)} "
        f"against {judged_against(found)}"
    )
    if found.scheme != "float":
        return f"Quantized to {found.scheme}: {quality}."
    if found.passed:
        return "The source's own weights were the best candidate, so nothing was quantized."
    return f"No candidate passes the guard, so nothing was quantized. The source itself has {quality}."


def judged_against(found: Quantization) -> str:
    if found.reference:
        return found.reference
    return f"the {found.source_bits}-bit source" if found.source_bits else "the float model"


def quality_section(found: Quantization) -> Section:
    rows = [(each.name, each.value, each.meaning) for each in figure_lines(found.figures)]
    whose = "The prompts were built in"
    if found.own_prompts:
        whose = f"Your file gave {found.own_prompts:,} of all {found.samples + found.held_out:,} prompts"
    line = (
        f"Against {judged_against(found)}, on its replies to {found.held_out:,} prompts that did not calibrate. "
        f"{whose}. The CPU computed the figures, with the NPU's integers."
    )
    return Section("quality", "Quality", [line], Table(("Figure", "Value", "Meaning"), rows), in_terminal=True)


def _chat_candidates(found: Quantization) -> Table:
    rows = [
        (
            AS_IT_IS if each.scheme == "float" else each.title,
            share_text(each.agreement),
            kl_text(each.kl or 0),
            format_bytes(each.bytes),
            _outcome(each),
        )
        for each in found.candidates
    ]
    return Table(("Candidate", "Top-token agreement", "KL divergence", "Weights", "Guard"), rows, {1, 2, 3})


def _outcome(candidate: Candidate) -> str:
    if candidate.chosen:
        return "Chosen" if candidate.passes else "Misses; chosen"
    return "Passes" if candidate.passes else "Misses"


def _agreement_cell(candidate: Candidate, figures: Figures) -> str:
    """The column is headed by the chosen candidate's measure, and another may be weakest in something else."""
    usual = figures.weakest().measure
    measure = candidate.measure or usual
    text = measure_text(measure, candidate.agreement)
    if measure != usual:
        text = f"{measure_name(measure)} {text}"
    return f"{text} in {candidate.weakest}" if candidate.weakest else text


def _candidates_table(found: Quantization) -> Table:
    rows = [
        (
            each.title,
            _agreement_cell(each, found.figures),
            latency_figure(each.estimate) if each.estimate else NO_VALUE,
            format_bytes(each.bytes),
            _outcome(each),
        )
        for each in found.candidates
    ]
    is_measured = any(each.estimate and each.estimate.method == "measured" for each in found.candidates)
    latency = "Latency" if is_measured else "Estimated latency"
    figure = measure_title(found.figures.weakest().measure)
    return Table(("Candidate", figure, latency, "Size", "Guard"), rows, {1, 2, 3})


def quantization_section(found: Quantization) -> Section:
    guard = found.figures.agreement_text(found.least_agreement)
    lines = [
        f"{found.samples:,} samples calibrated it, and {found.held_out:,} others judged it against the float model on "
        f"the CPU. The guard for the {found.figures.headline_name} is {guard}."
    ]
    if found.is_of_text:
        lines = [f"{found.samples:,} texts calibrated it. The guard is {guard}."]
    if counts := _counts_sentence(found):
        lines.append(counts)
    for level in ("16 bits", "w8a16", "float"):
        if nodes := [layer.node for layer in found.raised if layer.raised_to == level]:
            lines.append(f"Raised to {level}: {first_names(nodes)}")
    total = sum(layer.harm for layer in found.ranking) or 1
    bars = [_bar(layer, total) for layer in found.ranking[:_BARS] if layer.harm]
    title = "The layers that do the most harm, by their share of it"
    table = _chat_candidates(found) if found.is_of_text else _candidates_table(found)
    return Section("quantization", "Precision", lines, table, bars, title, in_terminal=True)


def _counts_sentence(found: Quantization) -> str:
    """What a share of detections or entities rests on."""
    figures = found.figures
    if figures.matches is None or found.scheme == "float":
        return ""
    sentence = f"With {found.scheme}: {figures.matches}."
    if figures.empty_samples:
        sentence += f" In {counted(figures.empty_samples, 'sample')} neither model finds anything."
    if figures.map:
        sentence += f" The mAP goes from {share_text(figures.map.before)} to {share_text(figures.map.after)}."
    return sentence


def _bar(layer: Layer, total_harm: float) -> Bar:
    text = share_text(layer.harm / total_harm)
    if layer.raised_to:
        text += f", raised to {layer.raised_to}"
    return Bar(layer.node, layer.harm, text, layer.node)
