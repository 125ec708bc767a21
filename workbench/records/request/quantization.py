"""The options of quantization."""

from typing import Annotated, Literal

from msgspec import Meta

from workbench.base.errors import UsageError, WorkbenchError
from workbench.records.request.option import Option, Options

Scheme = Literal["w8a8", "w8a16"]
AS_IT_IS = "As it is"
"""A chat model that is not quantized here may have 4-bit weights, so it is not called float."""
_PRECISIONS = {
    "auto": "Automatic",
    "w8a8": "int8 (w8a8)",
    "w8a16": "int8 weights (w8a16)",
    "w4a16": "int4 weights (w4a16)",
}


class QuantizeOptions(Options, frozen=True):
    quantize: Annotated[
        Literal["auto", "w8a8", "w8a16", "w4a16"] | None,
        Option(
            "Precision",
            "The bits of weights and activations, or the best that passes the guard. Only a chat model takes w4a16, "
            "and it needs no --samples.",
            choices=_PRECISIONS,
            unset="Float",
            scope="quantizable",
            per_model=True,
            form="main",
            in_title="bare",
        ),
    ] = None
    guard: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Option(
            "Guard",
            "The least agreement with the float model: of labels, of ranks, or the mean cosine, as suits the output.",
            "X",
            scope="quantizing",
            per_model=True,
        ),
    ] = None
    prefer: Annotated[
        Literal["speed", "size"],
        Option("Prefer", "Whether --quantize auto takes the fastest candidate or the smallest.", scope="choosing"),
    ] = "speed"
    search_time: Annotated[
        int,
        Meta(gt=0),
        Option("Search time (s)", "The time for finding a mixed precision.", "SECONDS", scope="searching"),
    ] = 180

    def require_scheme(self, *, is_chat: bool) -> None:
        if is_chat and self.quantize == "w8a8":
            raise WorkbenchError(
                "A chat model cannot be quantized to w8a8: its activations need 16 bits.",
                "Use --quantize w8a16, w4a16 or auto.",
            )
        if not is_chat and self.quantize == "w4a16":
            raise WorkbenchError(
                "Only a chat model is quantized to w4a16, from its GenAI folder.", "Use --quantize w8a16, w8a8 or auto."
            )

    def require_samples(self, samples: str | None) -> None:
        """For any model but a chat package."""
        if self.quantize and not samples:
            raise UsageError(
                "Quantizing needs samples of your own data: ranges that are found on noise spoil the model.",
                "Add --samples PATH, with 100 or more.",
            )
