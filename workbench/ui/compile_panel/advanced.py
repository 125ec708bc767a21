"""The settings that most jobs leave alone. Those that have no effect on the job are hidden."""

from collections.abc import Collection

from PySide6.QtWidgets import QWidget

from workbench.records.request.option import Option
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.unused import makes_package, part_targets
from workbench.targets import catalogue
from workbench.targets.registry import TARGETS
from workbench.ui.compile_panel.form import OptionForm, group_heading
from workbench.ui.option_table import OptionTable

_HEADINGS = {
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
        self._headings: dict[str, QWidget] = {}
        options = [option for option in OPTIONS.values() if option.form in ("advanced", "advanced_if_set")]
        for option in sorted(options, key=lambda each: (each.type is dict, bool(each.group))):
            if option.group and option.group not in self._headings and option.type is not dict:
                self._headings[option.group] = group_heading(_HEADINGS.get(option.group, option.group.capitalize()))
                self.rows.addRow(self._headings[option.group])
            self.add_option(option)

    def show_request(self, request: Request, offered: Collection[Option]) -> None:
        self.show_values(request.get)
        self.show_only(offered)
        groups = {option.group for option in self.options if option in offered}
        for group, heading in self._headings.items():
            self.rows.setRowVisible(heading, group in groups)
        self._show_tables(request)

    def commit(self) -> None:
        for table in self.tables.values():
            table.commit()

    def _show_tables(self, request: Request) -> None:
        parts = part_targets(request).values() if makes_package(request) else ()
        target = max(parts, key=lambda each: each.is_npu, default=TARGETS[request.target])
        self.tables["options"].setEnabled(target.is_npu)
        shown = (target.provider, *map(request.get, self.tables))
        if shown != self._shown_tables:
            self._shown_tables = shown
            known = {
                "options": catalogue.provider_options(target.provider),
                "session_options": catalogue.runtime_session_options(),
            }
            for name, table in self.tables.items():
                table.show_options(request.get(name), known.get(name, {}))

    def _add_rows(self, option: Option) -> None:
        if option.type is not dict:
            super()._add_rows(option)
            return
        self.tables[option.name] = table = OptionTable(option.label)
        table.changed.connect(lambda: self._tell(option.name, table.values()))
        self.rows.addRow(group_heading(option.label))
        self.rows.addRow(table)
