"""The options of verification."""

from typing import Annotated, Literal

from msgspec import Meta

from workbench.records.request.option import Option, Options

Level = Literal["none", "load", "full"]
Verify = Literal["auto", "none", "load", "full"]
_LEVELS = {"auto": "Automatic", "none": "No", "load": "Reload it", "full": "Compare all outputs"}


class VerifyOptions(Options, frozen=True):
    verify: Annotated[
        Verify,
        Option(
            "Verify",
            "auto compares the outputs, or blocks where that takes minutes; full runs the whole; load only loads.",
            choices=_LEVELS,
        ),
    ] = "auto"
    inputs: Annotated[
        str | None,
        Option(
            "Inputs",
            "Inputs for the comparison; by default they are generated.",
            "FILE.npz",
            is_path=True,
            unset="Generated",
            scope="inputs",
            per_model=True,
        ),
    ] = None
    min_cosine: Annotated[
        float, Meta(ge=-1, le=1), Option("Min. cosine", "The lowest cosine that passes.", "X", scope="comparison")
    ] = 0.99
    max_error: Annotated[
        float,
        Meta(ge=0),
        Option(
            "Max. relative error",
            "The largest difference that passes, as a share of the largest value.",
            "X",
            scope="comparison",
        ),
    ] = 0.1
    min_agreement: Annotated[
        float,
        Meta(ge=0, le=1),
        Option("Min. agreement", "The lowest share of equal values in an integer output.", "X", scope="comparison"),
    ] = 0.8
