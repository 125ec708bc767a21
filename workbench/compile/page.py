"""A job's report as one self-contained HTML page."""

import html

from workbench.compile.report import Report
from workbench.compile.verdict import verdict


def render_page(report: Report) -> str:
    return f"<!doctype html><meta charset=utf-8><p>{html.escape(verdict(report))}</p>"
