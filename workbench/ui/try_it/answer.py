"""The cards that show what a try gave."""

import html
from collections.abc import Sequence

from PIL import Image
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QLabel

from workbench.jobs.evaluation.trial import Trial
from workbench.records.report.sections import Bar
from workbench.samples.answers import AnswerLine
from workbench.samples.marked_text import MarkedText
from workbench.samples.options import OutputKind
from workbench.ui.cards import Card, Table
from workbench.ui.charts import BarChart
from workbench.ui.marked_text import MarkedLabel
from workbench.ui.try_it.zoom import STEP, ZoomView
from workbench.ui.widgets import button, label, named, show_text

_MOST_LINES = 12
_LONGEST_NAME = 40
_TITLES: dict[OutputKind, str] = {
    "detections": "Detections",
    "mask": "Mask",
    "picture": "Picture",
    "depth": "Depth map",
}
_NOTHING: dict[OutputKind, str] = {"detections": "Nothing detected.", "tokens": "No entity.", "speech": "No words."}


class AnswerCard(Card):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.lines: Sequence[AnswerLine] = ()
        self._chart, self.marked = BarChart(f"{title}: the best classes"), MarkedLabel()
        self._legend = QLabel()
        self._legend.setTextFormat(Qt.TextFormat.RichText)
        self._legend.setMinimumWidth(1)
        for widget in (self._chart, self.marked, self._legend):
            self.body.addWidget(widget)
        self._text = self.add_text("")
        self.body.addStretch()

    def show_answer(self, kind: OutputKind, lines: Sequence[AnswerLine], marked: MarkedText | None) -> None:
        self.lines = lines
        is_legend = kind in ("detections", "mask") and bool(lines)
        shares = [] if is_legend or marked else [each for each in lines if each.is_probability]
        self._chart.show_bars([Bar(each.name, each.value or 0, f"{each.value:.1%}") for each in shares])
        self.marked.show_marked(marked)
        show_text(self._legend, _legend(lines) if is_legend else "")
        if not any(each.name for each in lines):
            text = _NOTHING.get(kind, "")
        elif is_legend and len(lines) > _MOST_LINES:
            text = f"And {len(lines) - _MOST_LINES:,} more."
        else:
            text = "" if is_legend or marked or shares else "\n".join(map(str, lines))
        show_text(self._text, text)


def _legend(lines: Sequence[AnswerLine]) -> str:
    """Those that differ are never among the lines that are left out."""
    kept = sorted(sorted(range(len(lines)), key=lambda at: not lines[at].remark)[:_MOST_LINES])
    rows = []
    for line in (lines[at] for at in kept):
        swatch = f"<span style='color: {line.colour}'>■</span>" if line.colour else "□"
        cells = swatch, html.escape(line.name[:_LONGEST_NAME]), f"{line.value:.1%}", f"<b>{line.remark}</b>"
        sides = "left", "left", "right", "left"
        rows.append(
            "".join(f"<td align='{a}' style='padding-right: 8px'>{c}</td>" for a, c in zip(sides, cells, strict=True))
        )
    return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"


class PictureCard(Card):
    save_requested = Signal()

    def __init__(self) -> None:
        super().__init__("Pictures")
        self.view, self._zoom = ZoomView(), label("", "muted")
        self.body.addWidget(self.view)
        further = named(button("\N{MINUS SIGN}", lambda: self.view.zoom_by(1 / STEP)), "Zoom out")
        closer = named(button("+", lambda: self.view.zoom_by(STEP)), "Zoom in")
        for widget in (self._zoom, further, closer, button("Save…", self.save_requested.emit)):
            self.add_action(widget)
        self.view.zoomed.connect(self._show_zoom)

    def show_pictures(self, kind: OutputKind, pictures: Sequence[tuple[str, QImage]]) -> None:
        self.title.setText(_TITLES.get(kind, "Input"))
        self.view.show_pictures(pictures)
        self.setVisible(bool(pictures))

    def _show_zoom(self) -> None:
        self._zoom.setText(f"{self.view.zoom:.1f}×" if self.view.zoom > 1 else "")


class SimilarityCard(Card):
    def __init__(self) -> None:
        super().__init__("Cosine similarity")
        self.tables: list[Table] = []

    def show_trial(self, trial: Trial | None) -> None:
        for old in self.tables:
            old.hide()
            old.deleteLater()
        self.tables = [
            Table(each.headers, each.rows, each.numeric) for each in (trial.similarity_tables() if trial else ())
        ]
        for table in self.tables:
            self.body.addWidget(table)
        self.setVisible(bool(self.tables))


def as_qimage(picture: Image.Image) -> QImage:
    """For another thread than the UI's: a photo takes a while."""
    data = picture.convert("RGB").tobytes()
    image = QImage(data, picture.width, picture.height, 3 * picture.width, QImage.Format.Format_RGB888)
    return image.convertToFormat(QImage.Format.Format_RGB32)
