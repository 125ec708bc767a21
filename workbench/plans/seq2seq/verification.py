"""Verify a pipeline over several steps, against the export with its growing cache."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.graph.transforms.values import Array
from workbench.plans.seq2seq.graphs import Graphs
from workbench.plans.seq2seq.prompts import Prompter
from workbench.records.report.report import OutputCheck, Verification
from workbench.records.request.request import Request
from workbench.records.request.verification import VerifyOptions
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.handover import hand_over
from workbench.stages.session import REFERENCE, Arrays, Runner
from workbench.stages.verify import budget
from workbench.stages.verify.compare import SCORES, compare
from workbench.stages.verify.inputs import make_inputs
from workbench.stages.verify.model import weakest
from workbench.worker.messages.decoding import Models, Prompt, Rules, Trace
from workbench.worker.messages.sessions import ModelFile
from workbench.worker.process import TaskFailed, WorkerDied

_STEPS_AFTER_PROMPT = 4
_FEWEST_STEPS = 3
_LONGEST_PROMPT = 8


@dataclass(frozen=True)
class OriginalTrace:
    """One prompt, followed through the original. Generated tensors would be nothing like a real cache."""

    prompt: Prompt
    """Both models are fed the original's tokens (teacher forcing)."""
    logits: Array
    fixed: Models
    """With the fixed cache, for the CPU."""
    on_cpu: Array
    """Their logits."""
    encoder_inputs: Arrays
    step_inputs: Arrays
    """The decoder's, in the last step."""
    is_given: bool


def trace_original(
    context: Context, graphs: Graphs, original: Models, prompter: Prompter, request: Request
) -> OriginalTrace | None:
    if request.verification.verify not in ("auto", "full"):
        return None
    context.progress("verify", "running the original")
    with context.privately():  # its errors name samples
        prompt, is_given = context.compute(lambda: _prompt(context, graphs, prompter, request))
    steps = min(len(prompt.tokens) + _STEPS_AFTER_PROMPT, graphs.context_length)
    encoder = hand_over(context, graphs.encoder) if graphs.encoder else None
    fixed = Models(encoder, hand_over(context, graphs.decoder), graphs.wiring, graphs.context_length)
    try:
        tokens, logits, _ = _trace(context, REFERENCE, original, prompt, steps, prompter.generation.rules)
        _, on_cpu, step_inputs = _trace(context, REFERENCE, fixed, prompt := replace(prompt, tokens=tokens), steps)
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(
            f"The export does not generate on the CPU: {runtime_words(error.message)}",
            "Check that its models come from one export.",
            see_log=True,
        ) from error
    encoder_inputs = dict(np.load(prompt.encoder_inputs)) if prompt.encoder_inputs else {}
    return OriginalTrace(prompt, logits, fixed, on_cpu, encoder_inputs, step_inputs, is_given)


def verify_pipeline(
    context: Context, artifacts: Sequence[Artifact], trace: OriginalTrace | None, options: VerifyOptions
) -> Verification:
    """Each model was checked on its own as it was compiled. This follows them together."""
    found = weakest([each.verification or Verification() for each in artifacts])
    if trace is None or found.status == "failed":
        return found
    found.inputs = "given" if trace.is_given else "generated"
    checks, runner = _compared(trace.logits, trace.on_cpu, options), artifacts[0].runner
    if _fail_on(found, checks, "With the fixed cache, on the CPU") or not runner:
        return found
    *encoder, decoder = artifacts
    steps, prompt = len(trace.logits), trace.prompt
    models = replace(
        trace.fixed, encoder=ModelFile(encoder[0].path) if encoder else None, decoder=ModelFile(decoder.path)
    )
    if runner.kind == "emulator" and options.verify != "full":
        *of_encoder, of_step = (budget.whole_run_seconds(each.unit.model) for each in artifacts)
        steps = min(
            steps, max(int(budget.OUTPUTS_SECONDS / of_step), _FEWEST_STEPS * (of_step < budget.OUTPUTS_SECONDS))
        )
        if steps and sum(of_encoder) > budget.OUTPUTS_SECONDS:
            models, prompt = replace(models, encoder=None), _encoded(context, trace)
            context.note("The decoder's steps were fed from the encoder on the CPU, since emulating it takes minutes.")
    if not steps:
        return found
    try:
        found.outputs = _compared(trace.logits, _trace(context, runner, models, prompt, steps)[1], options)
    except (TaskFailed, WorkerDied) as error:
        if trace.is_given:
            context.private.append(runtime_words(error.message))
        found.status, found.reason = "failed", f"The compiled models do not run: {runtime_words(error.message)}"
        return found
    if models.encoder or not encoder:
        found.level, found.method = "full", "outputs"
    _fail_on(found, found.outputs, "In the compiled models")
    return found


def _prompt(context: Context, graphs: Graphs, prompter: Prompter, request: Request) -> tuple[Prompt, bool]:
    """With whether it is the user's."""
    encoder, inputs = graphs.encoder, request.verification.inputs
    if encoder and (samples := request.data.open(encoder, prompter.folder)):
        return prompter.from_feeds(next(iter(samples)).feeds), True
    if encoder and (inputs or prompter.manifest.takes == "arrays"):
        return prompter.from_feeds(make_inputs(encoder, absolute(inputs) if inputs else None)[0]), bool(inputs)
    if request.data.samples or inputs:
        context.note("The samples had no effect, since a decoder without an encoder is checked on a fixed prompt.")
    if prompter.manifest.takes == "audio":
        seconds = np.arange(3 * prompter.audio.sampling_rate) / prompter.audio.sampling_rate
        humming = np.sin(2 * np.pi * 140 * seconds * (1 + seconds / 8)) ** 9 * np.sin(7 * seconds) / 4
        return next(prompter.from_waveform(humming.astype(np.float32))), False
    return prompter.from_tokens(prompter.example[1][: None if encoder else _LONGEST_PROMPT]), False


def _trace(
    context: Context, runner: Runner, models: Models, prompt: Prompt, steps: int, rules: Rules | None = None
) -> tuple[tuple[int, ...], Array, Arrays]:
    """The tokens that were fed, each step's logits, and the last step's inputs."""
    folder = context.new_folder()
    logits, inputs = folder / "logits.npy", folder / "inputs.npz"
    models = models.on(runner.choice.provider(context.scratch), runner.exact_entries)
    task = Trace(models, prompt, rules or Rules(), steps, logits, inputs)
    with context.worker(runner.choice.setup.python, fresh=True) as worker:
        tokens = worker.call(task, lambda step: context.progress("verify", f"step {step} of {steps}"))
    with np.load(inputs) as arrays:
        return tokens, np.load(logits), dict(arrays)


def _encoded(context: Context, trace: OriginalTrace) -> Prompt:
    outputs = {source: trace.step_inputs[name] for name, source in trace.fixed.wiring.from_encoder.items()}
    np.savez(path := context.new_folder() / "encoded.npz", allow_pickle=False, **outputs)
    return replace(trace.prompt, encoder_inputs=path)


def _compared(expected: Array, actual: Array, options: VerifyOptions) -> list[OutputCheck]:
    pairs = enumerate(zip(expected, actual, strict=False), 1)
    return [compare(f"logits, step {step}", *pair, options, SCORES) for step, pair in pairs]


def _fail_on(found: Verification, checks: Sequence[OutputCheck], where: str) -> bool:
    if wrong := next((each for each in checks if each.problem), None):
        found.status, found.outputs, found.reason = (
            "failed",
            list(checks),
            f"{where}, the output {wrong.name} {wrong.problem}.",
        )
    return wrong is not None
