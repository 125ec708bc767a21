"""The settings that most jobs leave alone. Those that have no effect on the job are hidden."""

from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.unused import out_of_scope
from workbench.targets import catalogue
from workbench.targets.registry import TARGETS
from workbench.ui.compile_panel.form import OptionForm
from workbench.ui.option_table import OptionTable
from workbench.ui.widgets import label, named

_HEADINGS = {
    "": "",
    "compiler": "Compiler",
    "package": "Several graphs",
    "quantization": "Quantization",
    "verification": "Verification",
    "shipping": "Hand-off",
    "data": "Reading the samples",
}


class AdvancedForm(OptionForm):
    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[str, OptionTable] = {}
        self._shown_tables: object = None
        self._rows_of: dict[str, list[int]] = {}
        self._headings: dict[str, QWidget] = {}
        self.also_for = named(QPushButton(), "Also compile for")
        self.also_for.setMenu(menu := QMenu(self))
        for target in TARGETS.values():
            action = menu.addAction(target.label)
            action.setCheckable(True)
            action.setData(target.id)
        menu.triggered.connect(
            lambda: self._tell("also_for", [each.data() for each in menu.actions() if each.isChecked()])
        )
        self.rows.addRow("Also for", self.also_for)
        options = [option for option in OPTIONS.values() if option.form == "advanced" or option.scope == "graphs"]
        for option in sorted(options, key=lambda each: (each.type is dict, bool(each.group))):
            if option.group and option.group not in self._headings and option.type is not dict:
                self._headings[option.group] = label(_HEADINGS.get(option.group, option.group.capitalize()), "heading")
                self.rows.addRow(self._headings[option.group])
            first = self.rows.rowCount()
            self._add_table(option.name, option.label) if option.type is dict else self.add_option(option)
            self._rows_of[option.name] = list(range(first, self.rows.rowCount()))

    def show_request(self, request: Request) -> None:
        self.show_values(request.get)
        others = [each for each in request.also_for if each != request.target]
        self.also_for.setText(
            ", ".join(TARGETS[each].label for each in others)
            if len(others) == 1
            else f"{len(others)} more"
            if others
            else "No other target"
        )
        for action in self.also_for.menu().actions():
            action.setChecked(action.data() in others)
            action.setVisible(action.data() != request.target)
        idle = out_of_scope(request)
        listed = [
            name
            for name in self._rows_of
            if OPTIONS[name].scope not in idle or request.get(name) != OPTIONS[name].default
        ]
        listed = [name for name in listed if OPTIONS[name].scope != "graphs" or request.edits.more_sizes]
        listed = [name for name in listed if name != "pinned_repairs" or request.get(name)]
        for name, rows in self._rows_of.items():
            for row in rows:
                self.rows.setRowVisible(row, name in listed)
        for group, heading in self._headings.items():
            self.rows.setRowVisible(heading, any(OPTIONS[name].group == group for name in listed))
        self._show_tables(request)

    def commit(self) -> None:
        for table in self.tables.values():
            table.commit()

    def _show_tables(self, request: Request) -> None:
        target = TARGETS[request.target]
        self.tables["options"].setEnabled(target.is_npu)
        if (shown := (target.provider, *map(request.get, self.tables))) != self._shown_tables:
            self._shown_tables = shown
            known = {
                "options": catalogue.provider_options(target.provider),
                "session_options": catalogue.runtime_session_options(),
            }
            for name, table in self.tables.items():
                table.show_options(request.get(name), known.get(name, {}))

    def _add_table(self, name: str, title: str) -> None:
        self.tables[name] = table = OptionTable(title)
        table.changed.connect(lambda: self._tell(name, table.values()))
        self.rows.addRow(label(title, "heading"))
        self.rows.addRow(table)
