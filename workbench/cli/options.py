"""Flags, made from the options' declarations."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from workbench.records.request.command import entry_text
from workbench.records.request.option import Option

F = TypeVar("F", bound=Callable[..., Any])

_NOTES = "workbench.notes"


def declared_options(options: Iterable[Option]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(list(options)):
            flags = [*filter(None, [option.short_flag]), option.flag]
            command = click.option(*flags, option.name, help=option.help, **_click_settings(option))(command)
        return command

    return decorate


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Those that the user wrote, as opposed to defaults."""
    source_of = click.get_current_context().get_parameter_source
    return {name: value for name, value in values.items() if source_of(name) != ParameterSource.DEFAULT}


def argument_notes() -> list[str]:
    """On the arguments of the running command that had no effect."""
    notes: list[str] = click.get_current_context().meta.setdefault(_NOTES, [])
    return notes


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise click.BadParameter(f"{text!r} is not KEY=VALUE.")
    return key.strip(), value


def _entries(option: Option, texts: Iterable[str]) -> dict[str, Any]:
    """Of a key that is given twice, the last value counts."""
    entries = list(map(option.parse_entry or _key_and_value, texts))
    last = dict(entries)
    argument_notes().extend(
        f"{option.flag} {entry_text(key, value)} had no effect, since {entry_text(key, last[key])} follows it."
        for key, value in entries
        if value != last[key]
    )
    return last


def _click_settings(option: Option) -> dict[str, Any]:
    if option.type is bool:
        return {"is_flag": True, "flag_value": not option.default, "default": option.default}
    if option.type is tuple:
        return {"multiple": True, "metavar": option.metavar}
    if option.type is dict:
        return {"multiple": True, "metavar": option.metavar, "callback": lambda _c, _p, texts: _entries(option, texts)}
    kind = click.Choice(list(option.choices), case_sensitive=False) if option.choices else option.type
    return {"type": kind, "metavar": option.metavar, "default": option.default or None, "show_default": True}
