"""The sections of a config, and the options in effect for the chosen one."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QListWidget, QScrollArea, QVBoxLayout, QWidget

from workbench.genai.config import edits
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import DECODER, Section, find_sections
from workbench.genai.config.values import PROVIDER, PROVIDER_NAMES, RUN, SEARCH, SESSION, as_text, known_options
from workbench.targets.catalogue import provider_id
from workbench.ui.config.dialogs import CopyDialog
from workbench.ui.option_table import OptionTable, completing_box
from workbench.ui.widgets import button, label, tooltip


class _ProviderCard(QFrame):
    def __init__(self, position: int, move: Callable[[int], None], remove: Callable[[], None]) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.provider = ""
        self.title = label(role="heading")
        self.table = OptionTable(f"Options of provider {position}")
        self.earlier = button("Up", lambda: move(-1))
        self.later = button("Down", lambda: move(1))
        self.remover = button("Remove provider", remove)
        bar = QHBoxLayout()
        bar.addWidget(self.title, 1)
        for each in (self.earlier, self.later, self.remover):
            each.setAccessibleName(f"{each.text()}: provider {position}")
            bar.addWidget(each)
        layout = QVBoxLayout(self)
        layout.addLayout(bar)
        layout.addWidget(self.table)


class OptionsPage(QWidget):
    """`requested` carries an edit, as a function from one ConfigText to the next."""

    requested = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._source: ConfigText | None = None
        self._sections: dict[str, Section] = {}
        self._name = DECODER
        self.cards: list[_ProviderCard] = []

        self.section_list = QListWidget()
        self.section_list.setAccessibleName("Sections")
        self.section_list.setFixedWidth(150)
        self.section_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.section_list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.about = label(role="muted", wrap=True)
        self.inherit_button = button("Inherit", lambda: self._request(edits.inherit_again))
        self.inherit_button.setToolTip(tooltip("Drop this section's session options and providers, for the decoder's"))
        self.copy_button = button("Copy to…", self._copy)
        self.provider_adder = completing_box("Add a provider")
        self.session_table = self._table("Session options", SESSION)
        self.run_table = self._table("Run options", RUN)
        self.search_table = self._table("Search options", "-")
        self._providers_heading = label(role="heading")
        self._run_heading = label("Run options", "heading")
        self._card_list = QVBoxLayout()
        self._part = QWidget()
        self._lay_out()

        self.section_list.currentTextChanged.connect(self._choose)
        self.provider_adder.activated.connect(self._add_provider, Qt.ConnectionType.QueuedConnection)
        if line := self.provider_adder.lineEdit():
            line.returnPressed.connect(self._add_provider, Qt.ConnectionType.QueuedConnection)

    def show_source(self, source: ConfigText) -> None:
        self._source, self._sections = source, find_sections(source)
        names = [*self._sections, SEARCH]
        self._name = self._name if self._name in names else names[0]
        with QSignalBlocker(self.section_list):
            if names != [self.section_list.item(row).text() for row in range(self.section_list.count())]:
                self.section_list.clear()
                self.section_list.addItems(names)
                for row, name in enumerate(names):
                    self.section_list.item(row).setToolTip(tooltip(name))
            self.section_list.setCurrentRow(names.index(self._name))
        self._part.setVisible(self._name != SEARCH)
        self.search_table.setVisible(self._name == SEARCH)
        if self._name == SEARCH:
            values = {node.key: source.spelling(node) for node in source.members((SEARCH,))}
            self.search_table.show_options(values, known_options(SEARCH))
        else:
            self._show_section(self._sections[self._name])

    def commit(self) -> None:
        for table in self.findChildren(OptionTable):
            table.commit()

    def _lay_out(self) -> None:
        top = QHBoxLayout()
        top.addWidget(self.about, 1)
        top.addWidget(self.inherit_button)
        top.addWidget(self.copy_button)
        part = QVBoxLayout(self._part)
        part.setContentsMargins(0, 0, 0, 0)
        part.addLayout(top)
        part.addWidget(label("Session options", "heading"))
        part.addWidget(self.session_table)
        part.addSpacing(6)
        part.addWidget(self._providers_heading)
        part.addLayout(self._card_list)
        part.addWidget(self.provider_adder)
        part.addSpacing(6)
        part.addWidget(self._run_heading)
        part.addWidget(self.run_table)
        content = QWidget()
        column = QVBoxLayout(content)
        column.setContentsMargins(4, 0, 8, 0)
        column.addWidget(self._part)
        column.addWidget(self.search_table)
        column.addStretch(1)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setWidget(content)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.section_list)
        layout.addWidget(scroll, 1)

    def _show_section(self, section: Section) -> None:
        about = [section.filename] if section.filename else []
        if section.inherits_from:
            about.append(f"Inherits session options and providers from {section.inherits_from}.")
        self.about.setText("\n".join(about))
        self.inherit_button.setVisible(section.can_inherit and not section.inherits_from)
        self.copy_button.setVisible(len(self._sections) > 1)
        self._providers_heading.setText("Providers, in order" if section.providers else "Providers: none, so the CPU")
        self._show_group(self.session_table, section, SESSION)
        self._show_group(self.run_table, section, RUN)
        self._run_heading.setVisible(section.takes_run_options)
        self.run_table.setVisible(section.takes_run_options)
        providers = list(section.providers)
        # Cards are reused, because one of them may be in the middle of the edit that led here.
        while len(self.cards) < len(providers):
            self._add_card(len(self.cards))
        for card in self.cards[len(providers) :]:
            card.hide()
        for index, (provider, card) in enumerate(zip(providers, self.cards, strict=False)):
            card.provider = provider
            card.title.setText(f"{index + 1}. {provider}")
            for mover, is_possible in ((card.earlier, index > 0), (card.later, index < len(providers) - 1)):
                mover.setVisible(len(providers) > 1)
                mover.setEnabled(is_possible)
            card.table.setVisible(provider_id(provider) != "cpu" or bool(section.providers[provider]))
            self._show_group(card.table, section, PROVIDER + provider)
            card.show()
        self.provider_adder.clear()
        self.provider_adder.addItems([name for name in PROVIDER_NAMES if section.provider(name) is None])
        self.provider_adder.setCurrentIndex(-1)

    def _show_group(self, table: OptionTable, section: Section, group: str) -> None:
        values = {key: as_text(value) for key, value in section.options(group).items()}
        origins = {key: section.origin(group, key) for key in values}
        inherited = {key: origin for key, origin in origins.items() if origin != section.name}
        table.show_options(values, known_options(group), inherited)

    def _table(self, name: str, group: str) -> OptionTable:
        table = OptionTable(name)
        table.edited.connect(partial(self._edit, group))
        return table

    def _add_card(self, index: int) -> None:
        card = _ProviderCard(index + 1, partial(self._move_provider, index), partial(self._move_provider, index, None))
        card.table.edited.connect(lambda key, text: self._edit(PROVIDER + card.provider, key, text))
        self.cards.append(card)
        self._card_list.addWidget(card)
        stops = [card.earlier, card.later, card.remover, card.table.rows, card.table.adder, card.table.remover]
        above = self.cards[index - 1].table if index else self.session_table
        for earlier, later in pairwise([above.remover, *stops]):
            self.setTabOrder(earlier, later)

    def _choose(self, name: str) -> None:
        self.commit()
        self._name = name
        if self._source:
            self.show_source(self._source)

    def _request(self, edit: Callable[..., ConfigText], *arguments: object) -> None:
        self.requested.emit(lambda source: edit(source, self._name, *arguments))

    def _edit(self, group: str, key: str, text: str | None) -> None:
        if text is None:
            self._request(edits.unset_option, group, key)
        else:
            self._request(edits.set_option, group, key, text)

    def _add_provider(self) -> None:
        name = self.provider_adder.currentText().strip()
        if name and self._name in self._sections:
            self._request(edits.set_providers, [*self._sections[self._name].providers, name])

    def _move_provider(self, index: int, step: int | None) -> None:
        """A step of None moves it out of the list."""
        providers = list(self._sections[self._name].providers)
        moved = providers.pop(index)
        if step is not None:
            providers.insert(index + step, moved)
        self._request(edits.set_providers, providers)

    def _copy(self) -> None:
        dialog = CopyDialog(self, self._name, [name for name in self._sections if name != self._name])
        dialog.accepted.connect(lambda: self._request(edits.copy_options, dialog.targets(), dialog.groups()))
        dialog.open()
