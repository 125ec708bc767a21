"""How long a check may take in an emulator."""

from collections.abc import Iterable

import onnx_ir as ir

from workbench.targets.choice import TargetChoice
from workbench.worker.messages.providers import RunsOn

MOST_SECONDS = 60.0
"""For what has to run: the whole output, or else its blocks."""
SPARE_SECONDS = 4.0
"""For further inputs, on which the simulation saw nothing wrong."""


def run_seconds(choice: TargetChoice, runs_on: RunsOn | None, nodes: Iterable[ir.Node]) -> float:
    """An estimate. A device's time does not count."""
    emulator = choice.backend.emulator
    return emulator.seconds(nodes) if emulator and runs_on == "emulator" else 0.0
