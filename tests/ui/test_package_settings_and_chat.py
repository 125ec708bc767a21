"""The package settings and the "Try it" tab."""

import psutil
import pytest
from PySide6.QtCore import Qt
from workbench.ui.package_settings import PackageSettings

from tests.plans.chat.folders import copy_of, with_vision
from tests.support import DECODERS
from workbench.plans.asking import ask
from workbench.records.request.request import Request
from workbench.ui import widgets
from workbench.ui.try_it.chat import TryIt

CHAT = DECODERS / "llama-gqa"
PATIENCE = 60_000


@pytest.fixture
def settings(qtbot):
    qtbot.addWidget(widget := PackageSettings())
    widget.show()
    widget.changes = []
    widget.changed.connect(widget.changes.append)
    return widget


@pytest.fixture
def tab(qtbot):
    qtbot.addWidget(widget := TryIt())
    widget.show()
    yield widget
    widget.close_folders()


def send(qtbot, tab, prompt):
    qtbot.keyClicks(tab.prompt, prompt)
    qtbot.keyClick(tab.prompt, Qt.Key.Key_Return)


def test_the_caches_memory_follows_the_context_length(qtbot, settings):
    settings.show_folder(CHAT, Request.of(window=16))
    context = settings.form.controls["context_length"]
    qtbot.waitUntil(context.isVisible, timeout=PATIENCE)
    assert (context.value(), settings.cache.text(), settings.changes) == (128, "64.0 KiB", [])
    context.selectAll()
    qtbot.keyClicks(context, "32\r")
    assert (settings.cache.text(), settings.changes) == ("16.0 KiB", [{"context_length": 32}])
    qtbot.keyClick(settings.form.controls["window"], Qt.Key.Key_Up)
    assert "no room for a reply" in settings.problem.text()


def test_a_decoder_that_cannot_be_packaged_says_why_unless_the_target_is_the_cpu(qtbot, settings):
    settings.show_folder(DECODERS / "llama-mha", Request())
    qtbot.waitUntil(lambda: "GroupQueryAttention" in settings.problem.text(), timeout=PATIENCE)
    settings.show_folder(DECODERS / "llama-mha", Request.of(target="cpu"))
    assert not settings.problem.isVisible()


def test_intel_has_only_a_context_length_and_any_pc_has_all_settings(qtbot, settings):
    def shown():
        return {name for name, control in settings.form.controls.items() if control.isVisible()}

    settings.show_folder(CHAT, Request.of(target="intel-npu", context_length=32))
    qtbot.waitUntil(lambda: bool(shown()), timeout=PATIENCE)
    assert (shown(), settings.problem.isVisible()) == ({"context_length"}, False)
    settings.show_folder(CHAT, Request.of(target="any-npu"))
    assert (shown(), settings.problem.isVisible()) == (set(settings.form.controls), False)


def test_each_part_gets_a_target(qtbot, settings, tmp_path):
    settings.show_folder(with_vision(tmp_path / "two"), Request())
    qtbot.waitUntil(lambda: bool(settings.pickers), timeout=PATIENCE)
    qtbot.keyClick(settings.pickers["vision"], Qt.Key.Key_Down)
    qtbot.keyClick(settings.pickers["decoder"], Qt.Key.Key_Up)
    both = dict.fromkeys(("decoder", "vision"), "snapdragon-x-elite")
    assert settings.changes == [{"parts": both}, {"parts": {"vision": "snapdragon-x-elite"}}]
    assert not settings.form.controls["context_length"].isVisible()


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
