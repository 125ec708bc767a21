"""Find what says how a model takes pictures."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.graph.model.pictures.framing import Framing, letterboxed, stretched
from workbench.graph.model.pictures.preprocessor import LETTERBOX_GREY, MAX_SIDE, Preprocessor, not_reproduced
from workbench.graph.model.pictures.timm_config import from_timm
from workbench.graph.model.pictures.transformers_config import from_transformers, named_class
from workbench.graph.model.sidecar_configs import read_config, read_processor
from workbench.graph.model.ultralytics import Ultralytics, read_ultralytics

_METADATA = "The model's metadata"
_LETTERBOXED_TASKS = ("detect", "segment", "pose", "obb", "semantic")


def read_preprocessor(place: Path | None, metadata: Mapping[str, str]) -> Preprocessor:
    """`place` is a folder or a config. The metadata comes first, since a config may be another model's."""
    ultralytics = read_ultralytics(metadata)
    if ultralytics and ultralytics.size and ultralytics.task:
        return _from_ultralytics(ultralytics)
    name, config = read_processor(place, "image")
    if not name and place and place.is_dir():
        name, config = "config.json", read_config(place, "config.json")
        if not isinstance(config.get("pretrained_cfg"), dict):
            name = ""
    if not name:
        return Preprocessor(states_scaling=False)
    of_timm = config.get("data_config") or config.get("pretrained_cfg")
    try:
        if isinstance(of_timm, dict):
            return from_timm(name, of_timm)
        return from_transformers(name, config, "" if named_class(config) else _model_type(place))
    except msgspec.ValidationError as error:
        raise WorkbenchError(f"{name} cannot be used: {error}.", "Repair or remove that file.") from error


def _model_type(place: Path | None) -> str:
    return str(read_config(place, "config.json").get("model_type")) if place and place.is_dir() else ""


def _from_ultralytics(found: Ultralytics) -> Preprocessor:
    height, width = found.size
    if max(found.size) > MAX_SIDE:
        raise not_reproduced(_METADATA, f"an imgsz above {MAX_SIDE:,}")
    if found.task == "classify":
        cropped = Framing("shorter", (height,), height, width, "torchvision")
        return Preprocessor(source=_METADATA, framing=cropped if height == width else stretched(height, width))
    if found.task == "depth" or found.head == "RTDETRDecoder":
        return Preprocessor(source=_METADATA, framing=stretched(height, width), filter="opencv")
    if found.task not in _LETTERBOXED_TASKS:
        raise not_reproduced(_METADATA, f"Ultralytics' task {found.task[:40]}")
    return Preprocessor(source=_METADATA, framing=letterboxed(height, width), filter="opencv", fill=LETTERBOX_GREY)
