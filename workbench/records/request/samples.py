"""The user's own samples, and how to read them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from workbench.graph.model.sidecar_configs import CONFIG_NAMES, PROCESSOR, find_config
from workbench.records.request.option import Option, Options
from workbench.samples.options import OutputKind, PixelOrder, SampleOptions

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.samples.sample_set import SampleSet

_KINDS = {
    "classes": "A score for each class",
    "labels": "Class numbers",
    "embedding": "An embedding",
    "score": "One score",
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

    def reading(self) -> SampleOptions:
        return SampleOptions(
            samples=self.samples,
            columns=tuple(filter(None, map(str.strip, (self.columns or "").split(",")))),
            label_column=self.label_column,
            preprocessor=self.preprocessor,
            pixel_order=self.pixel_order,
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
