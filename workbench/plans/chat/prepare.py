"""Edit a decoder for a chat package. The preview draws what this gives, and the plan cuts it into chunks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx_ir as ir

from workbench.genai.config.config_text import ConfigText
from workbench.graph.number_formats import NumberFormat
from workbench.graph.rewrites.rewrite import Rewrite
from workbench.plans.chat import costs
from workbench.plans.chat.chunks import Body
from workbench.plans.chat.decoder import Decoder, open_decoder
from workbench.plans.chat.head import find_head, split_head, weights_of
from workbench.plans.chat.lengths import Lengths
from workbench.plans.chat.resources import cores, free_memory
from workbench.plans.chat.windowing import fixed_body, lengths_of, replace_mask, take_look_up
from workbench.records.request.package import PackageOptions
from workbench.stages.prepare import Fitting, fit_graph, user_operators
from workbench.targets.chat_layout import ChatLayout, Weights


@dataclass(frozen=True)
class WindowedDecoder:
    decoder: Decoder
    user_ops: dict[str, str]
    lengths: Lengths
    context_length: int
    budget_mib: int
    look_up: ir.Model | None
    head: list[str]
    weights: Sequence[Weights]
    """Of each layer, and of the head."""

    def body(
        self,
        length: int,
        rewrites: Sequence[Rewrite],
        number_format: NumberFormat | None,
        *,
        apply_rewrites: bool,
        on_cpu: Collection[str] = (),
    ) -> tuple[Body, Fitting]:
        """The graph for that many tokens at a time."""
        model = fixed_body(self.decoder, length)
        fitting = fit_graph(
            model, rewrites, apply=apply_rewrites, number_format=number_format, keep_attention=True, on_cpu=on_cpu
        )
        return Body(model, self.head, length, self.decoder.hidden_size), fitting


def prepare_decoder(
    folder: Path, config: ConfigText, options: PackageOptions, layout: ChatLayout, *, quantizing: bool = False
) -> WindowedDecoder:
    """Raises NotPackageable, with the reason."""
    decoder = open_decoder(folder, config)
    user_ops, lengths = user_operators(decoder.model), lengths_of(decoder)
    context_length = lengths.context(options.window, options.context_length)
    replace_mask(decoder, context_length)
    look_up = take_look_up(decoder)
    head = find_head(decoder.logits)
    units = Body(decoder.model, [head.name or ""] if head else [], 1, decoder.hidden_size).weights()
    layers, of_head = units[: len(decoder.attention) + 1], weights_of(head) if head else Weights()
    if quantizing:  # a byte for each weight
        *layers, of_head = (Weights(each.number, each.number) for each in (*layers, of_head))
    budget = options.memory_budget or costs.propose_budget(layout, layers, of_head, free_memory(), cores())
    room = budget * 2**20 - (costs.HELD_AFTER_QUANTIZING if quantizing else 0)
    slices = costs.head_slices(layout, of_head, layers, room)
    names = split_head(decoder.model, head, slices) if head else []
    return WindowedDecoder(decoder, user_ops, lengths, context_length, budget, look_up, names, [*layers, of_head])
