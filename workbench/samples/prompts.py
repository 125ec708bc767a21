"""Prompts for a chat model, from a table of text."""

import itertools
import random
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.base.limits import MAX_SAMPLES
from workbench.samples.columns import find_columns
from workbench.samples.labels import Labels
from workbench.samples.options import SampleOptions
from workbench.samples.sample import Unreadable
from workbench.samples.tables import TABLE_SUFFIXES, BadRow, Table
from workbench.samples.tally import skip_notes


def read_prompts(path: Path, options: SampleOptions) -> tuple[list[str], list[str]]:
    """The different ones, in an order that mixes the file's, and notes on how they were read."""
    if path.suffix.lower() not in TABLE_SUFFIXES or path.is_dir():
        raise WorkbenchError(
            f"{shown(path)} is not a table of text, and a chat model takes prompts.",
            f"Give a file with one prompt on each line: {', '.join(TABLE_SUFFIXES)}.",
        )
    table = Table(path)
    columns = find_columns(table, SampleOptions(columns=options.columns, label_column="none"), "values", Labels({}))
    prompts, bad = dict[str, None](), list[Unreadable]()
    rows = list(itertools.islice(table.rows(), MAX_SAMPLES + 2))
    if len(rows) > MAX_SAMPLES + 1:
        raise WorkbenchError(f"{path.name} holds more than the limit of {MAX_SAMPLES:,} samples.", "Save a part of it.")
    for row in rows:
        place = f"{path.name}, line {row.line}"
        if isinstance(row, BadRow):
            bad.append(Unreadable(place, row.problem))
        elif any(row.cells[len(columns.names) :]):
            bad.append(Unreadable(place, "it has more cells than the first row"))
        elif row.line >= columns.first_line:
            prompts["\n\n".join(row.cells[at] for at in columns.texts if at < len(row.cells)).strip()] = None
    found = [prompt for prompt in prompts if prompt]
    if not found:
        raise WorkbenchError(
            f"{path.name} holds no prompts.", "Put one on each line, or name their column with --columns."
        )
    random.Random(0).shuffle(found)
    return found, [*table.notes, *columns.notes, *skip_notes(bad)]
