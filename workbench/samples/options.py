"""What settles how samples are read, where the files leave it open."""

from typing import Literal

from msgspec import Struct

from workbench.samples.scaling import Scaling

TensorKind = Literal["classes", "labels", "embedding", "score", "values"]
"""These are measured on one tensor as it is."""
DecodedKind = Literal["detections", "mask", "picture", "depth", "tokens", "span", "speech"]
"""These are decoded first, from one output or several."""
OutputKind = Literal[TensorKind, DecodedKind]
PixelOrder = Literal["rgb", "bgr", "rgba", "bgra"]


class SampleOptions(Struct, frozen=True, kw_only=True):
    samples: str | None = None
    """The samples' path. A file there is never taken for one of the model's."""
    columns: tuple[str, ...] = ()
    """The one or two columns that hold the text, by name or by number from 1."""
    label_column: str | None = None
    """The column of true labels or scores; "none" ignores them."""
    preprocessor: str | None = None
    """A folder or file to use in place of the tokenizer or preprocessor config beside the model."""
    pixel_order: PixelOrder | None = None
    scaling: Scaling = Scaling()
    output_kind: OutputKind | None = None

    @property
    def uses_truth(self) -> bool:
        return (self.label_column or "").lower() != "none"
