"""Options that `compile` and `edit` share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from workbench.model.dimensions import parse_dimension
from workbench.transforms.edits import Edits, steps_of

F = TypeVar("F", bound=Callable[..., Any])

_EDIT_OPTIONS = (
    click.option("--dim", multiple=True, metavar="NAME=N", help="Fix a dimension."),
    click.option("--exclude-kv-cache", is_flag=True, help="Remove the cache, for use in a single pass."),
    click.option("--pre", multiple=True, metavar="STEP", help="Add a step before the model; see `workbench steps`."),
    click.option("--post", multiple=True, metavar="STEP", help="Add a step after the model."),
)


def edit_options(command: F) -> F:
    for option in reversed(_EDIT_OPTIONS):
        command = option(command)
    return command


def take_edits(values: dict[str, Any]) -> Edits:
    """Remove the values of `edit_options` from a command's arguments."""
    dims = dict(map(parse_dimension, values.pop("dim")))
    return Edits(dims, values.pop("exclude_kv_cache"), steps_of(values.pop("pre"), values.pop("post")))


def pairs(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    split = [text.partition("=") for text in texts]
    if bad := [key + equals + value for key, equals, value in split if not (key.strip() and equals)]:
        raise click.BadParameter(f"{bad[0]!r} is not KEY=VALUE.")
    return {key.strip(): value for key, _, value in split}
