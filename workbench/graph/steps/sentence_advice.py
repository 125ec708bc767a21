"""Propose the steps that give a sentence-transformers model's embedding, and warn of steps that do not."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import structs

from workbench.base.errors import WorkbenchError
from workbench.graph.model.description import StepAdvice, TensorInfo
from workbench.graph.model.sentence_modules import MODULES
from workbench.graph.model.sentence_text import NO_PROMPT
from workbench.graph.steps.catalogue import read_step
from workbench.graph.steps.kind import StepKind
from workbench.graph.steps.kinds.dense import Dense
from workbench.graph.steps.kinds.inner import Cut
from workbench.graph.steps.kinds.l2_normalize import L2Normalize
from workbench.graph.steps.kinds.layer_norm import LayerNorm
from workbench.graph.steps.kinds.pool import Pool, PoolingStep
from workbench.graph.steps.kinds.truncate import Truncate
from workbench.graph.steps.sentence_steps import EMBEDDING, SentenceSteps, sentence_steps
from workbench.graph.steps.spec import Step
from workbench.graph.steps.syntax import format_spec

_TOKEN_VECTORS = ("token_embeddings", "last_hidden_state")
_LEARNED = (Dense, LayerNorm)
_EMBEDDING_KINDS = (PoolingStep, *_LEARNED, L2Normalize, Truncate)
_CONSEQUENCE = "so the output is not this model's embedding"

_Typed = tuple[str, StepKind]
"""A step as it is written, and as it is read."""


def advise(outputs: Sequence[TensorInfo], steps: Sequence[Step], folder: Path | None) -> StepAdvice:
    """`outputs` are the source's, and `steps` the user's, which have been applied to it."""
    tokens = _token_vectors(outputs)
    pooled = next((each for each in outputs if each.name == EMBEDDING), None)
    if tokens is None:
        return StepAdvice()
    after = [step for step in steps if step.enabled and step.side == "post"]
    given = _embedding_steps(after)
    pools = any(isinstance(kind, PoolingStep) for _, kind in given)
    try:
        wanted = sentence_steps(folder)
    except WorkbenchError as error:
        if pooled and not pools:  # the export holds the modules, whatever they are
            return StepAdvice()
        return StepAdvice(warnings=(f"{error.message} So no steps give this model's embedding. {error.advice}",))
    if wanted is None:
        return StepAdvice()

    truncation = [f"truncate:size={wanted.truncate_to}"] if wanted.truncate_to else []
    # An export pools every token, since it cannot know where a prompt ends.
    if pooled and wanted.includes_prompt:
        proposed = [*_dropping_all_but(pooled, outputs), *truncation]
        warnings = _contradictions(given, wanted, truncation) if pools else []
    else:
        proposed = [*_dropping_all_but(tokens, outputs), *wanted.specs, *truncation, f"rename:to={EMBEDDING}"]
        is_users_own = any(step.is_file or isinstance(read_step(step), Cut) for step in after)
        if pools:
            warnings = _contradictions(given, wanted, truncation)
        elif is_users_own:
            warnings = []
        elif pooled:
            warnings = [f"{EMBEDDING} pools the prompt's tokens too, and {MODULES} leaves them out."]
        else:
            needed = ", then ".join([*wanted.specs, *truncation])
            warnings = [f"The model gives a vector for each token. For its embedding, {MODULES} asks for {needed}."]
    return StepAdvice(tuple(f"post:{spec}" for spec in proposed), tuple(warnings))


def with_proposed(steps: Sequence[Step], proposed: Sequence[Step]) -> tuple[Step, ...]:
    """The proposed steps take the place of those that make an embedding. The others follow them."""
    return (*proposed, *(step for step in steps if step not in proposed and not _makes_embedding(step)))


def skipped_prompt(steps: Iterable[Step], folder: Path | None) -> str | None:
    """The name of the only prompt that suits the steps' pooling. None if any does."""
    poolings = [kind for _, kind in _embedding_steps(list(steps)) if isinstance(kind, PoolingStep)]
    for kind in poolings:
        if isinstance(kind, Pool) and kind.skip_prompt:
            return kind.skip_prompt
    try:
        wanted = sentence_steps(folder) if poolings else None
    except WorkbenchError:  # `advise` warns of it
        return None
    return NO_PROMPT if wanted and not wanted.includes_prompt else None


def _makes_embedding(step: Step) -> bool:
    try:
        return not step.is_file and isinstance(read_step(step), _EMBEDDING_KINDS)
    except WorkbenchError:  # it is still being typed
        return False


def _embedding_steps(steps: Sequence[Step]) -> list[_Typed]:
    return [(step.spec, read_step(step)) for step in steps if _makes_embedding(step)]


def _token_vectors(outputs: Sequence[TensorInfo]) -> TensorInfo | None:
    candidates = [each for each in outputs if "float" in each.dtype and "logits" not in each.name]
    named = (each for each in candidates if each.name in _TOKEN_VECTORS and len(each.shape or "btf") == 3)
    by_shape = (each for each in candidates if len(each.shape or ()) == 3)
    return next(named, None) or next(by_shape, None)


def _dropping_all_but(kept: TensorInfo, outputs: Sequence[TensorInfo]) -> list[str]:
    """A KV cache has an edit of its own, and follows the main output."""
    others = (each.name for each in outputs if each is not kept and not each.name.startswith("present"))
    return [format_spec("drop", {"on": name}) for name in others]


def _contradictions(given: list[_Typed], wanted: SentenceSteps, truncation: list[str]) -> list[str]:
    pooling, *rest = _embedding_steps([Step("post", spec) for spec in (*wanted.specs, *truncation)])
    assert isinstance(pooling[1], PoolingStep)
    warnings = []
    for spec, kind in given:
        if isinstance(kind, PoolingStep) and not _pools_alike(kind, pooling[1], wanted.includes_prompt):
            warnings.append(f"The step {spec} contradicts {MODULES}, which pools with {pooling[0]}, {_CONSEQUENCE}.")
    others = [each for each in given if not isinstance(each[1], PoolingStep)]
    computed = [_computation(kind) for _, kind in others]
    if missing := [spec for spec, kind in rest if _computation(kind) not in computed]:
        warnings.append(f"The steps leave out {' and '.join(missing)}, which {MODULES} asks for.")
    elif not isinstance(given[0][1], PoolingStep) or _learned_part(others) != _learned_part(rest):
        order = ", then ".join(spec for spec, _ in (pooling, *rest))
        warnings.append(f"The steps differ from {MODULES}, which asks for {order}, {_CONSEQUENCE}.")
    return warnings


def _pools_alike(given: PoolingStep, wanted: PoolingStep, includes_prompt: bool) -> bool:
    skips_prompt = isinstance(given, Pool) and given.skip_prompt is not None
    if given.pooling_modes() != wanted.pooling_modes():
        return False
    if includes_prompt:
        return not skips_prompt
    # Any of the prompts will do. Without a default one, so will none.
    return skips_prompt or not (isinstance(wanted, Pool) and wanted.skip_prompt)


def _computation(kind: StepKind) -> StepKind:
    """Whichever output it is on."""
    return structs.replace(kind, on=None)


def _learned_part(steps: list[_Typed]) -> list[StepKind]:
    """Up to the last layer with weights. After it, a user may cut and normalize the embedding at will."""
    kinds = [_computation(kind) for _, kind in steps]
    while kinds and not isinstance(kinds[-1], _LEARNED):
        kinds.pop()
    return kinds
