"""The GenAI config tab: four views of one draft, with its history and its saving."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShortcut
from PySide6.QtWidgets import QButtonGroup, QHBoxLayout, QSizePolicy, QStackedWidget, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.undo import UndoHistory
from workbench.genai.config.checks.finding import Finding
from workbench.genai.config.checks.run import syntax_finding, tally
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.draft import Draft
from workbench.genai.config.edits import inheritance_notices
from workbench.genai.config.storage import ChangedOnDisk, backup_file, config_file
from workbench.genai.config.syntax import BadSyntax
from workbench.ui.config.checker import Checker
from workbench.ui.config.dialogs import SaveDialog
from workbench.ui.config.findings_page import FindingsPage
from workbench.ui.config.json_page import JsonPage
from workbench.ui.config.memory_page import MemoryPage
from workbench.ui.config.options_page import OptionsPage
from workbench.ui.widgets import ask, button, label, set_role, show_error


class ConfigTab(QWidget):
    saved = Signal()
    modified = Signal(bool)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("GenAI config")
        self._folder: Path | None = None
        self._draft: Draft | None = None
        self._checker = Checker(self)
        self.options, self.checks, self.json, self.memory = OptionsPage(), FindingsPage(), JsonPage(), MemoryPage()
        self.undo_button = button("Undo", partial(self._step, UndoHistory.undo))
        self.redo_button = button("Redo", partial(self._step, UndoHistory.redo))
        self.save_button = button("Save…", self._review, "primary")
        self.notice = label(wrap=True)
        self.notice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._pages = QStackedWidget()
        self._switches = QButtonGroup(self)
        self._lay_out()

        self.options.requested.connect(self._apply)
        self.memory.requested.connect(self._apply_preset)
        self.json.typed.connect(self._retype)
        self.checks.fix_requested.connect(lambda finding: self._apply(finding.repair))
        self.checks.fix_all_requested.connect(self._fix_all)
        self.checks.line_requested.connect(self._show_line)
        self._checker.checked.connect(self._show_findings)
        self._checker.fixed.connect(self._take_fixes)
        undo, redo = partial(self._step, UndoHistory.undo), partial(self._step, UndoHistory.redo)
        actions: dict[str, Callable[[], None]] = {"S": self._review, "Z": undo, "Y": redo, "Shift+Z": redo}
        for key, action in actions.items():
            QShortcut(f"Ctrl+{key}", self, action)

    def open(self, folder: Path) -> None:
        if folder != self._folder:
            self._folder = folder
            self._load()

    def is_modified(self) -> bool:
        self._commit()
        return bool(self._draft and self._draft.modified)

    def save(self) -> bool:
        """Without a review. False if it was not saved."""
        return self._save()

    def confirm_close(self) -> bool:
        """Ask about unsaved edits. False if the tab must stay."""
        if not self.is_modified() or not self._draft:
            return True
        file = self._draft.file
        choice = ask(self, f"Save the changes to {file.name} of {file.parent.name}?", "", "Save", "Discard")
        if choice == "Save":
            return self._save()
        return choice == "Discard"

    def shutdown(self) -> None:
        self._checker.stop()
        self.memory.stop()

    def show_page(self, page: QWidget) -> None:
        self._commit()
        self._pages.setCurrentWidget(page)
        self._switches.button(self._pages.currentIndex()).setChecked(True)

    def showEvent(self, event: object) -> None:
        if self._folder and not self.is_modified() and (not self._draft or self._draft.changed_on_disk()):
            self._load()

    def _lay_out(self) -> None:
        bar = QHBoxLayout()
        bar.setSpacing(4)
        pages = {"Options": self.options, "Checks": self.checks, "JSON": self.json, "Memory": self.memory}
        for name, page in pages.items():
            switch = button(name, partial(self.show_page, page))
            switch.setCheckable(True)
            switch.setChecked(page is self.options)
            self._switches.addButton(switch, self._pages.addWidget(page))
            bar.addWidget(switch)
        bar.addStretch()
        for each in (self.undo_button, self.redo_button, self.save_button):
            each.setMinimumWidth(50)
            bar.addWidget(each)
        layout = QVBoxLayout(self)
        layout.addLayout(bar)
        layout.addWidget(self._pages, 1)
        layout.addWidget(self.notice)

    def _load(self) -> None:
        assert self._folder
        self.shutdown()
        self._show_findings([])
        try:
            self._draft = Draft(config_file(self._folder))
        except WorkbenchError as error:
            self._draft = None
            self._show_broken(error)
            self.show_page(self.checks)
        self._refresh()
        if self._draft and not self.options.isEnabled():
            self._show_line(self.checks.findings[0].line)

    def _refresh(self, notice: str = "", role: str = "") -> None:
        draft = self._draft
        self.modified.emit(bool(draft and draft.modified))
        self.json.setEnabled(bool(draft))
        self.json.show_lines(draft.lines() if draft else [""])
        self.undo_button.setEnabled(bool(draft and draft.history.can_undo))
        self.redo_button.setEnabled(bool(draft and draft.history.can_redo))
        if not draft:
            return
        try:
            source = draft.source
        except BadSyntax as error:
            self._show_broken(error)
            return
        self._allow_editing(True)
        needs_repair = source.readable() is not source
        self.save_button.setEnabled(draft.modified or needs_repair)
        self.options.show_source(source)
        self.memory.show_source(source, draft.file.parent)
        self.checks.show_busy("Checking…")
        self._checker.check_soon(source, draft.file.parent)
        if needs_repair and not notice:
            notice = "The runtime will refuse this file's byte order mark or \\u escapes. Save to fix it."
            role = "error"
        self._say(notice, role)

    def _show_broken(self, error: WorkbenchError) -> None:
        self._checker.stop()
        self._allow_editing(False)
        self._show_findings([syntax_finding(error)])
        self._say(str(error) if self._draft else "", "error")

    def _allow_editing(self, allowed: bool) -> None:
        for each in (self.options, self.memory, self.save_button):
            each.setEnabled(allowed)

    def _say(self, text: str, role: str = "") -> None:
        self.notice.setText(text)
        self.notice.setVisible(bool(text))
        set_role(self.notice, role)

    def _commit(self) -> None:
        self.options.commit()
        self.json.commit()

    def _apply(self, edit: Callable[[ConfigText], ConfigText], done: str = "") -> None:
        assert self._draft
        try:
            before = self._draft.source
            self._draft.change(edit(before).text)
        except WorkbenchError as error:
            self._refresh(str(error), "error")
            return
        notices = inheritance_notices(before, self._draft.source)
        self._refresh(" ".join(notices) or done, "warning" if notices else "")

    def _apply_preset(self, edit: Callable[[ConfigText], ConfigText]) -> None:
        self._apply(edit, "The preset's options are set for each part that can use them.")

    def _retype(self, lines: list[str]) -> None:
        assert self._draft
        try:
            self._draft.retype(lines)
        except WorkbenchError as error:
            self._refresh(str(error), "error")
        else:
            self._refresh()

    def _step(self, step: Callable[[UndoHistory[str]], bool]) -> None:
        self._commit()
        if self._draft and step(self._draft.history):
            self._refresh()

    def _fix_all(self) -> None:
        assert self._draft
        self.checks.show_busy("Fixing…")
        self._checker.fix_all(self._draft.source, self._draft.file.parent)

    def _take_fixes(self, fixed: ConfigText, findings: list[Finding]) -> None:
        if not self.json.commit():  # else they were made for an older text
            self._apply(lambda _: fixed, f"Fixed {len(findings)}. Nothing is saved yet.")

    def _show_findings(self, findings: list[Finding]) -> None:
        self.checks.show_findings(findings)
        count = sum(finding.severity != "note" for finding in findings)
        self._switches.button(self._pages.indexOf(self.checks)).setText(f"Checks ({count})" if count else "Checks")
        errors = [finding for finding in findings if finding.severity == "error"]
        if errors and not self.notice.text() and not self.checks.isVisible():
            self._say(f"The runtime will fail with this config: {tally(errors)} under Checks.", "error")

    def _show_line(self, line: int) -> None:
        self.show_page(self.json)
        self.json.go_to(line)

    def _review(self) -> None:
        self._commit()
        if self._draft and self.save_button.isEnabled():
            dialog = SaveDialog(self, self._draft.diff(), backup_file(self._draft.file).name)
            dialog.accepted.connect(self._save, Qt.ConnectionType.QueuedConnection)
            dialog.open()

    def _save(self, overwrite: bool = False) -> bool:
        assert self._draft
        try:
            self._draft.save(overwrite=overwrite)
        except ChangedOnDisk as error:
            detail = "Overwrite keeps the other version as the backup. Reload discards your edits."
            choice = ask(self, error.message, detail, "Overwrite", "Reload")
            if choice == "Overwrite":
                return self._save(overwrite=True)
            if choice == "Reload":
                self._load()
            return choice == "Reload"
        except WorkbenchError as error:
            show_error(self, error)
            return False
        self._refresh("Saved.", "good")
        self.saved.emit()
        return True
