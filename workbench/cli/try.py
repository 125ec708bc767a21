"""`workbench try`."""

import itertools
from typing import TYPE_CHECKING, Any

import click
import msgspec

from workbench.cli.jobs import terminal_context
from workbench.cli.options import declared_options, given
from workbench.cli.terminal import say, say_json, say_table
from workbench.records.report.wording import cosine_text, where_it_ran
from workbench.records.request.option import options_of
from workbench.records.request.samples import SampleSettings

if TYPE_CHECKING:
    from workbench.jobs.evaluation.trial import Trial

_WIDEST_CELL = 100


@click.command("try")
@click.argument("path")
@click.argument("texts", nargs=-1, metavar="[TEXT [TEXT]]")
@click.option(
    "--file",
    "files",
    metavar="FILE",
    multiple=True,
    help="A picture, a recording or an .npz file, in place of text. Give two for the similarity of their embeddings.",
)
@click.option("--save-picture", metavar="FILE", help="Save the boxes, the mask or the pictures as PNG, JPEG or WebP.")
@declared_options(options_of(SampleSettings))
@click.option("--json", "as_json", is_flag=True, help="Print the answers as one line.")
def try_command(
    path: str, texts: tuple[str, ...], files: tuple[str, ...], save_picture: str | None, as_json: bool, **values: Any
) -> None:
    """Show a model's answer to one input. Given an output, show the original's and the result's side by side."""
    from workbench.jobs.evaluation.trying import try_path

    with terminal_context("try") as context:
        trial = try_path(context, path, texts, files, given(values), save_picture)
    for note in trial.notes:
        say(f"Note: {note}", colour="yellow", err=True)
    if as_json:
        say_json(msgspec.structs.replace(trial, pictures=()))
        return
    _say_answers(trial)
    if trial.ran_on and trial.variant:
        say(f"The result ran {where_it_ran(trial.ran_on, trial.variant)}")
    if trial.finding:
        say(trial.finding)
    elif trial.cosine is not None:
        say(f"Cosine {cosine_text(trial.cosine)}")
    if trial.weakest:
        say(f"They differ most in {trial.weakest}")
    if save_picture:
        say(f"Saved {save_picture}")


def _say_answers(trial: "Trial") -> None:
    if trial.texts:
        say_table([(each.title, " | ".join(str(each).splitlines())) for each in trial.texts], indent="")
        return
    tables = trial.similarity_tables()
    for table in tables:
        rows = ([" | ".join(cell.splitlines())[:_WIDEST_CELL] for cell in row] for row in table.rows)
        say_table([table.headers, *rows], indent="")
    if not tables:
        columns = [[title, *(list(map(str, lines)) or ["Nothing found"])] for title, lines in trial.answers().items()]
        say_table(itertools.zip_longest(*columns, fillvalue=""), indent="")
