"""The options of the compiler."""

from typing import Annotated, Literal

from msgspec import Meta

from workbench.records.request.option import Option, Options
from workbench.targets.qualcomm.versions import OlderQnn

_WEIGHTS = {
    "auto": "Automatic",
    "external": "In a data file",
    "embedded": "In the model",
    "reuse": "In the source's file",
}

SHIFT = "shift:"
Cure = Annotated[str, Meta(pattern=rf"^(rewrite|expand|cpu|{SHIFT}\d\d?)$")]


class CompilerOptions(Options, frozen=True):
    fit: Annotated[
        bool, Option("Rewrite what the NPU refuses", "Do not rewrite operators that the NPU refuses.", scope="npu")
    ] = True
    repair: Annotated[
        bool, Option("Repair wrong nodes", "Do not repair nodes that verification finds wrong.", scope="npu")
    ] = True
    keep_on_cpu: Annotated[
        tuple[str, ...],
        Option(
            "Keep on the CPU",
            "A node to keep on the CPU.",
            "NODE",
            scope="npu",
            per_model=True,
            unset="A node's name on each line",
        ),
    ] = ()
    pinned_repairs: Annotated[
        dict[str, Cure],
        Option(
            "Pinned repairs",
            "A repair to apply up front, from the `pins` of a report's repairs.",
            "NODE=ACTION",
            flag="--pin-repair",
            form="advanced_if_set",
            scope="npu",
            per_model=True,
        ),
    ] = {}
    require_full_npu: Annotated[
        bool, Option("Fail on any CPU fallback", "Fail if any node falls back to the CPU.", scope="npu")
    ] = False
    embed: Annotated[
        bool, Option("Embed the context binary", "Put the context binary inside the model.", scope="npu")
    ] = False
    # The compile API's own default, no optimisation, leaves shape arithmetic that splits the model.
    optimize: Annotated[
        Literal["none", "basic", "extended", "all"], Option("Optimisation", "ONNX Runtime's optimisation level.")
    ] = "basic"
    weights: Annotated[
        Literal["auto", "external", "embedded", "reuse"],
        Option("Weights", "Where the weights go that stay on the CPU.", choices=_WEIGHTS),
    ] = "auto"
    weights_threshold: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Option(
            "External data threshold",
            "Smaller tensors stay inside the model; 1024 if not given.",
            "BYTES",
            scope="external_weights",
            unset="Automatic",
        ),
    ] = None
    options: Annotated[
        dict[str, str], Option("Provider options", "An option for the provider.", "KEY=VALUE", flag="--option")
    ] = {}
    session_options: Annotated[
        dict[str, str], Option("Session options", "An option for the runtime.", "KEY=VALUE", flag="--session-option")
    ] = {}
    qnn: Annotated[
        OlderQnn | None,
        Option(
            "QNN version",
            "Compile with an older QNN, so that the result loads under it. `targets download` fetches one.",
            scope="sdk",
            unset="The installed one",
        ),
    ] = None
    python: Annotated[
        str | None,
        Option("Python", "A vendor's Python, which holds its own ONNX Runtime.", "EXE", in_recipe=False, form="none"),
    ] = None
    provider_library: Annotated[
        str | None,
        Option(
            "Plugin library",
            "A provider's plugin library.",
            "FILE",
            is_path=True,
            scope="npu",
            in_recipe=False,
            form="none",
        ),
    ] = None
