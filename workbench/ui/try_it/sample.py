"""Type a sentence or drop a photo, and see the original's and the result's answers side by side."""

import threading
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QLabel, QLineEdit, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.jobs.evaluation.trying import Trial, try_sample
from workbench.jobs.outputs import Output
from workbench.records.report.sections import Bar
from workbench.records.report.wording import where_it_ran
from workbench.records.request.request import Request
from workbench.records.request.wording import naming_controls
from workbench.samples.answers import AnswerLine
from workbench.samples.sample_set import kind_of_file
from workbench.stages.context import open_context
from workbench.ui.background import Background
from workbench.ui.cards import Card, paragraph
from workbench.ui.charts import BarChart
from workbench.ui.result.thumbnails import thumbnail
from workbench.ui.widgets import button, named, set_role, show_text

_HINT = "Type a sentence, or drop a photo or a recording."
_PICTURE_SIDE = 200


class AnswerCard(Card):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.lines: Sequence[AnswerLine] = ()
        self._chart = BarChart(f"{title}: the best classes")
        self.body.addWidget(self._chart)
        self._text = self.add_text("")
        self.body.addStretch()

    def show_answer(self, lines: Sequence[AnswerLine]) -> None:
        self.lines = lines
        bars = [Bar(each.name, each.value or 0, f"{each.value:.1%}") for each in lines if each.is_probability]
        self._chart.show_bars(bars)
        show_text(self._text, "" if bars else "\n".join(map(str, lines)))
        self.setVisible(bool(lines))


class SampleView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._subject: Output | Request | None = None
        self._cancel = threading.Event()
        self._background = Background(self)
        self.text = named(QLineEdit(placeholderText="A sentence"), "Text")
        self.second = named(QLineEdit(placeholderText="A second one, for a model that takes pairs"), "Second text")
        self.run = button("Run", self._run_or_stop, "primary")
        self.status = paragraph(_HINT, "muted")
        self._picture = named(QLabel(), "The picture")
        self.original, self.result = AnswerCard("Original"), AnswerCard("Result")

        first, second, answers = QHBoxLayout(), QHBoxLayout(), QHBoxLayout()
        first.addWidget(self.text, 1)
        first.addWidget(self.run)
        second.addWidget(self.second, 1)
        second.addWidget(button("Choose a file…", self._browse))
        for widget, stretch in ((self._picture, 0), (self.original, 1), (self.result, 1)):
            answers.addWidget(widget, stretch)
        column = QVBoxLayout(self)
        for row in (first, second, answers):
            column.addLayout(row)
        column.addWidget(self.status)
        column.addStretch()
        for line in (self.text, self.second):
            line.returnPressed.connect(self._try_text)
        self._show(None, QImage(), _HINT)

    @property
    def busy(self) -> bool:
        return self._background.busy

    def show_subject(self, subject: Output | Request) -> None:
        if subject != self._subject:
            self._subject = subject
            self.stop()
            self._show(None, QImage(), _HINT)

    def try_file(self, path: str) -> bool:
        file = absolute(path)
        if not file.is_file() or kind_of_file(file) in (None, "text"):
            return False
        self._start((), file)
        return True

    def stop(self) -> None:
        self._cancel.set()
        self._background.forget()
        self.run.setText("Run")

    def _run_or_stop(self) -> None:
        if self.busy:
            self.stop()
            self._show(None, QImage(), "Stopped.")
        else:
            self._try_text()

    def _browse(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "A picture, a recording or an .npz file")[0]:
            self._start((), absolute(path))

    def _try_text(self) -> None:
        typed = (line.text().strip() for line in (self.text, self.second))
        if texts := [text for text in typed if text]:
            self._start(texts, None)

    def _start(self, texts: Sequence[str], file: Path | None) -> None:
        self.stop()
        self._cancel = cancel = threading.Event()
        subject = self._subject
        assert subject

        def work() -> tuple[Trial, QImage]:
            with open_context(cancel=cancel) as context:
                trial = try_sample(context, subject, texts, file)
            picture = thumbnail(file, 2 * _PICTURE_SIDE) if file else QImage()
            return trial, picture

        self._show(None, QImage(), "Running… The emulator can take a minute.")
        self._background.run(work, lambda found: self._show(*found, _summary(found[0])), self._fail)
        self.run.setText("Stop")

    def _fail(self, error: WorkbenchError) -> None:
        self._show(None, QImage(), str(error))
        set_role(self.status, "error")

    def _show(self, trial: Trial | None, picture: QImage, status: str) -> None:
        self.original.show_answer(trial.original if trial else ())
        self.result.show_answer(trial.result if trial else ())
        picture.setDevicePixelRatio(2)
        self._picture.setPixmap(QPixmap.fromImage(picture))
        self._picture.setVisible(not picture.isNull())
        self.status.setText(naming_controls(status))
        set_role(self.status, "muted")
        self.run.setText("Run")


def _summary(trial: Trial) -> str:
    cosine = f" The cosine of their outputs is {trial.cosine:.5f}." if trial.cosine is not None else ""
    if trial.weakest:
        cosine += f" They differ most in {trial.weakest}."
    if trial.ran_on:
        return " ".join([f"The result ran {where_it_ran(trial.ran_on, trial.variant)}.{cosine}", *trial.notes])
    return " ".join(trial.notes) or "Choose a result to see its answer too."
