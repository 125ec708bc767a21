"""`workbench edit`."""

from typing import Any

import click

from workbench.cli.jobs import terminal_context
from workbench.cli.options import argument_notes, declared_options, given
from workbench.cli.result import say_section
from workbench.cli.terminal import say
from workbench.records.report.quantization import GuardMissed, quantization_section, quantization_sentence
from workbench.records.request.edits import EDITS, take_edits
from workbench.records.request.request import EDIT_OPTIONS, Request
from workbench.stages.context import open_context


@click.command("edit")
@click.argument("path")
@click.option("-o", "--output", required=True, metavar="FILE", help="The ONNX file to write.")
@declared_options(EDITS.values())
@click.option("--fit", "fit_for", metavar="TARGET", help="Also rewrite what this target refuses.")
@declared_options(EDIT_OPTIONS)
def edit_command(path: str, output: str, fit_for: str | None, **values: Any) -> None:
    """Save an edited or quantized model without compiling it."""
    request = Request.of(edits=take_edits(values), **given(values))
    from workbench.jobs.export import export
    from workbench.plans.sources import source_of

    opening = terminal_context("edit") if request.quantization.quantize else open_context()
    try:
        with opening as context:
            result = export(context, source_of(path), output, request, fit_for)
    except GuardMissed as error:
        say_section(quantization_section(error.found))
        raise
    for line in result.edits:
        say(line)
    if found := result.quantization:
        say(quantization_sentence(found))
        say_section(quantization_section(found))
    for note in (*argument_notes(), *result.notes):
        say(f"Note: {note}")
    say(f"Wrote {' and '.join(result.files)}")
