"""Draw the application's SVG icon as a Windows .ico file."""

import struct
from pathlib import Path

from PySide6.QtCore import QBuffer, QSize
from PySide6.QtGui import QImageReader, QImageWriter

from installer.tools import Failure

_SIZES = (16, 20, 24, 32, 40, 48, 64, 256)
_HEADER = struct.Struct("<3H")
_ENTRY = struct.Struct("<4B2H2I")


def write_icon(svg: Path, ico: Path) -> None:
    """Qt's own writer holds one size a file, and Windows wants one for each scale."""
    images = [_png(svg, size) for size in _SIZES]
    directory = _HEADER.pack(0, 1, len(images))
    offset = _HEADER.size + _ENTRY.size * len(images)
    for size, image in zip(_SIZES, images, strict=True):
        directory += _ENTRY.pack(size % 256, size % 256, 0, 0, 1, 32, len(image), offset)
        offset += len(image)
    ico.write_bytes(directory + b"".join(images))


def _png(svg: Path, size: int) -> bytes:
    reader = QImageReader(str(svg))
    reader.setScaledSize(QSize(size, size))
    buffer = QBuffer()
    if not QImageWriter(buffer, b"png").write(reader.read()):
        raise Failure(f"Cannot draw {svg}: {reader.errorString()}.")
    return bytes(buffer.data().data())
