"""Flags, made from the options' declarations."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from workbench.graph.model.dimensions import parse_dimension
from workbench.graph.transforms.edits import Edits, steps_of
from workbench.records.request.option import Option

F = TypeVar("F", bound=Callable[..., Any])

_NOTES = "workbench.notes"
_EDIT_OPTIONS = (
    click.option(
        "--dim", multiple=True, metavar="NAME=N[,N...]", help="Fix a dimension. Several sizes give a model each."
    ),
    click.option("--exclude-kv-cache", is_flag=True, help="Remove the cache, for use in a single pass."),
    click.option("--pre", multiple=True, metavar="STEP", help="Add a step before the model; see `workbench steps`."),
    click.option("--post", multiple=True, metavar="STEP", help="Add a step after the model."),
    click.option("--step", multiple=True, metavar="SIDE:STEP", help="Add a pre: or post: step, in the order given."),
)


def edit_options(command: F) -> F:
    for option in reversed(_EDIT_OPTIONS):
        command = option(command)
    return command


def declared_options(options: Iterable[Option]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(list(options)):
            flags = [*filter(None, [option.short_flag]), option.flag]
            command = click.option(*flags, option.name, help=option.help, **_click_settings(option))(command)
        return command

    return decorate


def take_edits(values: dict[str, Any]) -> Edits:
    """Remove the values of `edit_options` from a command's arguments."""
    parsed = map(parse_dimension, values.pop("dim"))
    dims = _last_of_each("--dim", [(name, sizes if sizes[1:] else sizes[0]) for name, sizes in parsed])
    steps = steps_of(values.pop("pre"), values.pop("post"), values.pop("step"))
    return Edits({}, values.pop("exclude_kv_cache"), steps).with_sizes(dims)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Those that the user wrote, as opposed to defaults."""
    source_of = click.get_current_context().get_parameter_source
    return {name: value for name, value in values.items() if source_of(name) != ParameterSource.DEFAULT}


def argument_notes() -> list[str]:
    """On the arguments of the running command that had no effect."""
    notes: list[str] = click.get_current_context().meta.setdefault(_NOTES, [])
    return notes


def pairs(_context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    split = [text.partition("=") for text in texts]
    if bad := [key + equals + value for key, equals, value in split if not (key.strip() and equals)]:
        raise click.BadParameter(f"{bad[0]!r} is not KEY=VALUE.")
    return _last_of_each(option.opts[0], [(key.strip(), value) for key, _, value in split])


def _last_of_each(flag: str, items: list[tuple[str, Any]]) -> dict[str, Any]:
    last = dict(items)
    argument_notes().extend(
        f"{flag} {key}={value} had no effect, since {key}={last[key]} follows it."
        for key, value in items
        if value != last[key]
    )
    return last


def _click_settings(option: Option) -> dict[str, Any]:
    if option.type is bool:
        return {"is_flag": True, "flag_value": not option.default, "default": option.default}
    if option.type in (dict, tuple):
        return {"multiple": True, "metavar": option.metavar, "callback": pairs if option.type is dict else None}
    kind = click.Choice(list(option.choices), case_sensitive=False) if option.choices else option.type
    return {"type": kind, "metavar": option.metavar, "default": option.default or None, "show_default": True}
