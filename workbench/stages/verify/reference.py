"""What a compiled model is held to: the original, some inputs, and its outputs on the CPU."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx_ir as ir

from workbench.base.errors import FileError, WorkbenchError
from workbench.base.files import absolute
from workbench.graph.model.source import Source
from workbench.graph.transforms.edits import Edits
from workbench.records.report.report import OutputCheck
from workbench.records.request.samples import SampleSettings
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case
from workbench.samples.clues import Clues
from workbench.samples.detection.layouts import Layout
from workbench.samples.detection.recognising import find_layout
from workbench.samples.interface import ModelInterface
from workbench.samples.meaning import Meaning
from workbench.samples.sample import Sample
from workbench.stages.context import Context
from workbench.stages.model_keys import is_random
from workbench.stages.prepare import Prepared, prepare
from workbench.stages.session import Arrays
from workbench.stages.verify.compare import judge
from workbench.stages.verify.detections import Detector, with_head_parts
from workbench.stages.verify.inputs import make_inputs
from workbench.stages.verify.limits import tightened
from workbench.stages.verify.original import Answers, Original, open_original
from workbench.stages.verify.probe import Probe, Trust
from workbench.stages.verify.realistic import realistic_probes
from workbench.stages.verify.usual_ranges import range_probes, with_extreme_rows

SAMPLE_SECONDS = 4.0
"""For reading the user's samples and running the original. Simulating them takes about as long again."""
_FEWEST_SAMPLES = 4
_MOST_BYTES = 256 * 2**20
_NOISE_MARGIN = 0.5
_SOME_NAN = 0.01


@dataclass(frozen=True, eq=False)
class Input:
    case: Case
    sample: Sample
    trust: Trust

    @property
    def name(self) -> str:
        return self.sample.name


@dataclass(frozen=True)
class Given:
    """Inputs that take the place of the probes."""

    probes: Iterable[Probe]
    """Any first few stand for all."""
    count: int
    is_users: bool = True
    notes: Callable[[], Iterable[str]] = tuple
    """About those that were read."""


@dataclass(frozen=True)
class Reference:
    original: Original
    inputs: Sequence[Input]
    """Of generated ones, the most usual comes first."""
    meanings: Mapping[str, Meaning]
    is_given: bool
    available: int = 0
    """How many samples the user gave."""
    random_node: ir.Node | None = None
    noisy: Sequence[str] = ()
    """The outputs that this node makes differ from run to run, unless these inputs turn the noise off."""
    layout: Layout | None = None
    """How the outputs hold boxes, if the model is a detector."""
    with_outliers: Sequence[Input] = ()
    """All inputs, if some were left out of the comparison."""

    @property
    def cases(self) -> list[Case]:
        return [each.case for each in self.inputs]

    @cached_property
    def detector(self) -> Detector | None:
        return Detector.of(self.layout, self.cases, is_given=self.is_given)

    def judge(self, case: Case, actual: Arrays, limits: VerifyOptions) -> list[OutputCheck]:
        steady = {name: meaning for name, meaning in self.meanings.items() if name not in self.noisy}
        return judge(steady, case, actual, limits, self.detector)


@dataclass(frozen=True)
class NoReference:
    """Why the result can only be loaded."""

    reason: str
    needs_samples: bool


def check_inputs(source: Source, edits: Edits, options: VerifyOptions) -> None:
    """Refuse an unusable file of inputs now, rather than after a long compile."""
    if options.inputs and options.verify in ("auto", "full"):
        make_inputs(prepare(source, edits, (), fixed_shapes=False).model, absolute(options.inputs))


def given_inputs(context: Context, prepared: Prepared, options: VerifyOptions, data: SampleSettings) -> Given | None:
    """The user's own: their samples, or one file. Raises WorkbenchError if they do not suit."""
    if not (data.samples or options.inputs):
        return None
    edited = prepared.unfitted()
    if samples := data.open(edited, prepared.source.folder):
        context.note(*samples.length_advice())
        mixed = samples.first(len(samples))
        next(iter(mixed))  # refuses a set that cannot be read before the compile
        return Given(_AsProbes(mixed), samples.runs, notes=samples.notes)
    path = absolute(options.inputs or "")
    feeds, notes = make_inputs(edited, path)
    context.note(*notes)
    return Given([Probe(Sample(path.name, feeds), "real")], 1)


@dataclass(frozen=True)
class _AsProbes:
    samples: Iterable[Sample]

    def __iter__(self) -> Iterator[Probe]:
        return (Probe(sample, "real") for sample in self.samples)


def make_reference(
    context: Context, original: Original, given: Given | None, interface: ModelInterface, limits: VerifyOptions
) -> Reference:
    """Raises WorkbenchError if the original runs on none of the inputs."""
    meanings = _comparable(context, original)
    with open_original(context, original, brief=not given) as answers:
        if given:
            with context.privately():
                inputs = _answer_samples(context, answers, given)
        else:
            inputs = _answer_probes(context, answers, original, interface)
        node = next(filter(is_random, original.edited.graph.all_nodes()), None)
        noisy = _noisy_outputs(answers, inputs, meanings, limits) if node else []
    is_users = bool(given and given.is_users)
    outputs = {name: inputs[0].case.expected[name] for name in meanings}
    layout = None
    if interface.output_kind in (None, "detections"):
        layout = find_layout(Clues(interface, inputs[0].sample, outputs), interface.output_kind is not None)
    meanings = with_head_parts(layout, meanings, outputs)
    available = given.count if given else 0
    return Reference(original, inputs, meanings, is_users, available, node if noisy else None, noisy, layout)


def _answer_samples(context: Context, answers: Answers, given: Given) -> list[Input]:
    """As many as the time and the memory allow."""
    inputs, held, seconds = list[Input](), 0, context.reuse.stopwatch()
    trusts: dict[str, Trust] = {}

    def samples() -> Iterator[Sample]:
        for probe in given.probes:
            context.progress(
                "verify",
                f"running the original, sample {len(inputs) + 1:,}",
                count=(len(inputs), given.count),
                within=SAMPLE_SECONDS - seconds(),
            )
            trusts[probe.sample.name] = probe.trust
            yield probe.sample

    for sample, case in answers.cases(samples()):
        inputs.append(Input(case, sample, trusts[sample.name]))
        held += sum(each.nbytes for each in (*case.feeds.values(), *case.expected.values()))
        if len(inputs) >= _FEWEST_SAMPLES and (held > _MOST_BYTES or seconds() > SAMPLE_SECONDS):
            break
    context.note(*given.notes())
    return inputs


def _answer_probes(context: Context, answers: Answers, original: Original, interface: ModelInterface) -> list[Input]:
    """Realistic ones if the model's configs give any that it runs on, and else the usual ranges."""
    model = original.edited
    try:
        realistic = context.compute(lambda: realistic_probes(interface, context.new_folder()))
        if inputs := _defined(_answered(context, answers, model, realistic), original.meanings):
            return inputs
    except FileError:
        raise
    except WorkbenchError:
        pass  # the configs may be another model's
    ranges = context.compute(lambda: list(range_probes(model)))
    if inputs := _defined(_answered(context, answers, model, ranges), original.meanings):
        return inputs
    raise WorkbenchError(
        "The original gives only NaN or infinity on generated inputs.", "Give real ones with --samples."
    )


def _answered(context: Context, answers: Answers, model: ir.Model, probes: Sequence[Probe]) -> list[Input]:
    """A probe that the original refuses is outside its domain. Raises WorkbenchError if it refuses all."""
    extreme = context.compute(lambda: with_extreme_rows(model, probes[0])) if probes else None
    distinct: dict[bytes, Probe] = {}
    for probe in filter(None, [*probes, extreme]):
        distinct.setdefault(probe.sample.digest(), probe)
    inputs, refusals = [], []
    for probe in distinct.values():
        try:
            inputs.append(Input(answers.case(probe.sample), probe.sample, probe.trust))
        except FileError:
            raise
        except WorkbenchError as error:
            refusals.append(error)
    if refusals and not inputs:
        raise WorkbenchError(refusals[0].message, "Give real inputs with --samples, or use --verify load.")
    return inputs


def _defined(inputs: Sequence[Input], outputs: Collection[str]) -> list[Input]:
    """Without those on which the original gives more NaN than on others, as a root does on negative numbers."""
    answers = {each: [each.case.expected[name] for name in outputs] for each in inputs}
    floats = {each: [a for a in arrays if a.dtype.kind == "f" and a.size] for each, arrays in answers.items()}
    usable = [each for each, arrays in floats.items() if not arrays or any(np.isfinite(a).any() for a in arrays)]
    shares = {each: max((float(np.isnan(a).mean()) for a in floats[each]), default=0.0) for each in usable}
    least = min(shares.values(), default=0)
    return [each for each, share in shares.items() if share <= least * (1 + _SOME_NAN)]


def _noisy_outputs(
    answers: Answers, inputs: Sequence[Input], meanings: Mapping[str, Meaning], limits: VerifyOptions
) -> list[str]:
    """Those on which the original does not agree with itself. Faint noise, such as a dither, leaves them comparable."""
    noisy: dict[str, None] = {}
    for each in inputs[:_FEWEST_SAMPLES]:
        again = answers.case(each.sample).expected
        checks = judge(
            meanings,
            Case({}, {name: each.case.expected[name] for name in meanings}),
            again,
            tightened(limits, _NOISE_MARGIN),
        )
        noisy |= dict.fromkeys(check.name for check in checks if check.problem)
    return list(noisy)


def _comparable(context: Context, original: Original) -> Mapping[str, Meaning]:
    if not original.meanings:
        raise WorkbenchError("No output is a tensor that numpy can compare.", "Use --verify load.")
    if others := [value.name or "" for value in original.edited.graph.outputs if value.name not in original.meanings]:
        context.note(f"Not compared, since they are not tensors that numpy can hold: {', '.join(others)}.")
    return original.meanings
