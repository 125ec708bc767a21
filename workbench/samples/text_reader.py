"""Samples from a table of text."""

import functools
import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_SAMPLES
from workbench.samples.columns import find_columns, is_missing, number
from workbench.samples.interface import ModelInterface
from workbench.samples.options import SampleOptions
from workbench.samples.outputs import main_output
from workbench.samples.sample import Sample, SampleKind, Unreadable
from workbench.samples.tables import QUOTING_ADVICE, BadRow, Row, Table
from workbench.samples.tally import skip_notes, some_of
from workbench.samples.text import TextEncoder

_UNLABELLED = "-1"  # as Hugging Face's data sets mark it


class TextReader:
    kind: SampleKind = "text"

    def __init__(self, path: Path, interface: ModelInterface, options: SampleOptions) -> None:
        self._encoder = TextEncoder(interface)
        self.longest = self._encoder.settings.longest
        self._label_of = functools.lru_cache(4096)(interface.labels.index)  # each pass asks for every row
        self._table = Table(path)
        kind = main_output(interface).kind
        self._columns = find_columns(self._table, options, kind, interface.labels)
        is_pair = len(self._columns.texts) == 2
        self._has_classes = kind in ("classes", "labels")
        self._has_scores = kind == "score" or (kind == "embedding" and is_pair)
        self.samples_per_row = 2 if is_pair and kind == "embedding" else 1
        self.notes = [*self._table.notes, *self._columns.notes, *self._encoder.notes()]
        self.groups: list[Hashable] = []
        bad: list[BadRow] = []
        joined: list[str] = []
        for row in self._checked_rows():
            if isinstance(row, BadRow):
                bad.append(row)
            else:
                self.groups.append(self._group(row))
                if row.may_join_rows:
                    joined.append(str(row.line))
            if len(self.groups) + len(bad) > MAX_SAMPLES:
                raise WorkbenchError(
                    f"{path.name} holds more than the limit of {MAX_SAMPLES:,} samples.", "Save a part of it."
                )
        self.count = len(self.groups)
        if bad and len(bad) >= self.count:  # the file is at fault, or how it is read, and not a few samples
            raise self._table.error(bad[0])
        self.notes += skip_notes([Unreadable(self._name(row.line), row.problem) for row in bad])
        self.notes += dict.fromkeys(row.advice for row in bad)
        if joined:
            self.notes.append(
                f"In {path.name}, line {some_of(joined)}, a quoted cell spans lines that could each be a row. "
                f"They were read as one sample. {QUOTING_ADVICE}"
            )

    def read(self, rows: Sequence[int]) -> Iterator[Sample | Unreadable]:
        source = (row for row in self._checked_rows() if isinstance(row, Row))
        passed = 0
        for index in rows:
            for row in itertools.islice(source, index - passed, index - passed + 1):
                yield from self._samples(row)
            passed = index + 1

    def _checked_rows(self) -> Iterator[Row | BadRow]:
        for row in self._table.rows():
            if isinstance(row, BadRow):
                yield row
                continue
            is_header_again = self._table.keys is None and row.cells == self._columns.names
            if row.line >= self._columns.first_line and not is_header_again:
                yield self._checked(row)

    def _checked(self, row: Row) -> Row | BadRow:
        names = self._columns.names
        if any(row.cells[len(names) :]):
            return BadRow(
                row.line,
                f"there are {len(row.cells)} cells, where the first row has {len(names)}",
                "Put quotation marks around text that holds the separator, or use a .txt file with the text alone.",
            )
        if len(row.cells) < len(names):
            row = replace(row, cells=row.cells + ("",) * (len(names) - len(row.cells)))
        cell = self._truth_cell(row)
        is_needed = (self._has_classes and cell != _UNLABELLED) or self._has_scores
        if is_needed and not is_missing(cell) and self._truth(row) == (None, None):
            wanted = "a number" if self._has_scores else "a class's number, or its name in the model's labels"
            return BadRow(
                row.line,
                f'"{cell[:40]}" in the column "{names[self._columns.truth or 0]}" is not {wanted}',
                "Correct it, name another column with --label-column, or give --label-column none.",
            )
        return row

    def _name(self, line: int) -> str:
        return f"{self._table.path.name}, line {line}"

    def _group(self, row: Row) -> Hashable:
        if self._has_scores:
            return None
        return self._truth(row)[0] if self._has_classes else self._truth_cell(row)[:40]

    def _samples(self, row: Row) -> Iterator[Sample | Unreadable]:
        name = self._name(row.line)
        texts = tuple(row.cells[at] for at in self._columns.texts)
        label, score = self._truth(row)
        if not all(texts):
            yield Unreadable(name, "a text is missing")
        elif self.samples_per_row == 2:
            yield self._encoder.encode(name, texts[:1])
            yield replace(self._encoder.encode(name, texts[1:]), score=score, ends_pair=True)
        else:
            yield replace(self._encoder.encode(name, texts), label=label, score=score)

    def _truth_cell(self, row: Row) -> str:
        if self._columns.truth is None or not all(row.cells[at] for at in self._columns.texts):
            return ""
        return row.cells[self._columns.truth]

    def _truth(self, row: Row) -> tuple[int | None, float | None]:
        cell = self._truth_cell(row)
        label = self._label_of(cell) if cell and self._has_classes else None
        return label, number(cell) if self._has_scores else None
