"""The "Try it" tab of a chat model."""

import psutil
import pytest
from PySide6.QtCore import Qt

from tests.plans.chat.folders import copy_of
from tests.support import DECODERS
from workbench.plans.asking import ask
from workbench.ui import widgets
from workbench.ui.try_it.chat import TryIt

CHAT = DECODERS / "llama-gqa"
PATIENCE = 60_000


@pytest.fixture
def tab(qtbot):
    qtbot.addWidget(widget := TryIt())
    widget.show()
    yield widget
    widget.close_folders()


def send(qtbot, tab, prompt):
    qtbot.keyClicks(tab.prompt, prompt)
    qtbot.keyClick(tab.prompt, Qt.Key.Key_Return)


def test_both_folders_hold_a_conversation_side_by_side(qtbot, tab, tmp_path):
    other = copy_of("llama-gqa", tmp_path / "other", lambda config: config["search"].update(do_sample=False))
    (other / "chat_template.jinja").write_text("Q: {{ messages[0]['content'] }} A:")
    tab.show_folders(CHAT, other)
    qtbot.keyClick(tab.folder, Qt.Key.Key_End)
    send(qtbot, tab, "why")
    qtbot.waitUntil(lambda: "tokens/s" in tab.compiled.status.text(), timeout=PATIENCE)
    for side, folder in ((tab.original, CHAT), (tab.compiled, other)):
        shown, asked = (list(filter(str.isalnum, text)) for text in (side.text.toPlainText(), ask(folder, "why")))
        assert shown == [*"why", *asked] != [*"why"]
    send(qtbot, tab, "and then")
    qtbot.waitUntil(lambda: "context is full" in tab.original.status.text(), timeout=PATIENCE)


def test_stop_ends_the_worker(qtbot, tab):
    before = set(psutil.Process().children())
    tab.show_folders(CHAT, None)
    send(qtbot, tab, "Once upon")
    qtbot.waitUntil(lambda: bool(set(psutil.Process().children()) - before), timeout=PATIENCE)
    qtbot.mouseClick(tab.send, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: set(psutil.Process().children()) <= before, timeout=PATIENCE)
    assert (tab.original.status.text(), tab.send.text()) == ("Stopped.", "Send")


def test_a_library_is_not_loaded_when_the_user_declines(qtbot, tab, tmp_path, monkeypatch):
    options, questions = {"custom_ops_library": "ops.so"}, []
    folder = copy_of("llama-gqa", tmp_path / "chat", lambda c: c["model"]["decoder"].update(session_options=options))
    monkeypatch.setattr(widgets, "ask", lambda _, question, *rest: questions.append(question))
    tab.show_folders(folder, None)
    send(qtbot, tab, "Hello")
    qtbot.waitUntil(lambda: bool(questions), timeout=PATIENCE)
    assert "ops.so" in questions[0]
    assert tab.send.text() == "Send"
