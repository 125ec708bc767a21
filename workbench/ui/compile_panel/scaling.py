"""Ask how a model that has no config takes its pixels."""

from collections.abc import Mapping
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox

from workbench.graph.model.pictures.preprocessor import CLIP_MEAN, CLIP_STD, IMAGENET_MEAN, IMAGENET_STD
from workbench.records.request.request import OPTIONS
from workbench.records.request.samples import SampleSettings
from workbench.ui.compile_panel.form import OptionForm


class _Preset(NamedTuple):
    pixel_scale: str | None
    pixel_mean: str | None
    pixel_std: str | None
    pixel_order: str | None


def _listed(numbers: tuple[float, ...]) -> str:
    return "/".join(map(str, numbers))


_PRESETS = {
    "Choose…": _Preset(None, None, None, None),
    "0 to 1": _Preset("1/255", "0", "1", "rgb"),
    "-1 to 1": _Preset("1/255", "0.5", "0.5", "rgb"),
    "0 to 255": _Preset("1", "0", "1", "rgb"),
    "ImageNet": _Preset("1/255", _listed(IMAGENET_MEAN), _listed(IMAGENET_STD), "rgb"),
    "CLIP": _Preset("1/255", _listed(CLIP_MEAN), _listed(CLIP_STD), "rgb"),
    "Caffe": _Preset("1", "103.939/116.779/123.68", "1", "bgr"),
}
_PRESET = "preset"


class ScalingForm(OptionForm):
    """A list of the usual answers, above the options that it fills in."""

    def __init__(self) -> None:
        super().__init__()
        self.add_choice(_PRESET, "Pixel values", {preset: title for title, preset in _PRESETS.items()})
        box = self.controls[_PRESET]
        assert isinstance(box, QComboBox)
        with QSignalBlocker(box):
            box.setPlaceholderText("Custom")
        for name in _Preset._fields:
            self.add_option(OPTIONS[name])

    def show_settings(self, data: SampleSettings) -> None:
        preset = _Preset(*(getattr(data, name) for name in _Preset._fields))
        values: Mapping[str, object] = {_PRESET: preset, **preset._asdict()}
        self.show_values(values.get)

    def _tell(self, name: str, value: object) -> None:
        self.changed.emit(value._asdict() if isinstance(value, _Preset) else {name: value})
