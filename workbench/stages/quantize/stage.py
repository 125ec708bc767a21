"""The stage behind --quantize: a prepared float graph and samples in, a guarded QDQ graph out."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.model.summary import is_quantized, weight_bytes
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.work import has_attention
from workbench.records.report.latency import Estimate
from workbench.records.report.quantization import Candidate, GuardMissed, Layer, Quantization
from workbench.records.request.quantization import QuantizeOptions, Scheme
from workbench.records.request.samples import SampleSettings
from workbench.samples.sample import Sample
from workbench.samples.sample_set import SampleSet
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.stages.prepare import Prepared
from workbench.stages.quantize.calibration import calibrate
from workbench.stages.quantize.float_graph import float_graph, fusion_targets
from workbench.stages.quantize.guard import Guard, Judge
from workbench.stages.quantize.layers import FLOAT, Layers
from workbench.stages.quantize.quantizer import Quantizer
from workbench.stages.quantize.search import JudgedModel, Search
from workbench.stages.verify.original import original_of
from workbench.targets.backend import Target
from workbench.targets.choice import TargetChoice
from workbench.worker.process import TaskFailed, WorkerDied

FEWEST_CALIBRATING, FEWEST_HELD_OUT = 8, 4
_MOST_CALIBRATING, _MOST_HELD_OUT = 1000, 200
_CONFIRMING = 16
_SCHEMES: tuple[Scheme, ...] = ("w8a8", "w8a16")
_RAISED_TO: dict[int, Literal["16 bits", "float"]] = {16: "16 bits", FLOAT: "float"}
_MORE_SAMPLES = "Give 100 or more different ones that are like what your app will see."

Timing = Callable[[ir.Model], tuple[Estimate, int] | None]
"""A model's latency and compiled size, if they can be had here."""


@dataclass(frozen=True)
class Quantized:
    prepared: Prepared
    record: Quantization
    held_out: Sequence[Sample]
    """A few, for confirming it on the NPU."""
    keeping_float: Callable[[Collection[str]], "Quantized | None"]
    """The same with these nodes of the user's in float, if that changes anything and passes."""


@dataclass(frozen=True)
class QuantizeSamples:
    calibrating: Iterable[Sample]
    count: int
    held_out: SampleSet
    judge: Judge | None = None
    """In place of comparing the model's own outputs."""


def split_samples(samples: SampleSet, most_held_out: int = _MOST_HELD_OUT) -> QuantizeSamples:
    fewest = FEWEST_CALIBRATING + FEWEST_HELD_OUT
    if samples.runs < fewest:
        raise WorkbenchError(
            f"{samples.path.name} holds {samples.counted}, and quantizing needs {fewest}.", _MORE_SAMPLES
        )
    rest, held_out = samples.split(min(len(samples) // 3, most_held_out))
    calibrating = rest.spread(_MOST_CALIBRATING)
    return QuantizeSamples(calibrating, calibrating.runs, held_out)


class SchemeRefused(WorkbenchError):
    """The vendor does not take the model in that scheme."""


def quantize(
    context: Context,
    prepared: Prepared,
    options: QuantizeOptions,
    data: SampleSettings | QuantizeSamples,
    choice: TargetChoice,
    timing: Timing,
) -> Quantized:
    """Raises GuardMissed, or another WorkbenchError."""
    target = choice.target
    schemes = _schemes_for(context, prepared.model, options, choice)
    try:
        with context.privately():
            search, count = _begin(context, prepared, options, data, target)
        if schemes and target.backend.qdq_form.caveat:
            context.note(target.backend.qdq_form.caveat.format(label=target.label))
        return _Choice(context, prepared, search, count, timing).made_for(options, schemes)
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(
            f"The model could not be quantized: {runtime_words(error.message)}",
            "Check that the float model runs on these samples, with: workbench try",
            see_log=True,
        ) from error


def _schemes_for(context: Context, model: ir.Model, options: QuantizeOptions, choice: TargetChoice) -> list[Scheme]:
    """Those that the job may choose from. The user named no vendor of a package, so there a doubt is a refusal."""
    options.require_scheme(is_chat=False)
    schemes, is_transformer = [], has_attention(model)
    for scheme in _SCHEMES:
        if options.quantize not in (scheme, "auto"):
            continue
        objection = choice.backend.objection_to(scheme, is_transformer=is_transformer)
        if objection and (objection.is_refusal or choice.in_package) and options.quantize == scheme:
            raise SchemeRefused(objection.reason, "Leave out --quantize.")
        if objection:
            context.note(objection.reason)
        if not objection or options.quantize == scheme:
            schemes.append(scheme)
    return schemes


def _begin(
    context: Context,
    prepared: Prepared,
    options: QuantizeOptions,
    data: SampleSettings | QuantizeSamples,
    target: Target,
) -> tuple[Search, int]:
    context.progress("quantize", "preparing the graph")
    original = context.compute(lambda: original_of(prepared))
    if is_quantized(original.model):
        raise WorkbenchError("The model is quantized already.", "Leave out --quantize, or give the float model.")
    if isinstance(data, SampleSettings):
        opened = context.compute(partial(data.open, original.edited, prepared.source.folder))
        assert opened is not None
        data = split_samples(opened)
    samples = data.held_out
    layers = Layers(float_graph(context, prepared.model))
    if not (layers.body or layers.tables):
        raise WorkbenchError(
            "The model has no float32 convolution, matrix product or table, so there is nothing to quantize.",
            "Leave out --quantize. For a float16 model, give its float32 form.",
        )
    found = calibrate(context, layers, data.calibrating, data.count)
    guard = Guard(context, original, samples, found.digests, options.guard, data.judge)
    context.note(*samples.notes())
    if len(found.digests) < FEWEST_CALIBRATING or len(guard) < FEWEST_HELD_OUT:
        raise WorkbenchError(
            f"Too many samples of {samples.path.name} are identical or unusable: {len(found.digests):,} different "
            f"ones would calibrate, and {len(guard):,} others judge.",
            _MORE_SAMPLES,
        )
    form = target.backend.qdq_form
    return Search(context, Quantizer(context, layers, found, form), guard, options.search_time), len(found.digests)


class _Choice:
    def __init__(self, context: Context, prepared: Prepared, search: Search, samples: int, timing: Timing) -> None:
        self._context, self._prepared, self._search, self._samples = context, prepared, search, samples
        self._timing = timing
        self._trials: list[JudgedModel] = []
        self._timed: dict[ir.Model, tuple[Estimate, int] | None] = {}

    def made_for(self, options: QuantizeOptions, schemes: Sequence[Scheme]) -> Quantized:
        search = self._search
        if options.quantize != "auto":
            [scheme] = schemes
            plain, chosen = search.trial(scheme), search.best(scheme)
            self._trials = [plain, chosen]
            if chosen.miss:
                raise GuardMissed(chosen.miss, self._record(chosen))
            return self._outcome(chosen)
        self._trials = [JudgedModel("float", {}, self._prepared.model, search.guard.of_float, "")]
        self._trials += [each for scheme in schemes for each in (search.trial(scheme), search.best(scheme))]
        self._time_candidates()
        by_speed = options.prefer == "speed" and all(self._timed.values())
        if options.prefer == "speed" and schemes and not by_speed:
            self._context.note("No latency can be had for this target here, so the smallest candidate was taken.")

        def cost(trial: JudgedModel) -> tuple[float, int]:
            found = self._candidate(trial, False)
            return found.estimate.latency_ms if by_speed and found.estimate else found.bytes, found.raised

        return self._outcome(min((each for each in self._trials if not each.miss), key=cost))

    def _time_candidates(self) -> None:
        models = dict.fromkeys(each.model for each in self._trials)
        for done, model in enumerate(models):
            with self._context.counting("quantize", f"candidate {done + 1} of {len(models)}", (done, len(models))):
                self._timed[model] = self._timing(model)

    def _outcome(self, chosen: JudgedModel) -> Quantized:
        prepared = self._prepared
        held_out = [sample for sample, _ in itertools.islice(self._search.guard.cases(), _CONFIRMING)]
        if chosen.scheme != "float":
            fitting = replace(prepared.fitting, fused_into=fusion_targets(chosen.model, prepared.model))
            changes = [*prepared.changes, f"Quantized to {chosen.scheme}, in opset {chosen.model.opset_imports['']}"]
            prepared = replace(prepared, model=chosen.model, fitting=fitting, changes=changes)
        return Quantized(prepared, self._record(chosen), held_out, lambda nodes: self._keeping_float(chosen, nodes))

    def _keeping_float(self, chosen: JudgedModel, nodes: Collection[str]) -> Quantized | None:
        layers = self._search.quantizer.layers
        if chosen.scheme == "float" or not layers.leave_in_float(nodes):
            return None
        trial = self._search.trial(chosen.scheme, chosen.raised)
        if trial.miss:
            return None
        self._trials = list(dict.fromkeys(trial if each.model is chosen.model else each for each in self._trials))
        return self._outcome(trial)

    def _record(self, chosen: JudgedModel) -> Quantization:
        guard, rankings, user_ops = self._search.guard, self._search.rankings, self._prepared.fitting.user_ops
        bits = 8 if chosen.scheme == "w8a8" and 8 in rankings else 16
        ranked = rankings.get(bits, {}) if chosen.raised else {}
        ranking: dict[str, Layer] = {}
        for layer, harm in ranked.items():
            name, width = origin_of(layer.node), chosen.raised.get(layer)
            level = _RAISED_TO.get(width or 0)
            if name not in ranking or (level and not ranking[name].raised_to):
                ranking[name] = Layer(name, user_ops.get(name, layer.node.op_type), harm, level)
        distinct = {
            each.model: each for each in sorted(self._trials, key=lambda each: (each is chosen, -len(each.raised)))
        }
        return Quantization(
            scheme=chosen.scheme,
            samples=self._samples,
            held_out=len(guard),
            least_agreement=chosen.figures.weakest().least,
            passed=not chosen.miss,
            figures=chosen.figures,
            candidates=tuple(
                self._candidate(each, each is chosen and not each.miss)
                for each in self._trials
                if distinct[each.model] is each
            ),
            ranking=tuple(ranking.values()),
        )

    def _candidate(self, trial: JudgedModel, is_chosen: bool) -> Candidate:
        estimate, size = self._timed.get(trial.model) or (None, weight_bytes(trial.model))
        raised, figures = len({origin_of(layer.node) for layer in trial.raised}), trial.figures
        return Candidate(
            trial.scheme,
            raised,
            figures.agreement,
            figures.mean_cosine,
            not trial.miss,
            size,
            estimate,
            is_chosen,
            figures.weakest().measure,
            figures.weakest_title,
        )
