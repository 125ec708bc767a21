from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from tests.models import dense
from workbench.base.errors import WorkbenchError


def hold(user, *counts):
    """Work that reports these counts, and then goes on until it is cancelled. Returns its line."""

    def work(context):
        for count in counts:
            context.progress("verify", "<b>samples</b>", count=count)
        context.cancel.wait()
        context.check_cancelled()

    user.view.board.submit_task("Holding", work, print)
    return list(user.view.jobs.lines.values())[-1]


def test_a_count_fills_the_bar_and_a_job_shows_its_steps(user, tmp_path):
    user.drop(dense(tmp_path / "m.onnx"))
    user.window.workspace.change(target="cpu")
    line, seen = hold(user, (25, 100)), []
    user.wait(lambda: line.bar.maximum() and line.bar.value() / line.bar.maximum() == 0.25)
    assert line.activity.text() == "Verifying: <b>samples</b>"
    user.click(user.view.panel.compile)
    job = list(user.view.jobs.lines.values())[-1]
    assert not job.bar.isVisible()
    user.view.board.updated.connect(lambda _: seen.append(job.steps.accessibleDescription().splitlines()))
    user.click(line.cancel)
    assert user.finish().status == "done"
    assert ["Prepare: done", "Compile: running", "Verify: waiting", "Publish: waiting"] in seen


def test_a_double_click_on_compile_starts_one_job_and_does_not_cancel_it(user, tmp_path):
    user.drop(dense(tmp_path / "m.onnx"))
    user.window.workspace.change(target="cpu")
    user.settle()
    window, button = user.window, user.view.panel.compile
    place = button.mapTo(window, QPoint(button.width() - 20, button.height() - 8))

    def lay_out():
        for _ in range(5):
            QApplication.sendPostedEvents()

    user.view.board.added.connect(lay_out)  # as happens between a person's two clicks
    QTest.mouseDClick(window.windowHandle(), Qt.MouseButton.LeftButton, pos=place)
    [line] = user.view.jobs.lines.values()
    assert window.childAt(place) is line.cancel
    assert not line.cancel.hasFocus()
    assert user.finish().status == "done"


def test_only_a_window_that_is_not_in_front_is_notified(user, qtbot, tmp_path):
    def bring_forward(widget):
        widget.show()
        widget.activateWindow()
        user.wait(widget.isActiveWindow)

    def fail(context):
        raise WorkbenchError("It broke.")

    told, other = [], QWidget()
    qtbot.addWidget(other)
    user.window.notifier.notified.connect(lambda *words: told.append(words))
    user.drop(dense(tmp_path / "m.onnx"))
    user.window.workspace.change(target="cpu")
    bring_forward(user.window)
    user.view.board.submit_task("Saving", lambda context: None, print)
    user.finish()
    bring_forward(other)
    hold(user).cancel.click()
    user.finish()
    assert told == []
    user.view.panel.compile.click()
    user.finish()
    user.view.board.submit_task("Saving", fail, print)
    user.finish()
    assert [title for title, _ in told] == ["m-cpu is done", "Saving failed"]
    assert (told[0][1].startswith("Optimised for the CPU"), told[1][1]) == (True, "It broke.")
