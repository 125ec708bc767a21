import psutil
import pytest
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from tests.genai.support import LLAMA, MULTIMODAL, NAME, SHRINK, changed, folder_with, generate
from tests.ui.conftest import User
from tests.ui.test_option_table import add_option
from workbench.genai.config.document import GenAIConfig
from workbench.ui.config.dialogs import CopyDialog, SaveDialog
from workbench.ui.config.tab import ConfigTab
from workbench.worker.messages.genai import FindRefusal
from workbench.worker.process import Worker

CTRL = Qt.KeyboardModifier.ControlModifier
WAIT = {"timeout": 60_000}


@pytest.fixture
def opened(qtbot, tmp_path):
    tab = ConfigTab()
    qtbot.addWidget(tab)

    def open_tab(text=LLAMA, *, model=False):
        tab.open(folder_with(tmp_path, text, model=model))
        with qtbot.waitActive(tab):
            tab.show()
            tab.activateWindow()
        return tab

    yield open_tab
    tab.shutdown()


def click(qtbot, button):
    qtbot.mouseClick(button, Qt.MouseButton.LeftButton)


def save(qtbot, tab):
    """Returns the diff that was shown."""
    click(qtbot, tab.save_button)
    dialog = tab.findChildren(SaveDialog)[-1]
    diff = dialog.view.toPlainText()
    with qtbot.waitSignal(tab.saved):
        click(qtbot, dialog.action)
    return diff


def answer(choice):
    """Click a button of the next message box."""

    def press():
        buttons = getattr(QApplication.activeModalWidget(), "buttons", list)()
        if matching := [each for each in buttons if choice in each.text()]:
            matching[0].click()
        else:
            QTimer.singleShot(10, press)

    QTimer.singleShot(0, press)


def choose(tab, section):
    sections = tab.options.section_list
    sections.setCurrentItem(sections.findItems(section, Qt.MatchFlag.MatchExactly)[0])


@pytest.fixture
def user(qtbot):
    user = User(qtbot)
    yield user
    user.view.shutdown()
    user.window.close()
    user.window.deleteLater()


def test_options_edited_in_the_real_window_reach_the_real_runtime(qtbot, user, tmp_path):
    user.drop(folder_with(tmp_path, model=True))
    tab = user.window.findChild(ConfigTab)
    assert tab.isVisible()
    original = generate(tmp_path)
    add_option(qtbot, tab.options.session_table, "intra_op_num_threads", "1")
    add_option(qtbot, tab.options.run_table, SHRINK, "cpu:0")
    choose(tab, "search")
    add_option(qtbot, tab.options.search_table, "max_length", "10")
    assert tab.is_modified() and '"max_length": 10' in tab.json.editor.toPlainText()
    assert '+                "intra_op_num_threads": 1,' in save(qtbot, tab)
    assert not tab.is_modified() and not tab.save_button.isEnabled()
    assert len(original) > 10 and generate(tmp_path) == original[:10]


def test_a_refused_value_is_explained_and_not_kept(qtbot, opened):
    tab = opened()
    add_option(qtbot, tab.options.session_table, "intra_op_num_threads", "many")
    assert "whole number" in tab.notice.text() and not tab.is_modified()
    assert list(tab.options.session_table.values()) == ["log_id"]


def test_editing_an_heir_says_that_its_options_were_copied(qtbot, opened):
    tab = opened(MULTIMODAL)
    choose(tab, "embedding")
    assert tab.options.cards[0].table.rows.topLevelItem(0).text(2) == "decoder"
    add_option(qtbot, tab.options.cards[0].table, "device_id", "1")
    assert "copied" in tab.notice.text() and len(tab.options.cards[0].table.values()) == 8
    click(qtbot, tab.options.inherit_button)
    assert not tab.is_modified()


def test_providers_are_added_ordered_and_copied(qtbot, opened, tmp_path):
    tab = opened(MULTIMODAL)
    adder = tab.options.provider_adder
    turn = QPoint(), QPoint(), QPoint(), QPoint(0, -120), Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(adder, QWheelEvent(*turn, Qt.ScrollPhase.NoScrollPhase, False))
    QApplication.processEvents()
    assert not tab.is_modified()
    adder.setEditText("QNN")
    qtbot.keyClick(adder, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: len(tab.options.cards) == 2)
    click(qtbot, tab.options.cards[1].earlier)
    click(qtbot, tab.options.copy_button)
    dialog = tab.findChild(CopyDialog)
    dialog.items[0].setCheckState(Qt.CheckState.Checked)
    click(qtbot, dialog.action)
    click(qtbot, tab.options.cards[1].remover)
    save(qtbot, tab)
    sections = GenAIConfig(tmp_path).show()["sections"]
    names = {name: [next(iter(each)) for each in section["providers"]] for name, section in sections.items()}
    assert names == {"decoder": ["QNN"], "vision": ["QNN", "cuda"], "speech": [], "embedding": ["QNN"]}


def test_typed_json_shares_the_history_and_keeps_line_ends(qtbot, opened, tmp_path):
    text = LLAMA.replace("\n", "\r\n")
    tab = opened(text)
    tab.show_page(tab.json)
    editor = tab.json.editor
    editor.setFocus()
    editor.find("onnxruntime-genai")
    qtbot.keyClicks(editor, "typed")
    qtbot.waitUntil(lambda: tab.options.session_table.values() == {"log_id": "typed"})
    qtbot.keyClick(editor, Qt.Key.Key_Z, CTRL)
    assert editor.toPlainText() == LLAMA and not tab.is_modified()
    qtbot.keyClick(editor, Qt.Key.Key_Y, CTRL)
    qtbot.keyClick(editor, Qt.Key.Key_S, CTRL)
    with qtbot.waitSignal(tab.saved):
        click(qtbot, tab.findChild(SaveDialog).action)
    assert (tmp_path / NAME).read_bytes().decode() == text.replace("onnxruntime-genai", "typed")


def test_a_broken_file_opens_at_its_fault_and_can_be_repaired(qtbot, opened, tmp_path):
    tab = opened(LLAMA.replace('"top_p": 1.0', '"top_p": 1.0,'))
    assert "trailing comma" in tab.notice.text() and not tab.save_button.isEnabled()
    assert tab.json.isVisible() and tab.json.editor.textCursor().blockNumber() == 46
    qtbot.keyClick(tab.json.editor, Qt.Key.Key_End)
    qtbot.keyClick(tab.json.editor, Qt.Key.Key_Backspace)
    qtbot.waitUntil(tab.save_button.isEnabled)
    save(qtbot, tab)
    assert (tmp_path / NAME).read_bytes().decode() == LLAMA


def test_a_file_that_is_not_utf8_is_explained_and_read_again_once_it_is(opened, tmp_path):
    tab = opened(LLAMA.encode("utf-16"))
    assert tab.checks.isVisible() and "UTF-16" in tab.checks.findings[0].message and tab.confirm_close()
    tab.hide()
    folder_with(tmp_path)
    tab.show()
    assert tab.options.isEnabled() and tab.json.editor.toPlainText() == LLAMA


def test_a_bom_is_announced_and_saved_away(qtbot, opened, tmp_path):
    tab = opened("\ufeff" + LLAMA)
    assert "will refuse" in tab.notice.text() and not tab.is_modified()
    assert "-<byte order mark>{" in save(qtbot, tab)
    assert (tmp_path / NAME).read_bytes().decode() == LLAMA


def test_findings_are_fixed_one_by_one_or_all_at_once(qtbot, opened, tmp_path):
    tab = opened(MULTIMODAL)
    tab.show_page(tab.checks)
    qtbot.waitUntil(lambda: len(tab.checks.fix_buttons) == 4, **WAIT)
    click(qtbot, tab.checks.fix_buttons[0])
    assert not tab.checks.fix_buttons[1].isEnabled()
    qtbot.waitUntil(lambda: len(tab.checks.fix_buttons) == 3, **WAIT)
    click(qtbot, tab.checks.fix_all_button)
    qtbot.waitUntil(lambda: not tab.checks.fix_buttons, **WAIT)
    save(qtbot, tab)
    with Worker() as worker:
        assert worker.call(FindRefusal((tmp_path / NAME).read_bytes().decode())) is None


@pytest.mark.parametrize(("choice", "closes", "saves"), [("Save", 1, 1), ("Discard", 1, 0), ("Cancel", 0, 0)])
def test_closing_asks_about_edits(qtbot, opened, tmp_path, choice, closes, saves):
    tab = opened()
    tab.memory.preset_button.click()
    answer(choice)
    assert tab.confirm_close() == closes
    assert (SHRINK in (tmp_path / NAME).read_text()) == saves


@pytest.mark.parametrize(("choice", "survivor"), [("Overwrite", SHRINK), ("Reload", "theirs")])
def test_a_change_on_disk_is_put_to_the_user(qtbot, opened, tmp_path, choice, survivor):
    tab = opened()
    tab.memory.preset_button.click()
    folder_with(tmp_path, changed(session__log_id="theirs"))
    click(qtbot, tab.save_button)
    click(qtbot, tab.findChild(SaveDialog).action)
    answer(choice)
    qtbot.waitUntil(lambda: not tab.is_modified())
    assert survivor in (tmp_path / NAME).read_text() and survivor in tab.json.editor.toPlainText()


def test_measuring_fills_the_table_and_the_chart(qtbot, opened):
    tab = opened(model=True)
    tab.show_page(tab.memory)
    click(qtbot, tab.memory.measure_button)
    qtbot.waitUntil(tab.memory.table.isVisible, **WAIT)
    assert tab.memory.table.topLevelItem(1).text(3).endswith("MiB") and "two runs" in tab.memory.status.text()
    bars = tab.memory.chart.accessibleDescription().split("; ")
    assert tab.memory.chart.isVisible() and len(bars) == 6
    assert bars[-1] == f"After run 2, with the preset: {tab.memory.table.topLevelItem(1).text(3)}"


def test_declining_native_code_measures_nothing(qtbot, opened):
    tab = opened(changed(session__custom_ops_library="absent.so"), model=True)
    answer("Cancel")
    tab.memory.measure_button.click()
    assert (tab.memory.measure_button.text(), tab.memory.status.text()) == ("Measure", "")


def test_shutting_down_ends_the_workers(qtbot, opened):
    others = set(psutil.Process().children())
    tab = opened(model=True)
    tab.memory.measure_button.click()
    qtbot.waitUntil(lambda: bool(set(psutil.Process().children()) - others), **WAIT)
    tab.shutdown()
    qtbot.waitUntil(lambda: not set(psutil.Process().children()) - others, **WAIT)
    assert tab.memory.status.text() == ""


def test_it_fits_a_small_window(opened):
    size = opened(MULTIMODAL).minimumSizeHint()
    assert size.width() < 520 and size.height() < 300


def test_delete_removes_an_option_only_from_the_table_that_has_the_focus(qtbot, opened):
    tab = opened(MULTIMODAL)
    options = tab.options
    options.session_table.select("log_id")
    options.run_table.select("enable_memory_arena_shrinkage")
    options.run_table.rows.setFocus()
    qtbot.keyClick(options.run_table.rows, Qt.Key.Key_Delete)
    assert not options.run_table.values()

    options.cards[0].remover.click()
    options.section_list.setFocus()
    qtbot.keyClick(options.section_list, Qt.Key.Key_Delete)
    assert "log_id" in options.session_table.values()
