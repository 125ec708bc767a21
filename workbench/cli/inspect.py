"""`workbench inspect`."""

import click

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.cli.step_advice import say_step_advice
from workbench.cli.terminal import complain, say, say_json, say_table
from workbench.genai.config.parts import list_parts
from workbench.graph.model.description import Description, Dimension
from workbench.graph.model.facts import facts
from workbench.graph.model.finding import find_sources, unreadable_subfolders


@click.command("inspect")
@click.argument("path")
@click.option("--json", "as_json", is_flag=True, help="Print each model's description as one line.")
def inspect_command(path: str, as_json: bool) -> int:
    """Describe a model, or each model of a folder."""
    from workbench.graph.model.source import Source
    from workbench.jobs.describe import describe, describe_package
    from workbench.jobs.outputs import source_change_notes
    from workbench.stages.handoff.manifest import is_model_package

    show = say_json if as_json else _say_description
    if is_model_package(absolute(path)):
        for description in describe_package(absolute(path)):
            show(description)
        return 0
    sources, errors = [], unreadable_subfolders(absolute(path))
    paths = find_sources(path)
    for note in source_change_notes(paths):
        say(f"Note: {note}", colour="yellow", err=True)
    for found in paths:
        try:
            parts = [Source(part.path, found) for part in list_parts(found)] if found.is_dir() else []
            sources += parts or [Source(found, found.parent)]
        except WorkbenchError as error:
            errors.append(error)
    for source in sources:
        try:
            show(describe(source))
        except WorkbenchError as error:
            errors.append(error)
    for each in errors:
        complain(each.message, each.advice)
    return int(bool(errors))


def _say_description(description: Description) -> None:
    say(description.path, bold=True)
    say_table(facts(description))
    for title, rows in (
        ("Variants", [(each.name, each.provider, each.file) for each in description.variants]),
        ("Inputs", [(t.name, t.dtype, t.shape_text) for t in description.inputs]),
        ("Outputs", [(t.name, t.dtype, t.shape_text) for t in description.outputs]),
        ("Open dimensions", [(d.name, _dimension_text(d)) for d in description.dimensions]),
        ("Operators", [(operator, f"{count:,}") for operator, count in description.operators.items()]),
    ):
        if rows:
            say(title, bold=True)
            say_table(rows)
    say_step_advice(description.steps)


def _dimension_text(dimension: Dimension) -> str:
    if dimension.formula:
        return "follows from its parts" if dimension.formula == dimension.name else f"= {dimension.formula}"
    return "needs a value" if dimension.proposal is None else f"proposed: {dimension.proposal} ({dimension.basis})"
