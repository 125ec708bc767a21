"""Verify a pipeline over several steps, against the export with its growing cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.graph.transforms.rounding import npu_nodes
from workbench.graph.transforms.values import Array
from workbench.plans.seq2seq import tracing
from workbench.plans.seq2seq.graphs import Graphs
from workbench.plans.seq2seq.prompts import Prompter
from workbench.records.report.report import OutputCheck, Verification
from workbench.records.request.request import Request
from workbench.records.request.verification import VerifyOptions
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.handover import hand_over
from workbench.stages.quantize.tolerance import loosest
from workbench.stages.session import REFERENCE, Arrays, Runner
from workbench.stages.verify import durations
from workbench.stages.verify.compare import SCORES, compare
from workbench.stages.verify.findings import is_gross
from workbench.stages.verify.inputs import make_inputs
from workbench.stages.verify.model import weakest
from workbench.stages.verify.probe import Trust
from workbench.stages.verify.realistic import speech
from workbench.stages.verify.simulation import placed_on_cpu
from workbench.stages.verify.subject import first_wrong
from workbench.worker.messages.decoding import Models, Prompt, Rules
from workbench.worker.messages.sessions import ModelFile
from workbench.worker.process import TaskFailed, WorkerDied

_STEPS_AFTER_PROMPT = 4
_FEWEST_STEPS = 3
_LONGEST_PROMPT = 8
_LAST_STEP = "a later step of a reply"
_TRUST: Mapping[str, Trust] = {"audio": "likely", "arrays": "guess"}
"""Of the prompt that is made up, by what the encoder takes."""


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
    steps: Mapping[str, Arrays]
    """The decoder's inputs in the last step and in the first, whose activations are often the largest."""
    is_given: bool
    trust: Trust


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
        prompt = replace(prompt, tokens=tokens)
        _, on_cpu, last = _trace(context, REFERENCE, fixed, prompt, steps)
        *_, first = _trace(
            context, REFERENCE, replace(fixed, encoder=None), tracing.encoded(context, fixed, prompt, last), 1
        )
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(
            f"The export does not generate on the CPU: {runtime_words(error.message)}",
            "Check that its models come from one export.",
            see_log=True,
        ) from error
    trust: Trust = "real" if is_given else _TRUST.get(prompter.manifest.takes, "real")
    inputs = {_LAST_STEP: last, "the first step of a reply": first}
    return OriginalTrace(prompt, logits, fixed, on_cpu, inputs, is_given, trust)


def verify_pipeline(
    context: Context,
    artifacts: Sequence[Artifact],
    trace: OriginalTrace | None,
    options: VerifyOptions,
    is_quantized: bool,
) -> Verification:
    """Each model was checked on its own as it was compiled. This follows them together."""
    found = weakest([each.verification or Verification() for each in artifacts])
    if trace is None or found.status == "failed":
        return found
    found.inputs = "given" if trace.is_given else "generated"
    checks, runner = _compared(trace.logits, trace.on_cpu, options), artifacts[0].runner
    if _fail_on(found, checks, "With the fixed cache, on the CPU") or not runner:
        return found
    if is_quantized:  # the guard has judged the rounding
        options = loosest(options)
    *encoder, decoder = artifacts
    steps, prompt = len(trace.logits), trace.prompt
    models = replace(
        trace.fixed, encoder=ModelFile(encoder[0].path) if encoder else None, decoder=ModelFile(decoder.path)
    )
    if options.verify != "full":
        *of_encoder, of_step = (_seconds(each) for each in artifacts)
        if of_step * _FEWEST_STEPS > durations.MOST_SECONDS:
            steps = 0
        elif of_step:
            steps = min(steps, max(int(durations.SPARE_SECONDS / of_step), _FEWEST_STEPS))
        if steps and sum(of_encoder) > durations.SPARE_SECONDS:  # it was checked on its own
            models, prompt = (
                replace(models, encoder=None),
                tracing.encoded(context, models, prompt, trace.steps[_LAST_STEP]),
            )
            context.note("The decoder's steps were fed from the encoder on the CPU, since emulating it is slow.")
    if not steps:
        return found
    try:
        found.outputs = _compared(trace.logits, _trace(context, runner, models, prompt, steps)[1], options)
    except (TaskFailed, WorkerDied) as error:
        if trace.is_given:
            context.private.append(runtime_words(error.message))
        found.status, found.reason = "failed", f"The compiled models do not run: {runtime_words(error.message)}"
        return found
    wrong = first_wrong(found.outputs)
    if wrong and trace.trust != "real" and options.verify != "full" and not is_gross(wrong):
        found.leave(f"On a generated prompt, the output {wrong.name} {wrong.problem}.", "samples")
    else:
        _fail_on(found, found.outputs, "In the compiled models")
    return found


def _seconds(artifact: Artifact) -> float:
    nodes = npu_nodes(artifact.unit.model, placed_on_cpu(artifact.placement))
    return durations.run_seconds(artifact.unit.choice, artifact.runner.kind if artifact.runner else None, nodes)


def _prompt(context: Context, graphs: Graphs, prompter: Prompter, request: Request) -> tuple[Prompt, bool]:
    """With whether it is the user's."""
    encoder, inputs = graphs.encoder, request.verification.inputs
    samples = request.data.open(encoder, prompter.folder) if encoder else None
    if samples:
        return prompter.from_feeds(next(iter(samples)).feeds), True
    if encoder and (inputs or prompter.manifest.takes == "arrays"):
        return prompter.from_feeds(make_inputs(encoder, absolute(inputs) if inputs else None)[0]), bool(inputs)
    if request.data.samples or inputs:
        context.note("The samples had no effect, since a decoder without an encoder is checked on a fixed prompt.")
    if prompter.manifest.takes == "audio":
        rate = prompter.audio.sampling_rate
        return next(prompter.from_waveform(speech(3 * rate, rate).astype(np.float32) / 4)), False
    return prompter.from_tokens(prompter.example[1][: None if encoder else _LONGEST_PROMPT]), False


def _trace(
    context: Context, runner: Runner, models: Models, prompt: Prompt, steps: int, rules: Rules | None = None
) -> tuple[tuple[int | None, ...], Array, Arrays]:
    """The tokens that were fed, each step's logits, and the last step's inputs."""
    [found] = tracing.trace(
        context,
        runner,
        models,
        [prompt],
        lambda step: context.progress("verify", f"step {step} of {steps}", count=(step, steps)),
        steps,
        rules,
    )
    return found.prompt.tokens, found.logits(), found.inputs()


def _compared(expected: Array, actual: Array, options: VerifyOptions) -> list[OutputCheck]:
    pairs = enumerate(zip(expected, actual, strict=False), 1)
    return [compare(f"logits, step {step}", *pair, options, SCORES) for step, pair in pairs]


def _fail_on(found: Verification, checks: Sequence[OutputCheck], where: str) -> bool:
    wrong = first_wrong(checks)
    if wrong:
        found.status, found.outputs = "failed", list(checks)
        found.reason = f"{where}, the output {wrong.name} {wrong.problem}."
    return wrong is not None
