"""The Graph tab: a model's views, coloured by where each node runs, beside the list of fallbacks."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QSplitter, QVBoxLayout, QWidget

from workbench.app.preview.drawings import Drawings
from workbench.app.preview.views import Drawing, DrawnNode, View, placement_of, views_of
from workbench.base.errors import WorkbenchError
from workbench.base.wording import counted
from workbench.records.report.marks import node_cost, node_marks
from workbench.records.report.report import Placement, Report
from workbench.records.request.request import Request
from workbench.targets.registry import target_label
from workbench.ui.background import Background
from workbench.ui.graph.browser import BrowserLink
from workbench.ui.graph.exporting import Exporter
from workbench.ui.graph.fallbacks import FallbackPanel
from workbench.ui.graph.legend import Legend
from workbench.ui.graph.stage import Stage
from workbench.ui.widgets import ElidedLabel, button

if TYPE_CHECKING:
    from workbench.ui.graph.canvas import Canvas

_PICK = "Click a node or an edge. Esc cancels."
_CANNOT_PICK = "Picking needs the built-in viewer. Find the tensor's name in the browser, and type it."


class GraphTab(QWidget):
    remedy_chosen = Signal(object)
    tensor_picked = Signal(str)
    drawn = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._request: Request | None = None
        self._report: Report | None = None
        self._views: list[View] = []
        self._shown: tuple[View, Report | None] | None = None
        self._listed: Report | None = None
        self._selected: str | None = None
        self._note = ""
        self._followed: object = None
        self._drawings = Drawings()
        self._background = Background(self)
        self._browser = BrowserLink(self, self._drawings)
        self._exporter = Exporter(self)

        self.view_box = QComboBox()
        self.view_box.setAccessibleName("View")
        self.view_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.view_box.setMinimumWidth(110)
        self.by_time = QCheckBox("Colour by time")
        self.find_button = button("Find", self._find, icon="find")
        self.export_button = button("Export…", self._export, icon="export")
        self.browser_button = button("Open in browser", self._browser.open)
        self.stage, self.panel, self.legend = Stage(), FallbackPanel(), Legend()
        self.status = ElidedLabel("muted")
        self._cancel_picking = QShortcut(QKeySequence.StandardKey.Cancel, self, lambda: self._set_picking(False))
        self._lay_out()

        self.view_box.activated.connect(self._refresh)
        self.by_time.toggled.connect(self._recolour)
        self.stage.started.connect(self._adopt)
        self.stage.lost.connect(self._forget_drawing)
        self.stage.browser_wanted.connect(self._browser.open)
        self.panel.node_chosen.connect(self._select_in_graph)
        self.panel.remedy_chosen.connect(self.remedy_chosen)
        self._exporter.progressed.connect(self._tell)
        self._set_picking(False)
        self._forget_drawing()

    def show_model(self, request: Request | None, report: Report | None) -> None:
        before, after = (each.source if each else None for each in (self._request, request))
        if after != before:
            self._select_in_graph(None)
            self._set_picking(False)
        self._request, self._report = request, report if request else None
        if self.isVisible() or self._browser.is_open:
            self._refresh()

    def select_node(self, name: str) -> None:
        """`name` is one of the user's own nodes, as in a report."""
        self._select_in_graph(name)
        self.panel.show_node(name)

    def start_picking(self) -> None:
        """Picks from the original, since steps cannot name the tensors that fitting or compiling made."""
        self.view_box.setCurrentIndex(0)
        self._set_picking(True)
        self._refresh()

    def shutdown(self) -> None:
        self._request = self._report = None
        self._background.forget()
        self.stage.shutdown()
        self._drawings.close()
        self._browser.close()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _lay_out(self) -> None:
        tools, footer = QHBoxLayout(), QHBoxLayout()
        tools.addWidget(self.view_box)
        tools.addWidget(self.find_button)
        tools.addWidget(self.by_time)
        tools.addStretch()
        tools.addWidget(self.export_button)
        tools.addWidget(self.browser_button)
        footer.addWidget(self.legend)
        footer.addWidget(self.status, 1)
        splitter = QSplitter(Qt.Orientation.Horizontal, childrenCollapsible=False)
        splitter.addWidget(self.stage)
        splitter.addWidget(self.panel)
        splitter.setStretchFactor(0, 1)
        splitter.setSizes([750, 280])
        self.panel.hide()
        column = QVBoxLayout(self)
        column.addLayout(tools)
        column.addWidget(splitter, 1)
        column.addLayout(footer)

    def _refresh(self) -> None:
        views = views_of(self._request, self._report) if self._request else []
        self._browser.show(self._title(), views, self._report)
        if [view.label for view in views] != [view.label for view in self._views]:
            chosen = self.view_box.currentText()
            self.view_box.clear()
            self.view_box.addItems([view.label for view in views])
            self.view_box.setCurrentText(chosen)
        self._views = views
        self._follow_edits()
        self.browser_button.setEnabled(bool(views))
        self._list_fallbacks()
        self.by_time.setVisible(self._has_profile())
        if not views:
            self._forget_drawing()
            self.stage.say("No model is open.")
        elif self.isVisible():
            self._draw(views[self.view_box.currentIndex()])

    def _follow_edits(self) -> None:
        """Show the graph that an edit has just made. Until the next one, the view is the user's choice."""
        if self._request is None or self._report:
            return
        edits = self._request.edits.in_effect()
        shaping = self._request.source, edits.exclude_kv_cache, edits.steps
        if shaping != self._followed and not self._cancel_picking.isEnabled():
            kind = "edited" if edits.exclude_kv_cache or edits.steps else "original"
            self.view_box.setCurrentIndex(next(at for at, view in enumerate(self._views) if view.kind == kind))
        self._followed = shaping

    def _has_profile(self) -> bool:
        return bool(self._report and self._report.estimate and self._report.estimate.layers)

    def _recolour(self) -> None:
        self._shown = None
        self._refresh()

    def _list_fallbacks(self) -> None:
        if self._report is self._listed:
            return
        report = self._listed = self._report
        placement = placement_of(report)
        marks = node_marks(report) if report else {}
        self.panel.setVisible(placement is not None)
        self.legend.name_device((placement or Placement()).device)
        self.legend.name_marks({mark.kind for mark in marks.values()})
        if report and placement:
            target = report.members[0].target if report.members else report.target  # whose placement this is
            self.panel.show_placement(placement, marks, target_label(target), partial(node_cost, report))
            if self._selected is not None:
                self.panel.show_node(self._selected)

    def _draw(self, view: View) -> None:
        self.stage.start()
        if self.stage.trouble or self._shown == (view, self._report):
            return
        self._shown = view, self._report
        self._set_drawn(False)
        self._tell("Drawing…")
        report, by_time = self._report, self.by_time.isChecked() and self._has_profile()

        def prepare() -> tuple[View, Drawing, list[DrawnNode]]:
            drawing = self._drawings.get(view)
            return view, drawing, drawing.timed(report) if report and by_time else drawing.placed(report)

        self._background.run(prepare, lambda prepared: self._show(*prepared), self._fail)

    def _show(self, view: View, drawing: Drawing, nodes: list[DrawnNode]) -> None:
        if canvas := self.stage.canvas:
            self._note = drawing.note
            self.legend.show_time(any(node.heat is not None for node in nodes))
            self.legend.setVisible(any(node.place for node in nodes))
            self._tell(f"Drawing {counted(len(nodes), 'node')}…")
            self.stage.show_canvas()
            canvas.draw(view.key, drawing.model, nodes)

    def _adopt(self, canvas: "Canvas") -> None:
        canvas.drawn.connect(self._on_drawn)
        canvas.failed.connect(lambda why: self._fail(WorkbenchError(f"The graph cannot be drawn: {why}")))
        canvas.node_clicked.connect(self._on_node)
        canvas.tensor_clicked.connect(self._on_tensor)
        canvas.select(self._selected)
        canvas.set_picking(self._cancel_picking.isEnabled())
        self._shown = None
        self._refresh()

    def _on_drawn(self) -> None:
        if not self._background.busy:
            self._set_drawn(True)
            self._tell(self._note)
            self.drawn.emit()

    def _on_node(self, node: DrawnNode) -> None:
        self._selected = node.origin
        self.panel.show_node(node.origin, node.place)

    def _on_tensor(self, name: str) -> None:
        self._set_picking(False)
        self.tensor_picked.emit(name)

    def _fail(self, error: WorkbenchError) -> None:
        self._forget_drawing()
        self.stage.show_error(error)

    def _forget_drawing(self) -> None:
        self._shown, self._note = None, ""
        self._background.forget()
        self._set_drawn(False)
        self.legend.hide()
        self._tell("")

    def _set_drawn(self, drawn: bool) -> None:
        self.find_button.setEnabled(drawn)
        self.export_button.setEnabled(drawn)

    def _set_picking(self, picking: bool) -> None:
        self._cancel_picking.setEnabled(picking)
        if self.stage.canvas:
            self.stage.canvas.set_picking(picking)
        self._tell(self._note)

    def _select_in_graph(self, name: str | None) -> None:
        self._selected = name
        self._browser.select(name)
        if self.stage.canvas:
            self.stage.canvas.select(name)

    def _tell(self, text: str) -> None:
        if self._cancel_picking.isEnabled():
            text = _CANNOT_PICK if self.stage.trouble else _PICK
        self.status.setText(text)

    def _title(self) -> str:
        return self._request.name if self._request and self._request.name else "model"

    def _find(self) -> None:
        if self.stage.canvas:
            self.stage.canvas.search()

    def _export(self) -> None:
        path = self._exporter.ask(self._title())
        if path and self.stage.canvas:
            self._exporter.export(self.stage.canvas, path)
