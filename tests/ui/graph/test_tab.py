"""The Graph tab, in real Qt WebEngine."""

import socket
import xml.etree.ElementTree as ElementTree

import msgspec
import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QFileDialog

from tests.app.preview.browsing import FILLS, NO_MARKUP, SELECTED, TIMEOUT, click, evaluate, wait_for
from tests.app.preview.models import HOSTILE_INPUT, REFUSED
from tests.support import DECODERS, write_model
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.records.report.latency import Estimate, Layer
from workbench.records.request.request import Request
from workbench.ui import theme
from workbench.ui.graph.tab import GraphTab

core = pytest.importorskip("PySide6.QtWebEngineCore", reason="needs Qt WebEngine", exc_type=ImportError)

NPU, CPU = ("rgb({}, {}, {})".format(*QColor(c).getRgb()) for c in (theme.Colours.npu, theme.Colours.cpu))
TWO_YEARS_ON = """
const RealDate = Date, ahead = 2 * 365 * 24 * 3600e3;
window.Date = class extends RealDate {
    constructor(...given) { super(...(given.length ? given : [RealDate.now() + ahead])); }
    static now() { return RealDate.now() + ahead; }
};
window.violations = [];
document.addEventListener("securitypolicyviolation", event => violations.push(event.blockedURI));
"""
BRANCHES = """
g (bool flag, float[2] x) => (float[2] y) {
    [choice] y = If(flag) <
        then_branch = yes () => (float[2] a) { [inner] a = Relu(x) },
        else_branch = no () => (float[2] b) { [other] b = Neg(x) }
    >
}"""


@pytest.fixture(scope="module")
def running(qapp):
    """One Chromium for the module, its clock two years ahead, with a list of the requests that it refused."""
    tab, refused = GraphTab(), []

    def instrument(canvas):
        script = core.QWebEngineScript()
        script.setSourceCode(TWO_YEARS_ON)
        script.setInjectionPoint(core.QWebEngineScript.InjectionPoint.DocumentCreation)
        script.setWorldId(0)
        canvas.page().scripts().insert(script)
        canvas.profile.gate.refused.connect(refused.append)

    tab.stage.started.connect(instrument)
    tab.resize(1100, 700)
    tab.show()
    yield tab, refused
    tab.shutdown()
    tab.close()


@pytest.fixture
def tab(running, mixed_job, qtbot):
    tab, _ = running
    tab.show_model(None, None)
    with qtbot.waitSignal(tab.drawn, timeout=TIMEOUT):
        tab.show_model(*mixed_job)
    return tab


def next_view(qtbot, tab, label):
    with qtbot.waitSignal(tab.drawn, timeout=TIMEOUT):
        qtbot.keyClick(tab.view_box, Qt.Key.Key_Down)
    assert tab.view_box.currentText() == label


def test_the_view_follows_an_edit_and_then_stays_where_it_is_put(tab, qtbot):
    request = Request(source=str(DECODERS / "llama-concat" / "model.onnx"))
    with qtbot.waitSignal(tab.drawn, timeout=TIMEOUT):
        tab.show_model(request, None)
    assert tab.view_box.currentText() == "Original"
    request = request.replace(edits=Edits(exclude_kv_cache=True))
    tab.show_model(request, None)
    assert tab.view_box.currentText() == "Edited"
    qtbot.keyClick(tab.view_box, Qt.Key.Key_Up)
    tab.show_model(request.replace(estimate=True), None)
    assert tab.view_box.currentText() == "Original"


def test_a_cause_is_listed_with_its_whole_reason(tab, qtbot):
    tree = tab.panel.tree
    row = tree.topLevelItem(0)
    room = tree.visualItemRect(row)
    needed = tree.fontMetrics().boundingRect(room, Qt.TextFlag.TextWordWrap, row.text(0))
    assert room.height() >= needed.height() > 2 * tree.fontMetrics().lineSpacing()


def test_it_draws_offline_two_years_on_with_each_node_in_its_colour(tab, running, qtbot):
    canvas = tab.stage.canvas
    fills = evaluate(qtbot, canvas, FILLS)
    assert fills.pop("idle") not in (NPU, CPU)
    assert fills == {"project": NPU, REFUSED: CPU, "gelu": NPU, "last": NPU}
    assert tab.legend.isVisible()
    assert evaluate(qtbot, canvas, "(new Date() - new RealDate()) / 864e5") > 700
    assert evaluate(qtbot, canvas, "document.body.className") == "default"
    assert evaluate(qtbot, canvas, "violations") == running[1] == []


def test_it_is_coloured_by_time_and_a_click_gives_the_time(tab, mixed_job, qtbot):
    request, report = mixed_job
    assert not tab.by_time.isVisible()
    estimate = Estimate(2, 2, 2, layers=(Layer("project", "MatMul", 0.9), Layer("last", "MatMul", 0.01)))
    with qtbot.waitSignal(tab.drawn, timeout=TIMEOUT):
        tab.show_model(request, msgspec.structs.replace(report, estimate=estimate))
    with qtbot.waitSignal(tab.drawn, timeout=TIMEOUT):
        qtbot.keyClick(tab.by_time, Qt.Key.Key_Space)
    fills = evaluate(qtbot, tab.stage.canvas, FILLS)
    lightness = [sum(map(int, fills[name][4:-1].split(","))) for name in ("project", "last", "gelu")]
    assert lightness[0] < lightness[1] < lightness[2]
    click(qtbot, tab.stage.canvas, "node-name-project")
    qtbot.waitUntil(lambda: "Simulated time: 1.80 ms, 90%" in tab.panel.reason.text(), timeout=TIMEOUT)
    tab.by_time.setChecked(False)


def test_the_list_and_the_graph_select_each_other(tab, mixed_job, qtbot):
    canvas, panel, (fallback,) = tab.stage.canvas, tab.panel, mixed_job[1].placement.fallbacks
    row = panel.tree.topLevelItem(0)
    qtbot.mouseClick(panel.tree.viewport(), Qt.MouseButton.LeftButton, pos=panel.tree.visualItemRect(row).center())
    wait_for(qtbot, canvas, SELECTED, [REFUSED])

    click(qtbot, canvas, "node-name-idle")
    qtbot.waitUntil(lambda: panel.name.text() == "idle", timeout=TIMEOUT)
    assert "removed" in panel.reason.text()
    assert not panel.tree.selectedItems()

    click(qtbot, canvas, f"node-name-{REFUSED}")
    qtbot.waitUntil(lambda: panel.name.text() == REFUSED, timeout=TIMEOUT)
    assert [item.text(0) for item in panel.tree.selectedItems()] == [REFUSED]
    assert fallback.reason in panel.reason.text()
    assert panel.advice.text() == fallback.advice
    assert not panel.remedy.isVisible()


def test_names_stay_text_in_the_graph_its_properties_and_the_search(tab, qtbot):
    canvas = tab.stage.canvas
    assert HOSTILE_INPUT in evaluate(qtbot, canvas, "document.querySelector('.graph-input').textContent")
    click(qtbot, canvas, f"node-name-{REFUSED}")
    sidebar = "document.getElementById('sidebar-content').textContent"
    qtbot.waitUntil(lambda: REFUSED in evaluate(qtbot, canvas, sidebar), timeout=TIMEOUT)
    assert evaluate(qtbot, canvas, NO_MARKUP)
    assert tab.panel.name.textFormat() == Qt.TextFormat.PlainText
    assert "<img" not in tab.panel.name.toolTip() + tab.panel.tree.currentItem().toolTip(0)

    tab.find_button.click()
    wait_for(qtbot, canvas, "document.activeElement.tagName", "INPUT")
    qtbot.keyClicks(canvas.focusProxy(), "onerror")
    wait_for(qtbot, canvas, "[...document.querySelectorAll('#sidebar li')].map(li => li.textContent)", [REFUSED])
    assert evaluate(qtbot, canvas, NO_MARKUP)


def test_rewritten_and_compiled_nodes_lead_back_to_the_users(tab, qtbot):
    canvas = tab.stage.canvas
    next_view(qtbot, tab, "Edited")
    parts = {name: fill for name, fill in evaluate(qtbot, canvas, FILLS).items() if name.startswith("gelu/")}
    assert set(parts.values()) == {NPU}
    tab.select_node("gelu")
    wait_for(qtbot, canvas, SELECTED, list(parts))

    tab.select_node(REFUSED)
    next_view(qtbot, tab, "Compiled")
    assert sorted(evaluate(qtbot, canvas, FILLS).values()) == [NPU, NPU, CPU]
    assert evaluate(qtbot, canvas, SELECTED) == [REFUSED]


def test_the_edited_view_follows_the_edits_and_recovers_from_a_bad_one(tab, mixed_job, qtbot):
    request = mixed_job[0]
    next_view(qtbot, tab, "Edited")
    tab.show_model(request.replace(edits=Edits(steps=(Step("post", "nonsense"),))), None)
    qtbot.waitUntil(lambda: "nonsense" in tab.stage.message.text(), timeout=TIMEOUT)
    assert tab.stage.message.isVisible()
    with qtbot.waitSignal(tab.drawn, timeout=TIMEOUT):
        for size in (5, 6, 7):
            tab.show_model(request.replace(edits=Edits({"batch_size": size}, steps=(Step("post", "softmax"),))), None)
    text = evaluate(qtbot, tab.stage.canvas, "document.getElementById('canvas').textContent")
    assert "7×32" in text
    assert "Softmax" in text
    assert not {NPU, CPU} & set(evaluate(qtbot, tab.stage.canvas, FILLS).values())
    assert not tab.panel.isVisible()
    assert not tab.legend.isVisible()


def test_a_node_inside_a_branch_is_found_and_coloured(tab, mixed_job, qtbot, tmp_path):
    placement = msgspec.structs.replace(mixed_job[1].placement, nodes={"inner": "cpu"}, fallbacks=[])
    report = msgspec.structs.replace(mixed_job[1], placement=placement, output=None)
    with qtbot.waitSignal(tab.drawn, timeout=TIMEOUT):
        tab.show_model(Request.of(source=str(write_model(tmp_path / "if.onnx", BRANCHES))), report)
    tab.select_node("inner")
    wait_for(qtbot, tab.stage.canvas, SELECTED, ["inner"])
    assert evaluate(qtbot, tab.stage.canvas, FILLS) == {"inner": CPU}


def test_a_tensor_that_feeds_every_layer_arrives_as_a_short_arrow(tab, qtbot, tmp_path):
    layers = " ".join(f"h{n + 1} = Add(h{n}, mask)" for n in range(100))
    path = write_model(tmp_path / "deep.onnx", f"g (float[2] h0, float[2] mask) => (float[2] h100) {{ {layers} }}")
    with qtbot.waitSignal(tab.drawn, timeout=TIMEOUT):
        tab.show_model(Request.of(source=str(path)), None)
    edges = "[...document.querySelectorAll('[id=edge-mask]')].map(edge => edge.getTotalLength())"
    lengths = evaluate(qtbot, tab.stage.canvas, edges)
    assert len(lengths) == 100
    assert all(0 < length < 30 for length in lengths[20:])
    assert lengths[10] > 300


@pytest.mark.parametrize(("element", "tensor"), [("node-name-gelu", "d"), ("edge-b", "b")])
def test_picking_gives_one_tensor(tab, qtbot, element, tensor):
    tab.start_picking()
    with qtbot.waitSignal(tab.tensor_picked, timeout=TIMEOUT) as picked:
        click(qtbot, tab.stage.canvas, element)
    assert picked.args == [tensor]
    with qtbot.assertNotEmitted(tab.tensor_picked):
        click(qtbot, tab.stage.canvas, "node-name-last")
        qtbot.waitUntil(lambda: tab.panel.name.text() == "last", timeout=TIMEOUT)


def test_exported_pictures_keep_the_colours(tab, qtbot, tmp_path, monkeypatch):
    for name, kind in (("graph", "PNG picture (*.png)"), ("graph.SVG", "PNG picture (*.png)")):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, chosen=(str(tmp_path / name), kind): chosen)
        tab.export_button.click()
        qtbot.waitUntil(lambda: tab.status.text().startswith("Saved"), timeout=TIMEOUT)
    image = QImage(str(tmp_path / "graph.png"))
    middle = {image.pixelColor(image.width() // 2, y).name() for y in range(image.height())}
    assert {theme.Colours.npu, theme.Colours.cpu} <= middle
    picture = ElementTree.parse(tmp_path / "graph.SVG")
    (node,) = (each for each in picture.iter() if each.get("id") == f"node-name-{REFUSED}")
    assert any(CPU in each.get("style", "") for each in node.iter())


def test_it_follows_the_theme_and_zooms_from_the_keyboard(tab, qtbot, qapp):
    canvas, palette, style = tab.stage.canvas, qapp.palette(), qapp.styleSheet()
    try:
        for dark, edge in ((True, "rgb(136, 136, 136)"), (False, "rgb(0, 0, 0)")):
            theme.apply_theme(qapp, dark=dark)
            wait_for(qtbot, canvas, "getComputedStyle(document.querySelector('.edge-path')).stroke", edge)
    finally:
        qapp.setPalette(palette)
        qapp.setStyleSheet(style)
    canvas.setFocus()
    qtbot.keyClick(canvas.focusProxy(), "+")
    wait_for(qtbot, canvas, "viewer.view.target.zoom > 1")
    qtbot.keyClick(canvas.focusProxy(), "0")
    wait_for(qtbot, canvas, "viewer.view.target.zoom", 1)


def test_the_page_cannot_reach_even_a_local_server(tab, qtbot):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        evaluate(qtbot, tab.stage.canvas, f"fetch('{url}').catch(() => location.assign('{url}'))")
        wait_for(qtbot, tab.stage.canvas, "violations.splice(0)", [url])
        assert evaluate(qtbot, tab.stage.canvas, "location.protocol") == "workbench:"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_when_chromium_dies_the_list_stays_and_it_can_start_again(tab, qtbot):
    with qtbot.waitSignal(tab.stage.lost, timeout=TIMEOUT):
        psutil.Process(tab.stage.canvas.page().renderProcessPid()).kill()
    assert tab.stage.browser_button.isVisible()
    assert tab.panel.tree.topLevelItemCount() == 1
    with qtbot.waitSignal(tab.drawn, timeout=TIMEOUT):
        tab.stage.retry_button.click()
    assert evaluate(qtbot, tab.stage.canvas, FILLS)[REFUSED] == CPU
