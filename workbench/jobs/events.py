"""A job's events: those of its stages, and then its end."""

from collections.abc import Callable

from msgspec import Struct

from workbench.base.events import Notice, Progress
from workbench.records.report.report import Report


class Finished(Struct, frozen=True):
    report: Report
    log: str


Event = Progress | Notice | Finished
Listener = Callable[[Event], object]
