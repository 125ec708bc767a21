"""A change to a request that would help. Words are made from it; nothing is read back out of words."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from workbench.base.shell import quote
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.records.request.command import edit_arguments, option_arguments
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.storable import storable_values


class Remedy(Struct, frozen=True):
    label: str
    """For a button."""
    advice: str
    """A sentence that names neither a flag nor a control."""
    options: dict[str, Any] = {}
    edits: Edits = Edits()
    open_step: Step | None = None
    """A step that still lacks its `value`, which only the user knows."""
    proposal: str | None = None
    """A likely value for it."""

    def apply(self, request: Request, value: object = None) -> Request:
        """`value` completes the open step, in place of the proposal."""
        edits = self._edits(self.proposal if value is None else value)
        return request.replace(edits=request.edits.plus(edits), **self._options())

    def on_the_command_line(self) -> str:
        """The advice with its flags."""
        words = [quote(word) for word in edit_arguments(self._edits(self.proposal or "N"))]
        for name, value in self._options().items():
            if arguments := option_arguments(OPTIONS[name], value):
                words += map(quote, arguments)
            else:
                words.append(f"leave out {OPTIONS[name].flag}")
        return f"{self.advice} On the command line: {' '.join(words)}"

    def _options(self) -> dict[str, Any]:
        """Reports hold remedies, so one from elsewhere must decide no more than a stored request, and no path."""
        known = {name: value for name, value in self.options.items() if name in OPTIONS and not OPTIONS[name].is_path}
        return storable_values(known)

    def _edits(self, value: object) -> Edits:
        if self.open_step is None or value is None:
            return self.edits
        step = msgspec.structs.replace(self.open_step, spec=f"{self.open_step.spec},value={value}")
        return self.edits.plus(Edits(steps=(step,)))


RemedyName = Literal["exclude_kv_cache", "fit", "optimize"]
NAMED_REMEDIES: dict[RemedyName, Remedy] = {
    "exclude_kv_cache": Remedy(
        "Exclude the KV cache",
        "To generate, compile a GenAI folder. For a single pass, exclude the KV cache.",
        edits=Edits(exclude_kv_cache=True),
    ),
    "fit": Remedy("Turn fitting on", "Turn fitting on: it rewrites the operator into equal ones.", {"fit": True}),
    "optimize": Remedy(
        "Use basic optimisation", "The basic optimisation level computes them in advance.", {"optimize": "basic"}
    ),
}
"""Those that a report also gives by name, in a fallback's `remedy`."""


def remedy_name(remedy: Remedy | None) -> RemedyName | None:
    return next((name for name, each in NAMED_REMEDIES.items() if each == remedy), None)
