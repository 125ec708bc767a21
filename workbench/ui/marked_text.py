"""A text with coloured marks. What a model or a user wrote stays text."""

import html

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from workbench.samples.colours import INK, mark_colour
from workbench.samples.marked_text import Mark, MarkedText


class MarkedLabel(QLabel):
    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setWordWrap(True)
        self.setMinimumWidth(1)  # or one long word widens the whole page
        self.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def show_marked(self, marked: MarkedText | None) -> None:
        pieces = marked.pieces() if marked else ()
        body = "".join(_marked(text, mark) if mark else html.escape(text) for text, mark in pieces)
        self.setText(f"<p style='white-space: pre-wrap; line-height: 130%'>{body}</p>")
        self.setAccessibleName(str(marked or ""))
        self.setVisible(bool(body))


def _marked(text: str, mark: Mark) -> str:
    words = f"<u>{html.escape(text)}</u>" if mark.differs else html.escape(text)
    if mark.label:
        words += f"&nbsp;<small><b>{html.escape(mark.label)}</b></small>"
    return f"<span style='background-color: {mark_colour(mark)}; color: {INK}'>&#8239;{words}&#8239;</span>"
