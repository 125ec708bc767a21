"""A step's parameters, read from its annotations, for the parser, the form and the help."""

import math
import re
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct, inspect

from workbench.base.errors import UsageError
from workbench.graph.steps.kind import StepKind

_BETWEEN_NUMBERS = re.compile("[/xX×]")  # sizes are commonly written 480x640
_NOUNS: dict[type, str] = {inspect.IntType: "whole number", inspect.FloatType: "number", inspect.StrType: "name"}


class Parameter(Struct, frozen=True):
    key: str
    label: str
    help: str
    expects: str
    default: str
    required: bool
    choices: dict[str, str]
    """Each with the form's words for it."""
    unset: str
    """The form's words for a blank value."""
    names: Literal["ends", "inputs", "inner"] | None
    """Which of the model's tensors the value names. The ends are its inputs before it, and its outputs after it."""
    info: inspect.Type
    """The type of a value that is given."""
    annotation: Any

    def read(self, text: str) -> object:
        """The typed value."""
        if self.choices:
            text = text.lower()
        try:
            value = msgspec.convert(self._parse(text), self.annotation)
        except msgspec.ValidationError:
            value = None
        if value is None or not text:
            raise UsageError(f"{self.key} cannot be {text[:80]!r}.", f"Give {self.expects}.")
        return value

    def _parse(self, text: str) -> object:
        if isinstance(self.info, inspect.VarTupleType):
            if isinstance(self.info.item_type, inspect.LiteralType):
                return [part.strip().lower() for part in text.split("/")]
            return [_number(part.strip()) for part in _BETWEEN_NUMBERS.split(text)]
        if isinstance(self.info, inspect.FloatType) and "/" in text:
            return _fraction(text)
        if isinstance(self.info, inspect.IntType | inspect.FloatType):
            return _number(text)
        return text


def parameters_of(kind: type[StepKind]) -> list[Parameter]:
    return list(map(_parameter, msgspec.structs.fields(kind)))


def build(kind: type[StepKind], values: Mapping[str, str]) -> StepKind:
    parameters = {parameter.key: parameter for parameter in parameters_of(kind)}
    if unknown := [key for key in values if key not in parameters]:
        raise UsageError(f"The step {kind.name} has no parameter {unknown[0]}.", f"It takes {', '.join(parameters)}.")
    for key, parameter in parameters.items():
        if parameter.required and key not in values:
            raise UsageError(f"The step {kind.name} needs its parameter {key}.", f"Give {parameter.expects}.")
    try:
        return kind(**{key.replace("-", "_"): parameters[key].read(text) for key, text in values.items()})
    except UsageError as error:
        raise UsageError(f"In the step {kind.name}, {error.message}", error.advice) from None


def _number(text: str) -> int | float | str:
    """The number that the text spells, or else the text."""
    try:
        number = float(text)
    except ValueError:
        return text
    if not math.isfinite(number):
        return text
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _fraction(text: str) -> int | float | str:
    above, below = map(_number, text.split("/", 1))
    if isinstance(above, str) or isinstance(below, str) or not below:
        return text
    return _number(repr(above / below))


def _parameter(field: msgspec.structs.FieldInfo) -> Parameter:
    described = inspect.type_info(field.type)
    assert isinstance(described, inspect.Metadata) and described.extra_json_schema
    info = _first_choice(described.type)
    extra = described.extra or {}
    choices = _choices(field.type) if isinstance(info, inspect.LiteralType) else ()
    return Parameter(
        key=field.encode_name,
        label=described.extra_json_schema.get("title") or field.name.replace("_", " ").capitalize(),
        help=described.extra_json_schema["description"],
        expects=_expects(info),
        default="" if field.required or field.default is None else str(field.default),
        required=field.required,
        choices={choice: extra.get("words", {}).get(choice, choice) for choice in choices},
        unset=extra.get("unset", "Automatic"),
        names=extra.get("names"),
        info=info,
        annotation=field.type,
    )


def _first_choice(info: inspect.Type) -> inspect.Type:
    return info.types[0] if isinstance(info, inspect.UnionType) else info


def _choices(annotation: Any) -> tuple[str, ...]:
    """In the order written, which msgspec does not keep."""
    return annotation.__args__ if annotation.__origin__ is Literal else _choices(annotation.__args__[0])


def _expects(info: inspect.Type) -> str:
    if isinstance(info, inspect.LiteralType):
        return f"one of {', '.join(map(str, info.values))}"
    if isinstance(info, inspect.VarTupleType):
        item = _first_choice(info.item_type)
        if isinstance(item, inspect.LiteralType):
            return f"any of {', '.join(map(str, item.values))}, with / between them"
        most = f"up to {info.max_length} " if info.max_length else ""
        return f"{most}{_NOUNS[type(item)]}s{_bounds(item)}, with / between them"
    return f"a {_NOUNS[type(info)]}{_bounds(info)}"


def _bounds(info: inspect.Type) -> str:
    bounds = {word: getattr(info, key, None) for key, word in (("ge", "from"), ("gt", "above"), ("le", "to"))}
    return "".join(f" {word} {bound}" for word, bound in bounds.items() if bound is not None)
