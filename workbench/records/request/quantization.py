"""The options of quantization."""

from typing import Annotated, Literal

from msgspec import Meta

from workbench.base.errors import UsageError
from workbench.records.request.option import Option, Options

Scheme = Literal["w8a8", "w8a16"]
_PRECISIONS = {"auto": "Automatic", "w8a8": "int8 (w8a8)", "w8a16": "int16 (w8a16)"}


class QuantizeOptions(Options, frozen=True):
    quantize: Annotated[
        Literal["auto", "w8a8", "w8a16"] | None,
        Option(
            "Precision",
            "Quantize on --samples: 8-bit weights with 8-bit or 16-bit activations, or the best that passes the guard.",
            choices=_PRECISIONS,
            unset="Float",
            scope="model",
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
        Option("Search time (s)", "The time for finding a mixed precision.", "SECONDS", scope="quantizing"),
    ] = 180

    def require_samples(self, samples: str | None) -> None:
        if self.quantize and not samples:
            raise UsageError(
                "Quantizing needs samples of your own data: ranges that are found on noise spoil the model.",
                "Add --samples PATH, with 100 or more.",
            )
