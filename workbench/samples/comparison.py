"""Compare a result's outputs with the original's over many samples. The weakest output or part leads."""

import heapq
import math
from array import array
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.samples.answers import AnswerLine, describe, ranked
from workbench.samples.case import Case
from workbench.samples.figures import Figures, Histogram, PartFigures, WorstSample, part_title, usual_least
from workbench.samples.interface import ModelInterface
from workbench.samples.judging import Judgement, defined, judge_output
from workbench.samples.kinds import KINDS, Details, Values, mean
from workbench.samples.labels import Labels
from workbench.samples.meaning import Meaning
from workbench.samples.outputs import output_meanings
from workbench.samples.sample import Array, Sample

Outputs = Mapping[str, Array]

_WORST_KEPT = 10
_SHOWN_CHARACTERS = 400
_BINS = 20
_MOST_ERROR = 0.05
"""A cosine misses a wrong scale, and a few samples can keep their labels by luck."""
_LEAST_FOR_HIDDEN_STATES = 0.97
"""Pooling averages their noise away, so they are always further off than the answer."""
_LEAST_FOR_GUESSED_CLASSES = 0.9
"""They may be coordinates, of which the largest changes with any near tie."""


@dataclass(frozen=True)
class _Outcome:
    """Of one output or part on one sample."""

    key: tuple[str, str]
    judged: Judgement
    labels_kept: float
    cosine: float | None

    def severity(self) -> tuple[float, ...]:
        judged = self.judged
        distance = judged.error if self.cosine is None else 1 - self.cosine
        if judged.kind == "score":
            distance = judged.difference or 0
        is_lost = judged.error >= 1 and judged.kind != "score"
        return not judged.is_finite, 1 - self.labels_kept, is_lost, distance, judged.error


class Comparison:
    def __init__(self, interface: ModelInterface, result_labels: Labels | None = None) -> None:
        """`result_labels` name the result's classes, if it has names of its own."""
        self._interface, self._result_labels = interface, result_labels or interface.labels
        self.meanings = output_meanings(interface)
        self.count = self._not_finite = 0
        self._parts: dict[tuple[str, str], Values] = {}
        self._hidden_states: set[str] = set()
        self._cosines, self._differences, self._errors = (array("d") for _ in range(3))
        self._worst: list[tuple[tuple[float, ...], int, WorstSample]] = []

    @property
    def main(self) -> Meaning:
        return next(iter(self.meanings.values()))

    def add(self, sample: Sample, expected: Outputs, actual: Outputs) -> WorstSample:
        """`expected` is a case's. Returns how this one sample fared."""
        if not self.count:
            self._read_meanings(actual)
        case = Case(sample.feeds, expected)
        outcomes = [each for name in self.meanings for each in self._add_output(sample, case, name, actual)]
        self.count += 1
        is_finite = all(each.judged.is_finite for each in outcomes)
        if not is_finite:
            self._not_finite += 1
        similarity = min((each.cosine for each in outcomes if each.cosine is not None), default=None)
        if similarity is not None:
            self._cosines.append(similarity)
        amounts = [each.judged for each in outcomes if each.judged.are_amounts]
        difference = max((each.difference or 0.0 for each in amounts), default=None)
        if difference is not None:
            self._differences.append(difference)
        self._errors.append(max(each.error for each in amounts or [each.judged for each in outcomes]))

        weakest = max(outcomes, key=_Outcome.severity)
        before, after = self._words(case, actual, weakest)
        outcome = WorstSample(
            sample=_shortened(sample.text or sample.name),
            place=sample.name,
            file=shown(sample.file).encode(errors="replace").decode() if sample.file else None,
            cosine=similarity,
            difference=difference if is_finite else None,
            changed=any(each.labels_kept < 1 for each in outcomes),
            expected=before,
            actual=after if is_finite else "NaN or infinity",
            output=part_title(*weakest.key) if len(outcomes) > 1 else "",
        )
        heapq.heappush(self._worst, (weakest.severity(), -self.count, outcome))
        if len(self._worst) > _WORST_KEPT:
            heapq.heappop(self._worst)
        return outcome

    def answers(self, case: Case, actual: Outputs) -> tuple[list[AnswerLine], list[AnswerLine]]:
        """The main output in words: the original's, and the result's."""
        main = self.main
        pairs = {name: case.pair(name, self.meanings[name], actual[name]) for name in (main.name, main.scores) if name}
        before = describe({name: pair.expected for name, pair in pairs.items()}, {}, main, self._interface.labels)
        return before, describe({name: pair.actual for name, pair in pairs.items()}, {}, main, self._result_labels)

    def figures(self, guard: float | None = None) -> Figures:
        """After one sample at least. `guard` is the least agreement that the user asks for."""
        parts = self._ranked_parts(guard)
        whole = self._parts.get((self.main.name, ""))
        details = whole.details() if whole else Details()
        agreements = [each.agreement() for each in self._parts.values()]
        cosines = [each.mean_cosine for each in self._parts.values() if each.mean_cosine is not None]
        return Figures(
            samples=self.count,
            output=parts[0].output,
            part=parts[0].part,
            kind=parts[0].kind,
            parts=tuple(parts),
            mean_cosine=min(cosines, default=None),
            min_cosine=min(self._cosines, default=None),
            max_difference=max(self._differences, default=None),
            top1_agreement=min((value for measure, value in agreements if measure == "labels"), default=None),
            top5_overlap=details.top5_overlap,
            neighbour_overlap=details.neighbour_overlap,
            rank_agreement=min((value for measure, value in agreements if measure == "ranks"), default=None),
            accuracy=details.accuracy,
            spearman=details.spearman,
            error=mean(self._errors) or 0.0,
            not_finite=self._not_finite,
            histogram=_histogram("cosine", self._cosines) or _histogram("difference", self._differences),
            worst=tuple(outcome for *_, outcome in sorted(self._worst, reverse=True)),
        )

    def _read_meanings(self, actual: Outputs) -> None:
        self.meanings = output_meanings(self._interface, actual)
        _, *others = self.meanings.values()
        self._hidden_states = {each.name for each in others if each.kind == "embedding" and actual[each.name].ndim > 2}

    def _add_output(self, sample: Sample, case: Case, name: str, actual: Outputs) -> list[_Outcome]:
        meaning = self.meanings[name]
        pair = defined(case.pair(name, meaning, actual[name]))
        if pair.expected.shape != pair.actual.shape:
            raise WorkbenchError(
                f"The result's output {name} has the shape {pair.actual.shape}, "
                f"where the original's has {pair.expected.shape}.",
                "Compare two forms of one model.",
            )
        outcomes = []
        for judged in judge_output(pair):
            key = name, judged.part
            if key not in self._parts:
                self._parts[key] = KINDS[judged.kind](Meaning(kind=judged.kind) if judged.part else meaning)
            part = self._parts[key]
            outcomes.append(_Outcome(key, judged, part.add(sample, judged), part.cosine_of(judged)))
        return outcomes

    def _ranked_parts(self, guard: float | None) -> list[PartFigures]:
        """Those that fall short come first, and then those that are measured as the main output is."""
        main = self.main.name
        leading = [(main, "")] if (main, "") in self._parts else [key for key in self._parts if key[0] == main]
        measures = {self._parts[key].agreement()[0] for key in leading}
        parts = []
        for key, part in self._parts.items():
            measure, agreement = part.agreement()
            least = self._usual_least(key[0], part)
            if guard is not None:  # a share of labels is no cosine, so it can only lower another measure's limit
                least = guard if measure in measures else min(guard, least)
            found = PartFigures(*key, part.meaning.kind, measure, max(agreement, 0.0), least)
            hides_error = not found.falls_short or (measure == "cosine" and part.error >= 1)
            if guard is None and part.error > _MOST_ERROR and hides_error:
                found = PartFigures(*key, part.meaning.kind, "size", max(1 - part.error, 0.0), 1 - _MOST_ERROR)
            parts.append(found)

        def order(part: PartFigures) -> tuple[bool, bool, float]:
            return not part.falls_short, not (part.falls_short or part.measure in measures), part.agreement

        return sorted(parts, key=order)

    def _usual_least(self, output: str, part: Values) -> float:
        measure, _ = part.agreement()
        usual = usual_least(measure, self.count)
        if output in self._hidden_states:
            return min(usual, _LEAST_FOR_HIDDEN_STATES)
        if measure == "labels" and part.meaning.is_guess and output != self.main.name:
            return min(usual, _LEAST_FOR_GUESSED_CLASSES)
        return usual

    def _words(self, case: Case, actual: Outputs, weakest: _Outcome) -> tuple[str | None, str | None]:
        """The labels that changed, and else the main output's answer."""
        if weakest.labels_kept < 1 and weakest.key != (self.main.name, ""):
            meaning, judged = self._parts[weakest.key].meaning, weakest.judged
            before, after = (ranked(each, meaning, 1)[:, 0] for each in (judged.expected, judged.actual))
            at = int(np.argmax(before != after))
            return f"class {before[at]}", f"class {after[at]}"
        if self.main.kind in ("embedding", "values"):
            return None, None
        lines = self.answers(case, actual)
        return next(map(str, lines[0]), None), next(map(str, lines[1]), None)


def _histogram(of: str, values: "array[float]") -> Histogram | None:
    if not values:
        return None
    low, high = min(values), max(values)
    if math.isclose(low, high, rel_tol=1e-12):
        return Histogram(of, low, high, (len(values),))
    return Histogram(of, low, high, tuple(np.histogram(values, _BINS, (low, high))[0].tolist()))


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"
