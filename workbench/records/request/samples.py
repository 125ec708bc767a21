"""The user's own samples, and how to read them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import force_setattr

from workbench.graph.model.sidecar_configs import CONFIG_NAMES, PROCESSOR, find_config
from workbench.records.request.option import Option, Options
from workbench.samples.options import OutputKind, PixelOrder, SampleOptions
from workbench.samples.scaling import Scaling, read_scaling

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.samples.sample_set import SampleSet

Numbers = str | float | tuple[float, ...] | None
"""Python and recipes may give numbers. They are held as text, as on the command line."""

_KINDS = {
    "classes": "A score for each class",
    "labels": "Class numbers",
    "embedding": "An embedding",
    "score": "One score",
    "detections": "Detections",
    "mask": "A mask",
    "picture": "A picture",
    "depth": "A depth map",
    "tokens": "A label for each token",
    "span": "An answer's span",
    "speech": "Speech, by CTC",
    "values": "Other values",
}


class SampleSettings(Options, frozen=True):
    samples: Annotated[
        str | None,
        Option(
            "Samples",
            "Your own data: a text file or table, a folder of pictures or recordings, or .npz files.",
            "PATH",
            is_path=True,
            scope="data",
            form="none",
            per_model=True,
        ),
    ] = None
    columns: Annotated[
        str | None,
        Option(
            "Text columns",
            "The table's text column, or the two of a pair, by name or number.",
            "NAME[,NAME]",
            scope="samples",
            unset="Automatic",
            per_model=True,
        ),
    ] = None
    label_column: Annotated[
        str | None,
        Option(
            "Label column",
            "The table's column of true labels or scores, or none.",
            "NAME",
            scope="samples",
            unset="Automatic",
            per_model=True,
        ),
    ] = None
    preprocessor: Annotated[
        str | None,
        Option(
            "Preprocessor",
            "A tokenizer.json or preprocessor_config.json, or its folder, in place of the one beside the model.",
            "PATH",
            is_path=True,
            scope="preprocessing",
            unset="Automatic",
            per_model=True,
        ),
    ] = None
    pixel_order: Annotated[
        PixelOrder | None,
        Option(
            "Pixel order",
            "The order of the channels that the model takes.",
            choices={order: order.upper() for order in ("rgb", "bgr", "rgba", "bgra")},
            scope="preprocessing",
            unset="Automatic",
            per_model=True,
        ),
    ] = None
    pixel_scale: Annotated[
        Numbers,
        Option(
            "Pixel scale",
            "What a picture's values from 0 to 255 are multiplied by, such as 1/255. The model's input stays as it is.",
            "FACTOR",
            scope="scaling",
            unset="Not given",
            per_model=True,
        ),
    ] = None
    pixel_mean: Annotated[
        Numbers,
        Option(
            "Pixel mean",
            "Subtracted after the scale: one number, or one for each channel in the model's order.",
            "N[/N/N]",
            scope="scaling",
            unset="Not given",
            per_model=True,
        ),
    ] = None
    pixel_std: Annotated[
        Numbers,
        Option(
            "Pixel deviation",
            "Divided by last: one number, or one for each channel in the model's order.",
            "N[/N/N]",
            scope="scaling",
            unset="Not given",
            per_model=True,
        ),
    ] = None
    output_kind: Annotated[
        OutputKind | None,
        Option(
            "Kind of output",
            "What the model's main output is, where its name and shape do not say.",
            choices=_KINDS,
            scope="preprocessing",
            unset="Automatic",
            per_model=True,
        ),
    ] = None

    def __post_init__(self) -> None:
        for name in ("pixel_scale", "pixel_mean", "pixel_std"):
            force_setattr(self, name, _as_text(getattr(self, name)))

    def scaling(self) -> Scaling:
        """Raises UsageError."""
        return read_scaling(*map(_as_text, (self.pixel_scale, self.pixel_mean, self.pixel_std)))

    def reading(self) -> SampleOptions:
        return SampleOptions(
            samples=self.samples,
            columns=tuple(filter(None, map(str.strip, (self.columns or "").split(",")))),
            label_column=self.label_column,
            preprocessor=self.preprocessor,
            pixel_order=self.pixel_order,
            scaling=self.scaling(),
            output_kind=self.output_kind,
        )

    def open(self, model: "ir.Model", *folders: Path | None) -> "SampleSet | None":
        """The samples as inputs of an edited model, if any are given. The first of the folders with configs is used."""
        if not self.samples:
            return None
        from workbench.samples.interface import ModelInterface
        from workbench.samples.sample_set import open_samples

        names = (*CONFIG_NAMES, PROCESSOR, "tokenizer.json")
        folder = next((each for each in folders if any(find_config(each, name) for name in names)), folders[0])
        return open_samples(self.samples, ModelInterface.of(model, folder), self.reading())


def _as_text(numbers: Numbers) -> str | None:
    if numbers is None or isinstance(numbers, str):
        return numbers
    return "/".join(map(str, numbers)) if isinstance(numbers, tuple) else str(numbers)
