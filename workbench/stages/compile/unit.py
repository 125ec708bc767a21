"""What is given to the compiler, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx_ir as ir

from workbench.records.report.latency import Estimate
from workbench.records.report.report import Placement, Repair, Verification
from workbench.records.report.tuning import Tuning
from workbench.records.request.compiler import CompilerOptions
from workbench.stages.compile.weights import PlaceInitializer
from workbench.stages.prepare import Fitting
from workbench.stages.session import Runner
from workbench.targets.choice import TargetChoice


@dataclass(frozen=True)
class Group:
    """Neighbouring units of one group are compiled in one process of their own, and may share one binary."""

    name: str
    shares_weights: bool


@dataclass(frozen=True)
class CompileUnit:
    filename: str
    model: ir.Model
    fitting: Fitting
    choice: TargetChoice
    options: CompilerOptions = CompilerOptions()  # noqa: RUF009 (frozen)
    """The provider's options and place come from `choice`, not from these."""
    label: str = ""
    """For the progress line."""
    group: Group | None = None
    place: PlaceInitializer | None = None
    """Replaces the options' policy for weights."""
    component: str = "model"
    """Its name in a manifest."""
    is_probe: bool = False
    """It may well be refused, and the worker is then used again."""


def graph_name(unit: CompileUnit) -> str:
    """For pinning its forms. What is faster for one vendor says nothing of another."""
    return f"{(unit.choice.backend.genai_name or unit.choice.target.id).lower()}:{unit.component}"


@dataclass(frozen=True)
class Artifact:
    unit: CompileUnit
    path: Path
    """Of no file, if the choice defers the compile to the device."""
    placement: Placement
    runner: Runner | None
    """What can run it on this machine."""
    versions: dict[str, str]
    log: str
    requires: dict[str, str] = field(default_factory=dict)
    """The least version of each part that loads it."""
    chip: str | None = None
    """What it was built for, by its own record."""
    members: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """See `Trace`."""
    verification: Verification | None = None
    """Set where the check was part of the compile, since a repair compiles again."""
    repairs: tuple[Repair, ...] = ()
    tuning: Tuning | None = None
    estimate: Estimate | None = None
    """Where this very graph has been simulated already."""
