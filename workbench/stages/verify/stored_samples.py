"""The samples in an output's `check/` folder, with the original's answers. docs/formats.md describes it."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small
from workbench.graph.transforms.values import Array
from workbench.records.report.report import OutputCheck
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import REAL_TOKENS, Case, scores_key
from workbench.samples.detection.layouts import Columns, Layout, Queries, Rows
from workbench.samples.meaning import Choice, Meaning, Part, Quantity
from workbench.stages.handoff.folder import CHECK_INDEX
from workbench.stages.verify.compare import judge
from workbench.stages.verify.detections import Detector

_MOST_BYTES = 64 * 2**20
"""For each model, before compression."""
_FORMS: dict[str, type[Layout]] = {"queries": Queries, "rows": Rows, "columns": Columns}
"""The layouts that are verified by their detections."""


@dataclass(frozen=True)
class Stored:
    file: str
    cases: Sequence[Case]
    meanings: Mapping[str, Meaning]
    limits: VerifyOptions
    is_given: bool
    layout: Layout | None = None

    def judge(self, case: Case, actual: Mapping[str, Array]) -> list[OutputCheck]:
        layout = self.layout if self.layout and self.meanings.keys() >= set(self.layout.outputs) else None
        return judge(self.meanings, case, actual, self.limits, Detector.of(layout, self.cases, is_given=self.is_given))


class _Output(Struct):
    name: str
    has_classes: bool
    is_quantized: bool
    parts: list[tuple[str, Quantity]]
    choice: Choice | None = None


class _Detector(Struct):
    form: str
    layout: dict[str, Any]


class _Model(Struct, omit_defaults=True):
    file: str
    inputs: list[str]
    outputs: list[_Output]
    samples: int
    given: bool
    limits: VerifyOptions
    detector: _Detector | None = None


class _Index(Struct):
    format: Literal[1]
    models: list[_Model]


def write_samples(folder: Path, models: Sequence[Stored]) -> bool:
    """False if there is nothing to store. Arrays go by number, since a tensor's name can be anything."""
    entries: list[_Model] = []
    for model in models:
        first = model.cases[0]
        size = sum(each.nbytes for each in (*first.feeds.values(), *first.expected.values()))
        cases = model.cases[: _MOST_BYTES // max(size, 1)]
        if not (cases and model.meanings) or any(each.dtype.hasobject for each in first.feeds.values()):
            continue
        arrays = dict(_arrays(model, cases))
        (folder / CHECK_INDEX).parent.mkdir(exist_ok=True)
        np.savez_compressed(_archive(folder, len(entries)), allow_pickle=False, **arrays)
        outputs = [_output(name, each) for name, each in model.meanings.items()]
        limits = msgspec.structs.replace(model.limits, inputs=None)
        detector = _detector(model.layout)
        entries.append(_Model(model.file, list(first.feeds), outputs, len(cases), model.is_given, limits, detector))
    if entries:
        (folder / CHECK_INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(_Index(1, entries))))
    return bool(entries)


def read_samples(folder: Path) -> list[Stored]:
    if not (folder / CHECK_INDEX).is_file():
        raise WorkbenchError(
            "This output holds no samples to check.",
            "Use `workbench evaluate`, or compile it again with --store-samples, --verify auto and no --no-handoff.",
        )
    try:
        index = msgspec.json.decode(read_small(folder / CHECK_INDEX).decode("utf-8-sig"), type=_Index)
        return [_read(model, _archive(folder, number)) for number, model in enumerate(index.models)]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise WorkbenchError(f"The stored samples cannot be read: {error}.", "Copy the whole folder again.") from error


def _archive(folder: Path, number: int) -> Path:
    return (folder / CHECK_INDEX).with_name(f"{number}.npz")


def _output(name: str, meaning: Meaning) -> _Output:
    parts = [(part.name, part.quantity) for part in meaning.parts]
    return _Output(name, meaning.kind == "classes", meaning.is_quantized, parts, meaning.choice)


def _detector(layout: Layout | None) -> _Detector | None:
    form = next((name for name, kind in _FORMS.items() if isinstance(layout, kind)), None)
    return _Detector(form, msgspec.to_builtins(layout)) if form else None


def _expected_keys(number: int, outputs: Iterable[str]) -> dict[str, str]:
    """The archive's name for each entry that a case's `expected` may have."""
    keys = {REAL_TOKENS: f"tokens-{number}"}
    for at, name in enumerate(outputs):
        keys |= {name: f"output-{number}-{at}", scores_key(name): f"scores-{number}-{at}"}
    return keys


def _arrays(model: Stored, cases: Sequence[Case]) -> Iterator[tuple[str, Array]]:
    for number, case in enumerate(cases):
        yield from ((f"input-{number}-{at}", case.feeds[name]) for at, name in enumerate(cases[0].feeds))
        keys = _expected_keys(number, model.meanings)
        yield from ((key, case.expected[name]) for name, key in keys.items() if name in case.expected)
    for at, meaning in enumerate(model.meanings.values()):
        yield from ((f"part-{at}-{n}", part.where) for n, part in enumerate(meaning.parts) if part.where is not None)


def _read(model: _Model, archive: Path) -> Stored:
    with np.load(archive) as arrays:
        names, cases = [each.name for each in model.outputs], []
        for number in range(model.samples):
            feeds = {name: arrays[f"input-{number}-{at}"] for at, name in enumerate(model.inputs)}
            keys = _expected_keys(number, names)
            expected = {name: arrays[key] for name, key in keys.items() if name in names or key in arrays}
            cases.append(Case(feeds, expected))
        meanings = {
            each.name: Meaning(
                tuple(Part(*part, arrays.get(f"part-{at}-{n}")) for n, part in enumerate(each.parts)),
                "classes" if each.has_classes else "values",
                each.name,
                is_quantized=each.is_quantized,
                choice=each.choice,
            )
            for at, each in enumerate(model.outputs)
        }
    if not (cases and meanings):
        raise ValueError("a model has none")
    layout = msgspec.convert(model.detector.layout, _FORMS[model.detector.form]) if model.detector else None
    return Stored(model.file, cases, meanings, model.limits, model.given, layout)
