"""A config being edited: its text now, its history, and the file that it came from."""

import difflib
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes, shown
from workbench.base.limits import MAX_TEXT_BYTES
from workbench.base.undo import UndoHistory
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.storage import (
    ChangedOnDisk,
    differs_on_disk,
    parse_config,
    read_text,
    saving_alone,
    write_config,
)
from workbench.genai.config.syntax import BOM, BadSyntax


class Draft:
    """The text need not be valid, so that a broken file can be repaired by hand; only `source` and saving need that."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._saved = read_text(file)
        self.history = UndoHistory(self._saved)
        self._parsed: ConfigText | None = None

    @property
    def text(self) -> str:
        return self.history.value

    @property
    def source(self) -> ConfigText:
        if not self._parsed or self._parsed.text != self.text:
            self._parsed = parse_config(self.text, self.file.name)
        return self._parsed

    @property
    def modified(self) -> bool:
        return self.text != self._saved

    def changed_on_disk(self) -> bool:
        return differs_on_disk(self.file, self._saved)

    def change(self, text: str) -> None:
        """One step of the history."""
        try:
            size = len(text.encode())
        except UnicodeEncodeError as error:
            raise BadSyntax("The text holds half of a Unicode character.", "Remove it.") from error
        if size > MAX_TEXT_BYTES:
            raise WorkbenchError(f"The text is larger than the limit of {format_bytes(MAX_TEXT_BYTES)}.")
        self.history.change(text)

    def retype(self, lines: list[str]) -> None:
        """Take the lines of a text editor, which has lost the byte order mark and the kind of each line end."""
        old = self.text.removeprefix(BOM).split("\n")
        usual = "\r" if old[0].endswith("\r") else ""
        new = [line + usual for line in lines[:-1]] + lines[-1:]
        for first, start, size in difflib.SequenceMatcher(None, self.lines(), lines).get_matching_blocks():
            for offset in range(min(size, len(old) - 1 - first, len(new) - 1 - start)):
                new[start + offset] = old[first + offset]
        bom = BOM if self.text.startswith(BOM) else ""
        self.change(bom + "\n".join(new))

    def lines(self) -> list[str]:
        return _lines(self.text.removeprefix(BOM))

    def diff(self) -> str:
        """What saving would change, in unified form."""
        before, after = (
            _lines(text.replace(BOM, "<byte order mark>")) for text in (self._saved, self.source.readable().text)
        )
        name = self.file.name
        return "\n".join(difflib.unified_diff(before, after, f"{name} (saved)", f"{name} (edited)", lineterm=""))

    def save(self, *, overwrite: bool = False) -> bool:
        """False if there was nothing to write."""
        text = self.source.readable().text
        with saving_alone():
            stale = self.changed_on_disk()
            if text == self._saved and not (stale and overwrite):
                return False
            if stale and not overwrite:
                raise ChangedOnDisk(
                    f"{shown(self.file)} has changed on disk since it was opened.",
                    "Open it again, or overwrite it: the other version is then kept as the backup.",
                )
            write_config(self.file, text)
        self.change(text)
        self._saved = text
        return True


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").split("\n")
