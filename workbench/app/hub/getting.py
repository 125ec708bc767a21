"""From a model's id to a folder that holds it, whole or not at all."""

import contextlib
import json
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec import structs

from workbench.app.hub.address import parse_address
from workbench.app.hub.background import raise_if_set
from workbench.app.hub.choices import WEIGHTS, Choice, choose, require_choices
from workbench.app.hub.export import export
from workbench.app.hub.export_tasks import EMBEDDING_TASK, require_supported
from workbench.app.hub.exporters import GENAI_TASKS, Exporter, exporter_for
from workbench.app.hub.gathering import gather
from workbench.app.hub.record import RECORD, HubRecord, read_record, write_record
from workbench.app.hub.repository import Repository, read_repository, with_sizes
from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import StrPath, absolute, format_bytes, move, portable_name, shown
from workbench.base.settings import home
from workbench.graph.model.finding import GENAI_CONFIG
from workbench.graph.model.sidecar_configs import read_config
from workbench.graph.steps.sentence_steps import sentence_steps
from workbench.jobs.own_output import is_real_folder
from workbench.jobs.staging import Staging, clear_abandoned
from workbench.targets.environments import ensure_environment

_COPY_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Transfer:
    """Progress. `total` is 0 for a step whose length is unknown."""

    text: str
    done: int = 0
    total: int = 0


Consent = Callable[[str], bool]
TransferListener = Callable[[Transfer], object]


def look_up(text: str, cancel: threading.Event | None = None) -> tuple[Repository, list[Choice]]:
    repository = read_repository(parse_address(text), cancel)
    choices = require_choices(repository)
    return with_sizes(repository, (path for choice in choices for path in choice.likely_paths), cancel), choices


def resolve(
    text: str, file: str | None, task: str | None, cancel: threading.Event | None = None
) -> tuple[Repository, Choice]:
    address = parse_address(text)
    repository = read_repository(address, cancel)
    choice = choose(repository, file or (None if task else address.path), task)
    return with_sizes(repository, choice.likely_paths, cancel), choice


def consent_question(repository: Repository, choice: Choice) -> str | None:
    """What the user must agree to first, if anything."""
    if choice.task is None:
        return None
    exporter = exporter_for(choice.task, repository.model_type)
    if exporter.is_installed or not exporter.suits_this_python:  # `get` explains the latter
        return None
    return (
        f"Exporting {repository.id} takes {exporter.name} and PyTorch. They are installed once, with pip, into "
        f"{shown(exporter.folder)}, and take up to about {format_bytes(exporter.bytes)}. "
        f"The model's weights are another {format_bytes(choice.size(repository))}."
    )


def get(
    repository: Repository,
    choice: Choice,
    output: StrPath,
    consent: Consent,
    tell: TransferListener | None = None,
    cancel: threading.Event | None = None,
) -> Path:
    """Returns what to open: the model's file, or the folder if the model has several."""
    output, tell, cancel = absolute(output), tell or (lambda _: None), cancel or threading.Event()
    earlier = _earlier_record(output, repository, choice)
    if choice.task:
        if earlier and all((output / name).exists() for name in earlier.files):
            return _to_open(output, choice)
        exporter_for(choice.task, repository.model_type).require_suitable_python()
        require_supported(repository, choice.task, is_asked_for=choice.is_asked_for)
    question = consent_question(repository, choice)
    if question and not consent(question):
        raise WorkbenchError(question, "Add --yes to agree.")
    parent = output if output.is_dir() else output.parent
    clear_abandoned(parent)
    try:
        with _download_folder(repository) as downloads, Staging(parent) as staging:
            record = earlier or HubRecord(repository=repository.id, revision=repository.revision)
            fetcher = _Fetcher(repository, choice, record, downloads, output, tell, cancel)
            if choice.task:
                record = _export(repository, choice, record, fetcher, downloads, staging.output, tell, cancel)
            else:
                gather(repository, choice, fetcher.fetch)
                if not fetcher.downloaded:
                    return _to_open(output, choice)
                for name, path in fetcher.downloaded.items():
                    _bring(downloads / path, staging.output / name, cancel)
                record = structs.replace(record, files=record.files | fetcher.downloaded)
            write_record(staging.output, record)
            raise_if_set(cancel)
            _publish(staging, output)
    except OSError as error:
        raise file_error(error, f"save {repository.id} in {shown(output)}") from error
    return _to_open(output, choice)


def _earlier_record(output: Path, repository: Repository, choice: Choice) -> HubRecord | None:
    """Nothing is ever replaced. Files can be added to a folder that came from the same commit."""
    advice = "Choose another folder with -o."
    if os.path.lexists(output) and not output.is_dir():
        raise WorkbenchError(f"{shown(output)} is a file.", advice)
    record = read_record(output)
    wanted = repository.id, repository.revision, choice.task
    if record and (record.repository, record.revision, record.task) != wanted:
        form = f", exported as {record.task}" if record.task else ""
        raise WorkbenchError(f"{shown(output)} holds {record.repository} at {record.revision[:12]}{form}.", advice)
    if choice.task:
        for name in ("model.onnx", "config.json"):
            _require_free(output, name, None, record)
    return record


def _require_free(output: Path, name: str, path: str | None, record: HubRecord | None) -> None:
    """The name must be unused or hold this very file, and the way to it must be through real folders."""
    for folder in Path(name).parents[:-1]:
        if os.path.lexists(output / folder) and not is_real_folder(output / folder):
            raise _in_the_way(output / folder)
    if os.path.lexists(output / name) and not (record and record.files.get(name, "") == path):
        raise _in_the_way(output / name)


def _in_the_way(path: Path) -> WorkbenchError:
    return WorkbenchError(f"{shown(path)} exists already.", "Choose another folder with -o.")


@contextlib.contextmanager
def _download_folder(repository: Repository) -> Iterator[Path]:
    """In the app's own folder. What a failed attempt leaves there, the next one goes on with."""
    top = absolute(home() / "downloads" / portable_name(repository.id.replace("/", "--")))
    folder = top / repository.revision[:12]
    top.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(f"{top}.lock", blocking=False):
            folder.mkdir(parents=True, exist_ok=True)
            yield folder
            shutil.rmtree(top, ignore_errors=True)
    except Timeout as error:
        raise WorkbenchError(f"{repository.id} is being downloaded already.", "Wait for that to end.") from error


class _Fetcher:
    """Downloads what the output folder lacks. The total grows as files turn out to name others."""

    def __init__(
        self,
        repository: Repository,
        choice: Choice,
        record: HubRecord,
        downloads: Path,
        output: Path,
        tell: TransferListener,
        cancel: threading.Event,
    ) -> None:
        self._repository, self._record = repository, record
        self._downloads, self._output = downloads, output
        self._tell, self._cancel = tell, cancel
        self._is_export = choice.task is not None
        self.downloaded: dict[str, str] = {}

    def fetch(self, files: dict[str, str]) -> dict[str, Path]:
        from workbench.app.hub.download import download

        present = {}
        if not self._is_export:
            for name, path in files.items():
                _require_free(self._output, name, path, self._record)
            # The user may have edited the GenAI config since, so the repository's is read.
            kept = [name for name in files if name != GENAI_CONFIG and (self._output / name).exists()]
            present = {name: self._output / name for name in kept}
        absent = {name: path for name, path in files.items() if name not in present}
        done = self._size()
        self._repository = with_sizes(self._repository, absent.values(), self._cancel)
        self.downloaded |= absent
        total = self._size()
        self._require_room()
        for path in absent.values():

            def tell_bytes(count: int, before: int = done, name: str = path) -> None:
                self._tell(Transfer(f"Downloading {name}", min(before + count, total), total))

            file = self._repository.files[path]
            download(self._repository, file, self._downloads / path, tell_bytes, self._cancel)
            done += file.size or 0
        return present | {name: self._downloads / path for name, path in absent.items()}

    def _size(self) -> int:
        return sum(self._repository.files[path].size or 0 for path in self.downloaded.values())

    def _require_room(self) -> None:
        from workbench.app.hub.download import bytes_present

        downloads, size = self._downloads, self._size()
        output = self._output if self._output.is_dir() else self._output.parent
        to_download = size - sum(bytes_present(downloads / path) for path in self.downloaded.values())
        to_write = size if self._is_export else 0  # a downloaded file is moved, if the disk is the same
        is_one_disk = downloads.stat().st_dev == output.stat().st_dev
        needs = {output: to_download + to_write} if is_one_disk else {downloads: to_download, output: size}
        for folder, needed in needs.items():
            free = shutil.disk_usage(folder).free
            if free < needed:
                raise WorkbenchError(
                    f"The disk is too full: {self._repository.id} needs {format_bytes(needed)} in {shown(folder)}, "
                    f"and {format_bytes(free)} are free.",
                    "Free some space, or choose a folder on another disk with -o and WORKBENCH_HOME.",
                )


def _export(
    repository: Repository,
    choice: Choice,
    record: HubRecord,
    fetcher: _Fetcher,
    downloads: Path,
    output: Path,
    tell: TransferListener,
    cancel: threading.Event,
) -> HubRecord:
    """The configs come first, so that a model that cannot be had is refused before its weights are downloaded."""
    task = choice.task
    assert task
    exporter = exporter_for(task, repository.model_type)
    configs = {name: path for name, path in choice.files.items() if name not in WEIGHTS}
    gather(repository, replace(choice, files=configs), fetcher.fetch)
    sidecars = dict(fetcher.downloaded)
    if task == EMBEDDING_TASK and not choice.is_asked_for:
        _require_reproducible(downloads)
    if task not in GENAI_TASKS:  # only an installed Optimum tells what it supports
        _install(exporter, tell, cancel)
        require_supported(repository, task, is_asked_for=choice.is_asked_for)
    weights = {name: path for name, path in choice.files.items() if name in WEIGHTS}
    gather(repository, replace(choice, files=weights), fetcher.fetch)

    python = _install(exporter, tell, cancel)
    tell(Transfer(f"Exporting with {exporter.name}"))
    export(repository, task, python, _without_pretrained_backbone(downloads, cancel), output, cancel)
    files: dict[str, str | None] = dict.fromkeys(sorted(path.name for path in output.iterdir()))
    if task not in GENAI_TASKS:
        # Optimum saves only what its release of transformers knows of, so no module and no processor_config.json.
        for name, path in sidecars.items():
            if name not in files and name != GENAI_CONFIG:
                _bring(downloads / path, output / name, cancel)
                files[name] = path
    return structs.replace(record, task=task, exported_with=exporter.requirements, files=files)


def _install(exporter: Exporter, tell: TransferListener, cancel: threading.Event) -> str:
    """Returns its Python."""
    if not exporter.is_installed:
        tell(Transfer(f"Installing {exporter.name} and PyTorch"))
    return ensure_environment(exporter.folder, " ".join(exporter.requirements), cancel)


def _require_reproducible(folder: Path) -> None:
    try:
        sentence_steps(folder)
    except WorkbenchError as error:
        advice = f"{error.advice} To get the transformer alone, add --task {EMBEDDING_TASK}."
        raise WorkbenchError(error.message, advice) from error


def _without_pretrained_backbone(downloads: Path, cancel: threading.Event) -> Path:
    """A folder to export from. DETR and its relatives would first fetch a backbone, whose weights theirs replace."""
    config = read_config(downloads, "config.json")
    if not config.get("backbone") or config.get("use_pretrained_backbone") is False:
        return downloads
    folder = downloads.with_name("to-export")
    shutil.rmtree(folder, ignore_errors=True)
    for path in downloads.iterdir():
        if path.is_file() and path.name != "config.json":
            _bring(path, folder / path.name, cancel)
    (folder / "config.json").write_text(json.dumps(config | {"use_pretrained_backbone": False}), encoding="utf-8")
    return folder


def _bring(source: Path, destination: Path, cancel: threading.Event) -> None:
    """Link or copy, so that the download survives a failure to publish."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(OSError):
        os.link(source, destination)
        return
    with source.open("rb") as original, destination.open("wb") as file:
        while chunk := original.read(_COPY_BYTES):
            raise_if_set(cancel)
            file.write(chunk)


def _publish(staging: Staging, output: Path) -> None:
    if not output.exists():
        staging.publish(output, overwrite=False)
        return
    # The record goes first, so that a later attempt knows these files for ours; a model goes after its data.
    names = [path.relative_to(staging.output) for path in staging.output.rglob("*") if path.is_file()]
    for name in sorted(
        names, key=lambda name: (name != Path(RECORD), name.name == GENAI_CONFIG, name.suffix == ".onnx")
    ):
        if name == Path(RECORD) or not os.path.lexists(output / name):
            (output / name).parent.mkdir(parents=True, exist_ok=True)
            move(staging.output / name, output / name)


def _to_open(output: Path, choice: Choice) -> Path:
    if choice.name.lower().endswith(".onnx"):
        return output / choice.name.rpartition("/")[2]
    models = list(output.glob("*.onnx"))
    return models[0] if len(models) == 1 and not (output / GENAI_CONFIG).exists() else output
