"""Describe a package's plan. Each function notes its drawbacks, and returns a line on what was decided."""

from workbench.base.files import format_bytes
from workbench.base.wording import counted
from workbench.plans.chat.lengths import Lengths
from workbench.plans.chat.padding import Padding
from workbench.records.request.package import PackageOptions
from workbench.stages.context import Context


def tell_lengths(context: Context, options: PackageOptions, lengths: Lengths, length: int) -> str:
    if options.context_length is None and length < lengths.longest:
        why = (
            "uses other rotary tables for the longer ones"
            if length == lengths.short_rotary
            else f"their cache would take {lengths.cache_size(lengths.longest)}"
        )
        context.note(
            f"The context is {length:,} tokens. The model allows {lengths.longest:,}, but {why}. "
            "Set it with --context-length."
        )
    if lengths.short_rotary and length > lengths.short_rotary:
        context.note(
            "The package uses the long rotary tables throughout, and the original only past "
            f"{lengths.short_rotary:,} tokens, so shorter conversations differ from the original's."
        )
    return (
        f"Made a prompt graph for {options.window} tokens and a token graph for 1, with a context of "
        f"{length:,} tokens (KV cache: {lengths.cache_size(length)})"
    )


def tell_padding(context: Context, options: PackageOptions, padding: Padding) -> str:
    context.note(
        f"The runtime pads each prompt to a multiple of {options.window} tokens, which count toward max_length, "
        f"and ends a prompt at the pad token, {padding.token}. It gives wrong results after a second append_tokens: "
        "start a new Generator for each turn, with the whole conversation."
    )
    return f"Set the pad token to {padding.token}: {padding.description}"


def tell_precision(context: Context, source_bits: int | None) -> None:
    context.note("The activations stay in float, which is the NPU's slow path. --quantize auto makes a faster package.")
    if source_bits:
        context.note(
            f"The source's weights have {source_bits} bits. To measure what that costs, evaluate the package with the "
            "float export as its --reference."
        )


def tell_chunks(context: Context, options: PackageOptions, count: int, memory: int, disk: int, *, shared: bool) -> str:
    sharing = "one binary for both graphs" if shared else "a binary for each graph"
    context.note(f"Compiling needs about {format_bytes(memory)} of memory and {format_bytes(disk)} of disk.")
    if options.memory_budget and memory > options.memory_budget * 2**20:
        context.note(f"The memory budget of {options.memory_budget:,} MiB is less than the largest layer may need.")
    if options.share_weights and not shared:
        context.note("The two graphs do not share their weights, because an embedded binary cannot be shared.")
    return f"Split the layers and the head into {counted(count, 'chunk')}, with {sharing}"
