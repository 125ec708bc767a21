"""The menu bar, which also gives every main action its shortcut."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

if TYPE_CHECKING:
    from workbench.ui.window import MainWindow


def add_menus(window: "MainWindow") -> None:
    need_a_model = []

    def add(menu: QMenu, text: str, act: Callable[[], object], *keys: str) -> QAction:
        action = menu.addAction(text)
        action.setShortcuts([QKeySequence(each) for each in keys])
        action.triggered.connect(lambda: act())
        return action

    def show_tab(number: int) -> None:
        from workbench.ui.tabs import OVERVIEW

        window.view().tabs.show_tab(OVERVIEW + number - 1)

    def show_cache() -> None:
        from workbench.ui.cache_dialog import CacheDialog

        dialog = CacheDialog(window)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.open()

    file = window.menuBar().addMenu("&File")
    add(file, "&Open…", window.browse_files, "Ctrl+O")
    add(file, "Open a &folder…", window.browse_folder, "Ctrl+Shift+O")
    add(file, "Open from &Hugging Face…", window.open_from_hub, "Ctrl+H")
    recent = file.addMenu("Open &recent")
    add(file, "Try a sa&mple", window.open_sample)
    add(file, "&New model from text…", window.new_text_model, "Ctrl+N")
    file.addSeparator()
    need_a_model += [
        add(file, "&Compile", lambda: window.view().compile_current(), "Ctrl+Return", "Ctrl+Enter"),
        add(file, "Compile a&ll", lambda: window.view().compile_all(), "Ctrl+Shift+Return", "Ctrl+Shift+Enter"),
        add(file, "Save the edited model &as…", lambda: window.view().saver.save_model(), "Ctrl+Shift+S"),
        add(file, "Save the job as a reci&pe…", lambda: window.view().saver.save_recipe()),
        add(file, "Clos&e the model", lambda: window.view().close_current(), "Ctrl+W"),
    ]
    file.addSeparator()
    add(file, "Cache…", show_cache)
    add(file, "&Quit", window.close, "Ctrl+Q")

    view = window.menuBar().addMenu("&View")
    for number, text in enumerate(("&Overview or result", "&Graph", "&Edit", "GenAI &config", "T&ry it"), 1):
        need_a_model.append(add(view, text, functools.partial(show_tab, number), f"Ctrl+{number}"))
    view.addSeparator()
    add(view, "&Targets…", window.show_targets, "Ctrl+T")
    add(window.menuBar().addMenu("&Help"), "&About NPU Workbench", window.show_about)

    def list_recent() -> None:
        recent.clear()
        for path in window.preferences.settings.recent:
            add(recent, path.replace("&", "&&"), functools.partial(window.workspace.open, [path]))
        recent.setEnabled(not recent.isEmpty())

    def enable() -> None:
        model = window.workspace.current
        for action in need_a_model:
            action.setEnabled(model is not None)

    file.aboutToShow.connect(list_recent)
    window.workspace.selected.connect(enable)
    enable()
