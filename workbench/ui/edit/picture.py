"""Below an image step's form: one of the user's pictures, before and after the step."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.graph.steps.kinds.image import Image
from workbench.records.request.request import Request
from workbench.stages.context import open_context
from workbench.ui.background import Background
from workbench.ui.cards import paragraph
from workbench.ui.theme import colours
from workbench.ui.widgets import ElidedLabel, button, label, set_role

if TYPE_CHECKING:
    from workbench.app.preview.picture import StepPictures

_HEIGHT = 124
_INVITATION = "Choose a picture, or give photos as samples, to see what the model gets."
_OPEN_CAMERA = " An NPU takes one camera size: set yours above."

_Drawn = tuple["StepPictures", list[QImage]]


class PicturePreview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.pictures: StepPictures | None = None
        self._request: Request | None = None
        self._row = -1
        self._chosen: Path | None = None
        self._shown: object = None
        self._cancel = threading.Event()
        self._background = Background(self)
        self.choose = button("Choose a picture…", self._browse)
        self.status = paragraph("", "muted")
        self._name = ElidedLabel("muted")
        self._frames = _Frame("Before the step"), _Frame("After the step")
        head, frames = QHBoxLayout(), QHBoxLayout()
        head.addWidget(label("Preview", "heading"))
        head.addWidget(self._name, 1)
        head.addWidget(self.choose)
        for frame in self._frames:
            frames.addWidget(frame, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 8, 12, 8)
        column.addLayout(head)
        column.addLayout(frames)
        column.addWidget(self.status)
        self.hide()

    def show_step(self, request: Request | None, row: int) -> None:
        """It is hidden unless that row is an image step."""
        self._request, self._row = request, row
        steps = request.edits.steps if request else ()
        is_image = 0 <= row < len(steps) and steps[row].spec.partition(":")[0].strip().lower() == Image.name
        self.setVisible(is_image)
        if not (request and is_image):
            self.stop()
            self._show(None)
            return
        source, samples, chosen = request.source, request.data.samples, self._chosen
        edits = replace(request.edits, steps=steps[: row + 1])
        if self._shown == (source, edits, samples, chosen):
            return
        self.stop()
        self._shown = source, edits, samples, chosen
        if not (samples or chosen):
            self._show(None)
            return
        cancel = self._cancel = threading.Event()

        def work() -> _Drawn | None:
            from workbench.app.preview.picture import first_picture, preview_step

            file = chosen or first_picture(samples)
            if file is None:
                return None
            with open_context(cancel=cancel) as context:
                found = preview_step(context, source, edits, file)
            return found, _thumbnails(found)

        self._tell("Running the step…")
        self._background.run(work, self._show, self._fail)

    def stop(self) -> None:
        self._cancel.set()
        self._background.forget()
        self._shown = None

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(0, 0, self.width(), 1, QColor(colours().border))

    def _browse(self) -> None:
        from workbench.samples.images import IMAGE_SUFFIXES

        patterns = " ".join(f"*{suffix}" for suffix in IMAGE_SUFFIXES)
        if path := QFileDialog.getOpenFileName(self, "Choose a picture", filter=f"Pictures ({patterns})")[0]:
            self._chosen, self._shown = absolute(path), None
            self.show_step(self._request, self._row)

    def _show(self, drawn: _Drawn | None) -> None:
        self.pictures = drawn[0] if drawn else None
        for frame in self._frames:
            frame.setVisible(drawn is not None)
        if drawn is None:
            self._name.setText("")
            self._tell(_INVITATION)
            return
        found, (before, after) = drawn
        self._name.setText(found.file.name)
        self._frames[0].show_image(before, f"Camera: {found.before.height} × {found.before.width}")
        self._frames[1].show_image(after, f"Model: {found.after.height} × {found.after.width}")
        advice = _OPEN_CAMERA if found.is_camera_open else ""
        self._tell(f"The model gets values from {found.lowest:.3g} to {found.highest:.3g}.{advice}")

    def _fail(self, error: WorkbenchError) -> None:
        self._show(None)
        self._tell(f"No preview. {error}", "warning")

    def _tell(self, text: str, role: str = "muted") -> None:
        self.status.setText(text)
        set_role(self.status, role)


class _Frame(QWidget):
    """A picture as large as fits, above its caption. The outline shows padding that has the page's colour."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFixedHeight(_HEIGHT + self.fontMetrics().height() + 4)
        self._image = QImage()

    def show_image(self, image: QImage, caption: str) -> None:
        self._image = image
        self.setAccessibleDescription(caption)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        size = self._image.size().scaled(self.width() - 1, _HEIGHT - 1, Qt.AspectRatioMode.KeepAspectRatio)
        place = QRect((self.width() - size.width()) // 2, (_HEIGHT - size.height()) // 2, size.width(), size.height())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(place, self._image)
            below = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter
            painter.drawText(self.rect(), below, self.accessibleDescription())
            painter.setPen(QColor(colours().border))
            painter.drawRect(place)


def _thumbnails(found: "StepPictures") -> list[QImage]:
    from workbench.ui.try_it.answer import as_qimage

    small = [found.before.copy(), found.after.copy()]
    for each in small:
        each.thumbnail((4 * _HEIGHT, 2 * _HEIGHT))
    return list(map(as_qimage, small))
