"""The options of tuning."""

from typing import Annotated

from msgspec import Meta

from workbench.records.request.option import Option, Options


class TuneOptions(Options, frozen=True):
    tune: Annotated[
        bool,
        Option(
            "Tune for speed",
            "Try equal forms of the costliest nodes, and keep those that are faster.",
            scope="tunable",
            form="main",
        ),
    ] = False
    tune_time: Annotated[
        int,
        Meta(gt=0),
        Option("Tuning time (s)", "The time for trying forms, for each graph.", "SECONDS", scope="tuning"),
    ] = 600
    pinned_forms: Annotated[
        dict[str, str],
        Option(
            "Pinned forms",
            "Forms to apply with no search, from the `pins` of a report's tuning.",
            "GRAPH=FORM,FORM",
            flag="--pin-forms",
            form="advanced_if_set",
            scope="tunable",
            per_model=True,
            in_title="never",
        ),
    ] = {}
