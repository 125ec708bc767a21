"""The model that a result is held to, and its answers."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.kv_cache.reference import first_pass_feeds
from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.apply import apply_steps
from workbench.graph.transforms.bfloat16 import widen_bfloat16
from workbench.graph.transforms.padding import is_masked
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.values import Array, rank_of, size_of
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import REAL_TOKENS, Case, scores_key
from workbench.samples.meaning import Meaning
from workbench.samples.output_graph import chooser_of, meaning_of
from workbench.samples.sample import Sample
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.stages.parted_session import RunModel, open_parted
from workbench.stages.prepare import Prepared
from workbench.stages.session import Arrays, run_on_cpu, taken_by
from workbench.stages.skipping import Skipping, require_answer
from workbench.stages.verify.compare import judge
from workbench.stages.verify.inputs import numpy_type
from workbench.worker.process import TaskFailed, WorkerDied

_MOST_SCORES = 2**22
"""More give so many indices that their near ties are a small share."""
_SAME_ANSWER = VerifyOptions(min_cosine=0.999, max_error=0.02, min_agreement=0.99)
_NOISY = ("Random", "Bernoulli", "Multinomial", "DynamicQuantize")


@dataclass(frozen=True)
class Original:
    """The user's model with its cache and nothing rewritten; only the user's steps are added."""

    model: ir.Model
    edited: ir.Model
    """With the inputs and outputs that the compiled model has, and its padding masked."""
    past: Arrays = field(default_factory=dict)
    """The empty cache, which only `model` takes."""

    @cached_property
    def meanings(self) -> dict[str, Meaning]:
        """Of the outputs that numpy can hold."""
        return {value.name or "": meaning_of(value) for value in tensor_outputs(self.edited)}


def original_of(prepared: Prepared) -> Original:
    edited, model = prepared.unfitted(), prepared.source.open()
    infer_shapes(edited)
    past = first_pass_feeds(model, prepared.dims) if prepared.edits.exclude_kv_cache else {}
    apply_steps(model, prepared.edits, prepared.source.folder)
    for each in (model, edited):
        widen_bfloat16(each)  # the CPU has almost no kernels for it
    return Original(model, edited, taken_by(model, past))


def tensor_outputs(model: ir.Model) -> list[ir.Value]:
    return [value for value in model.graph.outputs if value.type is None or numpy_type(value) is not None]


class Answers:
    """The original's, on the CPU. The methods raise WorkbenchError."""

    def __init__(self, context: Context, original: Original, stack: contextlib.ExitStack, is_brief: bool) -> None:
        self._context, self._original, self._stack, self._is_brief = context, original, stack, is_brief
        self._sessions: dict[ir.Model, tuple[RunModel, list[str]]] = {}
        self._skipping = stack.enter_context(Skipping(context))
        self.most_padded: Case | None = None
        """Of the cases so far, the best for `padding_cause`."""

    def case(self, sample: Sample) -> Case:
        """NaN in the answer is left to the caller."""
        try:
            return self._case(sample)
        except TaskFailed as error:
            raise _does_not_run(error) from error

    def cases(self, samples: Iterable[Sample]) -> Iterator[tuple[Sample, Case]]:
        """Without those that do not run or hold NaN, which get a note. It raises if that leaves none."""

        def usable_case(sample: Sample) -> Case:
            case = self._case(sample)
            require_answer({name: case.expected[name] for name in self._original.meanings}, case.feeds)
            return case

        return self._skipping.answered(samples, usable_case)

    def _case(self, sample: Sample) -> Case:
        original = self._original
        unpadded = _unpadded(original.model, sample)
        if unpadded is not None and sample.real_tokens is not None:
            with contextlib.suppress(TaskFailed):  # the text is shorter than a kernel, or the length only seems open
                case = Case(sample.feeds, self._run(original.model, unpadded) | {REAL_TOKENS: sample.real_tokens})
                if self.most_padded is None or case.padding > self.most_padded.padding:
                    self.most_padded = case
                return case
        # Arrays may hold padding too, in each row its own, so there the masked graph has to answer.
        is_whole_text = sample.text is not None and sample.real_tokens is None
        model = original.edited if is_masked(original.edited) and not is_whole_text else original.model
        return Case(sample.feeds, self._run(model, sample.feeds))

    def _run(self, model: ir.Model, feeds: Arrays) -> dict[str, Array]:
        """Raises TaskFailed only for a fault of the feeds."""
        run, scores = self._session(model)
        try:
            found = run({**feeds, **self._original.past}, [*self._original.meanings, *scores])
        except WorkerDied as error:
            raise _does_not_run(error) from error
        return {name: array for name, array in found.items() if name not in scores or array.size <= _MOST_SCORES}

    def _session(self, model: ir.Model) -> tuple[RunModel, list[str]]:
        if model not in self._sessions:
            scoring, scores = with_scores(model)
            try:
                run = self._stack.enter_context(open_parted(self._context, scoring, brief=self._is_brief))
            except (TaskFailed, WorkerDied) as error:
                raise WorkbenchError(
                    f"The original model does not load: {runtime_words(error.message)}",
                    "Check that it runs on the CPU, or use --verify load.",
                ) from error
            self._sessions[model] = run, scores
        return self._sessions[model]


@contextlib.contextmanager
def open_original(context: Context, original: Original, *, brief: bool = False) -> Iterator[Answers]:
    """The model loads with the first sample. A `brief` session runs a few times at most, and starts sooner."""
    with contextlib.ExitStack() as stack:
        yield Answers(context, original, stack, brief)


def with_scores(model: ir.Model) -> tuple[ir.Model, list[str]]:
    """The model with more outputs, and their names: the scores among which ArgMax or TopK chose."""
    if not any(map(chooser_of, model.graph.outputs)):
        return model, []
    model, names = model.clone(), []
    for output in list(model.graph.outputs):
        if chooser := chooser_of(output):
            name = scores_key(output.name or "")
            scores = ir.val(name, ir.DataType.FLOAT)
            model.graph.append(
                ir.node("Cast", chooser.inputs[:1], {"to": int(ir.DataType.FLOAT)}, outputs=[scores], name=name)
            )
            model.graph.outputs.append(scores)
            names.append(name)
    return model, names


def padding_cause(context: Context, original: Original, case: Case | None) -> str:
    """The cause and its remedy, if padding alone changes this case's answer on the CPU. Otherwise it is empty."""
    if case is None or not case.padding:
        return ""
    if any(node.op_type.startswith(_NOISY) for node in original.edited.graph.all_nodes()):
        return ""
    try:
        padded = run_on_cpu(context, original.edited, case.feeds, original.meanings, optimise=True)
    except (TaskFailed, WorkerDied):
        return ""
    wrong = next((each for each in judge(original.meanings, case, padded, _SAME_ANSWER) if each.problem), None)
    if wrong is None:
        return ""
    remedy = (
        "Export it with an attention mask that every layer and the pooling use, and keep tokenizer.json beside it. "
        "If it is meant to take padded text, export it with a fixed length."
    )
    if not case.expected[REAL_TOKENS][0]:
        remedy = f'Set "padding_side" to "right" in tokenizer_config.json. If that does not help: {remedy}'
    return (
        f"Padding changes this model's answer: on the CPU too, its output {wrong.name} differs once a text is padded "
        f"to {case.expected[REAL_TOKENS].size:,} tokens, and no mask could be added that cures it. {remedy}"
    )


def _unpadded(model: ir.Model, sample: Sample) -> Arrays | None:
    """The feeds of a padded text without the padding, if the model takes any length."""
    real = sample.real_tokens
    if real is None or not real.any():
        return None
    per_token = [
        value for value in fed_inputs(model.graph) if value.name in sample.feeds and (rank_of(value) or 0) <= 2
    ]
    if any(size_of(value, -1) is not None for value in per_token):
        return None
    return {name: array[..., real] if array.ndim <= 2 else array for name, array in sample.feeds.items()}


def _does_not_run(error: WorkbenchError) -> WorkbenchError:
    return WorkbenchError(
        f"The original model does not run on these inputs: {runtime_words(error.message)}",
        "Check them against the model.",
    )
