"""Hand over a plain model: its sidecar files, labels, README and sample programs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.graph.model.sidecar_configs import PREPROCESSOR, PROCESSOR, find_config
from workbench.samples.interface import ModelInterface
from workbench.samples.labels import LABELS
from workbench.stages.context import Context
from workbench.stages.handoff.contents import Contents, Shape
from workbench.stages.handoff.folder import write_texts
from workbench.stages.handoff.interface import answers, audio_input, image_input, text_inputs
from workbench.stages.handoff.programs import handoff_texts
from workbench.stages.handoff.sidecars import copy_sidecars, note_left_out, sidecar_files
from workbench.stages.handoff.vocabularies import TOKENIZER

_TOKEN_TYPES = ("int32", "int64")


def hand_off_model(context: Context, contents: Contents, interface: ModelInterface, folder: Path) -> None:
    """`contents` has the models and how to open them; the rest is filled in from the files beside the source."""
    sidecars = {name: path for name, path in _sidecars(interface).items() if not (folder / name).exists()}
    copied = copy_sidecars(context, sidecars, folder, interface.samples)
    contents = msgspec.structs.replace(contents, sidecars=tuple(copied))
    try:
        labels = _write_labels(context, interface, folder)
        contents = msgspec.structs.replace(contents, labels=labels > 0)
        contents, refusal = context.compute(lambda: _with_meaning(contents, interface, labels))
        if refusal:
            context.note(f"The programs in usage/ take no pictures. {refusal}")
    except WorkbenchError as error:  # the model itself is sound
        context.note(f"The programs in usage/ take plain arrays. {error.message}")
    write_texts(folder, handoff_texts(contents, folder))


def smallest_first(shapes: Sequence[Shape]) -> tuple[Shape, ...]:
    return tuple(sorted(shapes, key=lambda shape: sum(shape.bytes)))


def _sidecars(interface: ModelInterface) -> dict[str, Path]:
    """A Whisper encoder has no use for the tokenizer, but a model that gives logits over tokens has."""
    types = {each.dtype for each in interface.inputs}
    gives_tokens = any("logits" in each.name and len(each.shape or ()) == 3 for each in interface.outputs)
    gives_boxes = any(each.name == "pred_boxes" for each in interface.outputs)
    takes_tokens = any(each.dtype in _TOKEN_TYPES and each.name != "pixel_mask" for each in interface.inputs)
    has_tokens = takes_tokens or (gives_tokens and not gives_boxes)
    chosen = interface.preprocessor
    is_replaced = chosen is not None and not has_tokens  # a config of the source's would be read before the chosen one
    has_preprocessing = not (is_replaced or types <= set(_TOKEN_TYPES))
    files = sidecar_files(interface.folder, tokenizer=has_tokens, preprocessing=has_preprocessing)
    if chosen and chosen.is_dir():
        files |= sidecar_files(chosen, tokenizer=has_tokens, preprocessing=not has_tokens)
    elif chosen and has_tokens:
        files[TOKENIZER] = chosen
    elif chosen:
        files[_name_in_output(chosen)] = chosen
    return files


def preprocessor_copy(chosen: Path, folder: Path) -> Path:
    """What an output holds of the file or folder that was given as --preprocessor."""
    copy = folder / _name_in_output(chosen)
    is_config = chosen.suffix.lower() == ".json" and not (folder / TOKENIZER).exists()
    return copy if is_config and copy.exists() else folder


def _name_in_output(chosen: Path) -> str:
    return PROCESSOR if chosen.name.lower() == PROCESSOR else PREPROCESSOR


def _write_labels(context: Context, interface: ModelInterface, folder: Path) -> int:
    """Returns how many there are."""
    labels = context.compute(lambda: interface.labels.in_order())
    context.note(*context.compute(interface.label_notes))
    if find_config(interface.folder, LABELS) and not interface.listed_labels:
        note_left_out(context, [LABELS])
    if labels:
        write_texts(folder, {LABELS: "".join(f"{label}\n" for label in labels)})
    return len(labels)


def _with_meaning(contents: Contents, interface: ModelInterface, labels: int) -> tuple[Contents, str]:
    """Also returns why the model's pictures cannot be prepared, if its config or an option is the cause."""
    largest = contents.shapes[-1]
    interface = replace(interface, inputs=largest.inputs, outputs=largest.outputs)
    text = text_inputs(interface, contents.shapes)
    try:
        image, refusal = image_input(interface, contents.shapes), ""
    except WorkbenchError as error:
        image, refusal = None, error.message
    audio = None if image else audio_input(interface, contents.shapes)
    found = answers(interface, labels, text)
    contents = msgspec.structs.replace(contents, text=text, image=image, audio=audio, answers=found)
    return contents, "" if audio else refusal
