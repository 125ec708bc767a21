"""Netron in a web view, driven through resources/viewer/workbench-viewer.js."""

import base64
import logging

import msgspec
import shiboken6
from PySide6.QtCore import QEvent, QObject, Qt, QUrl, Signal, Slot
from PySide6.QtGui import QColor
from PySide6.QtWebChannel import QWebChannel
from PySide6.QtWebEngineCore import QWebEnginePage
from PySide6.QtWebEngineWidgets import QWebEngineView
from PySide6.QtWidgets import QWidget

from workbench.app.preview.site import model_file
from workbench.app.preview.views import DrawnNode
from workbench.ui import theme
from workbench.ui.graph.profile import PAGE, OfflineProfile


class Canvas(QWebEngineView):
    """It can be told what to show at once; the page catches up when it has started."""

    drawn = Signal()
    failed = Signal(str)
    died = Signal()
    node_clicked = Signal(object)
    tensor_clicked = Signal(str)
    exported = Signal(object)
    """The picture's bytes, or Netron's reason why there is none."""

    def __init__(self, parent: QWidget) -> None:
        self.profile = OfflineProfile()
        super().__init__(parent)
        self._ready = False
        self._state: dict[str, str] = {}
        self._nodes: dict[str, DrawnNode] = {}
        self._file = ""
        self.setAccessibleName("Graph")
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        page = _Page(self.profile, self)
        channel, bridge = QWebChannel(page), _Bridge(page)
        channel.registerObject("bridge", bridge)
        bridge.heard.connect(self._hear)
        page.setWebChannel(channel)
        page.renderProcessTerminated.connect(self.died, Qt.ConnectionType.QueuedConnection)
        self.setPage(page)
        self.setAcceptDrops(False)  # so that the window gets dropped files
        self._follow_theme()
        self.load(PAGE)

    def draw(self, key: str, model: bytes, nodes: list[DrawnNode]) -> None:
        """The same key again only changes the colours."""
        self._file = f"{key}.onnx"
        self._nodes = {node.name: node for node in nodes}
        self.profile.models.clear()
        self.profile.models[self._file] = model_file(model)
        self._set("show", self._file, nodes)

    def select(self, origin: str | None) -> None:
        self._set("select", origin)

    def set_picking(self, picking: bool) -> None:
        self._set("pick", picking)

    def search(self) -> None:
        self.setFocus()
        self.page().runJavaScript("viewer.find()")

    def export(self, *, svg: bool) -> None:
        self.page().runJavaScript(f"exportPicture('graph.{'svg' if svg else 'png'}')")

    def dispose(self) -> None:
        """The page must be gone before its profile."""
        for part in (self.page(), self, self.profile):
            shiboken6.delete(part)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._follow_theme()
        super().changeEvent(event)

    def _follow_theme(self) -> None:
        self.page().setBackgroundColor(QColor(theme.colours().surface))
        self._set("setDark", theme.is_dark())

    def _set(self, method: str, *arguments: object) -> None:
        self._state[method] = f"void viewer.{method}(...{msgspec.json.encode(arguments).decode()})"
        if self._ready:
            self.page().runJavaScript(self._state[method])

    def _hear(self, kind: str, text: str) -> None:
        match kind:
            case "ready":
                self._ready = True
                self.page().runJavaScript(";".join(self._state.values()))
            case "drawn" if text == self._file:
                self.drawn.emit()
            case "failed":
                self.failed.emit(text)
            case "node" if text in self._nodes:
                self.node_clicked.emit(self._nodes[text])
            case "tensor":
                self.tensor_clicked.emit(text)
            case "picture":
                self.exported.emit(base64.b64decode(text))
            case "no-picture":
                self.exported.emit(text)


class _Bridge(QObject):
    heard = Signal(str, str)

    @Slot(str, str)
    def tell(self, kind: str, text: str) -> None:
        self.heard.emit(kind, text)


class _Page(QWebEnginePage):
    def acceptNavigationRequest(self, url: QUrl | str, _type: QWebEnginePage.NavigationType, _main: bool) -> bool:
        """Operators' documentation holds links to the web."""
        return url == PAGE

    def javaScriptConsoleMessage(self, _level: object, message: str, line: int, source: str) -> None:
        logging.getLogger(__name__).debug("%s:%d: %s", source, line, message)
