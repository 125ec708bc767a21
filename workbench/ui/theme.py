"""Colours and the style sheet, following the system's light or dark theme."""

from dataclasses import asdict, dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True)
class Colours:
    window: str
    surface: str
    border: str
    text: str
    muted: str
    accent: str
    selection: str
    good: str
    warning: str
    error: str
    # Blue against orange stays distinct under the common kinds of colour blindness.
    npu: str = "#0072b2"
    cpu: str = "#e69f00"


LIGHT = Colours(
    "#f3f4f6", "#ffffff", "#d3d7de", "#1b1f27", "#5d6675", "#1565c0", "#dbe9fb", "#17753b", "#8f5a00", "#b3261e"
)
DARK = Colours(
    "#1c1f24", "#25292f", "#3d434d", "#e7e9ed", "#9ea7b3", "#2f7ad6", "#27405f", "#6fd08f", "#f0b955", "#ff8f87"
)

_STYLE = """
QLabel[role="title"] {{ font-size: 15pt; font-weight: 600; }}
QLabel[role="heading"] {{ font-weight: 600; }}
QLabel[role="muted"] {{ color: {muted}; }}
QLabel[role="good"] {{ color: {good}; }}
QLabel[role="warning"] {{ color: {warning}; }}
QLabel[role="error"] {{ color: {error}; }}
QLabel[role="badge"] {{ background: {accent}; color: white; border-radius: 11px; }}
QLabel[role="best"] {{ background: {selection}; border-radius: 4px; padding: 0 4px; font-weight: 600; }}
QFrame[role="card"] {{ background: {surface}; border: 1px solid {border}; border-radius: 6px; }}
QFrame[role="dropzone"] {{ background: {surface}; border: 2px dashed {border}; border-radius: 14px; }}
QFrame[role="dropping"] {{ background: {selection}; border: 2px dashed {accent}; border-radius: 14px; }}
/* Fusion draws the focus mark of these in the colour of their selection. */
QLineEdit, QAbstractSpinBox, QCheckBox, QComboBox {{ selection-background-color: {accent}; selection-color: white; }}
QLineEdit {{ background: {surface}; border: 1px solid {border}; border-radius: 4px; padding: 2px; }}
QLineEdit:focus {{ border-color: {accent}; }}
QLineEdit:disabled {{ background: {window}; }}
QComboBox QLineEdit, QAbstractSpinBox QLineEdit {{ border: none; padding: 0; }}
QLineEdit[role="proposed"] {{ color: {muted}; font-style: italic; }}
QFrame[role="samples"] {{ border: 1px dashed {muted}; border-radius: 6px; }}
QTreeView[role="bare"]:!focus {{ border-color: transparent; }}
QPlainTextEdit[role="code"] {{ background: {window}; }}
QCheckBox::indicator:unchecked:enabled:!focus, QListView::indicator:unchecked {{
    background: {surface}; border: 1px solid {muted}; border-radius: 2px; width: 12px; height: 12px;
}}
QProgressBar {{ background: {border}; border: none; border-radius: 4px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 4px; }}
QScrollBar {{ background: transparent; border: none; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {border}; border-radius: 3px; margin: 2px; min-height: 24px; min-width: 6px; }}
QScrollBar::handle:horizontal {{ min-height: 6px; min-width: 24px; }}
QScrollBar::handle:hover {{ background: {muted}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QStatusBar {{ color: {muted}; }}
QPushButton {{ background: {surface}; border: 1px solid {border}; border-radius: 5px; padding: 4px 12px; }}
QPushButton:hover, QPushButton:checked {{ background: {selection}; }}
QPushButton:focus {{ border-color: {accent}; }}
QPushButton:disabled {{ color: {muted}; background: {window}; }}
QPushButton[role="primary"]:enabled {{ background: {accent}; border-color: {accent}; color: white; font-weight: 600; }}
QPushButton[role="primary"]:focus, QPushButton[role="primary"]:hover {{ border-color: {text}; }}
QPushButton[role="fold"] {{
    background: none; border-color: transparent; padding: 2px; font-weight: 600; text-align: left;
}}
QPushButton[role="fold"]:focus {{ border-color: {accent}; }}
QTabWidget::pane {{ border: none; border-top: 1px solid {border}; }}
QTabBar::tab {{ padding: 7px 14px; border: none; border-bottom: 2px solid transparent; color: {muted}; }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {accent}; }}
QTabBar::tab:focus {{ background: {selection}; }}
QTreeView, QListView, QTableView, QPlainTextEdit {{ border: 1px solid {border}; border-radius: 4px; }}
QTreeView:focus, QListView:focus, QTableView:focus, QPlainTextEdit:focus {{ border: 1px solid {accent}; }}
QTreeView::item, QListView::item {{ padding: 2px; }}
QHeaderView::section {{
    background: {surface}; color: {muted}; border: none; border-bottom: 1px solid {border}; padding: 3px 5px;
}}
QScrollArea {{ border: none; }}
QSplitter::handle {{ background: {window}; }}
"""


def is_dark() -> bool:
    return QGuiApplication.palette().window().color().lightness() < 128


def colours() -> Colours:
    """The colours in use. A widget that paints with them repaints on QEvent.PaletteChange."""
    return DARK if is_dark() else LIGHT


def follow_system_theme(app: QApplication) -> None:
    app.setStyle("Fusion")
    hints = app.styleHints()
    hints.colorSchemeChanged.connect(lambda scheme: apply_theme(app, dark=scheme == Qt.ColorScheme.Dark))
    apply_theme(app, dark=hints.colorScheme() == Qt.ColorScheme.Dark)


def apply_theme(app: QApplication, *, dark: bool) -> None:
    theme = DARK if dark else LIGHT
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.surface), QColor(theme.window))
    for colour, roles in (
        (theme.surface, (role.Base, role.ToolTipBase)),
        (theme.window, (role.AlternateBase,)),
        (theme.text, (role.Text, role.WindowText, role.ButtonText, role.ToolTipText, role.HighlightedText)),
        (theme.muted, (role.PlaceholderText,)),
        (theme.selection, (role.Highlight,)),
        (theme.accent, (role.Accent, role.Link)),
        (theme.border, (role.Mid,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.muted))
    app.setPalette(palette)
    app.setStyleSheet(_STYLE.format(**asdict(theme)))
