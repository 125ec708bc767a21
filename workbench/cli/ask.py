"""`workbench ask`."""

import contextlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.files import absolute
from workbench.cli.terminal import complain, say
from workbench.genai.config.consent import NeedsConsent
from workbench.plans.asking import open_answerer
from workbench.plans.chat.conversation import ContextFull, Conversation
from workbench.plans.chat.runnable import SharedInEmulator
from workbench.plans.reply import DEFAULT_MAX_TOKENS, Answerer
from workbench.records.request.command import command_line

_NEW = "/new"


@click.command("ask")
@click.argument("folder")
@click.argument("prompt", required=False)
@click.option("--system", metavar="TEXT", help="A chat model's system prompt.")
@click.option("--audio", metavar="FILE", help="A recording, for a speech model.")
@click.option(
    "--max-tokens",
    type=int,
    default=DEFAULT_MAX_TOKENS,
    show_default=True,
    metavar="N",
    help="Stop each reply after N.",
)
@click.option("--beside", metavar="FOLDER", help="Another folder, such as the original, that answers each prompt too.")
@click.option("--allow-native-code", is_flag=True, help="Load native libraries that the folder's config names.")
def ask_command(
    folder: str, prompt: str | None, audio: str | None, max_tokens: int, beside: str | None, **opening: Any
) -> int:
    """Stream a folder's reply to a prompt.

    Without PROMPT or --audio, each line of the standard input is a turn of one conversation, and /new starts another.
    Replies go to the standard output, and their times to the standard error.
    """
    with contextlib.ExitStack() as stack:
        sides = [
            stack.enter_context(_Side(each, opening, named=bool(beside)))
            for each in (folder, beside)
            if each is not None
        ]
        if beside:
            from workbench.jobs.outputs import source_change_notes

            for note in source_change_notes([folder, beside]):
                say(f"Note: {note}", colour="yellow", err=True)
        if prompt is not None or audio is not None:
            for side in sides:
                side.answer(prompt, audio, max_tokens)
        else:
            _converse(sides, max_tokens)
    return 0


class _Side(contextlib.AbstractContextManager["_Side"]):
    """A folder that answers."""

    def __init__(self, folder: str, opening: dict[str, Any], *, named: bool) -> None:
        self._opening, self._named = opening, named
        self._open(absolute(folder))

    def __exit__(self, *_: object) -> None:
        self._answerer.close()

    def answer(self, prompt: str | None, audio: str | None, max_tokens: int) -> None:
        if self._named:
            say(f"[{self._folder.name}]", bold=True)
        try:
            reply = self._answerer.ask(
                prompt, audio=audio, max_tokens=max_tokens, on_text=lambda text: say(text, end=False)
            )
        except SharedInEmulator as error:
            self._open(_offer_unshared(error))
            self.answer(prompt, audio, max_tokens)
            return
        say()
        say(reply.summary, colour="bright_black", err=True)
        for remark in reply.remarks:
            say(f"Note: {remark}", colour="yellow", err=True)

    def forget(self) -> None:
        if isinstance(self._answerer, Conversation):
            self._answerer.messages.clear()

    def _open(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._answerer: Answerer = open_answerer(folder, **self._opening)
        except NeedsConsent as error:
            raise WorkbenchError(error.message, f"{error.advice} To allow it, add --allow-native-code.") from error


def _converse(sides: list[_Side], max_tokens: int) -> None:
    has_prompt = False
    for line in _lines():
        has_prompt = True
        try:
            for side in sides:
                if line == _NEW:
                    side.forget()
                else:
                    side.answer(line, None, max_tokens)
        except ContextFull as error:
            if not _is_interactive():
                raise
            complain(error.message, f"{error.advice} To start again, type {_NEW}.")
    if not has_prompt and not _is_interactive():
        raise UsageError("No prompt is given.", "Add one to the command, or send one a line on the standard input.")


def _lines() -> Iterator[str]:
    if _is_interactive():
        say(f"Type a message. {_NEW} starts a new conversation, and Ctrl+C ends it.", err=True)
    elif isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
    while sys.stdin:
        if _is_interactive():
            say("> ", bold=True, err=True, end=False)
        line = sys.stdin.readline()
        if not line:
            return
        if line.strip():
            yield line.strip()


def _is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def _offer_unshared(error: SharedInEmulator) -> Path:
    """The copy's folder, if the user wants one built."""
    from workbench.jobs.unshared import unshared_request

    try:
        request = unshared_request(error.folder)
    except WorkbenchError as obstacle:
        raise WorkbenchError(error.message, f"{error.advice} {obstacle.message}") from obstacle
    advice = f"Run it on {error.chips}, or build an unshared copy to try here: {command_line(request)}"
    if not (_is_interactive() and click.confirm(f"{error.message} Build an unshared copy and ask that?", err=True)):
        raise WorkbenchError(error.message, advice) from error
    from workbench.cli.jobs import run_quietly

    return absolute(run_quietly(request))
