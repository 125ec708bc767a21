import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLineEdit

from workbench.targets import catalogue
from workbench.ui.option_table import OptionTable


def open_editor(qtbot, table):
    def editors():
        found = [*table.rows.findChildren(QComboBox), *table.rows.findChildren(QLineEdit)]
        return [each for each in found if each.isVisible()]

    qtbot.waitUntil(lambda: bool(editors()))
    return editors()[0]


def add_option(qtbot, table, key, value):
    """Type a key and its value, as a user does."""
    table.adder.setEditText(key)
    qtbot.keyClick(table.adder, Qt.Key.Key_Return)
    editor = open_editor(qtbot, table)
    if isinstance(editor, QComboBox) and not editor.isEditable():
        editor.setCurrentText(value)
    else:
        qtbot.keyClick(editor, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        qtbot.keyClicks(editor, value)
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: table.rows.state() != table.rows.State.EditingState)


@pytest.fixture
def table(qtbot):
    table = OptionTable("Provider options")
    qtbot.addWidget(table)
    table.resize(270, 200)
    table.show()
    with qtbot.assertNotEmitted(table.changed):
        table.show_options({"vtcm_mb": "8"}, catalogue.provider_options("qnn"))
    return table


@pytest.mark.parametrize(
    ("key", "value"),
    [("my_key", "<b>x"), ("htp_performance_mode", "burst"), ("soc_model", "6"), ("vtcm_mb", "4"), ("device_id", "0")],
)
def test_known_and_free_options_can_be_typed(qtbot, table, key, value):
    changes = []
    table.changed.connect(lambda: changes.append(table.values()))
    add_option(qtbot, table, key, value)
    assert changes == [{"vtcm_mb": "8", key: value}]
    assert table.rows.topLevelItemCount() == len(changes[0])


def test_escape_drops_a_new_option(qtbot, table):
    table.adder.setEditText("device_id")
    qtbot.keyClick(table.adder, Qt.Key.Key_Return)
    qtbot.keyClick(open_editor(qtbot, table), Qt.Key.Key_Escape)
    assert (table.values(), table.rows.topLevelItemCount()) == ({"vtcm_mb": "8"}, 1)


def test_a_selected_option_is_described_and_can_be_removed(qtbot, table):
    table.select("vtcm_mb")
    assert "fast memory" in table.help.text() and "Default: 0." in table.help.text()
    with qtbot.waitSignal(table.changed):
        qtbot.mouseClick(table.remover, Qt.MouseButton.LeftButton)
    assert table.values() == {}


def test_a_wrong_value_is_pointed_out(qtbot, table):
    add_option(qtbot, table, "vtcm_mb", "much")
    assert "must be a whole number" in table.help.text()


def test_it_fits_a_narrow_panel(table):
    assert table.minimumSizeHint().width() <= 270


def test_commit_takes_a_value_that_is_still_being_typed(qtbot, table):
    table.adder.setEditText("note")
    qtbot.keyClick(table.adder, Qt.Key.Key_Return)
    qtbot.keyClicks(open_editor(qtbot, table), "half")
    table.commit()
    assert table.values()["note"] == "half"


def test_a_row_is_as_high_as_the_field_that_edits_it(qtbot, table):
    table.adder.setEditText("my_key")
    qtbot.keyClick(table.adder, Qt.Key.Key_Return)
    editor = open_editor(qtbot, table)
    assert editor.height() >= editor.minimumSizeHint().height()
