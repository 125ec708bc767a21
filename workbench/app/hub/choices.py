"""The things that can be got from a repository, and the files that each one starts from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from workbench.app.hub.export_tasks import suitable_tasks
from workbench.app.hub.exporters import exporter_for
from workbench.app.hub.references import INDEXES
from workbench.app.hub.repository import Repository
from workbench.base.errors import UsageError, WorkbenchError
from workbench.graph.model.finding import GENAI_CONFIG
from workbench.graph.model.sentence_modules import MODULES

_SIDECAR = re.compile(
    r"(.*config|tokenizer|added_tokens|special_tokens_map|normalizer|chat_template)\.json|.*vocab.*\.(json|txt)"
    r"|merges\.txt|bpe\.codes|chat_template\.jinja|(spiece|tokenizer|sentencepiece|spm).*\.model|.+\.(spm|tiktoken)"
    r"|licen[cs]e(\.\w+)?|modules\.json|config_sentence_transformers\.json",
    re.IGNORECASE,
)
# In the order in which transformers looks for them.
WEIGHTS = ("model.safetensors", INDEXES[0], "pytorch_model.bin", INDEXES[1])
_PYTORCH_FILE = re.compile(r"pytorch_model.*\.bin|.*\.(safetensors|bin)\.index\.json")
_MODULE_FILE = re.compile(r"[1-9]\d*_\w+/(config\.json|model\.safetensors)")
_FLOAT_PARTS = re.compile(r"(encoder_model|decoder_model|decoder_with_past_model|decoder_model_merged)\.onnx")
_IN_GENAI_FOLDER = re.compile(
    r".*\.(onnx|json|txt|jinja|model|spm|tiktoken|xml|bin|data|onnx_data(_\d+)?)|dd_metastate_.*|licen[cs]e", re.I
)


@dataclass(frozen=True)
class Choice:
    name: str
    """A path in the repository or, for an export, the task."""
    description: str
    files: dict[str, str]
    """Each one's path in the repository, by the name that it gets here. The files that these name come too."""
    task: str | None = None
    likely_data: tuple[str, ...] = ()
    """What `files` probably name. It serves only to estimate the size before they are read."""
    is_asked_for: bool = False
    """The user named the task."""

    @property
    def likely_paths(self) -> set[str]:
        return {*self.files.values(), *self.likely_data}

    def size(self, repository: Repository) -> int:
        return sum(repository.files[path].size or 0 for path in self.likely_paths)


def list_choices(repository: Repository) -> list[Choice]:
    paths = [PurePosixPath(path) for path in sorted(repository.files)]
    genai = [path.parent for path in paths if path.name == GENAI_CONFIG]
    models = [path for path in paths if path.suffix.lower() == ".onnx" and path.parent not in genai]
    choices = [_genai_choice(folder, paths) for folder in genai]
    for folder in dict.fromkeys(path.parent for path in models):
        parts = [path for path in models if path.parent == folder and _FLOAT_PARTS.fullmatch(path.name)]
        if folder / "encoder_model.onnx" in parts and len(parts) > 1:
            choices.append(_onnx_choice(str(folder), "ONNX encoder and decoder", parts, paths))
    choices += [_onnx_choice(str(path), "ONNX file", [path], paths) for path in models]
    if repository.architecture and _weights(repository):
        choices += [export_choice(repository, task) for task in suitable_tasks(repository)]
    return choices


def export_choice(repository: Repository, task: str) -> Choice:
    weights = _weights(repository)
    if not weights or "config.json" not in repository.files:
        raise WorkbenchError(
            f"{repository.id} has no PyTorch weights for the transformers library, so it cannot be exported.",
            "Leave --task out, or use the repository that it was made from.",
        )
    sidecars = [path for path in repository.files if "/" not in path and _SIDECAR.fullmatch(path)]
    files = {path: path for path in (*sidecars, weights)}
    shards: tuple[str, ...] = ()
    if weights in INDEXES:
        suffix = PurePosixPath(weights).suffixes[0]
        alike = [path for path in repository.files if "/" not in path and path.endswith(suffix)]
        shards = tuple([path for path in alike if "-of-" in path] or alike)
    return Choice(
        task,
        f"export with {exporter_for(task, repository.model_type).name}",
        files,
        task,
        (*shards, *_module_files(repository.files, files)),
    )


def default_choice(choices: Sequence[Choice]) -> Choice | None:
    """The float model. None where several are as likely."""
    ready = [choice for choice in choices if choice.task is None]
    if not ready:
        return next(iter(choices), None)
    # Such a file is only a part of a GenAI folder that keeps its graphs in subfolders.
    parts = {path for choice in ready for path in choice.likely_data}
    plain = [each for each in ready if PurePosixPath(each.name).name == "model.onnx" and each.name not in parts]
    plain.sort(key=lambda choice: len(choice.name))
    folders = [choice for choice in ready if not choice.name.lower().endswith(".onnx")]
    if plain:
        return plain[0]
    return next((group[0] for group in (folders, ready) if len(group) == 1), None)


def choose(repository: Repository, file: str | None, task: str | None) -> Choice:
    if file and task:
        raise UsageError("--file downloads a model as it is, and --task exports one.", "Give one of them.")
    if task:
        return replace(export_choice(repository, task), is_asked_for=True)
    choices = require_choices(repository)
    if file is None:
        choice = default_choice(choices)
        found = [choice] if choice else []
    else:
        wanted = PurePosixPath(file.replace("\\", "/").removesuffix(GENAI_CONFIG))
        ready = [choice for choice in choices if choice.task is None]
        found = [choice for choice in ready if PurePosixPath(choice.name) == wanted]
        found = found or [choice for choice in ready if PurePosixPath(choice.name).name == str(wanted)]
    if len(found) != 1:
        names = ", ".join([choice.name for choice in choices if choice.task is None][:20])
        problem = "several models" if found or not file else f"no model at {file}"
        advice = f"Choose one with --file: {names}." if names else "Leave --file out, and it is exported."
        raise WorkbenchError(f"{repository.id} has {problem}.", advice)
    return found[0]


def require_choices(repository: Repository) -> list[Choice]:
    choices = list_choices(repository)
    if not choices:
        raise WorkbenchError(
            f"{repository.id} has no ONNX file, no GenAI folder, and no weights for the transformers library.",
            "Look for a copy in ONNX, such as those of onnx-community, or export it with its own library.",
        )
    return choices


def _onnx_choice(name: str, description: str, models: list[PurePosixPath], paths: list[PurePosixPath]) -> Choice:
    """Models of one folder, and the configs beside them or, failing that, in the folders above."""
    files: dict[str, str] = {}
    for folder in reversed(models[0].parents):
        files |= {path.name: str(path) for path in paths if path.parent == folder and _SIDECAR.fullmatch(path.name)}
    files.pop(GENAI_CONFIG, None)
    beside = [path for path in paths if path.parent == models[0].parent]
    own = {own_name for model in models for own_name in (model.name, f"{model.name}.json")}
    files |= {path.name: str(path) for path in beside if path.name in own}
    stems = "|".join(re.escape(model.stem) for model in models)
    data = re.compile(rf"({stems})(\.onnx)?[._](data|weights?)([._]?\d+)?", re.IGNORECASE)
    likely = [str(path) for path in beside if data.fullmatch(path.name)]
    return Choice(name, description, files, likely_data=(*likely, *_module_files(map(str, paths), files)))


def _genai_choice(folder: PurePosixPath, paths: list[PurePosixPath]) -> Choice:
    """Providers and tokenizers also open files that nothing names. Never scripts, nor a native library."""
    usable = [
        path for path in paths if _IN_GENAI_FOLDER.fullmatch(path.name) and not _PYTORCH_FILE.fullmatch(path.name)
    ]
    files = {path.name: str(path) for path in usable if path.parent == folder}
    below: tuple[str, ...] = ()
    if not any(name.lower().endswith(".onnx") for name in files):
        below = tuple(str(path) for path in usable if folder in path.parent.parents)
    return Choice(str(folder), "GenAI folder", files, likely_data=below)


def _module_files(paths: Iterable[str], files: dict[str, str]) -> list[str]:
    return [path for path in paths if MODULES in files and _MODULE_FILE.fullmatch(path)]


def _weights(repository: Repository) -> str | None:
    return next((name for name in WEIGHTS if name in repository.files), None)
