"""Open from Hugging Face: look a repository up, choose what to get, and follow the download."""

import contextlib
import threading
import time
from pathlib import Path

from PySide6.QtCore import QStandardPaths, Qt, Signal
from PySide6.QtWidgets import (
    QDialog,
    QFormLayout,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QProgressBar,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from workbench.app.hub.address import parse_address
from workbench.app.hub.choices import Choice, default_choice
from workbench.app.hub.getting import Transfer, consent_question, get, look_up
from workbench.app.hub.record import read_record
from workbench.app.hub.repository import Repository
from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes, portable_name, shown
from workbench.records.request.wording import HUB_CONTROLS, naming_controls
from workbench.ui import widgets
from workbench.ui.background import Background

_STEPS = 1000
_SECONDS_BETWEEN_UPDATES = 0.05


class HubDialog(QDialog):
    got = Signal(str)
    _progressed = Signal(object)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Open from Hugging Face")
        self.resize(680, 460)
        self._background = Background(self)
        self._cancel: threading.Event | None = None
        self._cancel_look_up = threading.Event()
        self._wanted = ""
        self._found: tuple[Repository, list[Choice]] | None = None

        self.address = widgets.named(QLineEdit(placeholderText="Such as Xenova/all-MiniLM-L6-v2"), "Id or address")
        self.look_up = widgets.button("Look it up", self._look_up)
        self.choices = widgets.named(QTreeWidget(), "What the repository has")
        self.choices.setRootIsDecorated(False)
        self.choices.setHeaderLabels(["Model", "Kind", "Download"])
        self.choices.header().setStretchLastSection(False)
        self.choices.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.choices.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.folder = widgets.named(QLineEdit(), "Save in")
        self.progress = widgets.named(QProgressBar(textVisible=False), "Progress")
        self.status = widgets.label("This uses the network. A repository's own code is never run.", "muted", wrap=True)
        self.cancel = widgets.button("Cancel", self._cancel_or_close)
        self.get = widgets.button("Get and open", self._get, "primary")

        first, last, form, column = QHBoxLayout(), QHBoxLayout(), QFormLayout(), QVBoxLayout(self)
        first.addWidget(self.address, 1)
        first.addWidget(self.look_up)
        form.addRow("Id or address", first)
        form.addRow(self.choices)
        form.addRow("Save in", self.folder)
        last.addWidget(self.status, 1)
        last.addWidget(self.cancel)
        last.addWidget(self.get)
        column.addLayout(form, 1)
        column.addWidget(self.progress)
        column.addLayout(last)

        self.address.textEdited.connect(lambda: self._list(None))
        self.choices.itemSelectionChanged.connect(self._propose_folder)
        self._progressed.connect(self._show_progress, Qt.ConnectionType.QueuedConnection)
        self.finished.connect(self._stop)
        self._show_state()

    def propose_float_export(self, rounded: Path) -> None:
        """Of the model in that folder. Nothing is fetched until the user asks."""
        self._wanted = "genai-fp32"
        with contextlib.suppress(WorkbenchError):
            record = read_record(rounded)
            self.address.setText(record.repository if record else "")
        self._tell(f"Look up the model that {rounded.name} was exported from, and get its float32 GenAI folder.")

    def _look_up(self) -> None:
        text = self.address.text()
        self._tell("Looking it up…")
        self._drop_look_up()
        self._cancel_look_up = cancel = threading.Event()
        self._background.run(lambda: look_up(text, cancel), self._list, self._failed)

    def _drop_look_up(self) -> None:
        self._background.forget()
        self._cancel_look_up.set()

    def _list(self, found: tuple[Repository, list[Choice]] | None) -> None:
        self._drop_look_up()
        self.choices.clear()
        self._found = found
        if found:
            repository, choices = found
            named = (each for each in choices if each.name in (parse_address(self.address.text()).path, self._wanted))
            proposed = next(named, None) or default_choice(choices) or choices[0]
            for choice in choices:
                row = QTreeWidgetItem(
                    self.choices, [choice.name, choice.description, format_bytes(choice.size(repository))]
                )
                row.setTextAlignment(2, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            self.choices.setCurrentIndex(self.choices.model().index(choices.index(proposed), 0))
            self._tell(f"{repository.id} at revision {repository.revision[:12]}")
        self._show_state()

    def _propose_folder(self) -> None:
        if self._found and not self.folder.isModified():
            repository, choices = self._found
            task = choices[self.choices.currentIndex().row()].task
            name = repository.id.rpartition("/")[2]
            if task and len(choices) > 1:
                name += f"-{task}"
            documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
            self.folder.setText(str(Path(documents, "Models", portable_name(name))))

    def _get(self) -> None:
        assert self._found
        repository, folder = self._found[0], self.folder.text().strip()
        choice, last = self._found[1][self.choices.currentIndex().row()], Transfer("")
        question = consent_question(repository, choice)
        if not folder or (question and not widgets.ask(self, "Install the exporter?", question, "Install and export")):
            return
        self._drop_look_up()
        self._cancel = cancel = threading.Event()
        told_at = 0.0

        def tell(transfer: Transfer) -> None:
            nonlocal last, told_at
            if transfer.text != last.text or time.monotonic() > told_at + _SECONDS_BETWEEN_UPDATES:
                last, told_at = transfer, time.monotonic()
                with contextlib.suppress(RuntimeError):  # the dialog was closed meanwhile
                    self._progressed.emit(transfer)

        self._background.run(
            lambda: get(repository, choice, folder, lambda _: True, tell, cancel), self._done, self._failed
        )
        self._show_state()

    def _done(self, path: Path) -> None:
        self.got.emit(shown(path))
        self.accept()

    def _failed(self, error: WorkbenchError) -> None:
        if self._cancel and self._cancel.is_set():
            self._tell("Stopped. The download continues from here next time.")
        else:
            self._tell(naming_controls(str(error), HUB_CONTROLS), "error")
        self._cancel = None
        self._show_state()

    def _cancel_or_close(self) -> None:
        if self._cancel:
            self._cancel.set()
        else:
            self.reject()

    def _stop(self) -> None:
        self._drop_look_up()
        if self._cancel:
            self._cancel.set()

    def _show_progress(self, transfer: Transfer) -> None:
        if self._cancel:
            self.progress.setRange(0, _STEPS if transfer.total else 0)
            self.progress.setValue(_STEPS * transfer.done // max(transfer.total, 1))
            amount = f": {format_bytes(transfer.done)} of {format_bytes(transfer.total)}" if transfer.total else "…"
            self._tell(transfer.text + amount)

    def _tell(self, text: str, role: str = "muted") -> None:
        self.status.setText(text)
        widgets.set_role(self.status, role)

    def _show_state(self) -> None:
        for widget in (self.address, self.look_up, self.choices, self.folder):
            widget.setEnabled(not self._cancel)
        self.get.setEnabled(bool(self._found) and not self._cancel)
        default = self.get if self._found else self.look_up
        default.setDefault(True)
        self.progress.setVisible(bool(self._cancel))
