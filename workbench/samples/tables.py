"""Read .txt, .csv, .tsv and .jsonl files a row at a time."""

import codecs
import csv
import itertools
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import shown
from workbench.base.input_log import log_input
from workbench.base.limits import MAX_SAMPLE_CHARACTERS, MAX_SAMPLES
from workbench.samples.column_names import names_text_and_truth

TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".jsonl", ".ndjson")
PREVIEW_ROWS = 200

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_HEADER = re.compile(r'"?[^\W\d]\w*"?(?:([,;|])"?[^\W\d]\w*"?)+\s*')
_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")
_SMALL_NUMBER = re.compile(r"\s*-?\d{1,2}(\.\d+)?\s*")  # a label or a score, and not a year
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_UNDECODED = re.compile("[\0\udc80-\udcff]")
_MOST_KEYS = 200
_OBJECT_ADVICE = 'Write one object a line, such as {"text": "A sentence."}.'
QUOTING_ADVICE = 'Put a cell that holds quotation marks inside a pair of them, and double its own: "a ""b"" c".'


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple[str, ...]
    may_join_rows: bool = False
    """Whether a quoted cell spans lines that could each be a row."""


@dataclass(frozen=True)
class BadRow:
    line: int
    problem: str
    advice: str


class _Line(NamedTuple):
    number: int
    text: str


class Table:
    """Blank rows are left out, and cells are stripped."""

    def __init__(self, path: Path, from_json: Callable[[object], object] = lambda value: value) -> None:
        """`from_json` may find a cell's text in a nested value, which is otherwise empty."""
        self.path, self._from_json = path, from_json
        self.notes: list[str] = []
        self.keys: tuple[str, ...] | None = None
        """The columns' names where the format has them; None where the first row may be a header."""
        suffix = path.suffix.lower()
        self._is_json = suffix in (".jsonl", ".ndjson")
        self._delimiter, self._width = "", 0
        if self._is_json:
            self.keys = self._json_keys()
        else:
            self._delimiter, self._width = self._find_delimiter(suffix)
        if suffix == ".txt" and self._delimiter:
            self.notes.append(
                f"{path.name} was read as a table, with {_DELIMITERS[self._delimiter]} between its cells."
            )
        elif suffix == ".txt":
            self.keys = ("text",)

    def rows(self) -> Iterator[Row | BadRow]:
        rows = self._delimited(self._delimiter, self._width) if self._delimiter else map(self._row, self._lines())
        return (row for row in rows if isinstance(row, BadRow) or any(row.cells))

    def error(self, row: BadRow) -> WorkbenchError:
        return WorkbenchError(f"{self.path.name}, line {row.line}: {row.problem}.", row.advice)

    def _row(self, line: _Line | BadRow) -> Row | BadRow:
        if isinstance(line, BadRow):
            return line
        if not self._is_json:
            return Row(line.number, (line.text.strip(),))
        values = _json_object(line)
        if isinstance(values, BadRow):
            return values
        return Row(line.number, tuple(_cell(self._from_json(values.get(key))) for key in self.keys or ()))

    def _json_keys(self) -> tuple[str, ...]:
        """Of all lines: the first ones may have no label."""
        keys: dict[str, None] = {}
        for line in itertools.islice(self._lines(), MAX_SAMPLES):
            values = line if isinstance(line, BadRow) else _json_object(line)
            if isinstance(values, dict) and len(keys) < _MOST_KEYS:
                keys |= dict.fromkeys(values)
        return tuple(keys)

    def _find_delimiter(self, suffix: str) -> tuple[str, int]:
        """With the usual number of cells. It is empty for lines of plain text."""
        candidates = "".join(_DELIMITERS)
        if suffix != ".csv":
            start = itertools.islice(self._lines(), PREVIEW_ROWS)
            texts = [line.text for line in start if isinstance(line, _Line) and line.text.strip()] or [""]
            for each in _DELIMITERS:
                if names_text_and_truth(texts[0].split(each)):
                    return each, texts[0].count(each) + 1
            candidates = "\t" + _likely_delimiters(texts)
        fits = {each: self._fit(each) for each in candidates}
        delimiter = max(fits, key=lambda each: fits[each][0])
        share, width = fits[delimiter]
        return ("", 0) if suffix == ".txt" and share <= 0.5 else (delimiter, width)

    def _fit(self, delimiter: str) -> tuple[float, int]:
        """The share of the first rows that split evenly at this delimiter, and into how many cells."""
        widths: Counter[int] = Counter()
        count = 0
        for row in itertools.islice(self._delimited(delimiter, 0), PREVIEW_ROWS):
            if isinstance(row, BadRow):
                count += 1
            elif any(row.cells):
                count += 1
                is_split = sum(map(bool, row.cells)) > 1 or self.path.suffix.lower() != ".txt"  # not just indented
                widths[len(row.cells) if is_split else 1] += 1
        width, even = next(iter(widths.most_common(1)), (1, 0))
        return (even / count if width > 1 else 0), width

    def _delimited(self, delimiter: str, width: int) -> Iterator[Row | BadRow]:
        """`width` is the usual number of cells, or 0 while that is not known."""
        source, again = self._lines(), deque[_Line | BadRow]()
        taken: list[_Line | BadRow] = []

        def next_line() -> _Line | BadRow | None:
            return again.popleft() if again else next(source, None)

        def record(first: _Line) -> Iterator[str]:
            yield first.text
            for line in iter(next_line, None):
                taken.append(line)
                if isinstance(line, BadRow):
                    return
                yield line.text

        for line in iter(next_line, None):
            if isinstance(line, BadRow):
                yield line
                continue
            if _EXCEL_HINT.fullmatch(line.text):
                continue
            plain = line.text.split(delimiter)
            cells: list[str] | None = plain
            taken.clear()
            if '"' in line.text:
                try:
                    cells = next(csv.reader(record(line), delimiter=delimiter, skipinitialspace=True, strict=True))
                except csv.Error:
                    cells = None
            # Spreadsheets quote whole cells, while data sets may leave quotation marks unescaped. Two of those
            # can look like a cell, which then swallows whole rows.
            texts = [each.text for each in (line, *taken) if isinstance(each, _Line) and each.text.strip()]
            if delimiter == "\t" and (cells is None or _are_whole_rows(texts, cells, width)):
                again.extendleft(reversed(taken))
                yield Row(line.number, tuple(_unquoted(cell.strip()).strip() for cell in plain))
            elif cells is None or (taken and _have_number_column(texts, delimiter, _NUMBER)):
                again.extendleft(reversed(taken))
                yield BadRow(line.number, "the quotation marks do not pair up", QUOTING_ADVICE)
            else:
                may_join_rows = bool(taken) and all(text.count(delimiter) + 1 >= width for text in texts)
                yield Row(line.number, tuple(cell.strip() for cell in cells), may_join_rows)

    def _lines(self) -> Iterator[_Line | BadRow]:
        log_input(self.path)
        try:
            with self.path.open("rb") as raw:
                is_wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # as Excel's "Unicode Text" is
            encoding, errors = ("utf-16", "replace") if is_wide else ("utf-8-sig", "surrogateescape")
            with self.path.open(encoding=encoding, errors=errors) as file:
                pieces = iter(lambda: file.readline(MAX_SAMPLE_CHARACTERS + 1), "")
                for number, text in enumerate(pieces, 1):
                    if len(text.rstrip("\n")) > MAX_SAMPLE_CHARACTERS:
                        problem = f"it is longer than the limit of {MAX_SAMPLE_CHARACTERS:,} characters"
                        yield BadRow(number, problem, "Put one sample on each line.")
                        while text and not text.endswith("\n"):
                            text = next(pieces, "")
                    elif _UNDECODED.search(text):
                        yield BadRow(number, "it is not UTF-8 text", "Save the file with the encoding UTF-8.")
                    else:
                        yield _Line(number, text)
        except OSError as error:
            raise file_error(error, f"read {shown(self.path)}") from error


def _likely_delimiters(texts: Sequence[str]) -> str:
    """Prose is full of commas, so they count only below a header such as "id,body", or beside a column of numbers."""
    if header := _HEADER.fullmatch(texts[0]):
        return header[1]
    if len(texts) < 3:
        return ""
    return "".join(each for each in _DELIMITERS if _have_number_column(texts[1:], each, _SMALL_NUMBER))


def _have_number_column(texts: Sequence[str], delimiter: str, number: re.Pattern[str]) -> bool:
    """Whether all lines start with such a cell, or all end with one."""
    rows = [text.split(delimiter) for text in texts]
    return any(all(len(row) > 1 and number.fullmatch(row[end]) for row in rows) for end in (0, -1))


def _are_whole_rows(texts: Sequence[str], cells: list[str], width: int) -> bool:
    """Whether lines that parse as one record with quoted tabs are each a row of the usual width."""
    if not any("\t" in cell for cell in cells):
        return False
    return {text.count("\t") + 1 for text in texts} == {width}


def _json_object(line: _Line) -> dict[str, object] | BadRow:
    if not line.text.strip():
        return {}
    try:
        value = json.loads(line.text)
    except (ValueError, RecursionError):
        return BadRow(line.number, "this is not JSON", _OBJECT_ADVICE)
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, dict):
        return value
    return BadRow(line.number, "this is neither an object nor a string", _OBJECT_ADVICE)


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value.encode(errors="replace").decode().strip()  # JSON can spell half of a surrogate pair
    if isinstance(value, bool):
        return str(int(value))
    return str(value) if isinstance(value, int | float) else ""
