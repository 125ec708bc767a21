"""What a compiled model is held to: the original, some inputs, and its outputs on the CPU."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.graph.model.source import Source
from workbench.graph.transforms.edits import Edits
from workbench.graph.transforms.values import Array
from workbench.records.report.report import OutputCheck
from workbench.records.request.samples import SampleSettings
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case
from workbench.samples.meaning import Meaning
from workbench.samples.output_graph import meaning_of
from workbench.samples.sample import Sample
from workbench.stages.context import Context
from workbench.stages.prepare import Prepared, prepare
from workbench.stages.session import REFERENCE, Arrays, open_session
from workbench.stages.verify.compare import judge
from workbench.stages.verify.inputs import make_inputs, numpy_type
from workbench.stages.verify.original import Original, open_original
from workbench.worker.process import TaskFailed, WorkerDied

_MOST_SAMPLES = 4
_RANDOM = ("Random", "Bernoulli", "Multinomial")


@dataclass(frozen=True)
class Reference:
    original: Original
    cases: Sequence[Case]
    meanings: Mapping[str, Meaning]
    is_given: bool
    random_node: ir.Node | None = None
    """One that makes each run differ, unless these inputs turn the noise off."""

    def judge(self, case: Case, actual: Arrays, limits: VerifyOptions) -> list[OutputCheck]:
        return judge(self.meanings, case, actual, limits)


def is_random(node: ir.Node) -> bool:
    return node.op_type.startswith(_RANDOM)


def check_inputs(source: Source, edits: Edits, options: VerifyOptions) -> None:
    """Refuse an unusable file of inputs now, rather than after a long compile."""
    if options.inputs and options.verify in ("auto", "full"):
        make_inputs(prepare(source, edits, (), fixed_shapes=False).model, absolute(options.inputs))


def given_inputs(context: Context, prepared: Prepared, options: VerifyOptions, data: SampleSettings) -> list[Sample]:
    """The user's own: a few samples from all over the set, or one file. Raises WorkbenchError if they do not suit."""
    if not (data.samples or options.inputs):
        return []
    edited = prepared.unfitted()
    if samples := data.open(edited, prepared.source.folder):
        context.note(*samples.length_advice())
        readable = list(itertools.islice(samples.first(len(samples)), _MOST_SAMPLES))
        context.note(*samples.notes())
        return readable
    inputs, notes = make_inputs(edited, absolute(options.inputs or ""))
    context.note(*notes)
    return [Sample("inputs", inputs)]


def make_reference(context: Context, original: Original, given: Sequence[Sample], *, insist: bool) -> Reference:
    """Without `insist`, other inputs are generated where the first give no numbers. Raises WorkbenchError."""
    meanings = {name: meaning_of(value) for name, value in _comparable(context, original.edited).items()}

    def case(feeds: dict[str, Array]) -> Case:
        with open_original(context, original, brief=True) as answers:
            return answers.case(Sample("generated", feeds))

    def generated() -> Iterator[Case]:
        for positive in (False,) if insist else (False, True):
            try:
                yield case(context.compute(lambda: make_inputs(original.edited, None, positive=positive)[0]))  # noqa: B023
            except WorkbenchError:
                if positive or insist:
                    raise

    def reference(cases: list[Case]) -> Reference:
        return Reference(original, cases, meanings, bool(given), _random_node(context, original, cases))

    if given:
        with open_original(context, original, brief=True) as answers:
            cases = list(map(answers.case, given))
        return reference(cases)
    best = next(attempts := generated())
    if _defined_share(best) < 1:
        best = max(best, next(attempts, best), key=_defined_share)
    if not insist and not _defined_share(best):
        raise WorkbenchError(
            "The original gives only NaN or infinity on generated inputs.", "Give real ones with --samples."
        )
    return reference([best])


def _random_node(context: Context, original: Original, cases: Sequence[Case]) -> ir.Node | None:
    if (node := next(filter(is_random, original.edited.graph.all_nodes()), None)) is None:
        return None
    # Both runs are in one session, since a new one may start from the same seed.
    with contextlib.suppress(TaskFailed, WorkerDied), open_session(context, REFERENCE, original.model) as session:
        runs = ([session.run({**case.feeds, **original.past}, original.meanings) for _ in range(2)] for case in cases)
        if all(np.array_equal(first[name], second[name]) for first, second in runs for name in first):
            return None
    return node


def _defined_share(case: Case) -> float:
    shares = [np.isfinite(each).mean() for each in case.expected.values() if each.dtype.kind == "f" and each.size]
    return float(np.mean(shares)) if shares else 1.0


def _comparable(context: Context, model: ir.Model) -> dict[str, ir.Value]:
    values = model.graph.outputs
    outputs = {v.name or "": v for v in values if v.type is None or numpy_type(v) is not None}
    if not outputs:
        raise WorkbenchError("No output is a tensor that numpy can compare.", "Use --verify load.")
    if others := [value.name or "" for value in values if value.name not in outputs]:
        context.note(f"Not compared, since they are not tensors that numpy can hold: {', '.join(others)}.")
    return outputs
