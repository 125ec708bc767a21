"""What a planner gives: the units to compile, and how their artifacts become an output."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.compiler.compiling import compile_units
from workbench.compiler.unit import Artifact, CompileUnit
from workbench.context import Context
from workbench.files import shown
from workbench.report.quantization import Quantization
from workbench.report.report import Part, Placement, Variant, Verification
from workbench.targets.backend import Target


class PartPlacement(NamedTuple):
    """Each is judged on its own. `prefix` sets its nodes' names apart in the report."""

    placement: Placement
    target: Target
    prefix: str = ""
    name: str = ""

    def as_part(self) -> Part:
        found = self.placement
        runs_on = found.device if found.partitions else "CPU"
        return Part(self.name, self.target.id, runs_on, found.npu_nodes, found.cpu_nodes, found.partitions, found.share)


class Plan(ABC):
    """Making one refuses what cannot work, and compiles nothing."""

    units: list[CompileUnit]
    dims: dict[str, int]
    changes: list[str]
    quantization: Quantization | None = None
    left_parts: Sequence[Part] = ()
    """The models of the output that are copied as they are."""
    settled: Mapping[str, object] = {}
    """Options that the plan chose by this machine, which a repeat of the job must be given."""

    def compile(self, context: Context, folder: Path) -> list[Artifact]:
        return list(compile_units(context, self.units, folder))

    def runs(self, artifacts: Sequence[Artifact]) -> dict[str, Sequence[Artifact]]:
        """For the latency: what each kind of run passes through. A key completes "for ...", and the first leads."""
        if len(artifacts) == 1:
            return {"": artifacts}
        return {artifact.unit.label or artifact.path.name: [artifact] for artifact in artifacts}

    def variants(self, artifacts: Sequence[Artifact], output: Path) -> list[Variant]:
        """`output` is where the first will be."""
        return [Variant(self.dims, shown(output))]

    def all_parts(self, compiled: Sequence[PartPlacement]) -> list[Part]:
        """Empty for an output of one model."""
        parts = [*(each.as_part() for each in compiled), *self.left_parts]
        return parts if len(parts) > 1 else []

    @abstractmethod
    def placements(self, artifacts: Sequence[Artifact]) -> list[PartPlacement]: ...

    @abstractmethod
    def assemble(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Path:
        """Write what else belongs to the output. Returns the model or folder that a program opens."""

    @abstractmethod
    def usage(self, output: Path) -> str:
        """The lines of Python that open it, once it is at `output`."""

    @abstractmethod
    def verify(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Verification: ...

    def hand_off(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> None:  # noqa: B027
        """Write what only an app's developer needs: a README, sample programs, sidecar files."""
