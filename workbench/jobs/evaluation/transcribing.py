"""Run a speech pipeline and the export that it was made from on the same recordings."""

from dataclasses import replace

import msgspec

from workbench.base.errors import UsageError
from workbench.base.files import absolute
from workbench.graph.model.description import TensorInfo
from workbench.jobs.evaluation.runnable import source_request
from workbench.jobs.outputs import Output
from workbench.plans.seq2seq.asking import PipelineAnswerer
from workbench.plans.seq2seq.manifest import takes_audio
from workbench.records.request.samples import SampleSettings
from workbench.samples.kinds.decoded import Outputs
from workbench.samples.kinds.speech import TRANSCRIBER, as_outputs
from workbench.samples.sample import Sample
from workbench.samples.sample_set import SampleSet, open_samples
from workbench.stages.context import Context
from workbench.worker.messages.providers import RunsOn

_FEATURES = TensorInfo("input_features", "float32", (1, "bands", "frames"))


def transcribes(output: Output) -> bool:
    return output.report.generates_text and takes_audio(output.model)


class Transcribers:
    """Each decodes on its own, as an app would, so an early difference can lead to more."""

    def __init__(self, context: Context, output: Output, reference: str | None = None) -> None:
        self._context, self._output = context, output
        self.source = source_request(output, reference).source
        self._original, self._result = PipelineAnswerer(absolute(self.source)), PipelineAnswerer(output.model)

    @property
    def ran_on(self) -> RunsOn:
        """After a recording."""
        assert self._result.ran_on
        return self._result.ran_on

    def recordings(self, path: str, data: SampleSettings) -> SampleSet:
        interface = replace(TRANSCRIBER, inputs=(_FEATURES,), folder=self._output.model)
        samples = open_samples(path, interface, msgspec.structs.replace(data.reading(), output_kind=None))
        if samples.kind != "audio":
            raise UsageError("This model takes recordings.", "Give WAV, FLAC or MP3 files.")
        return samples

    def answers(self, sample: Sample) -> tuple[Sample, Outputs, Outputs]:
        """With the original's and the result's. A long recording goes in pieces, so it is not cut."""
        before, after = (
            each.ask(audio=sample.file, cancel=self._context.cancel) for each in (self._original, self._result)
        )
        self._context.note(*after.remarks)
        return replace(sample, feeds={}, was_cut=False), as_outputs(before.text), as_outputs(after.text)
