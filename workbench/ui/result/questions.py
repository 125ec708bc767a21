"""What is asked about the selected result before it is renamed or its job is taken up."""

from PySide6.QtWidgets import QInputDialog, QLineEdit, QWidget

from workbench.app.workspace.workspace import steps_at_stake
from workbench.base.wording import counted
from workbench.records.report.stored_request import request_of
from workbench.ui.widgets import ask
from workbench.ui.workspace import QtWorkspace

_LONGEST_NAME = 80
_KEEP, _REPLACE = "Keep mine", "Replace"


def rename(parent: QWidget, workspace: QtWorkspace) -> None:
    if len(workspace.results) != 1:
        return
    [result], dialog = workspace.results, QInputDialog(parent)
    dialog.setWindowTitle("Rename the result")
    dialog.setLabelText("Its name in this app. Leave it empty to name it by its settings.")
    dialog.setTextValue(result.name)
    dialog.setOkButtonText("Rename")
    if line := dialog.findChild(QLineEdit):
        line.setMaxLength(_LONGEST_NAME)
    if dialog.exec() and result in workspace.state.listed_results():  # a job may have replaced it meanwhile
        workspace.rename(result, dialog.textValue())
    dialog.deleteLater()


def take_up(parent: QWidget, workspace: QtWorkspace) -> bool:
    """Go to the result's model, set up as its job. False if the user cancels."""
    model, report = workspace.current, workspace.report
    if model is None or report is None:
        return False
    own, choice = steps_at_stake(model, report), None
    if own:
        theirs = ", ".join(step.spec for step in request_of(report).edits.steps) or "none"
        question = f"Replace the {counted(len(own), 'step')} that {model.title} has now?"
        detail = f"Yours: {', '.join(step.spec for step in own)}\nThis result's: {theirs}"
        choice = ask(parent, question, detail, _KEEP, _REPLACE)
        if choice is None or workspace.report is not report:
            return False
    workspace.take_up()
    if choice == _KEEP:
        workspace.edit(steps=own)
    return True
