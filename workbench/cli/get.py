"""`workbench get`."""

import contextlib
import signal
import sys
from pathlib import Path
from typing import Never

import click
from tqdm import tqdm

from workbench.app.hub.getting import Transfer, get, look_up, resolve
from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes, shown
from workbench.cli.jobs import cancelled_by_signals
from workbench.cli.step_advice import say_step_advice
from workbench.cli.terminal import say, say_table
from workbench.graph.model.sentence_modules import MODULES
from workbench.graph.model.sidecar_configs import find_config


@click.command("get")
@click.argument("model", metavar="HUB_ID")
@click.option("-o", "--output", metavar="DIR", help="The folder for the model. Without it, list what there is.")
@click.option("--file", metavar="PATH", help="An ONNX file or a folder of the repository; by default model.onnx.")
@click.option("--task", help="Export the PyTorch weights: one of Optimum's tasks, genai-int4 or genai-fp32.")
@click.option("--yes", is_flag=True, help="Agree to install an exporter, if one is needed.")
def get_command(model: str, output: str | None, file: str | None, task: str | None, yes: bool) -> None:
    """Download a model from Hugging Face by its id or address, or export it. This uses the network."""
    if not output:
        repository, choices = look_up(model)
        say(f"{repository.id} at {repository.revision[:12]}", bold=True)
        say_table(
            (f"--{'task' if each.task else 'file'} {each.name}", format_bytes(each.size(repository)), each.description)
            for each in choices
        )
        say("To get one, add -o DIR.")
        return
    repository, choice = resolve(model, file, task)
    say(f"{repository.id}: {choice.name} ({choice.description}, {format_bytes(choice.size(repository))})", err=True)

    def agrees(question: str) -> bool:
        if yes:
            say(question, err=True)
            return True
        if not (sys.stdin and sys.stdin.isatty()):
            return False
        return _confirm(f"{question} Go on?")

    progress = _Progress()
    try:
        path = get(repository, choice, output, agrees, progress.show, cancelled_by_signals())
    finally:
        progress.close()
    say(f"Wrote {shown(path)}, from revision {repository.revision[:12]}")
    if path.is_file():
        _say_proposed_steps(path)


def _say_proposed_steps(model: Path) -> None:
    from workbench.graph.model.source import Source
    from workbench.jobs.describe import describe

    if find_config(model.parent, MODULES):
        with contextlib.suppress(WorkbenchError):  # the download is whole, and opening it says what is wrong
            say_step_advice(describe(Source(model, model.parent)).steps)


def _confirm(question: str) -> bool:
    """Ctrl+C must interrupt the prompt, where nothing watches for cancellation."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return click.confirm(question, err=True)
    finally:
        signal.signal(signal.SIGINT, handler)


class _Progress:
    """A bar in a terminal; a line for each step in a pipe."""

    def __init__(self) -> None:
        self._text = ""
        self._bar: tqdm[Never] | None = None

    def show(self, transfer: Transfer) -> None:
        if transfer.text != self._text:
            self.close()
            self._text = transfer.text
            if transfer.total and sys.stderr.isatty():
                self._bar = tqdm(
                    None, self._text, transfer.total, False, unit="B", unit_scale=True, initial=transfer.done
                )
            else:
                say(self._text, err=True)
        if self._bar is not None:
            self._bar.update(transfer.done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None
