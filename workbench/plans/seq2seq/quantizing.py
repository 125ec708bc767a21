"""Samples and a guard for quantizing a pipeline's parts. A candidate is judged by the text that it leads to."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx_ir as ir

from workbench.base.errors import UsageError, WorkbenchError
from workbench.plans.seq2seq.graphs import Graphs
from workbench.plans.seq2seq.prompts import Prompter
from workbench.plans.seq2seq.tracing import Traced, encoded, trace
from workbench.records.request.request import Request
from workbench.samples.comparison import Comparison
from workbench.samples.figures import Figures
from workbench.samples.interface import ModelInterface
from workbench.samples.kinds.decoded import Outputs
from workbench.samples.kinds.speech import TRANSCRIBER, as_outputs
from workbench.samples.sample import Sample
from workbench.samples.sample_set import SampleSet, open_samples
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.stages.handover import hand_over
from workbench.stages.quantize.stage import FEWEST_HELD_OUT, QuantizeSamples, split_samples
from workbench.stages.session import REFERENCE
from workbench.worker.messages.decoding import Models, Prompt
from workbench.worker.process import TaskFailed, WorkerDied

_MOST_REPLIES, _MOST_HELD_OUT = 24, 16
_LONGEST_REPLY = 32
_MOST_STEPS = 200


class PipelineSamples:
    def __init__(self, context: Context, graphs: Graphs, prompter: Prompter, request: Request) -> None:
        """Decodes the user's samples with the float models. Its errors may name samples."""
        encoder = graphs.encoder
        samples = context.compute(lambda: request.data.open(encoder, prompter.folder)) if encoder else None
        if not (encoder and samples):
            raise UsageError("Only a pipeline with an encoder can be quantized.", "Leave out --quantize.")
        self._context, self._graphs, self._least = context, graphs, request.quantization.guard
        self._of_encoder = split_samples(samples, _MOST_HELD_OUT)
        files = hand_over(context, encoder), hand_over(context, graphs.decoder)
        self._float = Models(*files, graphs.wiring, graphs.context_length)
        self._start = len(prompter.start()) - 1
        self._prompter = prompter
        self._calibrating = self._replies(itertools.islice(self._of_encoder.calibrating, _MOST_REPLIES))
        self._held_out = self._replies(self._of_encoder.held_out)

    def for_encoder(self) -> QuantizeSamples:
        def judge(model: ir.Model, title: str) -> Figures:
            models = replace(self._float, encoder=hand_over(self._context, model))
            return self._judge(models, [each.prompt for each in self._held_out], title)

        return replace(self._of_encoder, judge=judge)

    def for_decoder(self, encoder: ir.Model) -> QuantizeSamples:
        """It is judged behind the encoder as that was quantized, so its figures are those of the whole pipeline."""
        context, models = self._context, replace(self._float, encoder=hand_over(self._context, encoder))
        first_steps = self._trace(models, [each.prompt for each in self._held_out], "encoding", steps=1)
        prompts = [
            encoded(context, models, reply.prompt, first.inputs())
            for reply, first in zip(self._held_out, first_steps, strict=True)
        ]

        def judge(model: ir.Model, title: str) -> Figures:
            return self._judge(replace(models, encoder=None, decoder=hand_over(context, model)), prompts, title)

        steps = [(reply, step) for reply in self._calibrating for step in range(len(reply.prompt.tokens))]
        chosen = sorted(np.random.default_rng(0).permutation(len(steps))[:_MOST_STEPS])
        return QuantizeSamples(
            _step_samples([steps[index] for index in chosen]), len(chosen), self._held_out_steps(), judge
        )

    def _replies(self, samples: Iterable[Sample]) -> list[Traced]:
        prompts = self._context.compute(lambda: [self._prompter.from_feeds(dict(each.feeds)) for each in samples])
        return self._decode(self._float, prompts, "decoding the samples", keeps_steps=True)

    def _decode(self, models: Models, prompts: Sequence[Prompt], doing: str, **options: Any) -> list[Traced]:
        steps = min(self._start + _LONGEST_REPLY, self._graphs.context_length)
        rules = self._prompter.generation.rules
        return self._trace(models, prompts, doing, steps=steps, rules=rules, until_end=True, **options)

    def _held_out_steps(self) -> SampleSet:
        """For ranking the layers, and for checking the compiled decoder."""
        folder = self._context.new_folder()
        for index, reply in enumerate(self._held_out[: FEWEST_HELD_OUT + 2]):
            np.savez(folder / f"reply-{index}.npz", allow_pickle=False, **reply.inputs(len(reply.prompt.tokens) // 2))
        return open_samples(folder, ModelInterface.of(self._graphs.decoder, None))

    def _judge(self, models: Models, prompts: Sequence[Prompt], title: str) -> Figures:
        if self._prompter.manifest.takes == "audio" and self._prompter.has_tokenizer:
            return self._judge_words(models, prompts, title)
        return self._judge_tokens(models, prompts, title)

    def _judge_words(self, models: Models, prompts: Sequence[Prompt], title: str) -> Figures:
        """The candidate transcribes on its own."""
        starts = [replace(each, tokens=self._prompter.start()) for each in prompts]
        comparison = Comparison(TRANSCRIBER)
        for expected, actual in zip(self._held_out, self._decode(models, starts, f"judging {title}"), strict=True):
            comparison.add(Sample("a recording", {}), self._transcript(expected), self._transcript(actual))
        return comparison.figures(self._least)

    def _transcript(self, reply: Traced) -> Outputs:
        tokens = [token for token in reply.prompt.tokens[self._start + 1 :] if token is not None]
        return as_outputs(self._prompter.tokenizer.decode(tokens, skip_special_tokens=True))

    def _judge_tokens(self, models: Models, prompts: Sequence[Prompt], title: str) -> Figures:
        """The candidate is fed the float models' tokens, and each counts as a label."""
        interface, name = ModelInterface.of(self._graphs.decoder, None), models.wiring.logits
        logits = tuple(each for each in interface.outputs if each.name == name)
        comparison = Comparison(replace(interface, outputs=logits, output_kind="classes", graph_meanings={}))
        for expected, actual in zip(self._held_out, self._trace(models, prompts, f"judging {title}"), strict=True):
            for before, after in zip(expected.logits()[self._start :], actual.logits()[self._start :], strict=True):
                comparison.add(Sample("a token", {}), {name: before[np.newaxis]}, {name: after[np.newaxis]})
        return comparison.figures(self._least)

    def _trace(self, models: Models, prompts: Sequence[Prompt], doing: str, **options: Any) -> list[Traced]:
        begun = 0

        def tell(step: int) -> None:
            nonlocal begun
            if step == 1:
                begun += 1
            detail = f"{doing}, sample {begun:,} of {len(prompts):,}"
            self._context.progress("quantize", detail, count=(begun - 1, len(prompts)))

        try:
            return trace(self._context, REFERENCE, models, prompts, tell, **options)
        except (TaskFailed, WorkerDied) as error:
            words = runtime_words(error.message)
            self._context.private.append(words)
            raise WorkbenchError(f"The pipeline does not decode the samples: {words}", see_log=True) from error


def _step_samples(steps: Sequence[tuple[Traced, int]]) -> Iterator[Sample]:
    for reply, step in steps:
        yield Sample(f"step {step + 1} of a reply", dict(reply.inputs(step)))
