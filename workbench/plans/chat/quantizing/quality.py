"""Judge a decoder on texts that the original wrote."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence

from workbench.base.errors import WorkbenchError
from workbench.base.events import Stage
from workbench.base.files import absolute, shown
from workbench.base.keys import Key, key_of
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.storage import config_file, read_config
from workbench.graph.model.finding import is_genai_folder
from workbench.graph.transforms.values import Array
from workbench.plans.chat.decoder import NotPackageable
from workbench.plans.chat.loading import whole_number
from workbench.plans.chat.prepare import WindowedDecoder, prepare_decoder
from workbench.plans.chat.quantizing.pieces import Track, logits_of
from workbench.plans.chat.quantizing.texts import Author, Text, author_key
from workbench.records.report.quantization import FLOAT_EXPORT
from workbench.records.request.package import PackageOptions
from workbench.samples.figures import Figures
from workbench.samples.next_tokens import compare_reply, text_figures
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.targets.chat_layout import ChatLayout
from workbench.worker.messages.writing import DecodeTokens
from workbench.worker.process import TaskFailed, WorkerDied


def open_author(
    context: Context, path: str, options: PackageOptions, layout: ChatLayout, *, quantizing: bool = False
) -> Author:
    folder = absolute(path)
    if not is_genai_folder(folder):
        raise WorkbenchError(
            f"{shown(folder)} is not a GenAI folder, so it cannot be a chat model's reference.",
            f"Name the model's float export with --reference. Make it with: {FLOAT_EXPORT}",
        )
    config = read_config(config_file(folder))
    try:
        windowed = context.compute(lambda: prepare_decoder(folder, config, options, layout, quantizing=quantizing))
    except NotPackageable as error:
        raise WorkbenchError(
            f"Quality cannot be measured against {folder.name}: {error.reason}.", error.advice
        ) from error
    return Author(folder, config, windowed)


def require_same_model(reference: ConfigText, source: ConfigText) -> None:
    for place in (("vocab_size",), ("decoder", "hidden_size"), ("decoder", "num_hidden_layers")):
        theirs, ours = (whole_number(each, *place) for each in (reference, source))
        if theirs != ours:
            raise WorkbenchError(
                f"The reference is another model: its {place[-1]} is {theirs:,}, and the source's {ours:,}.",
                f"Give the float export of the same model. Make it with: {FLOAT_EXPORT}",
            )


@contextlib.contextmanager
def running_on_the_cpu() -> Iterator[None]:
    try:
        yield
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(
            f"The decoder could not be run on the CPU: {runtime_words(error.message)}",
            "Check that the folder gives answers, with: workbench ask",
            see_log=True,
        ) from error


class Judge:
    """It keeps the original's logits on disk. Raises TaskFailed or WorkerDied."""

    def __init__(self, context: Context, original: Author, texts: Sequence[Text], least: float, stage: Stage) -> None:
        self._stage = stage
        self._context, self._original, self.texts, self._least = context, original, texts, least

    @functools.cached_property
    def _expected(self) -> list[Track]:
        return self._tracks(self._original.windowed, "the original")

    @functools.cached_property
    def _original_key(self) -> Key:
        return author_key(self._context, self._original)

    def of_decoder(self, windowed: WindowedDecoder, title: str, made_from: Key | None = None) -> Figures:
        """`made_from` stands for the decoder in the cache."""
        key = made_from and key_of("quality", made_from, self._original_key, self.texts, self._least)
        return self._context.reuse.once(key, Figures, lambda: self._judged(windowed, title))

    def _judged(self, windowed: WindowedDecoder, title: str) -> Figures:
        tracks = self._expected if windowed is self._original.windowed else self._tracks(windowed, title)
        figures = self.of_logits(self._replies(tracks, windowed))
        for track in () if tracks is self._expected else tracks:
            track.close()
        return figures

    def of_logits(self, actual: Iterable[Array]) -> Figures:
        """For each text, the logits that predict its reply's tokens, or the first of them."""
        expected = self._replies(self._expected, self._original.windowed)
        replies = [
            compare_reply(text.prompt, text.tokens[text.start :][: len(ours)], theirs[: len(ours)], ours)
            for text, ours, theirs in zip(self.texts, actual, expected, strict=False)
        ]
        with self._context.worker() as worker:
            folder = self._original.folder
            return text_figures(replies, self._least, lambda texts: worker.call(DecodeTokens(folder, texts)))

    def _tracks(self, windowed: WindowedDecoder, whose: str) -> list[Track]:
        return logits_of(self._context, windowed, [text.tokens[:-1] for text in self.texts], whose, self._stage)

    def _replies(self, tracks: Sequence[Track], windowed: WindowedDecoder) -> Iterator[Array]:
        for text, track in zip(self.texts, tracks, strict=True):
            yield track[windowed.decoder.logits.name or ""][0, text.start - 1 :]
