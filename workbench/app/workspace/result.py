"""A result as a list shows it. Its whole report is read only when it is looked at."""

import contextlib
import datetime
import hashlib
import os
from typing import Any, Literal

import msgspec
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.graph.model.finding import REPORT
from workbench.jobs.outputs import open_output, settled_settings
from workbench.jobs.source_changes import changed_files, sources_of
from workbench.records.report.figures import summary, tone
from workbench.records.report.report import Report, SourceFile
from workbench.records.report.sections import Tone
from workbench.records.request.request import Request


class Result(Struct, kw_only=True, eq=False):
    format: Literal[1] = 1
    model: str
    """The path under which its model was opened."""
    folder: str | None
    name: str = ""
    """The user's own for it, if any."""
    created: str = ""
    settings: dict[str, Any] = {}
    summary: str = ""
    tone: Tone = ""
    report: Report | None = None
    """Kept here only for a job that failed without a folder."""
    is_missing: bool = False
    source: str = ""
    sources: list[SourceFile] | None = None
    """With `source`, they reveal a change without reading the report. None until it has been read."""
    changed_sources: list[str] = []
    """Those that `summary` and `tone` allow for."""

    @property
    def moment(self) -> float:
        """`created` in seconds since 1970. As text it sorts wrongly across time zones and summer time."""
        try:
            return datetime.datetime.fromisoformat(self.created).timestamp()
        except (ValueError, OverflowError, OSError):
            return 0.0

    @property
    def key(self) -> str:
        """A new result replaces the one in its folder; a failure without one, the last such failure."""
        return key_of(self.folder or f"{self.model}\n{self.settings.get('target')}")

    def load(self) -> Report:
        """Raises WorkbenchError if the folder is gone or cannot be read."""
        if self.report:
            return self.report
        self.look_for_folder()
        if self.is_missing:
            raise WorkbenchError(
                f"This result was moved or deleted. It was in {self.folder}.",
                "If you moved it, drop its folder on the window.",
            )
        report = open_output(self.folder or "").report
        self.update_from(report)
        return report

    def update_from(self, report: Report) -> None:
        self.created, self.settings = report.created or self.created, settled_settings(report)
        self.summary, self.tone = summary(report), tone(report)
        self.source, self.sources, self.changed_sources = report.source, sources_of(report), report.changed_sources

    def follow_source(self) -> bool:
        """Bring the summary and tone up to date with the source's files. Returns whether that changed anything."""
        if self.folder is None or self.is_missing:
            return False
        if self.sources is not None and changed_files(self.source, self.sources) == self.changed_sources:
            return False
        try:
            self.load()
        except WorkbenchError:
            return self.is_missing
        return True

    def look_for_folder(self) -> None:
        """One that cannot be read is not missing. Loading it says why."""
        self.is_missing = False
        if self.folder is None:
            return
        try:
            os.stat(absolute(self.folder) / REPORT)
        except (OSError, ValueError) as error:
            self.is_missing = not isinstance(error, PermissionError)

    def drop_damaged_settings(self) -> None:
        """They come back from the report when it is read. The target stays, since it is part of `key`."""
        try:
            Request.from_flat(self.settings)
        except (WorkbenchError, msgspec.ValidationError):
            target = self.settings.get("target")
            self.settings = {"target": target} if isinstance(target, str) else {}


def result_of(report: Report, model: str) -> Result:
    folder = report.folder
    result = Result(model=model, folder=folder, report=None if folder else report)
    if folder and not report.created:  # the first release did not record it
        with contextlib.suppress(OSError):
            written = datetime.datetime.fromtimestamp((absolute(folder) / REPORT).stat().st_mtime)
            result.created = written.astimezone().isoformat(timespec="seconds")
    result.update_from(report)
    return result


def key_of(text: str) -> str:
    return hashlib.sha256(os.path.normcase(text).encode(errors="replace")).hexdigest()[:24]
