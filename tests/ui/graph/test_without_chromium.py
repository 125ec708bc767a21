import json
import os
import subprocess
import sys
from urllib.parse import urljoin

import pytest
from PySide6.QtGui import QDesktopServices

from tests.app.preview.browsing import TIMEOUT
from tests.app.preview.models import REFUSED
from tests.app.preview.test_server import get
from workbench.records.report.report import Fallback, Placement
from workbench.records.request.remedy import Remedy
from workbench.ui.graph.fallbacks import FallbackPanel
from workbench.ui.graph.tab import GraphTab


@pytest.fixture
def tab(qtbot):
    qtbot.addWidget(tab := GraphTab())
    yield tab
    tab.shutdown()


def test_a_tab_that_is_not_shown_loads_neither_chromium_nor_onnx():
    code = """
import sys
from workbench.records.request.request import Request
from workbench.ui.app import create_application
from workbench.ui.graph.tab import GraphTab
app = create_application()
tab = GraphTab()
tab.show_model(Request.of(source="model.onnx"), None)
app.processEvents()
print([name for name in sys.modules if "WebEngine" in name or name in ("onnx", "numpy", "netron")])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_without_qt_webengine_the_browser_gets_the_preview_and_follows_the_window(tab, mixed_job, qtbot, monkeypatch):
    opened = []
    monkeypatch.delitem(sys.modules, "workbench.ui.graph.canvas", raising=False)
    monkeypatch.setitem(sys.modules, "PySide6.QtWebEngineCore", None)
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()) or True)
    tab.show_model(mixed_job[0], None)
    with qtbot.waitSignal(tab.stage.lost, timeout=TIMEOUT):
        tab.show()
    assert "needs Qt WebEngine" in tab.stage.message.text()
    tab.stage.browser_button.click()

    def served(name):
        return json.loads(get(urljoin(opened[0], name))[1])

    assert len(served("job.json")["views"]) == 2
    tab.show_model(*mixed_job)
    tab.panel.tree.setCurrentItem(tab.panel.tree.topLevelItem(0))
    assert len(served("job.json")["views"]) == 3
    assert served("news.json")["selected"] == REFUSED
    tab.shutdown()
    with pytest.raises(ConnectionError):
        served("job.json")


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root is sure to have no sandbox")
def test_without_a_sandbox_the_app_lives_and_offers_the_browser(tab, mixed_job, qtbot, monkeypatch):
    monkeypatch.delenv("QTWEBENGINE_DISABLE_SANDBOX")
    tab.show_model(*mixed_job)
    with qtbot.waitSignal(tab.stage.lost, timeout=TIMEOUT):
        tab.show()
    assert "sandbox" in tab.stage.message.text()
    assert tab.stage.browser_button.isVisible()


def test_the_trial_succeeds_where_chromium_can_start():
    pytest.importorskip("PySide6.QtWebEngineCore", reason="needs Qt WebEngine", exc_type=ImportError)
    assert subprocess.run([sys.executable, "-m", "workbench.ui.graph.trial"], timeout=120, check=False).returncode == 0


def test_a_remedy_is_one_click(qtbot):
    qtbot.addWidget(panel := FallbackPanel())
    fix = Remedy("Turn fitting on", "Turn it on.", {"fit": True})
    fallbacks = [Fallback("a", "Gelu", "Fitting is off.", "", "fit", fix=fix), Fallback("b", "If", "A branch.", "")]
    panel.show_placement(Placement(fallbacks=fallbacks), {}, "Snapdragon X Elite", lambda _: "")
    panel.show_node("a")
    with qtbot.waitSignal(panel.remedy_chosen) as chosen:
        panel.remedy.click()
    assert chosen.args == [fix]
    panel.show_node("b")
    assert panel.remedy.isHidden()
