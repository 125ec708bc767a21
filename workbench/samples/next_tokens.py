"""Compare two chat models by their next tokens. Both are fed the same text (teacher forcing)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.base.wording import share_text
from workbench.graph.transforms.values import Array
from workbench.samples.figures import BeforeAfter, Figures, PartFigures, WorstSample
from workbench.samples.marked_text import Mark, MarkedText
from workbench.samples.wording import kl_text

_WORST = 5
_PROMPT_SHOWN = 124
_LARGEST_LOSS = 100.0

Decode = Callable[[list[list[int]]], list[str]]


@dataclass(frozen=True)
class Reply:
    """How the two models fared at each token of one reply."""

    prompt: str
    tokens: Sequence[int]
    kl: Array
    losses: tuple[Array, Array]
    """The negative log-likelihood of each token: the original's, then the result's."""
    choices: tuple[Array, Array]


def compare_reply(prompt: str, tokens: Sequence[int], expected: Array, actual: Array) -> Reply:
    """Row i of the logits predicts token i."""
    rows = np.arange(len(tokens))
    before, after = _log_softmax(expected), _log_softmax(actual)
    kl = np.maximum(np.einsum("ij,ij->i", np.exp(before), before - after), 0)
    losses = -before[rows, tokens], -after[rows, tokens]
    return Reply(prompt, tokens, kl, losses, (before.argmax(1), after.argmax(1)))


def text_figures(replies: Sequence[Reply], least: float, decode: Decode) -> Figures:
    """A reply on which the result gives NaN or infinity agrees in nothing, and is left out of the means."""
    finite = [each for each in replies if np.isfinite(each.kl).all()]
    count = sum(len(each.tokens) for each in finite)
    agreement = sum(_agreeing(each) for each in finite) / max(sum(len(each.tokens) for each in replies), 1)

    def mean(arrays: Sequence[Array]) -> float:
        return sum(float(each.sum(dtype=np.float64)) for each in arrays) / max(count, 1)

    before, after = (math.exp(min(mean([each.losses[side] for each in finite]), _LARGEST_LOSS)) for side in (0, 1))
    worst = sorted(finite, key=lambda each: -each.kl.mean())[:_WORST]
    return Figures(
        samples=len(replies),
        output="logits",
        kind="text",
        parts=(PartFigures("logits", "", "text", "tokens", agreement, least),),
        kl=mean([each.kl for each in finite]),
        perplexity=BeforeAfter(before, after, count),
        not_finite=len(replies) - len(finite),
        worst=tuple(_described(each, decode) for each in worst),
    )


def text_miss(figures: Figures) -> str:
    """Why they do not pass the guard; empty if they do. Each of the three figures is held to it as a share."""
    least, perplexity = figures.weakest().least, figures.perplexity
    assert figures.kl is not None and perplexity
    if figures.not_finite:
        return "it gives NaN or infinity"
    if figures.weakest().falls_short:
        return f"its top-token agreement is {share_text(figures.agreement)}, under the guard of {share_text(least)}"
    if math.exp(-figures.kl) < least:
        return f"its KL divergence is {kl_text(figures.kl)}, over the guard's {kl_text(-math.log(least))}"
    if perplexity.before / perplexity.after < least:
        rise = share_text(perplexity.after / perplexity.before - 1)
        return f"its perplexity rises by {rise}, over the guard's {share_text(1 / least - 1)}"
    return ""


def _log_softmax(logits: Array) -> Array:
    with np.errstate(invalid="ignore"):
        shifted = logits.astype(np.float32) - logits.max(1, keepdims=True)
        shifted -= np.log(np.exp(shifted).sum(1, keepdims=True, dtype=np.float64)).astype(np.float32)
    return np.asarray(shifted)


def _agreeing(reply: Reply) -> int:
    return int((reply.choices[0] == reply.choices[1]).sum())


def _described(reply: Reply, decode: Decode) -> WorstSample:
    """The original's reply, marked where the result would choose another token."""
    tokens, differs = list(reply.tokens), reply.choices[0] != reply.choices[1]
    finding = f"KL {kl_text(float(reply.kl.mean()))}, same top token {share_text(_agreeing(reply) / len(tokens))}"
    places = np.flatnonzero(differs).tolist()
    # A token is decoded behind those before it, since alone it may lose its space.
    starts = decode([tokens[:at] for at in range(len(tokens) + 1)])
    chosen = decode([[*tokens[:at], int(reply.choices[1][at])] for at in places])
    marks = tuple(_mark(len(starts[at]), starts[at + 1], text) for at, text in zip(places, chosen, strict=True))
    marked = MarkedText("Reply", starts[-1], marks)
    name = _one_line(reply.prompt)
    return WorstSample(name, "", None, None, None, bool(marks), None, None, finding=finding, texts=(marked,))


def _mark(start: int, original: str, chosen: str) -> Mark:
    """Both texts end with the token that differs. Its leading space stays unmarked."""
    token = original[start:]
    word = token.lstrip(" ") or token
    return Mark(len(original) - len(word), len(original), f"→{_token_label(chosen[start:])}", differs=True)


def _token_label(text: str) -> str:
    """A special token, such as the end of the reply, decodes to nothing."""
    if not text:
        return "(no text)"
    return repr(text.strip(" "))[1:-1] or "(space)"


def _one_line(prompt: str) -> str:
    """A question stands at the start or the end of a long prompt."""
    line, half = " ".join(prompt.split()), _PROMPT_SHOWN // 2
    return line if len(line) <= _PROMPT_SHOWN else f"{line[:half]}…{line[-half:]}"
