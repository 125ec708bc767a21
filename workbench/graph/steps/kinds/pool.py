from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.graph.steps.kind import Mask, On, StepKind
from workbench.graph.steps.pooling import Mode, pooled
from workbench.graph.steps.tokens import every_token, find_mask, real_tokens, replace_by_rows, token_vectors

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class PoolingStep(StepKind, frozen=True):
    """What reduces token vectors to one vector for each text."""

    def pooling_modes(self) -> tuple[Mode, ...]:
        raise NotImplementedError


class Pool(PoolingStep, frozen=True):
    """Pool the real tokens' vectors in one or more ways, and join the results."""

    name = "pool"
    oldest_opset = 11

    modes: Annotated[
        tuple[Mode, ...], Meta(title="Pooling", description="The ways, in the order of their results", max_length=16)
    ]
    skip_prompt: Annotated[
        str | None,
        Meta(
            title="Skip prompt",
            extra={"unset": "None"},
            description="The name of the prompt that each text starts with; its tokens are left out",
        ),
    ] = None
    mask: Mask = None
    on: On = None

    def pooling_modes(self) -> tuple[Mode, ...]:
        return self.modes

    def apply(self, graph: "Editor") -> str:
        tokens = token_vectors(graph, self.on)
        mask = find_mask(graph, self.mask)
        real = real_tokens(graph, mask, tokens) if mask else every_token(graph, tokens)
        skipped = 0
        if self.skip_prompt is not None:
            from workbench.graph.steps.prompt_length import prompt_length  # the tokenizer is slow to import

            skipped = prompt_length(graph.folder, self.skip_prompt)
        parts = [pooled(graph, mode, tokens, real, skipped) for mode in self.modes]
        done = replace_by_rows(graph, tokens, graph.concat(parts, 1), mask, len(parts))
        return f"{done}; without the first {skipped} tokens, which are the prompt's" if skipped else done
