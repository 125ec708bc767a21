"""`workbench evaluate`."""

from dataclasses import replace
from typing import Any

import click
import msgspec

from workbench.cli.jobs import terminal_context
from workbench.cli.options import declared_options, given
from workbench.cli.result import say_section, shortened
from workbench.cli.terminal import say, say_json
from workbench.records.report.evaluation import evaluation_section, worst_section
from workbench.records.request.evaluation import EvaluationOptions
from workbench.records.request.option import options_of
from workbench.records.request.samples import SampleSettings

_WORST_SHOWN = 5
_WIDEST_CELL = 100


@click.command("evaluate")
@click.argument("output")
@declared_options([*options_of(SampleSettings), *options_of(EvaluationOptions)])
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one line.")
def evaluate_command(output: str, as_json: bool, **values: Any) -> None:
    """Compare an output with its original on your own samples. Ctrl+C stops, with the figures so far."""
    from workbench.jobs.evaluation.evaluating import evaluate_output

    with terminal_context("evaluate") as context:
        found = evaluate_output(context, output, given(values))
    for note in found.notes:
        say(f"Note: {note}", colour="yellow", err=True)
    if as_json:
        worst_samples = tuple(msgspec.structs.replace(each, picture=None) for each in found.worst)
        say_json(msgspec.structs.replace(found, worst=worst_samples))
        return
    say_section(replace(evaluation_section(found), lines=()))  # its lines are the notes
    if worst := worst_section(found):
        say_section(shortened(worst, _WORST_SHOWN, _WIDEST_CELL))
