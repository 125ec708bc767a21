"""The options of what an output holds besides the model."""

from typing import Annotated

from workbench.records.request.option import Option, Options


class HandoffOptions(Options, frozen=True):
    handoff: Annotated[
        bool,
        Option(
            "Add files for an app",
            "Leave out the README, the sample programs, the sidecar files and the samples for `workbench check`.",
        ),
    ] = True
    store_samples: Annotated[
        bool,
        Option(
            "Store my samples",
            "Store a few of your own samples for `workbench check`, in place of generated ones.",
            scope="storing",
        ),
    ] = False
