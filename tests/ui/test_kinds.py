"""The window shows each kind of output."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QLabel, QTreeWidget, QWidget

import workbench as api
from tests.jobs.evaluation.models import square_photos, yolo_model
from workbench.samples.marked_text import Mark, MarkedText
from workbench.ui.marked_text import MarkedLabel
from workbench.ui.result.exhibits import ExhibitView
from workbench.ui.tabs import TRY_IT
from workbench.ui.try_it.transcript import Transcript
from workbench.ui.try_it.word_differences import mark_differences


def plain(label):
    document = QTextDocument()
    document.setHtml(label.text())
    return document.toPlainText()


def test_a_detector_asks_for_a_photo_and_shows_boxes_that_zoom_together(user, tmp_path):
    photos = square_photos(tmp_path / "photos", 2)
    report = api.compile_model(yolo_model(tmp_path / "yolo" / "model.onnx"), tmp_path, target="cpu", verify="none")
    api.evaluate(report.folder, photos)
    user.drop(report.folder)
    worst = user.view.tabs.result.findChild(QWidget, "worst")
    picture, table = worst.findChild(ExhibitView).picture, worst.findChild(QTreeWidget)
    first = picture.image
    user.qtbot.keyClick(table, Qt.Key.Key_Down)
    assert (first.isNull(), picture.image.isNull(), picture.image == first) == (False, False, False)

    user.view.tabs.setCurrentIndex(TRY_IT)
    view = user.view.tabs.try_it.sample
    user.wait(lambda: view.offer)
    assert (view.text.isVisible(), view.second.isVisible(), view.choose.text()) == (False, False, "Choose a photo…")
    user.drop(photos / "secret 0.png")
    user.wait(lambda: view.trial)
    zoom = view.pictures.view
    assert [title for title, _ in zoom.pictures] == ["Original", "Result"]
    assert view.finding.text() == "1 matched, 0 missed, 0 added"
    assert any("<b>red" in plain(each) for each in view.result.findChildren(QLabel))
    user.qtbot.keyClicks(zoom, "++")
    middle = zoom.view
    user.qtbot.keyClick(zoom, Qt.Key.Key_Right)
    assert (zoom.zoom, zoom.view.x() > middle.x() > 0) == (2.25, True)


def test_marked_text_stays_text(qtbot):
    qtbot.addWidget(label := MarkedLabel())
    label.show_marked(MarkedText("Result", "<img src=x> <i>", (Mark(12, 15, "</span>&amp;"),)))
    assert plain(label).split() == ["<img", "src=x>", "<i>", "</span>&amp;"]


def test_two_transcripts_have_their_different_words_marked(qtbot):
    sides = Transcript("Original"), Transcript("Compiled")
    for side, reply in zip(sides, ("🙂 ask not what", "🙂 ask knot what"), strict=True):
        qtbot.addWidget(side)
        side.add_prompt("speech.wav")
        side.add_reply(reply)
    mark_differences(*sides)
    pieces = [each.fragment() for each in sides[1].text.document().lastBlock()]
    assert [each.text() for each in pieces if each.charFormat().fontUnderline()] == ["knot"]
    assert sides[1].status.text().startswith("Word error rate 25%")
