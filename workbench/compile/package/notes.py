"""Put a package's plan into the report: what was decided, and what cannot be cured."""

from workbench.compile.run import Run
from workbench.compile.verdict import counted
from workbench.files import format_bytes
from workbench.genai.package.lengths import Lengths
from workbench.genai.package.padding import Padding


def tell_lengths(run: Run, lengths: Lengths, context: int) -> None:
    run.report.edits.append(
        f"Made a prompt graph for {run.request.window} tokens and a token graph for 1, with a context of "
        f"{context:,} tokens (KV cache: {lengths.cache_size(context)})"
    )
    if run.request.context_length is None and context < lengths.longest:
        why = (
            "uses other rotary tables for the longer ones"
            if context == lengths.short_rotary
            else f"their cache would take {lengths.cache_size(lengths.longest)}"
        )
        run.note(
            f"The context is {context:,} tokens. The model allows {lengths.longest:,}, but {why}. "
            "Set it with --context-length."
        )
    if lengths.short_rotary and context > lengths.short_rotary:
        run.note(
            "The package uses the long rotary tables throughout, and the original only past "
            f"{lengths.short_rotary:,} tokens, so shorter conversations differ from the original's."
        )


def tell_padding(run: Run, padding: Padding) -> None:
    run.report.edits.append(f"Set the pad token to {padding.token}: {padding.description}")
    run.note(
        f"The runtime pads each prompt to a multiple of {run.request.window} tokens, which count toward max_length, "
        f"and ends a prompt at the pad token, {padding.token}. It gives wrong results after a second append_tokens: "
        "start a new Generator for each turn, with the whole conversation."
    )


def tell_chunks(run: Run, count: int, memory: int, disk: int, *, shared: bool) -> None:
    request = run.request
    sharing = "one binary for both graphs" if shared else "a binary for each graph"
    run.report.edits.append(f"Split the layers into {counted(count, 'chunk')}, with {sharing}")
    run.note(f"Compiling needs about {format_bytes(memory)} of memory and {format_bytes(disk)} of disk.")
    if request.memory_budget and memory > request.memory_budget * 2**20:
        run.note(f"The memory budget of {request.memory_budget:,} MiB is too small even for one layer at a time.")
    if request.share_weights and not shared:
        run.note("The two graphs do not share their weights, because an embedded binary cannot be shared.")
