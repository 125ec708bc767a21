"""`workbench evaluate`."""

from typing import Any

import click

from workbench.cli.jobs import terminal_context
from workbench.cli.options import declared_options, given
from workbench.cli.terminal import say, say_json, say_table
from workbench.records.report.evaluation import evaluation_sentence, figures_table
from workbench.records.request.evaluation import EvaluationOptions
from workbench.records.request.option import options_of
from workbench.records.request.samples import SampleSettings
from workbench.samples.wording import outcome_line

_WORST_SHOWN = 5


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
        say_json(found)
        return
    say(evaluation_sentence(found))
    say_table(figures_table(found).rows)
    say("The worst samples", bold=True)
    say_table((outcome_line(each), " | ".join(each.sample.splitlines())[:100]) for each in found.worst[:_WORST_SHOWN])
