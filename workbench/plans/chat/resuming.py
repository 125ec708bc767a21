"""Keep each finished chunk until its package is published, so that the same job need not compile it again."""

import contextlib
import hashlib
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from workbench import __version__
from workbench.base.files import bytes_in
from workbench.base.input_log import stamp
from workbench.graph.model.loading import DATA_FILES, load_model
from workbench.plans.chat.kept_chunks import chunks_folder, make_room
from workbench.records.report.report import Placement
from workbench.records.request.request import Request
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.session import runner_for
from workbench.targets.choice import TargetChoice
from workbench.targets.shortfall import bundled_versions
from workbench.worker.messages.providers import RunsOn

_RECORD = "chunk.json"


class _Graph(Struct):
    placement: Placement
    runs_on: RunsOn | None
    versions: dict[str, str]
    requires: dict[str, str]
    chip: str | None


class _Chunk(Struct):
    format: Literal[1]
    graphs: list[_Graph]
    files: dict[str, str]
    """With their digests."""


class Resume:
    """Whatever cannot be kept or read back is compiled again, so no error here fails a job."""

    def __init__(self, request: Request, decoder: Path, choice: TargetChoice) -> None:
        files = [decoder, *load_model(decoder).meta[DATA_FILES], Path(request.source, "genai_config.json")]
        runtimes = [__version__, *bundled_versions()]
        job = [request.compiler, request.package, choice.options_in_effect, choice.setup, runtimes]
        self.key = _digest([job, [(str(path), stamp(Path(path))) for path in files]])
        self._folder = chunks_folder() / self.key

    @property
    def budget(self) -> int | None:
        """That of the earlier attempt, in MiB."""
        return next((int(each.name) for each in self._folder.glob("*") if each.name.isdecimal()), None)

    def place(self, budget: int, units: Sequence[CompileUnit], repairs: object) -> Path:
        return self._folder / str(budget) / _digest([[unit.filename for unit in units], repairs])

    def keep(self, place: Path, artifacts: Sequence[Artifact]) -> None:
        """Their folder holds nothing else."""
        folder, partial = artifacts[0].path.parent, place.with_name(secrets.token_hex(4))
        graphs = [
            _Graph(a.placement, a.runner.kind if a.runner else None, a.versions, a.requires, a.chip) for a in artifacts
        ]
        with contextlib.suppress(OSError):
            size = bytes_in(folder)
            if make_room(size, self._folder):
                partial.mkdir(parents=True)
                if shutil.disk_usage(partial).free > 4 * size:  # the package itself comes first
                    shutil.copytree(folder, partial, dirs_exist_ok=True)
                    (partial / _RECORD).write_bytes(msgspec.json.encode(_Chunk(1, graphs, _digests(folder))))
                    partial.rename(place)
        shutil.rmtree(partial, ignore_errors=True)

    def restore(self, place: Path, units: Sequence[CompileUnit], folder: Path) -> list[Artifact] | None:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            chunk = msgspec.json.decode((place / _RECORD).read_bytes(), type=_Chunk)
            shutil.copytree(place, folder, ignore=shutil.ignore_patterns(_RECORD), dirs_exist_ok=True)
            if _digests(folder) == chunk.files:
                return [_artifact(unit, graph, folder) for unit, graph in zip(units, chunk.graphs, strict=True)]
        shutil.rmtree(place, ignore_errors=True)
        return None

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _artifact(unit: CompileUnit, graph: _Graph, folder: Path) -> Artifact:
    runner = runner_for(graph.runs_on, unit.choice, unit.options.session_options) if graph.runs_on else None
    return Artifact(
        unit, folder / unit.filename, graph.placement, runner, graph.versions, "", graph.requires, graph.chip
    )


def _digests(folder: Path) -> dict[str, str]:
    found = {}
    for path in folder.iterdir():
        with path.open("rb") as file:
            found[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def _digest(values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()[:16]
