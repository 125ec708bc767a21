import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QPushButton

from tests.graph.steps.models import model_at
from tests.sentence_models import FIRST_TOKEN, NORMALIZE, write_embedder
from workbench.base.errors import WorkbenchError
from workbench.graph.steps.catalogue import KINDS
from workbench.graph.steps.parameters import parameters_of
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.jobs.describe import describe
from workbench.plans.sources import source_of
from workbench.ui.edit.tab import EditTab

Key, CTRL = Qt.Key, Qt.KeyboardModifier.ControlModifier
GRAPH = "g (float[n, 8] x) => (float[n, 8] y, float[n, 8] z) { h = Relu(x)  y = Neg(h)  z = Abs(x) }"


class User:
    """Works the tab with mouse and keys, and answers it as the window does."""

    def __init__(self, tab, path):
        self.tab, self.source = tab, source_of(path)
        tab.steps_changed.connect(self.show)
        self.show(())

    def show(self, steps):
        self.steps = steps
        try:
            self.tab.show_steps(steps, describe(self.source, Edits(steps=steps)), None)
        except WorkbenchError as error:
            self.tab.show_steps(steps, None, error)

    @property
    def specs(self):
        return [step.spec for step in self.steps]

    @property
    def outputs(self):
        group = self.tab.signature.topLevelItem(1)
        return {group.child(row).text(0): group.child(row).text(2) for row in range(group.childCount())}

    def button(self, text):
        return next(each for each in self.tab.findChildren(QPushButton) if each.text() == text)

    def click(self, text):
        QApplication.processEvents()
        QTest.mouseClick(self.button(text), Qt.MouseButton.LeftButton)

    def add(self, *names, before=False):
        menu = self.button("Add step").menu().actions()[0 if before else 1].menu()
        for name in names:
            next(action for action in menu.actions() if action.text() == name).trigger()
        QApplication.processEvents()

    def field(self, key):
        return next(each for each in self.tab.form.controls if each.objectName() == key)

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        QTest.keyClick(QApplication.focusWidget(), key, modifier)

    def type(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)


@pytest.fixture
def user(qtbot, tmp_path):
    tab = EditTab()
    qtbot.addWidget(tab)
    with qtbot.waitActive(tab):
        tab.show()
        tab.activateWindow()
    return User(tab, model_at(tmp_path, 17, GRAPH))


def test_the_signature_follows_typing_and_the_field_keeps_its_place(user, qtbot):
    user.add("topk")
    assert user.outputs == {"values": "n × 5", "indices": "n × 5", "z": "n × 8"}
    user.press(Key.Key_Tab)
    with qtbot.waitSignal(user.tab.steps_changed):
        user.type("3")
    assert user.outputs["values"] == "n × 3"
    user.type("0")
    user.show(user.steps)
    user.press(Key.Key_Return)
    assert user.specs == ["topk:k=30"]
    assert "Step 1: topk expects at least 30 scores" in user.tab.problem.text()
    assert "does not fit" in user.tab.list.item(0).text()
    assert not user.button("Save as…").isEnabled()
    user.click("Undo")
    assert (user.specs, user.field("k").text(), user.tab.problem.isVisible()) == (["topk"], "", False)


def test_steps_are_reordered_switched_off_removed_and_restored_from_the_keyboard(user):
    user.add("argmax", "softmax")
    assert "Step 2" in user.tab.problem.text()
    user.press(Key.Key_Up, CTRL)
    assert (user.specs, user.outputs["y"]) == (["softmax", "argmax"], "n")
    user.press(Key.Key_Down)
    user.press(Key.Key_Space)
    assert (user.steps[1].enabled, user.outputs["y"]) == (False, "n × 8")
    user.press(Key.Key_Delete)
    assert user.specs == ["softmax"]
    for _ in range(3):
        user.press(Key.Key_Z, CTRL)
    assert user.steps == (Step("post", "argmax"), Step("post", "softmax"))
    user.press(Key.Key_Y, CTRL)
    assert user.specs == ["softmax", "argmax"]
    user.add("sigmoid")
    assert not user.button("Redo").isEnabled()


def test_a_click_on_another_row_keeps_what_was_typed_with_its_own_step(user):
    user.add("softmax", "topk")
    user.field("k").setFocus()
    user.type("2")
    rows = user.tab.list
    QTest.mouseClick(rows.viewport(), Qt.MouseButton.LeftButton, pos=rows.visualItemRect(rows.item(0)).center())
    assert (user.specs, rows.currentRow()) == (["softmax", "topk:k=2"], 0)
    box = QPoint(12, rows.visualItemRect(rows.item(1)).center().y())
    QTest.mouseClick(rows.viewport(), Qt.MouseButton.LeftButton, pos=box)
    assert [step.enabled for step in user.steps] == [True, False]


def test_a_required_value_gets_the_focus_and_names_are_those_before_the_step(user):
    user.add("rename")
    user.type("a, b")
    user.press(Key.Key_Tab)
    names = user.field("on")
    assert [names.itemText(row) for row in range(names.count())] == ["y", "z"]
    user.press(Key.Key_Down)
    user.press(Key.Key_Down)
    assert list(user.outputs) == ["y", "a, b"]
    user.add("cast", before=True)
    user.type("i")
    assert user.steps[1] == Step("pre", "cast:to=int64")


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_tab_reaches_every_parameter_in_order(user, kind):
    user.show((Step(kind.sides[0], kind.name),))
    QApplication.processEvents()
    user.tab.list.setFocus()
    reached = []
    while QApplication.focusWidget() is not user.button("Save recipe…") and len(reached) < 30:
        user.press(Key.Key_Tab)
        reached += [each.accessibleName() for each in user.tab.form.controls if each.hasFocus()]
    assert list(filter(None, reached)) == [parameter.label for parameter in parameters_of(kind)]
    assert user.specs == [kind.name]


def test_a_tensor_from_the_graph_fills_the_form_that_asked_or_gets_a_step(user, qtbot):
    user.add("cut")
    with qtbot.waitSignal(user.tab.pick_tensor_requested):
        user.click("Pick in the graph…")
    user.tab.use_tensor("h")
    assert (user.specs, list(user.outputs)) == (["cut:on=h"], ["h"])
    user.click("Remove")
    user.tab.use_tensor("h")
    user.tab.use_tensor("x")
    assert user.steps == (Step("post", "expose:on=h"), Step("pre", "rename:on=x"))


def test_a_file_is_joined(user, tmp_path, monkeypatch):
    other = tmp_path / "flip.onnxtxt"
    other.write_text("g (float[n, 8] a) => (float[8, n] b) { b = Transpose(a) }")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(other), ""))
    user.add("Join a model…")
    assert (user.tab.list.item(0).text(), user.outputs["b"]) == ("After: flip.onnxtxt", "8 × n")


def test_saving_takes_in_what_was_just_typed(user, qtbot):
    user.add("select")
    user.type("1/2")
    with qtbot.waitSignal(user.tab.save_recipe_requested):
        user.button("Save recipe…").click()
    assert user.specs == ["select:columns=1/2"]
    with qtbot.waitSignal(user.tab.save_as_requested):
        user.click("Save as…")


def test_another_model_gets_neither_the_history_nor_unfinished_typing(user):
    user.add("select")
    user.type("1")
    user.tab.reset_history()
    user.show((Step("post", "<b>odd:,,"),))
    QApplication.processEvents()
    assert (user.specs, user.button("Undo").isEnabled()) == (["<b>odd:,,"], False)
    user.click("Remove")
    assert user.steps == ()


def test_a_contradicting_step_gets_a_warning_and_the_proposed_steps_replace_it(qtbot, tmp_path):
    qtbot.addWidget(tab := EditTab())
    tab.show()
    user = User(tab, write_embedder(tmp_path, FIRST_TOKEN, NORMALIZE))
    user.show((Step("post", "mean-pool"), Step("post", "cast:to=float16")))
    assert "mean-pool contradicts" in tab.warning.text()
    user.click("Use the proposed steps")
    assert user.specs == ["first-token", "l2-normalize", "rename:to=sentence_embedding", "cast:to=float16"]
    assert not tab.warning.isVisible()
    assert not user.button("Use the proposed steps").isVisible()
