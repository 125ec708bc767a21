"""The options of an evaluation, beside those of its samples."""

from typing import Annotated

from msgspec import Meta

from workbench.records.request.option import Option, Options

EMULATOR_SECONDS = 120


class EvaluationOptions(Options, frozen=True):
    reference: Annotated[
        str | None,
        Option(
            "Float model",
            "The float model to compare with, where the source was quantized elsewhere or has moved. For a chat "
            "package, a GenAI folder.",
            "MODEL",
            is_path=True,
        ),
    ] = None
    limit: Annotated[
        Annotated[int, Meta(gt=0)] | None, Option("Most samples", "Run only N, mixed across the classes.", "N")
    ] = None
    time_limit: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        Option(
            "Time limit",
            f"Seconds for the result. The emulator gets {EMULATOR_SECONDS} without --limit, and the rest is simulated.",
            "SECONDS",
        ),
    ] = None
    report_samples: Annotated[
        bool,
        Option(
            "Put the worst samples in the report",
            "Write the worst samples, with their names, texts and pictures, into the output's own reports.",
        ),
    ] = False
