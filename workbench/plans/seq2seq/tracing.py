"""Follow prompts through a pipeline's models, and keep what each step took and gave."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from workbench.base.keys import Key, key_of
from workbench.graph.transforms.values import Array
from workbench.stages.context import Context
from workbench.stages.model_keys import file_run_key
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
    task = Trace(models, tuple(prompts), rules or Rules(), steps, folder, **options)

    def follow() -> list[tuple[int, ...]]:
        ready = models.on(runner.choice.provider(context.scratch), runner.exact_entries)
        with context.worker(runner.choice.setup.python, fresh=True) as worker:
            return worker.call(replace(task, models=ready), on_step)

    fed = context.reuse.once(_key(context, runner, task), list[tuple[int, ...]], follow, folder)
    return [
        Traced(replace(prompt, tokens=tokens), folder / str(index))
        for index, (prompt, tokens) in enumerate(zip(prompts, fed, strict=True))
    ]


def _key(context: Context, runner: Runner, task: Trace) -> Key | None:
    identity, models = runner.identity(runner.exact_entries), task.models
    if identity is None or not context.reuse.is_on:
        return None
    files = filter(None, [models.encoder, models.decoder, models.growing.first_pass if models.growing else None])
    graphs = [file_run_key(context, each) for each in files]
    if not all(graphs):
        return None
    wiring = models.wiring, models.context_length, models.growing and vars(models.growing) | {"first_pass": None}
    prompts = [
        (each.tokens, each.encoder_inputs and context.reuse.file_key(each.encoder_inputs)) for each in task.prompts
    ]
    return key_of("trace", identity, graphs, wiring, vars(task) | {"models": None, "prompts": prompts, "folder": None})


def encoded(context: Context, models: Models, prompt: Prompt, step_inputs: Arrays) -> Prompt:
    """The prompt with the encoder's outputs in place of its inputs, so that the decoder can run alone."""
    if not prompt.encoder_inputs:
        return prompt
    outputs = {source: step_inputs[name] for name, source in models.wiring.from_encoder.items()}
    path = context.new_folder() / "encoded.npz"
    np.savez(path, allow_pickle=False, **outputs)
    return replace(prompt, encoder_inputs=path)
