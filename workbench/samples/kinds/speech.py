"""A transcript, from CTC's scores or as a pipeline's text, judged by its word error rate."""

import re
from collections.abc import Sequence
from typing import Self

import numpy as np

from workbench.graph.model.description import TensorInfo
from workbench.samples.answers import AnswerLine
from workbench.samples.clues import Clues, is_float, rank
from workbench.samples.ctc import Vocabulary, read_vocabulary
from workbench.samples.figures import Details, before_after
from workbench.samples.interface import ModelInterface
from workbench.samples.kinds.decoded import Decoded, Display, Finding, Outputs, Side
from workbench.samples.marked_text import MarkedText
from workbench.samples.sample import Sample, fixed_size
from workbench.samples.word_errors import WordErrors, differing_words, word_errors

TRANSCRIBER = ModelInterface((), (TensorInfo("text", "string", (1,)),), None, output_kind="speech")
"""A pipeline as the comparison sees it. Its outputs are those of `as_outputs`."""

_PUNCTUATION = re.compile(r"[^\w\s']|(?<!\w)'|'(?!\w)")


def as_outputs(transcript: str) -> Outputs:
    return {"text": np.array([transcript])}


class Speech(Decoded[str]):
    name = "speech"
    measure = "words"
    needs = "a score for each token in each frame, as CTC gives them"

    def __init__(self, output: str, vocabulary: Vocabulary) -> None:
        super().__init__(output)
        self._vocabulary = vocabulary
        self._errors = WordErrors()
        self._true_errors = [WordErrors(), WordErrors()]
        self._transcribed = 0

    @classmethod
    def recognise(cls, clues: Clues, is_asked: bool) -> Self | None:
        if not is_asked and (clues.takes_text or clues.picture):
            return None
        interface = clues.interface
        vocabulary = read_vocabulary(interface.preprocessor if _has_own_vocabulary(interface) else interface.folder)
        is_stated = is_asked or clues.is_built_for("ForCTC")
        for info in clues.outputs:
            meaning = clues.meanings[info.name]
            has_scores = is_float(info) and rank(info) == 3
            fits = bool(vocabulary.tokens) and fixed_size(info, -1) == len(vocabulary.tokens)
            is_decoded = info.dtype.startswith("str") or (meaning.kind == "labels" and rank(info) == 2)
            if has_scores and (fits or (is_stated and meaning.kind != "embedding")):
                return cls(info.name, vocabulary)
            if is_stated and is_decoded and not meaning.is_top_k:
                return cls(info.name, vocabulary)
        return None

    def decode(self, sample: Sample, outputs: Outputs) -> str:
        output = outputs[self.outputs[0]]
        if output.dtype.kind == "U":
            return " ".join(str(output.ravel()[0]).split())
        return self._vocabulary.text((output[0].argmax(axis=-1) if output.ndim == 3 else output[0]).tolist())

    def add(self, sample: Sample, before: str, after: str) -> Finding:
        errors = word_errors(before, after)
        self._errors += errors
        if sample.transcript is not None and not sample.was_cut:
            self._transcribed += 1
            for side, text in enumerate((before, after)):
                self._true_errors[side] += word_errors(_plain(sample.transcript), _plain(text))
        return Finding(_agreement(errors), str(errors), errors.errors > 0)

    def agreement(self) -> float | None:
        return _agreement(self._errors)

    def details(self) -> Details:
        before, after = (each.rate for each in self._true_errors)
        against_truth = before_after(before, after, self._transcribed)
        return Details(word_error_rate=self._errors.rate, true_word_error_rate=against_truth)

    def show(self, sample: Sample, sides: Sequence[Side[str]]) -> Display:
        marks = differing_words(sides[0].answer, sides[-1].answer)
        texts = [MarkedText(side.title, side.answer, own) for side, own in zip(sides, marks, strict=False)]
        return Display(self.name, [[AnswerLine(side.answer)] for side in sides], texts)


def _has_own_vocabulary(interface: ModelInterface) -> bool:
    """Whether --preprocessor names a folder that holds one."""
    return bool(interface.preprocessor and (interface.preprocessor / "vocab.json").is_file())


def _agreement(errors: WordErrors) -> float | None:
    return None if errors.rate is None else max(1 - errors.rate, 0)


def _plain(text: str) -> str:
    """People write case and punctuation as they please, and a CTC model writes neither."""
    return _PUNCTUATION.sub(" ", text.casefold().replace("’", "'"))
