"""Follow prompts through a pipeline's models, and keep what each step took and gave."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from workbench.graph.transforms.values import Array
from workbench.stages.context import Context
from workbench.stages.session import Arrays, Runner
from workbench.worker.messages.decoding import Models, Prompt, Rules, Trace


@dataclass(frozen=True)
class Traced:
    """Its arrays stay on disk until they are asked for."""

    prompt: Prompt
    """With every token that was fed, so that other models can be fed the same (teacher forcing)."""
    stem: Path

    def logits(self) -> Array:
        rows: Array = np.load(f"{self.stem}.npy")
        return rows

    def inputs(self, step: int | None = None) -> Arrays:
        """The decoder's. Only the last step's are there, unless the steps were kept."""
        found: dict[str, Array] = {}
        for name in (self.stem.name, *([] if step is None else [f"{self.stem.name}-{step}"])):
            with np.load(self.stem.with_name(f"{name}.npz")) as arrays:
                found |= arrays
        return found


def trace(
    context: Context,
    runner: Runner,
    models: Models,
    prompts: Sequence[Prompt],
    on_step: Callable[[int], object],
    steps: int | None = None,
    rules: Rules | None = None,
    **options: bool,
) -> list[Traced]:
    """`options` are those of `Trace`. Raises TaskFailed or WorkerDied."""
    folder = context.new_folder()
    models = models.on(runner.choice.provider(context.scratch), runner.exact_entries)
    with context.worker(runner.choice.setup.python, fresh=True) as worker:
        fed = worker.call(Trace(models, tuple(prompts), rules or Rules(), steps, folder, **options), on_step)
    return [
        Traced(replace(prompt, tokens=tokens), folder / str(index))
        for index, (prompt, tokens) in enumerate(zip(prompts, fed, strict=True))
    ]


def encoded(context: Context, models: Models, prompt: Prompt, step_inputs: Arrays) -> Prompt:
    """The prompt with the encoder's outputs in place of its inputs, so that the decoder can run alone."""
    if not prompt.encoder_inputs:
        return prompt
    outputs = {source: step_inputs[name] for name, source in models.wiring.from_encoder.items()}
    path = context.new_folder() / "encoded.npz"
    np.savez(path, allow_pickle=False, **outputs)
    return replace(prompt, encoder_inputs=path)
