"""Type a sentence or drop a photo, and see the original's and the result's answers side by side."""

import contextlib
import threading
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QImage, QShowEvent
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QLineEdit, QScrollArea, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.jobs.evaluation.trial import Trial
from workbench.jobs.evaluation.trying import Tryout
from workbench.jobs.outputs import Output
from workbench.records.report.wording import where_it_ran
from workbench.records.request.request import Request
from workbench.records.request.wording import TRY_CONTROLS, naming_controls
from workbench.samples.comparison import ORIGINAL, RESULT
from workbench.samples.offer import Offer
from workbench.samples.sample import SampleKind
from workbench.samples.sample_set import SUFFIXES, kind_of_file
from workbench.stages.context import open_context
from workbench.ui.background import Background
from workbench.ui.cards import EmptyState, paragraph
from workbench.ui.try_it.answer import AnswerCard, PictureCard, SimilarityCard, as_qimage
from workbench.ui.widgets import ElidedLabel, button, named, set_role, show_text

_NOUNS: dict[SampleKind, str] = {"images": "a photo", "audio": "a recording", "arrays": "an .npz file"}
_PLACEHOLDERS = {
    "span": ("A question", "The text that holds the answer"),
    "embedding": ("A sentence", "A second one, for their similarity"),
    "score": ("A sentence, or a query", "A second one, or the passage to score"),
}
_USUAL_PLACEHOLDERS = "A sentence", "A second one, if the model takes pairs"

_Pictures = list[tuple[str, QImage]]


class _Session:
    """One subject's loaded models, with the workers that hold them."""

    def __init__(self, subject: Output | Request) -> None:
        self._cancel, self._stack = threading.Event(), contextlib.ExitStack()
        context = self._stack.enter_context(open_context(cancel=self._cancel))
        self.tryout = self._stack.enter_context(Tryout(context, subject))
        self.has_run = False

    def end(self) -> None:
        """Closing waits for a run that is being cancelled, so it has a thread of its own."""
        self._cancel.set()
        threading.Thread(target=self._stack.close, name="try-it-close").start()


class SampleView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._subject: Output | Request | None = None
        self._session: _Session | None = None
        self.offer: Offer | None = None
        """None until the model has been read."""
        self.trial: Trial | None = None
        self._file: Path | None = None
        self._background, self._reading, self._saving = Background(self), Background(self), Background(self)
        self.text, self.second = named(QLineEdit(), "Text"), named(QLineEdit(), "Second text")
        self.run = button("Run", self._run_or_stop, "primary")
        self.choose = button("", self._browse, "primary")
        self.choose_second = button("Compare with another…", self._browse_second)
        self._names = ElidedLabel()
        self.status = paragraph("", "muted")
        self.finding = paragraph("", "heading")
        self._empty = EmptyState("run")
        self.pictures, self.similarities = PictureCard(), SimilarityCard()
        self.original, self.result = AnswerCard(ORIGINAL), AnswerCard(RESULT)

        inputs = QHBoxLayout()
        for widget, stretch in (
            (self.text, 1),
            (self.choose, 0),
            (self.choose_second, 0),
            (self._names, 1),
            (self.run, 0),
        ):
            inputs.addWidget(widget, stretch)
        column = QVBoxLayout(self)
        column.addLayout(inputs)
        for line in (self.second, self.finding, self.status):
            column.addWidget(line)
        column.addWidget(self._answers_page(), 1)
        for line in (self.text, self.second):
            line.returnPressed.connect(self._try_text)
        self.pictures.save_requested.connect(self._save_picture)
        self._show(None, [], "")

    @property
    def busy(self) -> bool:
        return self._background.busy

    def show_subject(self, subject: Output | Request) -> None:
        if subject == self._subject:
            return
        self.stop()
        self._subject, self.offer, self._file = subject, None, None
        self._names.setText("")
        self._show(None, [], "Reading the model…")
        self._read_offer()

    def try_file(self, path: str) -> bool:
        file = absolute(path)
        if not file.is_file() or kind_of_file(file) in (None, "text"):
            return False
        self._start((), [file])
        return True

    def stop(self) -> None:
        """It also frees the models' memory and their files."""
        self._background.forget()
        self._reading.forget()
        if self._session:
            self._session.end()
        self._session = None
        self._show_inputs()

    def showEvent(self, event: QShowEvent) -> None:
        if self._subject and not (self.offer or self._reading.busy):
            self._read_offer()

    def hideEvent(self, event: QHideEvent) -> None:
        if not (self.busy or event.spontaneous()):  # minimising the window is spontaneous
            self.stop()

    def _answers_page(self) -> QScrollArea:
        page, sides = QWidget(), QHBoxLayout()
        for card in (self.original, self.result):
            sides.addWidget(card, 1)
        column = QVBoxLayout(page)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self._empty)
        column.addWidget(self.pictures)
        column.addWidget(self.similarities)
        column.addLayout(sides)
        column.addStretch(1)
        area = named(QScrollArea(widgetResizable=True), "Answers")
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setWidget(page)
        return area

    def _opened(self) -> _Session:
        assert self._subject
        self._session = self._session or _Session(self._subject)
        return self._session

    def _read_offer(self) -> None:
        self._reading.run(self._opened().tryout.offer, self._take_offer, self._fail)

    def _take_offer(self, offer: Offer) -> None:
        self.offer = offer
        if self.busy or self.trial or self.status.property("role") == "error":
            self._show_inputs()
        else:
            self._show(None, [], _hint(offer))

    def _run_or_stop(self) -> None:
        if not self.busy:
            self._try_text()
            return
        self.stop()
        self._show(None, [], "Stopped.")
        if self.offer is None:
            self._read_offer()

    def _browse(self) -> None:
        if file := self._ask_for_file():
            self._start((), [file])

    def _browse_second(self) -> None:
        if self._file and (file := self._ask_for_file()):
            self._start((), [self._file, file])

    def _ask_for_file(self) -> Path | None:
        takes = self.offer.takes if self.offer else "arrays"
        patterns = " ".join(f"*{suffix}" for suffix in dict.fromkeys([*SUFFIXES[takes], ".npz"]))
        path, _ = QFileDialog.getOpenFileName(self, f"Choose {_NOUNS[takes]}", filter=f"Samples ({patterns})")
        return absolute(path) if path else None

    def _try_text(self) -> None:
        lines = [self.text] if self.second.isHidden() else [self.text, self.second]
        if texts := [line.text().strip() for line in lines if line.text().strip()]:
            self._start(texts, [])

    def _start(self, texts: Sequence[str], files: Sequence[Path]) -> None:
        if self.busy:
            self.stop()
        session, self._file = self._opened(), next(iter(files), None)
        self._names.setText(" and ".join(file.name for file in files))
        if self.offer is None and not self._reading.busy:
            self._read_offer()

        def work() -> tuple[Trial, _Pictures]:
            trial = session.tryout.run(texts, files)
            session.has_run = True
            return trial, [(panel.title, as_qimage(panel.image)) for panel in trial.pictures]

        self._background.run(work, lambda found: self._show(*found, _summary(found[0])), self._fail)
        status = "Running…" if session.has_run else "Loading and running…"
        if isinstance(self._subject, Output):
            status += " The emulator can take a minute."
        self._show(None, [], status)

    def _save_picture(self) -> None:
        trial, file = self.trial, self._file
        if not (trial and file):
            return
        suggestion = shown(file.with_name(f"{file.stem}-{trial.kind}.png"))
        path, _ = QFileDialog.getSaveFileName(self, "Save the picture", suggestion, "Pictures (*.png *.jpg *.webp)")
        if path:
            self._saving.run(
                lambda: trial.save_picture(path),
                lambda _: self._tell(f"Saved {path}."),
                lambda error: self._tell(str(error), "error"),
            )

    def _fail(self, error: WorkbenchError) -> None:
        self._show(None, [], "")
        self._tell(str(error), "error")

    def _show(self, trial: Trial | None, pictures: _Pictures, status: str) -> None:
        self.trial = trial
        kind, answers = (trial.kind, trial.answers()) if trial else ("values", {})
        texts = {each.title: each for each in trial.texts} if trial else {}
        self.pictures.show_pictures(kind, pictures)
        self.similarities.show_trial(trial)
        for title, card in ((ORIGINAL, self.original), (RESULT, self.result)):
            card.show_answer(kind, answers.get(title, ()), texts.get(title))
            card.setVisible(title in answers and not self.similarities.tables)
        both = "The original’s and the result’s answers appear here, side by side."
        self._empty.text.setText(both if isinstance(self._subject, Output) else "The model’s answer appears here.")
        self._empty.setVisible(trial is None)
        show_text(self.finding, trial.finding if trial else "")
        self._tell(status)
        self._show_inputs()

    def _tell(self, status: str, role: str = "muted") -> None:
        self.status.setText(naming_controls(status, TRY_CONTROLS))
        set_role(self.status, role)

    def _show_inputs(self) -> None:
        offer = self.offer
        takes_text = offer is not None and offer.takes == "text"
        takes_file = offer is not None and not takes_text
        has_two = offer is not None and (offer.takes_pair or offer.compares_two)
        self.text.setVisible(takes_text)
        self.second.setVisible(takes_text and has_two)
        self._names.setVisible(not takes_text)
        self.choose.setVisible(takes_file)
        self.choose_second.setVisible(takes_file and has_two and self._file is not None)
        self.run.setVisible(takes_text or self.busy)
        self.run.setText("Stop" if self.busy else "Run")
        if offer and takes_file:
            self.choose.setText(f"Choose {_NOUNS[offer.takes]}…")
        elif offer:
            for line, words in zip(
                (self.text, self.second), _PLACEHOLDERS.get(offer.kind, _USUAL_PLACEHOLDERS), strict=True
            ):
                line.setPlaceholderText(words)


def _hint(offer: Offer) -> str:
    if offer.takes == "text":
        return "Type a question and a text." if offer.kind == "span" else "Type a sentence."
    if offer.takes == "arrays":
        return "Choose or drop an .npz file with an array for each input."
    return f"Choose or drop {_NOUNS[offer.takes]}."


def _summary(trial: Trial) -> str:
    sentences = []
    if trial.ran_on:
        sentences.append(f"The result ran {where_it_ran(trial.ran_on, trial.variant)}.")
    if trial.cosine is not None and not trial.finding:
        sentences.append(f"The cosine of their outputs is {trial.cosine:.5f}.")
    if trial.weakest:
        sentences.append(f"They differ most in {trial.weakest}.")
    return " ".join([*sentences, *trial.notes]) or "Choose a result to see its answer too."
