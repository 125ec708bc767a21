"""A job's report as one self-contained HTML page, in the order of the window's Result page."""

import base64
import functools
from importlib import resources
from pathlib import PureWindowsPath

import jinja2

from workbench.records.report.attention import attention, attention_title
from workbench.records.report.figures import figures
from workbench.records.report.headline import headline
from workbench.records.report.outline import sections
from workbench.records.report.report import Report
from workbench.records.report.sharing import shareable
from workbench.samples.colours import mark_colour
from workbench.targets.registry import target_label


def render_page(report: Report) -> str:
    """A page gets passed on, so it leaves out what is private."""
    report = shareable(report)
    items = attention(report)
    return _template().render(
        report=report,
        name="/".join(PureWindowsPath(report.source).parts[-2:]) or "A model in memory",
        target=target_label(report.target),
        headline=headline(report),
        figures=figures(report),
        attention=items,
        attention_title=attention_title(items),
        sections=sections(report),
    )


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["colour"] = mark_colour
    source = resources.files("workbench.resources") / "report.html.jinja"
    return environment.from_string(source.read_text(encoding="utf-8"))
