import sys

from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices

from workbench import __version__
from workbench.app.licences import installed_components, licence_text
from workbench.ui.about import AboutDialog


def test_requirements_are_listed_with_their_licences_and_test_tools_are_not():
    texts = {component.name: licence_text(component) for component in installed_components()}
    assert next(iter(texts)) == "npu-workbench"
    assert "Lutz Roeder" in texts["netron"]
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in texts["pyside6-essentials"]
    assert "Chromium" in texts["pyside6-webengine"]
    assert "Pallets" in texts["markupsafe"]  # needed only by another requirement
    assert "pytest" not in texts


def test_a_bundle_lists_its_own_folder(tmp_path, monkeypatch):
    (tmp_path / "licences" / "openssl 3.6").mkdir(parents=True)
    (tmp_path / "licences" / "openssl 3.6" / "LICENSE").write_bytes(b"Terms \xa9")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    (component,) = installed_components()
    assert (component.name, component.version) == ("openssl", "3.6")
    assert "Terms" in licence_text(component)


def test_the_dialog_shows_a_licence_and_opens_qualcomms_terms(qtbot, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    dialog = AboutDialog(None)
    qtbot.addWidget(dialog)
    dialog.show()
    qtbot.waitUntil(lambda: dialog.names.count() > 0, timeout=60_000)
    assert dialog.names.currentItem().text() == f"npu-workbench {__version__}"
    assert not dialog.open_document.isVisible()

    dialog.names.setCurrentItem(dialog.names.findItems("onnxruntime-qnn", Qt.MatchFlag.MatchStartsWith)[0])
    assert "MIT License" in dialog.text.toPlainText()
    qtbot.mouseClick(dialog.open_document, Qt.MouseButton.LeftButton)
    assert opened[0].fileName() == "Qualcomm_LICENSE.pdf"
