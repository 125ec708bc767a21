"""From a fallback to its cure."""

import pytest
from PySide6.QtCore import Qt

from tests.support import write_model
from workbench.records.report.page import render_page
from workbench.ui import tabs
from workbench.ui.graph.stage import Stage

# The length of `ramp` comes from the data, which strands all that follows. Det is a second, smaller cause.
TWO_CAUSES = """g (float[1, 4, 4] x) => (float[1] d, float[?] y) <float zero = {0}, float one = {1}> {
    a = Relu(x)
    d = Det(a)
    length = ReduceMax<keepdims = 0>(a)
    ramp = Range(zero, length, one)
    b = Sigmoid(ramp)
    c = Tanh(b)
    y = Sigmoid(c)
}"""


@pytest.fixture(autouse=True)
def list_alone(monkeypatch):
    """tests/graph covers the drawing, which would cost a Chromium here."""
    monkeypatch.setattr(Stage, "start", lambda _: None)


def choose_first_cause(user):
    user.view.tabs.setCurrentIndex(tabs.GRAPH)
    panel = user.view.tabs.graph.panel
    place = panel.tree.visualItemRect(panel.tree.topLevelItem(0)).center()
    user.qtbot.mouseClick(panel.tree.viewport(), Qt.MouseButton.LeftButton, pos=place)
    return panel


def test_stranded_operators_read_as_one_cause_whose_button_starts_the_cure(user, tmp_path):
    user.drop(write_model(tmp_path / "m.onnx", TWO_CAUSES))
    user.window.workspace.change(verify="none")
    page = render_page(user.compile())
    assert (page.count(" on the CPU</h3>"), page.count("The shape depends on the data")) == (2, 1)
    assert page.index("2 Sigmoid, 1 Range, 1 Tanh") < page.index("1 Det")

    panel = choose_first_cause(user)
    rows = [panel.tree.topLevelItem(row).text(0).splitlines() for row in range(panel.tree.topLevelItemCount())]
    assert [title for title, _ in rows] == ["4 nodes: Sigmoid, Range, Tanh", "1 node: Det"]
    user.will_type("16")
    user.click(panel.remedy)
    assert [fallback.op for fallback in user.finish().placement.fallbacks] == ["Det"]
    workspace = user.window.workspace
    assert [step.spec for step in workspace.current.request.edits.steps] == [
        "pin:on=length,length=true_length,value=16"
    ]
    assert len(workspace.state.results_of(workspace.current)) == 2


def test_a_remedy_on_the_result_page_changes_the_setting_and_compiles_again(user, tmp_path):
    text = """<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>
    g (float[1, 8] x) => (float[1, 8] y) { a = Relu(x) y = com.microsoft.FastGelu(a) }"""
    user.drop(write_model(tmp_path / "m.onnx", text))
    user.window.workspace.change(verify="none", fit=False)
    user.compile()
    page = user.view.tabs.result
    assert "--" not in user.texts(page)
    user.press(page, "Turn fitting on")
    assert user.finish().placement.cpu_nodes == 0
    assert user.window.workspace.current.request.compiler.fit
