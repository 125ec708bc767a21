"""Keep each compiled chunk until its package is published, so that the same job need not compile it again."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from workbench import __version__
from workbench.base.input_log import stamp
from workbench.graph.model.loading import DATA_FILES, load_model
from workbench.plans.chat.kept_chunks import ChunkStore, digest
from workbench.records.report.report import Placement
from workbench.records.request.request import Request
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.session import runner_for
from workbench.targets.choice import TargetChoice
from workbench.targets.shortfall import bundled_versions
from workbench.worker.messages.providers import RunsOn


class _Graph(Struct):
    placement: Placement
    runs_on: RunsOn | None
    versions: dict[str, str]
    requires: dict[str, str]
    chip: str | None


class Resume:
    def __init__(self, request: Request, decoder: Path, choice: TargetChoice) -> None:
        job = [request.compiler, request.package, request.quantization.quantize, choice.options_in_effect, choice.setup]
        self._store = ChunkStore([job, identity_of(Path(request.source), decoder)])
        self.key, self.forget = self._store.key, self._store.forget

    @property
    def budget(self) -> int | None:
        """That of the earlier attempt, in MiB."""
        return next((int(each.name) for each in self._store.folder.glob("*") if each.name.isdecimal()), None)

    def place(self, budget: int, units: Sequence[CompileUnit], changes: object) -> str:
        """`changes` are the repairs, and whatever else was done to the graphs after planning."""
        return f"{budget}/{digest([[unit.filename for unit in units], changes])}"

    def keep(self, place: str, artifacts: Sequence[Artifact]) -> None:
        """Their folder holds nothing else."""
        graphs = [
            _Graph(a.placement, a.runner.kind if a.runner else None, a.versions, a.requires, a.chip) for a in artifacts
        ]
        self._store.keep(place, artifacts[0].path.parent, graphs)

    def restore(self, place: str, units: Sequence[CompileUnit], folder: Path) -> list[Artifact] | None:
        graphs = self._store.restore(place, folder, list[_Graph])
        if graphs is None:
            return None
        return [_artifact(unit, graph, folder) for unit, graph in zip(units, graphs, strict=True)]


def identity_of(folder: Path, decoder: Path) -> object:
    """It changes with the decoder's files, and with the programs that read them."""
    files = [decoder, *load_model(decoder).meta[DATA_FILES], folder / "genai_config.json"]
    return [__version__, *bundled_versions(), [(str(path), stamp(Path(path))) for path in files]]


def _artifact(unit: CompileUnit, graph: _Graph, folder: Path) -> Artifact:
    runner = runner_for(graph.runs_on, unit.choice, unit.options.session_options) if graph.runs_on else None
    return Artifact(
        unit, folder / unit.filename, graph.placement, runner, graph.versions, "", graph.requires, graph.chip
    )
