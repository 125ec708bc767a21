"""The low-memory preset, and the measurement of what it saves."""

import contextlib
import threading
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QSpinBox, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import NeedsConsent, require_consent
from workbench.genai.config.measure import PROMPT_TOKENS, STEPS, Measurement, measure
from workbench.genai.config.memory import with_low_memory
from workbench.records.report.sections import Bar
from workbench.records.request.wording import naming_controls
from workbench.ui.background import Background
from workbench.ui.charts import BarChart
from workbench.ui.widgets import ask, button, label, set_role

_INTRO = (
    "The low-memory preset makes each part give its unused arena memory back after a run. What that saves depends on "
    "the model and the prompt, so measure it. GPU and NPU memory are not counted."
)


class MemoryPage(QScrollArea):
    """`requested` carries an edit, as a function from one ConfigText to the next."""

    requested = Signal(object)
    _stage_reached = Signal(object, str)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._subject: tuple[ConfigText, Path] | None = None
        self._cancel = threading.Event()
        self._background = Background(self)
        self.preset_button = button("Apply preset", lambda: self.requested.emit(with_low_memory))
        self.prompt = QSpinBox(minimum=1, maximum=2**17, value=PROMPT_TOKENS, singleStep=256, suffix=" tokens")
        self.prompt.setAccessibleName("Length of the prompt")
        self.measure_button = button("Measure", self._measure_or_cancel)
        self.status = label(wrap=True)
        self.table = QTreeWidget()
        self.table.setAccessibleName("Resident memory")
        self.table.setRootIsDecorated(False)
        self.table.hide()
        self.table.setHeaderLabels(["Resident memory", *STEPS])
        self.chart = BarChart("Chart of resident memory")
        self._stage_reached.connect(self._show_stage)

        bar = QHBoxLayout()
        bar.addWidget(self.preset_button)
        bar.addStretch()
        for each in (label("Prompt"), self.prompt, self.measure_button):
            bar.addWidget(each)
        content = QWidget()
        layout = QVBoxLayout(content)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(label(_INTRO, "muted", wrap=True))
        layout.addLayout(bar)
        layout.addWidget(self.status)
        layout.addWidget(self.table)
        layout.addWidget(self.chart)
        layout.addStretch()
        self.setWidget(content)

    def show_source(self, source: ConfigText, folder: Path) -> None:
        self._subject = source, folder

    def stop(self) -> None:
        """End a measurement, and clear the last one away."""
        self._cancel.set()
        self._background.forget()
        self._show_status("")

    def _measure_or_cancel(self) -> None:
        if self._background.busy or not self._subject:
            self.stop()
            return
        try:
            require_consent(self._subject[0])
        except NeedsConsent as error:
            if not ask(self, error.message, error.advice, "Run it"):
                return
        cancel = self._cancel = threading.Event()
        length, report = self.prompt.value(), partial(self._report_stage, cancel)
        work = partial(measure, *self._subject, cancel, prompt_tokens=length, allow_native_code=True, on_stage=report)
        self._background.run(work, self._show_result, self._show_error)
        self._show_status("Starting…", "muted")

    def _report_stage(self, cancel: threading.Event, stage: str) -> None:
        with contextlib.suppress(RuntimeError):  # the page was deleted meanwhile
            self._stage_reached.emit(cancel, stage)

    def _show_stage(self, cancel: threading.Event, stage: str) -> None:
        if cancel is self._cancel and self._background.busy:
            self._show_status(f"{stage}…", "muted")

    def _show_error(self, error: WorkbenchError) -> None:
        self._show_status(naming_controls(str(error)), "error")

    def _show_status(self, text: str, role: str = "") -> None:
        self.status.setText(text)
        set_role(self.status, role)
        self.measure_button.setText("Cancel" if self._background.busy else "Measure")
        self.table.hide()
        self.chart.show_bars([])

    def _show_result(self, result: Measurement) -> None:
        self._show_status(result.summary, "heading")
        self.table.clear()
        for name, sizes in result.rows():
            QTreeWidgetItem(self.table, [name, *map(format_bytes, sizes)])
        self.table.show()
        self.table.resizeColumnToContents(0)
        self.table.setFixedHeight(self.table.header().sizeHint().height() + 2 * self.table.sizeHintForRow(0) + 4)
        bars = [
            Bar(f"{step}, {name.lower()}", sizes[index], format_bytes(sizes[index]))
            for index, step in enumerate(STEPS)
            for name, sizes in result.rows()
        ]
        self.chart.show_bars(bars)
