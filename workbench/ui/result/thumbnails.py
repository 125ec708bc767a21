"""Small pictures of samples, read off the UI thread."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon, QImage, QPixmap
from PySide6.QtWidgets import QTreeWidget

from workbench.base.files import absolute
from workbench.ui.background import Background

_SIDE = 56


def thumbnail(path: Path, side: int) -> QImage:
    """Upright, as the model sees it. It is null if the file is not a picture."""
    from PIL import ImageOps

    from workbench.samples.images import read_image

    try:
        picture = ImageOps.fit(read_image(path), (side, side))
    except (OSError, ValueError):
        return QImage()
    return QImage(picture.tobytes(), side, side, 3 * side, QImage.Format.Format_RGB888).copy()


def show_thumbnails(table: QTreeWidget, files: Sequence[str | None]) -> None:
    def show(images: list[QImage]) -> None:
        if not all(image.isNull() for image in images):
            table.setIconSize(QSize(_SIDE, _SIDE))
            for row, image in enumerate(images):
                if item := table.topLevelItem(row):
                    item.setIcon(0, QIcon(QPixmap.fromImage(image)))
            table.doItemsLayout()
            table.updateGeometry()

    # A report may be a colleague's, and merely opening a network path would send the user's credentials there.
    local = [absolute(file) if file and not file.startswith(("\\\\", "//")) else None for file in files]
    if any(local):
        Background(table).run(lambda: [thumbnail(path, 2 * _SIDE) if path else QImage() for path in local], show, id)
