"""`workbench try`."""

import itertools

import click

from workbench.cli.jobs import terminal_context
from workbench.cli.terminal import say, say_json, say_table
from workbench.records.report.wording import cosine_text, where_it_ran
from workbench.records.request.request import OPTIONS


@click.command("try")
@click.argument("path")
@click.argument("texts", nargs=-1, metavar="[TEXT [TEXT]]")
@click.option("--file", metavar="FILE", help="A picture, a recording or an .npz file, in place of text.")
@click.option("--preprocessor", metavar="PATH", help=OPTIONS["preprocessor"].help)
@click.option("--prompt-name", metavar="NAME", help=OPTIONS["prompt_name"].help)
@click.option("--json", "as_json", is_flag=True, help="Print the answers as one line.")
def try_command(
    path: str,
    texts: tuple[str, ...],
    file: str | None,
    preprocessor: str | None,
    prompt_name: str | None,
    as_json: bool,
) -> None:
    """Show a model's answer to one input. Given an output, show the original's and the result's side by side."""
    from workbench.jobs.evaluation.trying import try_path

    with terminal_context("try") as context:
        trial = try_path(context, path, texts, file, preprocessor, prompt_name)
    for note in trial.notes:
        say(f"Note: {note}", colour="yellow", err=True)
    if as_json:
        say_json(trial)
        return
    sides = {"Original": trial.original, "Result": trial.result}
    columns = [[title, *lines] for title, lines in sides.items() if lines]
    say_table([list(map(str, row)) for row in itertools.zip_longest(*columns, fillvalue="")], indent="")
    if trial.ran_on and trial.variant:
        say(f"The result ran {where_it_ran(trial.ran_on, trial.variant)}")
    if trial.cosine is not None:
        say(f"Cosine {cosine_text(trial.cosine)}")
    if trial.weakest:
        say(f"They differ most in {trial.weakest}")
