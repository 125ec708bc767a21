"""Draw a result's description in a terminal, as the window and the HTML report draw it."""

from dataclasses import replace

from workbench.cli.terminal import say, say_table
from workbench.records.report.attention import attention
from workbench.records.report.figures import figures, tone
from workbench.records.report.outline import sections
from workbench.records.report.report import Report
from workbench.records.report.sections import Attention, Section
from workbench.records.report.verdict import placement_sentence, verdict
from workbench.records.report.wording import first_names

_COLOURS = {"good": "green", "warning": "yellow", "error": "red"}
_INDENT = "  "


def say_result(title: str, report: Report) -> None:
    """A failed job's error is left to the caller, since it goes to stderr."""
    if not report.error:
        say(f"{title}: {verdict(report)}", colour=_COLOURS.get(tone(report)))
    elif report.placement.partitions:
        say(f"{title}: {placement_sentence(report.placement)}")
    if report.files:
        say(_INDENT + "   ".join(f"{each.title}: {each.value}" for each in figures(report) if each.is_known))
    for item in attention(report):
        if item.tone:  # the verdict covers those without one
            _say_attention(item)
    for section in sections(report):
        if section.in_terminal:
            say_section(section, _INDENT, with_lead=False)


def say_section(section: Section, indent: str = "", *, with_lead: bool = True, colour: str | None = None) -> None:
    """Its text and its table. The title is shown only where no text introduces the table."""
    if section.table and not section.paragraphs:
        say(indent + section.title, bold=True)
    if section.lead and with_lead:
        say(indent + section.lead, colour=colour)
    for line in section.lines:
        say(indent + line)
    if section.table:
        say_table([section.table.headers, *section.table.rows], _INDENT)


def shortened(section: Section, most_rows: int, widest: int) -> Section:
    """For a table of the user's own texts, which may be long and have several lines."""
    assert section.table
    rows = [[" | ".join(cell.splitlines())[:widest] for cell in row] for row in section.table.rows[:most_rows]]
    return replace(section, table=replace(section.table, rows=rows))


def _say_attention(item: Attention) -> None:
    say(f"{_INDENT}{item.title}: {item.text}", colour=_COLOURS[item.tone])
    details = item.written_advice.splitlines()
    if item.operators:
        details.append(f"Operators: {item.operators}")
    if item.nodes:
        details.append(f"Nodes: {first_names(item.nodes)}")
    for line in filter(None, details):
        say(2 * _INDENT + line)
