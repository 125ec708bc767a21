"""The preview in the system browser, kept in step with the tab."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from workbench.app.preview.drawings import Drawings
from workbench.app.preview.views import View
from workbench.base.errors import WorkbenchError
from workbench.records.report.report import Report
from workbench.ui.widgets import show_error

if TYPE_CHECKING:
    from workbench.app.preview.server import Preview


class BrowserLink:
    """No socket is opened until the user asks for the browser."""

    def __init__(self, parent: QWidget, drawings: Drawings) -> None:
        self._parent = parent
        self._drawings = drawings
        self._preview: Preview | None = None
        self._shown: tuple[str, list[View], Report | None] = "", [], None

    @property
    def is_open(self) -> bool:
        return self._preview is not None

    def open(self) -> None:
        from workbench.app.preview.server import Preview

        try:
            self._preview = self._preview or Preview(self._drawings)
        except WorkbenchError as error:
            show_error(self._parent, error)
            return
        self._preview.show(*self._shown)
        if not QDesktopServices.openUrl(QUrl(self._preview.url)):
            show_error(self._parent, WorkbenchError("No browser was found.", f"Open {self._preview.url} in one."))

    def show(self, title: str, views: list[View], report: Report | None) -> None:
        if self._preview and self._shown != (title, views, report):
            self._preview.show(title, views, report)
        self._shown = title, views, report

    def select(self, node: str | None) -> None:
        if self._preview:
            self._preview.select(node)

    def close(self) -> None:
        if self._preview:
            self._preview.close()
            self._preview = None
