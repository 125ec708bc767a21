"""Every kind of output. A new one is a file here and an entry below."""

from typing import Any

from workbench.base.errors import WorkbenchError
from workbench.samples.clues import Clues
from workbench.samples.kinds.classes import Classes
from workbench.samples.kinds.decoded import Decoded
from workbench.samples.kinds.depth import Depth
from workbench.samples.kinds.detections import Detections
from workbench.samples.kinds.embedding import Embedding
from workbench.samples.kinds.mask import Mask
from workbench.samples.kinds.picture import Picture
from workbench.samples.kinds.score import Score
from workbench.samples.kinds.span import Span
from workbench.samples.kinds.speech import Speech
from workbench.samples.kinds.tokens import Tokens
from workbench.samples.kinds.values import Values
from workbench.samples.options import OutputKind

TENSOR_KINDS: dict[OutputKind, type[Values]] = {
    "classes": Classes,
    "labels": Classes,
    "embedding": Embedding,
    "score": Score,
    "values": Values,
}
DECODED_KINDS: tuple[type[Decoded[Any]], ...] = (Detections, Span, Tokens, Speech, Mask, Picture, Depth)
"""The first that recognises a model has it."""

_OUTPUTS_NAMED = 6


def decoded_kind(clues: Clues) -> Decoded[Any] | None:
    """None for a model whose outputs are measured as they are. Raises WorkbenchError if --output-kind does not fit."""
    asked = clues.interface.output_kind
    if asked in TENSOR_KINDS or not clues.interface.outputs:
        return None
    if asked is None:
        return next(filter(None, (kind.recognise(clues, False) for kind in DECODED_KINDS)), None)
    kind = next(each for each in DECODED_KINDS if each.name == asked)
    found = kind.recognise(clues, True)
    if found is None and clues.arrays:  # declared shapes may be too vague to tell
        gives = "; ".join(f"{each.name} ({each.dtype}, {each.shape_text})" for each in clues.outputs[:_OUTPUTS_NAMED])
        raise WorkbenchError(
            f"The kind {asked} needs {kind.needs}, and this model gives {gives}.",
            "Leave out --output-kind, or name another.",
        )
    return found
