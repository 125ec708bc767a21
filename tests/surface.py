"""List what a program may rely on, a line for each: the names that the package has and that the manual shows.

At a release: python -m tests.surface > tests/data/released.txt
"""

import dataclasses
import inspect
import re
import typing

import click
import msgspec

import workbench
from tests.support import ROOT
from workbench.cli.main import workbench as command_line
from workbench.jobs.comparing import Compared
from workbench.jobs.evaluation.trial import Trial

_FOR_DEVELOPERS = ("architecture.md", "benchmark.md")
_IMPORTED_LATE = {"Trial": Trial, "Compared": Compared}
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_NAME = re.compile(r"-*\w[\w.-]*\w|-*\w")
_NOT_NAMES = re.compile(r"\w+ at \d+|is a Exception|is optional|is a|may be|VALUE|\.__init__")


def surface():
    lines = set(_command("workbench", command_line))
    for name in workbench.__all__:
        value = getattr(workbench, name)
        lines |= {name, *(_class(name, value) if inspect.isclass(value) else _function(name, value))}
    return lines


def documented(lines):
    """Those whose names all stand as code in the manual. A positional argument needs no name there."""
    paths = [ROOT / "README.md", *(path for path in (ROOT / "docs").glob("*.md") if path.name not in _FOR_DEVELOPERS)]
    shown = {name for path in paths for name in _names(" ".join(_CODE.findall(path.read_text("utf-8"))))}
    return {line for line in lines if shown.issuperset(_names(_NOT_NAMES.sub(" ", line)))}


def _names(text):
    return _NAME.findall(re.sub(r"\.(?=[A-Za-z_])", " ", text))


def _command(path, command):
    yield path
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield f"{path} {flag}{'' if parameter.is_flag else ' VALUE'}"
                yield from (f"{path} {flag} {choice}" for choice in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        for name in command.list_commands(context := click.Context(command)):
            yield from _command(f"{path} {name}", command.get_command(context, name))


def _function(path, function):
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            yield f"{path}(**)"
        elif parameter.kind is not parameter.VAR_POSITIONAL and parameter.name != "self":
            yield f"{path}({parameter.name}=)"
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                yield f"{path}({parameter.name} at {index})"
            if parameter.default is not parameter.empty:
                yield f"{path}({parameter.name} is optional)"
    yield from _fields(f"{path}()", _hints(function).get("return"))


def _class(path, cls):
    yield from (f"{path} is a {base.__name__}" for base in cls.__mro__[1:] if issubclass(base, BaseException))
    yield from _own_fields(path, cls)
    for name, member in inspect.getmembers(cls):
        if name.startswith("_") and name != "__init__":
            continue
        if isinstance(member, property):
            yield f"{path}.{name}"
        elif inspect.isfunction(member) or inspect.ismethod(member):
            yield f"{path}.{name}"
            yield from _function(f"{path}.{name}", member)


def _fields(path, hint):
    """Those of the records in a type, and the values that it may take."""
    if typing.get_origin(hint) is typing.Literal:
        yield from (f"{path} may be {value}" for value in typing.get_args(hint))
    elif inspect.isclass(hint) and hint.__name__ in workbench.__all__:
        yield f"{path} is a {hint.__name__}"
    else:
        yield from _own_fields(path, hint)
        for inner in typing.get_args(hint):
            yield from _fields(path, inner)


def _own_fields(path, cls):
    if inspect.isclass(cls) and (issubclass(cls, msgspec.Struct | tuple) or dataclasses.is_dataclass(cls)):
        for name, hint in _hints(cls).items():
            if not name.startswith("_") and not path.endswith(f".{name}"):  # a record may hold more of its kind
                yield f"{path}.{name}"
                yield from _fields(f"{path}.{name}", hint)


def _hints(value):
    return typing.get_type_hints(value, localns=_IMPORTED_LATE)


if __name__ == "__main__":
    print(*sorted(documented(surface())), sep="\n")
