"""Choose how a model is tried: in a conversation, or on one sample."""

import os
from collections.abc import Callable

from PySide6.QtWidgets import QStackedWidget

from workbench.app.workspace.model import OpenModel
from workbench.base.files import absolute
from workbench.jobs.outputs import Output
from workbench.plans.seq2seq.manifest import MANIFEST
from workbench.records.report.report import Report
from workbench.records.report.verdict import SOURCE_CHANGED
from workbench.ui.try_it.chat import TryIt
from workbench.ui.try_it.sample import SampleView


class TryTab(QStackedWidget):
    def __init__(self, settle_config: Callable[[OpenModel], bool]) -> None:
        """`settle_config` is asked before a folder's config is read from disk."""
        super().__init__()
        self._settle_config = settle_config
        self.chat, self.sample = TryIt(), SampleView()
        self.addWidget(self.chat)
        self.addWidget(self.sample)

    def show_subject(self, model: OpenModel, report: Report | None) -> None:
        output = Output(absolute(report.folder), report) if report and report.folder else None
        generates = output.report.generates_text if output else model.makes_package or model.is_pipeline
        if not generates:
            self.sample.show_subject(output or model.job_request())
            self.setCurrentWidget(self.sample)
            return
        self.chat.before_sending = lambda: self._settle_config(model)
        original = absolute(model.request.source)
        if output is None:
            self.chat.show_folders(original, None, is_chat=model.is_genai_folder)
        else:
            is_chat = not os.path.exists(output.model / MANIFEST)
            if os.path.exists(original):
                note = f"{SOURCE_CHANGED} since it was compiled." if output.report.changed_sources else ""
                self.chat.show_folders(original, output.folder, is_chat=is_chat, note=note)
            else:
                note = "The result answers alone, since the model that it was compiled from is gone."
                self.chat.show_folders(None, output.folder, is_chat=is_chat, note=note)
        self.setCurrentWidget(self.chat)

    def try_file(self, path: str) -> bool:
        """False if it is nothing to try, such as a table."""
        page = self.sample if self.currentWidget() is self.sample else self.chat
        return page.try_file(path)

    def stop(self) -> None:
        self.chat.close_folders()
        self.sample.stop()
