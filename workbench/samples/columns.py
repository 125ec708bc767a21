"""Find a table's header, its text, and its true labels or scores."""

import heapq
import itertools
import math
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_SAMPLES
from workbench.samples.column_names import FIRST, LABEL, SCORE, SECOND, TEXT, name_key
from workbench.samples.labels import Labels
from workbench.samples.options import OutputKind, SampleOptions
from workbench.samples.tables import PREVIEW_ROWS, BadRow, Row, Table

_ID = re.compile(r"(.*[\W_])?(id|idx|index|uuid)|", re.IGNORECASE)
_LOOKS_LIKE_NAME = re.compile(r"[\w.#/()-]{0,39}[\w)]|")
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    first_line: int
    """Where the samples start, below any title and header."""
    texts: tuple[int, ...]
    truth: int | None
    notes: tuple[str, ...]


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def number(cell: str) -> float | None:
    """Also with a decimal comma. Scores are only ranked, and have no thousands."""
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def find_columns(table: Table, options: SampleOptions, kind: OutputKind, labels: Labels) -> Columns:
    file = table.path.name
    preview = list(itertools.islice(table.rows(), PREVIEW_ROWS))
    rows = [row for row in preview if isinstance(row, Row)]
    bad = [row for row in preview if isinstance(row, BadRow)]
    if bad and len(bad) >= len(rows):
        raise table.error(bad[0])
    if not rows:
        raise WorkbenchError(f"{file} holds no samples.", "Put one sample on each line.")
    names, body, notes = _split_header(table, rows, options)
    if not body:
        raise WorkbenchError(f"{file} holds a header and no samples.", "Put one sample on each line below it.")
    first_line = body[0].line
    if len(preview) == PREVIEW_ROWS and len(names) > 1:
        body = _from_all_over(table, names, first_line)
    cells = [
        [row.cells[at] for row in body if at < len(row.cells) and not is_missing(row.cells[at])]
        for at in range(len(names))
    ]
    chosen = tuple(_named(name, names, file, "--columns") for name in options.columns)
    others = [at for at in range(len(names)) if at not in chosen and cells[at] and not _ID.fullmatch(names[at])]
    truths = _truth_columns(others, names, cells, kind, labels)
    if options.label_column:
        ignored = options.label_column.lower() == "none"
        truth = None if ignored else _named(options.label_column, names, file, "--label-column")
    elif len(truths) > 1:
        raise WorkbenchError(
            f"In {file}, the labels or scores could be in {_listed(truths, names, 'or')}.",
            "Name the column with --label-column, or give --label-column none.",
        )
    else:
        truth = next(iter(truths), None)
    candidates = [at for at in others if at != truth and at not in truths and not _is_numeric(cells[at])]
    texts = chosen or _text_columns(candidates, names, file, kind)
    if len(texts) > 2:
        raise WorkbenchError(f"--columns names {len(texts)} columns.", "Name one, or the two of a pair.")
    unused = [at for at in others if at not in texts and at != truth and at not in truths]
    if not chosen and unused:
        notes.append(
            f"The text of {file} was taken from {_listed(texts, names, 'and')}, and not from "
            f"{_listed(unused, names, 'or')}. --columns and --label-column choose otherwise."
        )
    elif not chosen and len(texts) == 1 and (kind == "score" or SECOND.fullmatch(name_key(names[texts[0]]))):
        notes.append(f"Each sample of {file} is one text, not a pair. For pairs, give a table with two text columns.")
    return Columns(names, first_line, texts, truth, tuple(notes))


def _from_all_over(table: Table, names: tuple[str, ...], first_line: int) -> list[Row]:
    """Rows to judge the columns by. In a sorted table, the first ones may all lack a label."""
    draw = random.Random(0).random
    rows = itertools.islice(table.rows(), MAX_SAMPLES)
    body = (row for row in rows if isinstance(row, Row) and row.line >= first_line and row.cells != names)
    return heapq.nsmallest(PREVIEW_ROWS, body, key=lambda _: draw())


def _split_header(
    table: Table, rows: list[Row], options: SampleOptions
) -> tuple[tuple[str, ...], list[Row], list[str]]:
    if table.keys is not None:
        return table.keys, rows, []
    asked = {name_key(name) for name in (*options.columns, options.label_column or "") if name and not name.isdecimal()}
    filled = [sum(map(bool, row.cells)) for row in rows]
    usual = Counter(filled).most_common(1)[0][0]
    # A title above the header fills fewer cells than the rows below it.
    start = next(at for at, row in enumerate(rows) if filled[at] >= min(usual, 2) or _has_known_name(row, asked))
    has_gaps = filled[start] < usual and not _has_known_name(rows[start], asked)
    if has_gaps and any(_has_known_name(row, asked) for row in rows[start + 1 : start + 2]):
        start += 1  # it names groups of columns
    first, rest = rows[start], rows[start + 1 :]
    if _has_known_name(first, asked) or _heads_numbers(first, rest):
        return first.cells, rest, []
    file = table.path.name
    if all(_LOOKS_LIKE_NAME.fullmatch(cell) and number(cell) is None for cell in first.cells):
        return first.cells, rest, [f"Line {first.line} of {file} was taken for a header."]
    names = tuple(f"column {at + 1}" for at in range(len(first.cells)))
    return names, rows[start:], [f"{file} seems to have no header, so line {first.line} is a sample."]


def _has_known_name(row: Row, asked: set[str]) -> bool:
    if any(number(cell) is not None for cell in row.cells):
        return False
    # "positive" is as likely a sample's label as a column's name.
    keys = {name_key(cell) for cell in row.cells} - {"positive"}
    return any(key in asked or name.fullmatch(key) for key in keys for name in (FIRST, TEXT, SECOND, LABEL, SCORE))


def _heads_numbers(first: Row, rest: list[Row]) -> bool:
    return any(
        not is_missing(cell)
        and number(cell) is None
        and _is_numeric([row.cells[at] for row in rest if at < len(row.cells)])
        for at, cell in enumerate(first.cells)
    )


def _truth_columns(
    among: list[int], names: Sequence[str], cells: list[list[str]], kind: OutputKind, labels: Labels
) -> list[int]:
    classifies = kind in ("classes", "labels")
    patterns = (LABEL,) if classifies else (SCORE, LABEL)
    for pattern in patterns:
        if found := [at for at in among if pattern.fullmatch(name_key(names[at]))]:
            return found
    if classifies and len(names) > 1:
        return [at for at in among if labels and _are_labels(cells[at], labels)]
    return [at for at in among if _is_numeric(cells[at])] if len(names) == 3 else []


def _text_columns(among: list[int], names: Sequence[str], file: str, kind: OutputKind) -> tuple[int, ...]:
    if len(names) == 1:
        return (0,)
    known = [at for pattern in (FIRST, TEXT, SECOND) for at in among if pattern.fullmatch(name_key(names[at]))]
    is_half_a_pair = len(known) == 1 and len(among) == 2 and not TEXT.fullmatch(name_key(names[known[0]]))
    found = known if known and not is_half_a_pair else among
    # A classifier may take a pair, but two columns of unknown names are as likely a text and its author.
    if len(found) == 1 or (len(found) == 2 and (known or kind in ("embedding", "score"))):
        return tuple(found)
    if not found:
        raise WorkbenchError(
            f"No column of {file} seems to hold text: it has {_listed(range(len(names)), names, 'and')}.",
            "Name the column with --columns.",
        )
    raise WorkbenchError(
        f"In {file}, the text could be in {_listed(found, names, 'or')}.",
        "Name one column, or the two of a pair, with --columns NAME,NAME.",
    )


def _named(name: str, names: Sequence[str], file: str, option: str) -> int:
    found = [at for at, each in enumerate(names) if name_key(each) == name_key(name)]
    if len(found) == 1:
        return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise WorkbenchError(
        f"{file} has {'several columns' if found else 'no column'} called {name}: "
        f"it has {_listed(range(len(names)), names, 'and')}.",
        f"Give {option} one of those names, or a column's number.",
    )


def _are_labels(cells: list[str], labels: Labels) -> bool:
    """A few may be mistyped."""
    return sum(labels.index(cell) is not None for cell in cells) >= 0.9 * len(cells)


def _is_numeric(cells: list[str]) -> bool:
    return 2 * sum(number(cell) is not None for cell in cells) > len(cells)


def _listed(places: Sequence[int], names: Sequence[str], word: str) -> str:
    *most, last = [f'"{names[at][:40]}"' for at in places[:12]] or ["none"]
    return f"{', '.join(most)} {word} {last}" if most else last
