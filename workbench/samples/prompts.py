"""Prompts for a chat model, from a table of text."""

import itertools
import random
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.base.limits import MAX_SAMPLES
from workbench.samples.column_names import name_key
from workbench.samples.columns import find_columns
from workbench.samples.labels import Labels
from workbench.samples.options import SampleOptions
from workbench.samples.sample import Unreadable
from workbench.samples.tables import TABLE_SUFFIXES, BadRow, Row, Table
from workbench.samples.tally import skip_notes

_PROMPT_NAMES = ("prompt", "instruction", "question", "query", "messages", "conversations", "conversation", "turns")
_CONTEXT_NAMES = ("input", "context")
_USERS = ("user", "human")


def read_prompts(path: Path, options: SampleOptions) -> tuple[list[str], list[str]]:
    """The different ones, in an order that mixes the file's, and notes on how they were read."""
    if path.suffix.lower() not in TABLE_SUFFIXES or path.is_dir():
        raise WorkbenchError(
            f"{shown(path)} is not a table of text, and a chat model takes prompts.",
            f"Give a file with one prompt on each line: {', '.join(TABLE_SUFFIXES)}.",
        )
    table = Table(path, _first_question)
    named = options.columns or _prompt_columns(table)
    columns = find_columns(table, SampleOptions(columns=named, label_column="none"), "values", Labels({}))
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


def _prompt_columns(table: Table) -> tuple[str, ...]:
    """The prompt and what it refers to, by their usual names. The answer beside them is no part of it."""
    header = table.keys or next((row.cells for row in table.rows() if isinstance(row, Row)), ())
    keys = [name_key(name) for name in header]
    prompts, contexts = ([name for name in names if name in keys] for names in (_PROMPT_NAMES, _CONTEXT_NAMES))
    return (prompts[0], *contexts[:1]) if prompts else ()


def _first_question(value: object) -> object:
    """Of a conversation, which is a list of messages or of the user's turns."""
    if not isinstance(value, list):
        return value
    for turn in value:
        if isinstance(turn, str):
            return turn
        if isinstance(turn, dict) and turn.get("role", turn.get("from")) in _USERS:
            content = turn.get("content", turn.get("value"))
            if isinstance(content, list):
                return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
            return content
    return None
