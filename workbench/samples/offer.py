"""What a user can give a model to try it."""

import re
from dataclasses import dataclass

from workbench.graph.model.tokenizer import TOKENIZER
from workbench.samples.clues import Clues
from workbench.samples.images import takes_images
from workbench.samples.interface import ModelInterface
from workbench.samples.kinds.catalogue import decoded_kind
from workbench.samples.options import OutputKind
from workbench.samples.sample import SampleKind
from workbench.samples.text import takes_text, text_roles

_OF_PAIRS = re.compile("entail|duplicate|paraphrase|equivalent", re.IGNORECASE)


@dataclass(frozen=True)
class Offer:
    takes: SampleKind
    """An .npz file suits every model, and is all that suits one that takes "arrays"."""
    kind: OutputKind
    takes_pair: bool = False
    """Whether two texts can go into one run."""

    @property
    def compares_two(self) -> bool:
        """Whether two inputs run one by one, for their similarity."""
        return self.kind == "embedding"


def offer_of(interface: ModelInterface) -> Offer:
    clues = Clues(interface)
    decoded = decoded_kind(clues)
    kind: OutputKind = decoded.name if decoded else next((each.kind for each in clues.meanings.values()), "values")
    if takes_text(interface) and interface.find_preprocessor(TOKENIZER):
        return Offer("text", kind, _takes_pair(interface, kind))
    if takes_images(interface):
        return Offer("images", kind)
    _, settings = interface.audio_settings()
    return Offer("audio" if "sampling_rate" in settings else "arrays", kind)


def _takes_pair(interface: ModelInterface, kind: OutputKind) -> bool:
    if kind not in ("classes", "labels"):
        return kind in ("span", "score")
    has_segments = "types" in text_roles(interface.inputs).values()
    return has_segments or any(map(_OF_PAIRS.search, interface.labels.in_order()))
