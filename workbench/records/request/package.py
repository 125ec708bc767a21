"""The options of an output that is several graphs: a GenAI package, a pipeline, or several shapes."""

from typing import Annotated

from msgspec import Meta

from workbench.records.request.option import Option, Options

Positive = Annotated[int, Meta(gt=0, lt=2**31)]
KEEP = "keep"
"""In place of a part's target: it is copied as it is, like a part that is not named."""


class PackageOptions(Options, frozen=True):
    pipeline: Annotated[
        bool,
        Option(
            "Generate with a fixed cache",
            "Compile an Optimum export, such as Whisper, T5 or GPT-2, as models that generate with a fixed KV cache.",
            per_model=True,
        ),
    ] = False
    window: Annotated[
        Positive,
        Option(
            "Prompt window", "Prompt tokens for each pass.", "N", scope="decoder", form="none", unit="tokens", step=16
        ),
    ] = 64
    context_length: Annotated[
        Positive | None,
        Option(
            "Context length",
            "The most tokens that the KV cache holds.",
            "N",
            scope="generating",
            unset="Automatic",
            per_model=True,
            form="main",
            unit="tokens",
            step=512,
        ),
    ] = None
    share_weights: Annotated[
        bool,
        Option(
            "Share weights",
            "Give each graph or shape a binary of its own.",
            scope="graphs",
            hint="One binary for the prompt and token graphs, which the emulator cannot run, or for all shapes.",
        ),
    ] = True
    memory_budget: Annotated[
        Positive | None,
        Option(
            "Compile memory",
            "Memory for compiling; by default it follows the free memory.",
            "MIB",
            scope="decoder",
            form="none",
            unit="MiB",
            step=256,
            in_title="last",
        ),
    ] = None
    reference: Annotated[
        str | None,
        Option(
            "Float model",
            "The float export to judge a quantized chat package against, where the source is rounded already.",
            "DIR",
            is_path=True,
            scope="judging_text",
            unset="The source",
            per_model=True,
        ),
    ] = None
    parts: Annotated[
        dict[str, str],
        Option(
            "Parts",
            "A part of a GenAI folder to compile; by default the decoder.",
            "SECTION=TARGET",
            flag="--part",
            scope="package",
            per_model=True,
            form="none",
        ),
    ] = {}
