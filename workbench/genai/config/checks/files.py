"""The files that a config names: where they are, and whether they hold what it says."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_FOLDER_DEPTH, MAX_FOLDER_ENTRIES
from workbench.genai.config.checks.finding import Fault, Fix, Severity, writing
from workbench.genai.config.checks.runnable import CacheSizes, cache_sizes, check_cache, check_tokenizer
from workbench.genai.config.checks.text import is_path
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.edits import set_providers
from workbench.genai.config.sections import DECODER, Section
from workbench.genai.config.syntax import JsonNode
from workbench.genai.config.values import nearest, provider_spelling

_TOKEN_INPUTS = ("input_ids", "inputs_embeds", "attention_mask", "position_ids")
# The runtime uses most other names only if the model has them.
_REQUIRED = re.compile(r"input_ids|inputs_embeds|logits|(past|present)(_key|_value)?_names")


class _Model(NamedTuple):
    inputs: frozenset[str]
    outputs: frozenset[str]
    compiled_by: str | None
    cache: dict[str, CacheSizes]


def list_files(folder: Path) -> list[str]:
    """Relative paths with forward slashes, as far as the limits on folders allow."""
    names: list[str] = []
    seen = 0
    for home, folders, files in os.walk(folder):
        relative = Path(home).relative_to(folder)
        names += [(relative / name).as_posix() for name in files]
        seen += len(files) + len(folders)
        if seen > MAX_FOLDER_ENTRIES:
            break
        if len(relative.parts) >= MAX_FOLDER_DEPTH:
            folders.clear()
    return names


def has_models(files: list[str]) -> bool:
    return any(name.lower().endswith(".onnx") for name in files)


def check_files(source: ConfigText, sections: list[Section], folder: Path, files: list[str]) -> Iterator[Fault]:
    for node in source.root.walk():
        if is_path(node) and _leaves_folder(node.scalar):
            message = f"{node.scalar} is absolute or contains .., and the runtime takes only paths inside the folder."
            yield Fault("error", node.place, message, _relocating(source, node, files))
    models: dict[str, _Model] = {}
    for section in sections:
        place = (*section.place, "filename")
        if not section.filename or _leaves_folder(section.filename):
            continue
        path = folder / section.filename.replace("\\", "/")
        if not os.path.isfile(path):
            severity: Severity = "error" if has_models(files) else "warning"
            where = "is missing" if has_models(files) else "is not here; this folder has no ONNX file at all"
            message = f"The model file {section.filename} {where}."
            yield Fault(severity, place, message, _relocating(source, source.find_all(place)[-1], files))
        elif path.suffix.lower() != ".ort":
            try:
                status = path.stat()
                models[section.name] = _read(path, status.st_mtime_ns, status.st_size)
            except (WorkbenchError, OSError) as error:
                yield Fault("error", place, str(error))
    for section in sections:
        stages = [each.name for each in sections if each.name.startswith(f"{section.name}/")]
        if model := models.get(section.name):
            yield from _check_provider(source, section, model)
        members = [models.get(name) for name in stages or [section.name]]
        if None not in members:
            yield from _check_names(source, section, [each for each in members if each])
    decoders = [model for name, model in models.items() if name.partition("/")[0] == DECODER]
    if decoders:
        yield from check_tokenizer(folder)
        yield from check_cache(source, {name: sizes for model in decoders for name, sizes in model.cache.items()})


def _leaves_folder(filename: str) -> bool:
    path = PureWindowsPath(filename)  # reads both kinds of slash
    return bool(path.anchor) or ".." in path.parts


def _relocating(source: ConfigText, node: JsonNode, files: list[str]) -> Fix | None:
    """Point at the one file of that name in the folder, whatever its case or subfolder."""
    name = PureWindowsPath(node.scalar).name.lower()
    found = [each for each in files if PurePosixPath(each).name.lower() == name]
    # Another section's model.onnx is not this one's.
    taken = {other.scalar for other in source.root.walk() if is_path(other)}
    return writing(source, node.place, found[0]) if len(found) == 1 and found[0] not in taken else None


@functools.lru_cache(maxsize=64)
def _read(path: Path, *_version: int) -> _Model:
    from workbench.graph.model.loading import load_model  # onnx is slow to import
    from workbench.graph.model.signature import fed_inputs
    from workbench.targets.compiled import compiled_for

    model = load_model(path)
    compiled = compiled_for(model)
    return _Model(
        frozenset(value.name or "" for value in fed_inputs(model.graph)),
        frozenset(value.name or "" for value in model.graph.outputs),
        compiled.provider if compiled else None,
        cache_sizes(model),
    )


def _check_provider(source: ConfigText, section: Section, model: _Model) -> Iterator[Fault]:
    if not model.compiled_by:
        return
    provider = provider_spelling(model.compiled_by)
    accepted = [provider] if provider else list(section.providers)
    if provider == "VitisAI":
        accepted.append("RyzenAI")
    if all(section.provider(name) is None for name in accepted):
        wanted = [provider, *section.providers] if provider else []
        fix = Fix(f"Add {provider}", lambda: set_providers(source, section.name, wanted)) if provider else None
        message = (
            f"{section.filename} was compiled for {provider or model.compiled_by}, which is not among the providers "
            f"of {section.name}, so it will not load."
        )
        yield Fault("error", (*section.place, "filename"), message, fix)


def _check_names(source: ConfigText, section: Section, models: list[_Model]) -> Iterator[Fault]:
    """`models` is the section's own file, or those of its stages."""
    inputs = {name for model in models for name in model.inputs}
    outputs = {name for model in models for name in model.outputs}
    subject = section.filename if len(models) == 1 and section.filename else f"The pipeline of {section.name}"
    tokens = {*_TOKEN_INPUTS, *(str(source.get(*section.place, "inputs", key)) for key in _TOKEN_INPUTS)}
    lacks_cache = section.name == DECODER and inputs - outputs <= tokens
    if lacks_cache:
        message = (
            f"{subject} has no KV cache inputs. The runtime loads it without complaint, but after the prompt feeds it "
            "only the newest token, so it loses its context. Use the model with its cache."
        )
        yield Fault("error", (*section.place, "filename"), message)
    for side, present in (("inputs", inputs), ("outputs", outputs)):
        holder = source.find((*section.place, side))
        nodes = [node for node in holder.children if node.kind == "string" and node.scalar] if holder else []
        unclaimed = {name for name in present if not any(_matches(node.scalar, name) for node in nodes)}
        for node in nodes:
            is_cache = "%d" in node.scalar
            if any(_matches(node.scalar, name) for name in present) or (lacks_cache and is_cache):
                continue
            candidates = {re.sub(r"[0-9]+", "%d", name, count=1) if is_cache else name for name in unclaimed}
            meant = node.key if node.key in candidates else nearest(node.scalar, candidates, 0.8)
            is_stage = isinstance(node.place[-1], int)
            is_needed = is_stage or meant or (section.name == DECODER and _REQUIRED.fullmatch(node.key) and unclaimed)
            message = f"{subject} has no {side[:-1]} {node.scalar}."
            if meant:
                message += f" Did you mean {meant}?"
            fix = writing(source, node.place, meant) if meant and not is_stage else None
            yield Fault("error" if is_needed else "warning", node.place, message, fix)


def _matches(template: str, name: str) -> bool:
    """%d stands for any layer, since hybrid models have a cache in some layers only."""
    start, mark, end = template.partition("%d")
    if not mark:
        return name == template
    return name.startswith(start) and name.endswith(end) and name[len(start) : len(name) - len(end)].isdigit()
