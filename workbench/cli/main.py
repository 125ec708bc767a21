"""The `workbench` command: its subcommands, and what errors mean for the exit code."""

import gc
import glob
import importlib
import io
import os
import re
import sys
from typing import Any

import click

from workbench import __version__
from workbench.base.errors import Cancelled, UsageError, WorkbenchError, file_error
from workbench.base.files import shown
from workbench.cli.terminal import complain

_COMMANDS = (
    *("ask", "cache", "check", "compare", "compile", "config", "demo", "edit", "evaluate", "export"),
    *("get", "inspect", "open", "preview", "steps", "targets", "try"),
)
# Imports and graphs make long-lived objects, which the collector would scan again and again at its default.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*[a-z]")
_WHOLE_COMMAND = re.compile(r"\bworkbench [a-z].*")


class _Commands(click.Group):
    """Each subcommand lives in the module of its name, and is imported when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        members = vars(importlib.import_module(f"workbench.cli.{cmd_name}")).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0] not in _COMMANDS and _is_path(args[0])):
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Commands share their messages, so advice on an option that this one lacks says whose it is."""
        try:
            return super().invoke(ctx)
        except WorkbenchError as error:
            for flag in dict.fromkeys(_FLAG.findall(_WHOLE_COMMAND.sub("", error.advice))):
                if not self._takes(ctx, ctx.invoked_subcommand or "", flag) and self._takes(ctx, "compile", flag):
                    error.advice += f" {flag} is an option of `workbench compile`."
            raise

    def _takes(self, ctx: click.Context, name: str, flag: str) -> bool:
        command = self.get_command(ctx, name)
        commands = command.commands.values() if isinstance(command, click.Group) else filter(None, [command])
        return any(flag in option.opts for each in commands for option in each.params)


def _is_path(word: str) -> bool:
    """Anything else is more likely a mistyped command."""
    return not word.startswith("-") and (os.path.exists(word) or not word.isalpha())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="NPU Workbench")
def workbench() -> None:
    """Compile ONNX models for a laptop's NPU, and see what runs where.

    With paths or nothing in place of a command, the window opens.
    """


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    _prepare_streams()
    code = _run()
    gc.freeze()  # skips the final garbage collection, which would scan every library
    sys.exit(code)


def _run() -> int:
    try:
        return int(workbench.main(_arguments(), prog_name="workbench", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, Cancelled):
        return 130
    except (WorkbenchError, OSError) as error:
        problem = error
        if isinstance(problem, OSError):
            problem = file_error(problem, f"use {shown(str(problem.filename or 'a file'))}")
        complain(problem.message, problem.advice)
        return 2 if isinstance(error, UsageError) else 1


def _arguments() -> list[str]:
    """Windows shells leave ~ and wildcards to us. Click's own expansion would also rewrite [1], %A% and $A in names."""
    if sys.platform != "win32":
        return sys.argv[1:]
    arguments = []
    for word in sys.argv[1:]:
        word = os.path.expanduser(word) if word.startswith(("~/", "~\\")) else word
        matches = glob.glob(word.replace("[", "[[]")) if "*" in word or "?" in word else []
        arguments += sorted(matches) or [word]
    return arguments


def _prepare_streams() -> None:
    """Under pythonw there are no streams, and a legacy code page cannot spell every name."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            # A Windows console takes Unicode, but a pipe or a file would get the code page.
            use_utf8 = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
            stream.reconfigure(encoding="utf-8" if use_utf8 else None, errors="backslashreplace")
