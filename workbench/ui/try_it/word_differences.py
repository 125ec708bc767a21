"""Mark the words in which two transcripts of one recording differ."""

from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor

from workbench.samples.colours import DIFFERENCE, INK
from workbench.samples.word_errors import differing_words, word_errors
from workbench.ui.try_it.transcript import Transcript


def mark_differences(original: Transcript, compiled: Transcript) -> None:
    """Each side's last paragraph is its reply."""
    if original.status.property("role") == "error":
        return
    blocks = [side.text.document().lastBlock() for side in (original, compiled)]
    before, after = (block.text() for block in blocks)
    style = QTextCharFormat()
    style.setBackground(QColor(DIFFERENCE))
    style.setForeground(QColor(INK))
    style.setFontUnderline(True)
    for block, marks in zip(blocks, differing_words(before, after), strict=True):
        cursor = QTextCursor(block)
        for mark in marks:
            start, end = (block.position() + _utf16_length(block.text()[:at]) for at in (mark.start, mark.end))
            cursor.setPosition(start)
            cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
            cursor.mergeCharFormat(style)
    compiled.status.setText(f"{word_errors(before, after)}. {compiled.status.text()}")


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", errors="surrogatepass")) // 2
