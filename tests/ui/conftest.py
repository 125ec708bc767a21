import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QLineEdit, QMessageBox

from workbench.base.settings import Settings, save_settings
from workbench.ui.result.page import ResultPage
from workbench.ui.window import MainWindow

PATIENCE_MS = 120_000


class User:
    """Drives the real window with the events that a mouse and a keyboard send."""

    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.launch()

    def launch(self):
        self.window = MainWindow()
        self.window.show()
        self.window.start([])

    @property
    def view(self):
        return self.window.view()

    def drop(self, *paths, onto=None):
        place = onto.mapTo(self.window, onto.rect().center()) if onto else QPoint(200, 200)
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        actions = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction
        for kind in (QDragEnterEvent, QDragMoveEvent, QDropEvent):
            event = kind(QPointF(place), actions, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier)
            QApplication.sendEvent(self.window.windowHandle(), event)
            assert event.isAccepted()
            assert event.dropAction() == Qt.DropAction.CopyAction
        self.settle()

    def settle(self):
        self.wait(lambda: not self.window.workspace.busy and self._has_whole_result())

    def _has_whole_result(self):
        return all(page.is_complete for page in self.window.findChildren(ResultPage))

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def click(self, widget):
        assert widget.isVisible()
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=QPoint(10, widget.height() // 2))

    def compile(self):
        if self.window.workspace.results:
            self.choose(self.window.workspace.current)
        self.settle()
        self.click(self.view.panel.compile)
        return self.finish()

    def finish(self):
        """Returns the report that is then shown."""
        self.wait(lambda: not self.view.board.unfinished)
        self.settle()
        return self.window.workspace.report

    def choose(self, *rows):
        """Click models or results in the list, holding Ctrl from the second on."""
        tree = self.view.models.tree
        for index, each in enumerate(rows):
            keys = Qt.KeyboardModifier.ControlModifier if index else Qt.KeyboardModifier.NoModifier
            place = tree.visualItemRect(self.view.models.rows[each]).center()
            self.qtbot.mouseClick(tree.viewport(), Qt.MouseButton.LeftButton, keys, place)
        self.settle()

    def press(self, parent, text):
        self.wait(
            lambda: any(each.text() == text and each.isVisible() for each in parent.findChildren(QAbstractButton))
        )
        self.click(
            next(each for each in parent.findChildren(QAbstractButton) if each.text() == text and each.isVisible())
        )

    def pick(self, menu, text):
        next(action for action in menu.actions() if action.text() == text).trigger()

    def texts(self, page):
        """All that its labels show."""
        self.wait(self._has_whole_result)
        return "\n".join(each.text() for each in page.widget().findChildren(QLabel))

    def restart(self):
        assert self.window.close()
        self.window.deleteLater()
        self.launch()
        self.wait(lambda: self.window.workspace.models)
        self.settle()

    def will_type(self, text):
        """Into the next dialog's focused field, ending with Enter."""

        def answer():
            if dialog := QApplication.activeModalWidget():
                self.qtbot.keyClicks(dialog.findChild(QLineEdit), f"{text}\r")
            else:
                QTimer.singleShot(10, self.window, answer)

        QTimer.singleShot(0, self.window, answer)

    def will_answer(self, choice):
        """Returns a list that gets the question, once it is asked."""
        asked = []

        def answer():
            box = QApplication.activeModalWidget()
            if not isinstance(box, QMessageBox):
                QTimer.singleShot(10, self.window, answer)
                return
            asked.append(box.text())
            next(each for each in box.buttons() if each.text().replace("&", "") == choice).click()

        QTimer.singleShot(0, self.window, answer)
        return asked


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def user(qtbot, out):
    save_settings(Settings(job={"output": str(out), "estimate": False}))  # it takes a compile of its own
    user = User(qtbot)
    yield user
    user.view.shutdown()
    user.wait(lambda: not user.view.board.unfinished)
    assert user.window.close()
    user.window.deleteLater()
