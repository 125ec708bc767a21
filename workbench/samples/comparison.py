"""Compare a result's outputs with the original's over many samples. The weakest output or part leads."""

import heapq
import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.samples.answers import describe, ranked
from workbench.samples.case import Case
from workbench.samples.clues import Clues
from workbench.samples.drawing import as_jpeg, sheet
from workbench.samples.figures import (
    Details,
    Figures,
    Histogram,
    PartFigures,
    WorstSample,
    on_its_own_scale,
    part_title,
    usual_least,
)
from workbench.samples.interface import ModelInterface
from workbench.samples.judging import Judgement, defined, judge_output
from workbench.samples.kinds.catalogue import TENSOR_KINDS, decoded_kind
from workbench.samples.kinds.decoded import Decoded, Display, Finding, Outputs, Side
from workbench.samples.kinds.values import Values
from workbench.samples.labels import Labels
from workbench.samples.meaning import Meaning
from workbench.samples.outputs import output_meanings
from workbench.samples.sample import Sample
from workbench.samples.statistics import mean

ORIGINAL, RESULT = "Original", "Result"

_WORST_KEPT = 10
_SHOWN_CHARACTERS = 400
_PICTURE_WIDTH = 1100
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
    def __init__(self, interface: ModelInterface, result_labels: Labels | None = None, *, draws: bool = False) -> None:
        """`result_labels` name the result's classes, if it has its own. `draws` gives the worst samples pictures."""
        self._interface, self._result_labels, self._draws = interface, result_labels or interface.labels, draws
        self.meanings = output_meanings(interface)
        self.decoded: Decoded[Any] | None = None
        """Known after the first sample."""
        self.count = self._not_finite = 0
        self._parts: dict[tuple[str, str], Values] = {}
        self._hidden_states: set[str] = set()
        self._cosines, self._differences, self._errors, self._agreements = (array("d") for _ in range(4))
        self._worst: list[tuple[tuple[float, ...], int, WorstSample]] = []

    @property
    def main(self) -> Meaning:
        return next(iter(self.meanings.values()))

    @property
    def comparable(self) -> dict[str, Meaning]:
        """The outputs that can be compared value by value."""
        unordered = self.decoded.unordered if self.decoded else ()
        return {name: meaning for name, meaning in self.meanings.items() if name not in unordered}

    def add(self, sample: Sample, expected: Outputs, actual: Outputs) -> WorstSample:
        """`expected` is a case's. Returns how this one sample fared."""
        if not self.count:
            self._read_meanings(sample, actual)
        case = Case(sample.feeds, expected)
        outcomes = [each for name in self.comparable for each in self._add_output(sample, case, name, actual)]
        sides = self._sides(sample, expected, actual)
        finding = self.decoded.add(sample, *(side.answer for side in sides)) if self.decoded else None
        self.count += 1
        lists = [actual[name] for name in self.meanings.keys() - self.comparable.keys()]
        is_finite = all(each.judged.is_finite for each in outcomes) and all(np.isfinite(each).all() for each in lists)
        if not is_finite:
            self._not_finite += 1
        similarity, difference = self._add_distances(outcomes)

        own = [each for each in outcomes if not self._is_replaced(each.key)]
        weakest = max(own, key=_Outcome.severity, default=None)
        before, after = self._words(case, actual, weakest) if weakest else (None, None)
        has_others = len(own) > 1 or bool(own and finding)
        outcome = WorstSample(
            sample=_shortened(sample.text or sample.name),
            place=sample.name,
            file=shown(sample.file).encode(errors="replace").decode() if sample.file else None,
            cosine=similarity,
            difference=difference if is_finite else None,
            changed=any(each.labels_kept < 1 for each in own),
            expected=before,
            actual=after if is_finite else "NaN or infinity",
            output=part_title(*weakest.key) if weakest and has_others else "",
        )
        severity = weakest.severity() if weakest else ()
        if finding:
            outcome, severity = self._with_finding(outcome, finding), _severity(finding, own, outcomes, is_finite)
        self._keep_if_worst(severity, outcome, sample, sides)
        return outcome

    def show(self, sample: Sample, expected: Outputs, actual: Outputs) -> Display:
        """The original's answer and the result's, for a sample that was added."""
        if self.decoded:
            return self.decoded.show(sample, self._sides(sample, expected, actual))
        return self._main_output(Case(sample.feeds, expected), actual)

    def figures(self, guard: float | None = None) -> Figures:
        """After one sample at least. `guard` is the least agreement that the user asks for."""
        parts = self._ranked_parts(guard)
        leader = self.decoded or self._parts.get((self.main.name, ""))
        agreements = [each.agreement() for key, each in self._parts.items() if not self._is_replaced(key)]
        cosines = [each.mean_cosine for each in self._parts.values() if each.mean_cosine is not None]
        return Figures(
            **asdict(leader.details() if leader else Details()),
            samples=self.count,
            output=parts[0].output,
            part=parts[0].part,
            kind=parts[0].kind,
            parts=tuple(parts),
            mean_cosine=min(cosines, default=None),
            min_cosine=min(self._cosines, default=None),
            max_difference=max(self._differences, default=None),
            top1_agreement=min((value for measure, value in agreements if measure == "labels"), default=None),
            rank_agreement=min((value for measure, value in agreements if measure == "ranks"), default=None),
            error=mean(self._errors) or 0.0,
            not_finite=self._not_finite,
            empty_samples=self.count - len(self._agreements) if self.decoded else 0,
            histogram=self._histogram(),
            worst=tuple(outcome for *_, outcome in sorted(self._worst, reverse=True)),
        )

    def _read_meanings(self, sample: Sample, actual: Outputs) -> None:
        clues = Clues(self._interface, sample, actual)
        self.meanings, self.decoded = clues.meanings, decoded_kind(clues)
        others = [each for each in self.meanings.values() if self.decoded or each is not self.main]
        self._hidden_states = {each.name for each in others if each.kind == "embedding" and actual[each.name].ndim > 2}

    def _is_replaced(self, key: tuple[str, str]) -> bool:
        return self.decoded is not None and key[0] in self.decoded.replaces

    def _sides(self, sample: Sample, expected: Outputs, actual: Outputs) -> list[Side[Any]]:
        if self.decoded is None:
            return []
        return [
            Side(ORIGINAL, self.decoded.decode(sample, expected), self._interface.labels),
            Side(RESULT, self.decoded.decode(sample, actual), self._result_labels),
        ]

    def _add_distances(self, outcomes: list[_Outcome]) -> tuple[float | None, float | None]:
        """Returns the sample's lowest cosine and its largest difference."""
        similarity = min((each.cosine for each in outcomes if each.cosine is not None), default=None)
        if similarity is not None:
            self._cosines.append(similarity)
        amounts = [each.judged for each in outcomes if each.judged.are_amounts]
        difference = max((each.difference or 0.0 for each in amounts), default=None)
        if difference is not None:
            self._differences.append(difference)
        self._errors.append(max((each.error for each in amounts or [each.judged for each in outcomes]), default=0.0))
        return similarity, difference

    def _with_finding(self, outcome: WorstSample, finding: Finding) -> WorstSample:
        """Another output is named only if one of its labels changed."""
        if finding.agreement is not None:
            self._agreements.append(finding.agreement)
        if not outcome.changed:
            outcome = replace(outcome, output="")
        is_changed = outcome.changed or finding.is_changed
        return replace(outcome, changed=is_changed, agreement=finding.agreement, finding=finding.words)

    def _keep_if_worst(
        self, severity: tuple[float, ...], outcome: WorstSample, sample: Sample, sides: list[Side[Any]]
    ) -> None:
        if len(self._worst) == _WORST_KEPT:
            if severity <= self._worst[0][0]:
                return
            heapq.heappop(self._worst)
        if self.decoded and self._draws:
            display = self.decoded.show(sample, sides)
            picture = as_jpeg(sheet(display.pictures, _PICTURE_WIDTH)) if display.pictures else None
            texts = tuple(each.excerpt(_SHOWN_CHARACTERS) for each in display.texts)
            outcome = replace(outcome, picture=picture, texts=texts)
        heapq.heappush(self._worst, (severity, -self.count, outcome))

    def _main_output(self, case: Case, actual: Outputs) -> Display:
        main = self.main
        pairs = {name: case.pair(name, self.meanings[name], actual[name]) for name in (main.name, main.scores) if name}
        before = describe({name: pair.expected for name, pair in pairs.items()}, {}, main, self._interface.labels)
        after = describe({name: pair.actual for name, pair in pairs.items()}, {}, main, self._result_labels)
        return Display(main.kind, [before, after])

    def _histogram(self) -> Histogram | None:
        if self.decoded is None:
            return _histogram("cosine", self._cosines) or _histogram("difference", self._differences)
        measure = self.decoded.measure
        return _histogram(measure, [on_its_own_scale(measure, each) for each in self._agreements])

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
                self._parts[key] = TENSOR_KINDS[judged.kind](Meaning(kind=judged.kind) if judged.part else meaning)
            part = self._parts[key]
            outcomes.append(_Outcome(key, judged, part.add(sample, judged), part.cosine_of(judged)))
        return outcomes

    def _ranked_parts(self, guard: float | None) -> list[PartFigures]:
        """Those that fall short come first, and then those that are measured as the main answer is."""
        main = self.main.name
        leading = [(main, "")] if (main, "") in self._parts else [key for key in self._parts if key[0] == main]
        measures = {self.decoded.measure} if self.decoded else {self._parts[key].agreement()[0] for key in leading}
        parts = [self._decoded_part(self.decoded, guard)] if self.decoded else []
        for key, part in self._parts.items():
            if self._is_replaced(key):
                continue
            measure, agreement = part.agreement()
            least = self._usual_least(key[0], part)
            if guard is not None:  # a share of labels is no cosine, so it can only lower another measure's limit
                least = guard if measure in measures else min(guard, least)
            found = PartFigures(*key, part.meaning.kind, measure, max(agreement, 0.0), least)
            parts.append(found if guard is not None else _unless_it_hides(found, part.error))

        def order(part: PartFigures) -> tuple[bool, bool, float]:
            return not part.falls_short, not (part.falls_short or part.measure in measures), part.agreement

        return sorted(parts, key=order)

    def _decoded_part(self, kind: Decoded[Any], guard: float | None) -> PartFigures:
        """Samples that prove nothing give no agreement."""
        least = usual_least(kind.measure, self.count) if guard is None else guard
        found = PartFigures(kind.outputs[0], "", kind.name, kind.measure, kind.agreement() or 0.0, least)
        if guard is not None or not kind.limits_error:
            return found
        errors = [part.error for key, part in self._parts.items() if self._is_replaced(key)]
        return _unless_it_hides(found, max(errors, default=0.0))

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
        if weakest.labels_kept < 1 and (self.decoded or weakest.key != (self.main.name, "")):
            meaning, judged = self._parts[weakest.key].meaning, weakest.judged
            before, after = (ranked(each, meaning, 1)[:, 0] for each in (judged.expected, judged.actual))
            at = int(np.argmax(before != after))
            return f"class {before[at]}", f"class {after[at]}"
        if self.decoded or self.main.kind in ("embedding", "values"):
            return None, None
        lines = self._main_output(case, actual).lines
        return next(map(str, lines[0]), None), next(map(str, lines[1]), None)


def show_alone(interface: ModelInterface, sample: Sample, outputs: Outputs, title: str, labels: Labels) -> Display:
    """One model's answer."""
    clues = Clues(interface, sample, outputs)
    if kind := decoded_kind(clues):
        return kind.show(sample, [Side(title, kind.decode(sample, outputs), labels)])
    main = clues.meanings[clues.outputs[0].name]
    return Display(main.kind, [describe(outputs, sample.feeds, main, labels)])


def _severity(finding: Finding, own: list[_Outcome], outcomes: list[_Outcome], is_finite: bool) -> tuple[float, ...]:
    """A sample that proves nothing comes last. Among equals, the raw outputs decide."""
    losses = [1 - each.labels_kept for each in own if each.labels_kept < 1]
    if finding.agreement is not None:
        losses.append(1 - finding.agreement)
    return not is_finite, max(losses, default=-1), max((each.judged.error for each in outcomes), default=0)


def _unless_it_hides(found: PartFigures, error: float) -> PartFigures:
    """The figure, or else the size of a large error that it does not show."""
    hides_error = not found.falls_short or (found.measure == "cosine" and error >= 1)
    if error > _MOST_ERROR and hides_error:
        return replace(found, measure="size", agreement=max(1 - error, 0.0), least=1 - _MOST_ERROR)
    return found


def _histogram(of: str, values: Sequence[float]) -> Histogram | None:
    if not values:
        return None
    low, high = min(values), max(values)
    if math.isclose(low, high, rel_tol=1e-12):
        return Histogram(of, low, high, (len(values),))
    return Histogram(of, low, high, tuple(np.histogram(values, _BINS, (low, high))[0].tolist()))


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"
