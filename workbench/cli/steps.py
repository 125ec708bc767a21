"""`workbench steps`: what can go before and after a model."""

import click

from workbench.graph.steps.catalogue import KINDS
from workbench.graph.steps.parameters import Parameter, parameters_of
from workbench.records.request.edits import EDITS

_USAGE = """Write a step as NAME[:KEY=VALUE,...], as in --post topk:k=3. Lists use /, and a value that holds a comma
goes in quotes. The path of an .onnx or .onnxtxt file joins that model."""


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(KINDS), case_sensitive=False), metavar="[STEP]...")
def steps(names: tuple[str, ...]) -> None:
    """List the steps for --pre and --post, with their parameters."""
    page = click.HelpFormatter(max_width=120)
    page.write_text(_USAGE)
    for kind in (KINDS[name] for name in names or KINDS):
        with page.section(f"{kind.name} ({', '.join(EDITS[side].flag for side in kind.sides)})"):
            page.write_text(kind.help())
            with page.indentation():
                page.write_dl([_row(parameter) for parameter in parameters_of(kind)])
    click.echo(page.getvalue(), nl=False)


def _row(parameter: Parameter) -> tuple[str, str]:
    term = f"{parameter.key}={parameter.default}" if parameter.default else parameter.key
    return term, f"{parameter.help} ({'required: ' if parameter.required else ''}{parameter.expects})."
