"""Print the steps that a model's configs ask for, as flags."""

from workbench.base.shell import quote
from workbench.cli.terminal import say
from workbench.graph.model.description import StepAdvice
from workbench.graph.transforms.edits import Edits, steps_of
from workbench.records.request.command import edit_arguments


def say_step_advice(advice: StepAdvice) -> None:
    """For a source that has no steps yet, so a warning matters only where none can be proposed."""
    if advice.proposed:
        say("Proposed steps", bold=True)
        say("  " + " ".join(map(quote, edit_arguments(Edits(steps=steps_of(ordered=advice.proposed))))))
    else:
        for warning in advice.warnings:
            say(f"Note: {warning}", colour="yellow", err=True)
