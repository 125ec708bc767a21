"""Hand over a plain model: its sidecar files, labels, README and sample programs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.base.input_log import log_input
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.sidecar_configs import find_config
from workbench.samples.interface import ModelInterface
from workbench.stages.context import Context
from workbench.stages.handoff.contents import Contents, Shape
from workbench.stages.handoff.folder import write_texts
from workbench.stages.handoff.interface import answers, image_input, text_inputs
from workbench.stages.handoff.programs import handoff_texts
from workbench.stages.handoff.sidecars import LABELS, TOKENIZER, copy_sidecars, note_left_out, sidecar_files

_TOKEN_TYPES = ("int32", "int64")
_NOT_BINARIES = (".onnx", ".json", ".npz")
_NAMES_CLASSES = re.compile("class|label", re.IGNORECASE)
_SAMPLE_FILE = re.compile(r"\w\.(png|jpe?g|bmp|webp|tiff?|wav|flac|mp3|np[yz])\b", re.IGNORECASE)
"""A data set's labels.txt lists its files."""


def hand_off_model(context: Context, contents: Contents, interface: ModelInterface, folder: Path) -> None:
    """`contents` has the models and how to open them; the rest is filled in from the files beside the source."""
    models = folder / next(iter(contents.loading.folders), "")
    binaries = sorted(path for path in models.iterdir() if path.is_file() and path.suffix not in _NOT_BINARIES)
    contents = msgspec.structs.replace(contents, binaries=tuple(path.name for path in binaries))
    sidecars = {name: path for name, path in _sidecars(interface).items() if not (folder / name).exists()}
    contents = msgspec.structs.replace(contents, sidecars=tuple(copy_sidecars(context, sidecars, folder)))
    own_labels = _copy_labels(context, interface, folder)
    try:
        labels = context.compute(lambda: own_labels or _labels_in_config(interface))
        contents = context.compute(lambda: _with_meaning(contents, interface, len(labels)))
    except WorkbenchError as error:  # the model itself is sound
        labels = []
        context.note(f"The programs in usage/ take plain arrays. {error.message}")
    texts = {LABELS: "".join(f"{label}\n" for label in labels)} if labels else {}
    write_texts(folder, texts | handoff_texts(contents))


def smallest_first(shapes: Sequence[Shape]) -> tuple[Shape, ...]:
    return tuple(sorted(shapes, key=lambda shape: sum(shape.bytes)))


def _sidecars(interface: ModelInterface) -> dict[str, Path]:
    """A Whisper encoder has no use for the tokenizer, but a model that gives logits over tokens has."""
    types = {each.dtype for each in interface.inputs}
    gives_tokens = any("logits" in each.name and len(each.shape or ()) == 3 for each in interface.outputs)
    has_tokens = gives_tokens or not types.isdisjoint(_TOKEN_TYPES)
    files = sidecar_files(interface.folder, tokenizer=has_tokens, preprocessing=not types <= set(_TOKEN_TYPES))
    if (chosen := interface.preprocessor) and chosen.is_dir():
        files |= sidecar_files(chosen, tokenizer=has_tokens, preprocessing=not has_tokens)
    elif chosen:
        files[TOKENIZER if has_tokens else "preprocessor_config.json"] = chosen
    return files


def _copy_labels(context: Context, interface: ModelInterface, folder: Path) -> list[str]:
    """The lines of the user's labels.txt, if they name this model's classes."""
    path = find_config(interface.folder, LABELS)
    if path is None or not path.is_file() or (folder / LABELS).exists():
        return []
    log_input(path)
    lines = path.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n").split("\n")
    if any(map(_SAMPLE_FILE.search, lines)) or not any(_has_classes(each, len(lines)) for each in interface.outputs):
        note_left_out(context, [path.name])
        return []
    context.copy(path, folder / LABELS)
    return lines


def _has_classes(output: TensorInfo, count: int) -> bool:
    """Whether it may hold the numbers of that many classes, or a score for each."""
    if output.dtype in _TOKEN_TYPES or _NAMES_CLASSES.search(output.name):
        return True
    shape = output.shape or ()
    sizes = {count - 1, count, count + 1} if count > 1 else set()  # one side may have a class for the background
    if len(shape) > 2:
        sizes |= {count + 4, count + 5}  # a detector's scores follow its box, and perhaps a confidence
    return not sizes.isdisjoint(shape[1:] or shape)


def _labels_in_config(interface: ModelInterface) -> list[str]:
    return [" ".join(label.splitlines()) for label in interface.labels.in_order()]


def _with_meaning(contents: Contents, interface: ModelInterface, labels: int) -> Contents:
    largest = contents.shapes[-1]
    interface = replace(interface, inputs=largest.inputs, outputs=largest.outputs)
    text = text_inputs(interface, contents.shapes)
    return msgspec.structs.replace(
        contents,
        text=text,
        image=image_input(interface, contents.shapes),
        answers=answers(interface, labels, text),
        labels=labels > 0,
    )
