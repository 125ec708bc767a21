"""Declare an option once. Its flag, keyword, form field, recipe key and place in the repeated command follow."""

import types
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
from msgspec import Struct

Scope = Literal[
    "any",
    "npu",
    "sdk",
    "external_weights",
    "editing",
    "package",
    "generating",
    "decoder",
    "graphs",
    "quantizable",
    "quantizing",
    "judging_text",
    "searching",
    "choosing",
    "tunable",
    "tuning",
    "comparison",
    "inputs",
    "data",
    "samples",
    "preprocessing",
    "scaling",
    "storing",
]
"""The jobs on which an option has an effect. Each scope has one rule in unused.py."""


class Options(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A group of options: each field is `Annotated[TYPE, Option(...)]`, with a default."""


@dataclass(frozen=True, eq=False)
class Option:
    label: str
    """In the window."""
    help: str
    metavar: str | None = None
    flag: str = ""
    """By default `--the-name`, or `--no-the-name` for a switch that is on."""
    short_flag: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    """The window's words for a Literal's values."""
    parse_entry: Callable[[str], tuple[str, Any]] | None = None
    """Reads one KEY=VALUE of a dict whose values are not text."""
    is_path: bool = False
    """Made absolute when given, and relative in a recipe."""
    scope: Scope = "any"
    per_model: bool = False
    """The window does not carry it from one model to the next."""
    in_recipe: bool = True
    """False for what names a program or allows replacing: a colleague's file must not decide that."""
    shapes_output: bool = True
    """False if it has no part in the repeated command, nor in whether an output is up to date."""
    form: Literal["main", "advanced", "advanced_if_set", "none"] = "advanced"
    """Where the window shows its control; "none" if a widget of its own sets it."""
    in_title: Literal["labelled", "bare", "last", "never"] = "labelled"
    """How it tells results apart: "bare" is the value without the label, and "last" only where nothing else does."""
    unit: str = ""
    step: int | None = None
    """The increment of a number's control."""
    unset: str = ""
    """The window's words for None."""
    hint: str = ""
    """The control's tool tip, where `help` does not suit."""

    # These are filled in from the field that it annotates.
    name: str = ""
    group: str = ""
    """The Request's field that holds it; empty if it is the Request's own."""
    type: Any = None
    """bool, int, float, str, dict or tuple."""
    default: Any = None
    limits: msgspec.Meta = msgspec.Meta()  # noqa: RUF009 (immutable)


def options_of(record: type[Options], group: str = "") -> Iterator[Option]:
    """Those of its groups too."""
    defaults = record()
    for name, hint in typing.get_type_hints(record, include_extras=True).items():
        default = getattr(defaults, name)
        if isinstance(default, Options):
            yield from options_of(type(default), name)
        for declared in getattr(hint, "__metadata__", ()):
            if isinstance(declared, Option):
                yield _completed(replace(declared, name=name, group=group, default=default), hint)


def _completed(option: Option, hint: Any) -> Option:
    while typing.get_origin(hint) in (typing.Annotated, typing.Union, types.UnionType):
        hint, *rest = typing.get_args(hint)
        option = replace(option, limits=next((m for m in rest if isinstance(m, msgspec.Meta)), option.limits))
    origin = typing.get_origin(hint)
    if origin is Literal:
        choices = {value: option.choices.get(value, value.capitalize()) for value in typing.get_args(hint)}
        option, origin = replace(option, choices=choices), str
    prefix = "--no-" if option.default is True else "--"
    flag = option.flag or prefix + option.name.replace("_", "-")
    return replace(option, type=origin or hint, flag=flag)
