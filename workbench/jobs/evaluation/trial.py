"""What trying one input gives."""

from msgspec import Struct

from workbench.base.errors import UsageError
from workbench.base.files import StrPath, absolute
from workbench.records.report.sections import Table
from workbench.records.report.wording import NO_VALUE
from workbench.samples.answers import AnswerLine
from workbench.samples.comparison import ORIGINAL, RESULT
from workbench.samples.drawing import Panel, save_sheet
from workbench.samples.marked_text import MarkedText
from workbench.samples.options import OutputKind
from workbench.worker.messages.providers import RunsOn


class Similarity(Struct, frozen=True):
    """The cosine of the input's embedding with another's, by each model that ran."""

    to: str
    original: float | None
    result: float | None


class Trial(Struct, frozen=True):
    """What concerns the result is empty or None if only a model was tried, and `original` if only a result was."""

    original: list[AnswerLine]
    result: list[AnswerLine]
    cosine: float | None
    ran_on: RunsOn | None
    notes: list[str]
    weakest: str = ""
    """The output or part that differs most, where there are several. `cosine` is the lowest of all."""
    variant: str = ""
    """Of a package for any PC: the one that ran."""
    kind: OutputKind = "values"
    agreement: float | None = None
    """Of the two answers, for a kind that is decoded. `finding` says it in words."""
    finding: str = ""
    texts: tuple[MarkedText, ...] = ()
    pictures: tuple[Panel, ...] = ()
    similarity: Similarity | None = None
    """Of two inputs of an embedding model."""
    nearest: tuple[Similarity, ...] = ()
    """Among the samples."""

    def answers(self) -> dict[str, list[AnswerLine]]:
        """Of the sides that ran, by title. A detector's may be empty."""
        if self.ran_on is None:
            return {ORIGINAL: self.original}
        if self.original or self.finding:
            return {ORIGINAL: self.original, RESULT: self.result}
        return {RESULT: self.result}

    def similarity_tables(self) -> list[Table]:
        rows = {"Similarity to": (self.similarity,) if self.similarity else (), "Nearest samples": self.nearest}
        return [_table(title, each) for title, each in rows.items() if each]

    def save_picture(self, path: StrPath) -> None:
        """The pictures side by side, as PNG, JPEG or WebP."""
        if not self.pictures:
            raise UsageError("There is no picture to save: neither the input nor the answer is one.")
        save_sheet(self.pictures, absolute(path))


def _table(title: str, rows: tuple[Similarity, ...]) -> Table:
    columns = {ORIGINAL: [each.original for each in rows], RESULT: [each.result for each in rows]}
    filled = {name: values for name, values in columns.items() if any(each is not None for each in values)}
    cells = [[NO_VALUE if value is None else f"{value:.4f}" for value in values] for values in filled.values()]
    return Table(
        (title, *filled), list(zip([each.to for each in rows], *cells, strict=True)), range(1, len(filled) + 1)
    )
