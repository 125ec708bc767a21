"""The list beside the graph: fallbacks by cause, and what is known of the chosen node."""

from collections import Counter
from collections.abc import Callable, Mapping

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QScrollArea, QTreeWidgetItem, QVBoxLayout, QWidget

from workbench.app.preview.views import legend
from workbench.base.wording import counted
from workbench.records.report.attention import remedy_for
from workbench.records.report.causes import by_cause, operators_of
from workbench.records.report.marks import Mark
from workbench.records.report.report import Fallback, Place, Placement
from workbench.records.report.wording import first_names
from workbench.records.request.remedy import Remedy
from workbench.records.request.wording import naming_controls
from workbench.ui.widgets import button, label, show_text, tooltip
from workbench.ui.wrapping_tree import WrappingTree

_OPERATORS_SHOWN = 3
_HINT = "Choose a node to see where it runs, and why."


class FallbackPanel(QWidget):
    node_chosen = Signal(str)
    remedy_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._placement = Placement()
        self._groups: list[list[str]] = []
        self._fallbacks: dict[str, Fallback] = {}
        self._marks: Mapping[str, Mark] = {}
        self._remedy: Remedy | None = None
        self._cost_of: Callable[[str], str] = lambda _: ""
        self.heading = label(role="heading", wrap=True)
        self.basis = label(role="muted", wrap=True)
        self.tree = WrappingTree(lambda index: not index.parent().isValid(), spacing=10)
        self.tree.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.tree.setAccessibleName("Fallbacks by cause")
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(14)
        self.tree.itemExpanded.connect(self._fill)
        self.tree.currentItemChanged.connect(self._choose)
        self.tree.itemClicked.connect(self._choose)
        self.name = label(role="heading", wrap=True)
        self.reason = label(wrap=True)
        self.advice = label(role="muted", wrap=True)
        self.remedy = button("", self._apply, "primary")

        details = QScrollArea(widgetResizable=True)
        details.setAccessibleName("The chosen node")
        details.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        text = QWidget()
        details.setWidget(text)
        lines = QVBoxLayout(text)
        lines.setContentsMargins(0, 0, 0, 0)
        for line in (self.name, self.reason, self.advice):
            line.setMinimumWidth(1)  # or one long word widens them all
            lines.addWidget(line)
        lines.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(4, 0, 0, 0)
        column.setSpacing(4)
        for widget, stretch in ((self.heading, 0), (self.basis, 0), (self.tree, 3), (details, 2), (self.remedy, 0)):
            column.addWidget(widget, stretch)
        self.setMinimumWidth(170)
        self.setMaximumWidth(420)

    def show_placement(
        self, placement: Placement, marks: Mapping[str, Mark], target: str, cost_of: Callable[[str], str]
    ) -> None:
        self._cost_of = cost_of
        self._placement, groups = placement, by_cause(placement)
        # One of the user's nodes can stand for several on the CPU, as in a package's two graphs.
        self._groups = [list(dict.fromkeys(each.node for each in group)) for group in groups]
        self._fallbacks, self._marks = {each.node: each for group in reversed(groups) for each in group}, marks
        fallbacks = len(placement.fallbacks)
        causes = f", {len(groups):,} causes" if len(groups) > 1 else ""
        self.heading.setText(f"{fallbacks:,} on the CPU{causes}" if fallbacks else "No fallbacks")
        self.basis.setText(f"For {target}")
        with QSignalBlocker(self.tree):
            self.tree.clear()
            for group in groups:
                first, operators = group[0], operators_of(group)
                size = counted(len(group), "node")
                if first.planned:
                    size += " by plan"
                names = first_names(
                    [op for op, _ in Counter(each.op for each in group).most_common()], _OPERATORS_SHOWN
                )
                row = QTreeWidgetItem(self.tree, [f"{size}: {names}\n{first.reason}"])
                row.setToolTip(0, tooltip(f"{first.reason}\n{operators}"))
                row.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            for kind in dict.fromkeys(mark.kind for mark in marks.values()):
                nodes = [node for node, mark in marks.items() if mark.kind == kind]
                self._groups.append(nodes)
                row = QTreeWidgetItem(self.tree, [f"{kind}: {counted(len(nodes), 'node')}"])
                row.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
        self.tree.setVisible(bool(self._groups))
        self._explain("", None)

    def show_node(self, name: str, place: Place | None = None) -> None:
        """`place` is that of the drawn node, which may be one that the user's model lacks."""
        index = next((index for index, group in enumerate(self._groups) if name in group), -1)
        row = self.tree.topLevelItem(index)
        with QSignalBlocker(self.tree):
            if row:
                self._fill(row)
                row.setExpanded(True)
                self.tree.setCurrentItem(row.child(self._groups[index].index(name)) or row)
            else:
                self.tree.selectionModel().clear()
        self._explain(name, place)

    def _fill(self, row: QTreeWidgetItem) -> None:
        """A group can hold thousands of nodes, so its rows are made when it opens."""
        if not row.childCount():
            group = self._groups[self.tree.indexOfTopLevelItem(row)]
            children = [QTreeWidgetItem([node]) for node in group]
            for child in children:
                child.setToolTip(0, tooltip(child.text(0)))
            row.addChildren(children)

    def _choose(self, row: QTreeWidgetItem | None) -> None:
        if row is None:
            return
        parent = row.parent()
        group = self._groups[self.tree.indexOfTopLevelItem(parent or row)]
        node = group[parent.indexOfChild(row) if parent else 0]
        self._explain(node, None)
        self.node_chosen.emit(node)

    def _explain(self, name: str, place: Place | None) -> None:
        fallback, mark = self._fallbacks.get(name), self._marks.get(name)
        place = "cpu" if fallback else place or self._placement.nodes.get(name)
        where = legend(self._placement.device)[place][1] if place else "It was not in this compile."
        show_text(self.name, name)
        self.name.setToolTip(tooltip(name))
        sentences = [where, self._cost_of(name)] if name else []
        advice, self._remedy = "", None
        if fallback:
            sentences.append(fallback.reason)
            self._remedy = remedy_for(fallback)
            advice = self._remedy.advice if self._remedy else naming_controls(fallback.advice)
        if mark:
            sentences.append(mark.text)
        show_text(self.reason, " ".join(filter(None, sentences)))
        show_text(self.advice, advice if name else _HINT)
        self.remedy.setText(self._remedy.label if self._remedy else "")
        self.remedy.setVisible(bool(self.remedy.text()))

    def _apply(self) -> None:
        self.remedy_chosen.emit(self._remedy)
