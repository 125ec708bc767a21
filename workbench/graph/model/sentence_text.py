"""How sentence-transformers prepares a model's text: its prompts, its case and its length."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from workbench.base.errors import WorkbenchError
from workbench.graph.model.sidecar_configs import find_config, read_config

LIBRARY_CONFIG = "config_sentence_transformers.json"
TRANSFORMER_CONFIGS = tuple(
    f"sentence_{family}_config.json"
    for family in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
)
"""In the order in which the library looks for them. Only its first releases wrote any but the first."""
NO_PROMPT = "none"

_NO_LIMIT_FROM = 10**6  # transformers writes 1e30 for a model without one

Config = TypeVar("Config", bound=Struct)


class LibraryConfig(Struct, frozen=True):
    model_type: str = "SentenceTransformer"
    prompts: dict[str, str | None] | None = None
    default_prompt_name: str | None = None
    truncate_dim: Annotated[int, Meta(gt=0)] | None = None

    @property
    def is_reranker(self) -> bool:
        return self.model_type == "CrossEncoder"


class _TransformerConfig(Struct, frozen=True):
    max_seq_length: Annotated[int, Meta(gt=0)] | None = None
    do_lower_case: bool = False


class SentenceText(Struct, frozen=True):
    prompts: dict[str, str] = {}
    """Without the empty ones."""
    empty_prompts: tuple[str, ...] = ()
    """Their names. A model may have a prompt for queries, and such a one for documents."""
    default_prompt_name: str | None = None
    lower_case: bool = False
    longest: int | None = None
    """In tokens."""
    longest_from: str = ""
    """The name of the file that says so."""

    def prompt(self, name: str | None) -> str:
        """None stands for the default."""
        name = name or self.default_prompt_name or NO_PROMPT
        if name in self.prompts:
            return self.prompts[name]
        if name in self.empty_prompts or name.lower() == NO_PROMPT:
            return ""
        names = ", ".join([*self.prompts, *self.empty_prompts])
        advice = f"It has {names}, and {NO_PROMPT}." if self.prompts else "Leave the name out."
        raise WorkbenchError(f"The model's {LIBRARY_CONFIG} has no prompt called {name[:80]}.", advice)


def read_sentence_text(folder: Path | None) -> SentenceText | None:
    """None if sentence-transformers did not save the model."""
    name = transformer_config_name(folder)
    if name is None and find_config(folder, LIBRARY_CONFIG) is None:
        return None
    library = read_library_config(folder)
    name = name or TRANSFORMER_CONFIGS[0]
    transformer = typed(read_config(folder, name), _TransformerConfig, name)
    prompts = {key: text for key, text in (library.prompts or {}).items() if text}
    empty = tuple(key for key in library.prompts or {} if key not in prompts)
    default = library.default_prompt_name if library.default_prompt_name in prompts else None
    longest, longest_from = transformer.max_seq_length, name
    if longest is None:  # current releases keep it in the tokenizer's config
        longest, longest_from = _stated_length(folder)
    return SentenceText(prompts, empty, default, transformer.do_lower_case, longest, longest_from)


def transformer_config_name(folder: Path | None) -> str | None:
    return next((name for name in TRANSFORMER_CONFIGS if find_config(folder, name)), None)


def read_library_config(folder: Path | None) -> LibraryConfig:
    return typed(read_config(folder, LIBRARY_CONFIG), LibraryConfig, LIBRARY_CONFIG)


def stated_limit(config: dict[str, Any], key: str) -> int | None:
    length = config.get(key)
    return length if type(length) is int and 0 < length < _NO_LIMIT_FROM else None


def typed(content: object, kind: type[Config], name: str) -> Config:
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise WorkbenchError(f"{name} cannot be used: {error}.", "Repair or remove that file.") from error


def _stated_length(folder: Path | None) -> tuple[int | None, str]:
    places = {"tokenizer_config.json": "model_max_length", "config.json": "max_position_embeddings"}
    lengths = {name: stated_limit(read_config(folder, name), key) for name, key in places.items()}
    stated = [(length, name) for name, length in lengths.items() if length]
    return min(stated) if stated else (None, "")
