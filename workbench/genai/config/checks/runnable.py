"""What keeps a folder from generating although its config parses. The check and the packaging both say it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from workbench.genai.config.checks.finding import Fault, writing
from workbench.genai.config.config_text import ConfigText

if TYPE_CHECKING:
    import onnx_ir as ir

_DECODER = ("model", "decoder")


class CacheSizes(NamedTuple):
    """What a graph says of one of its inputs, were it a layer's keys. None is a size that it leaves open."""

    num_key_value_heads: int | None
    head_size: int | None


def cache_sizes(model: "ir.Model") -> dict[str, CacheSizes]:
    from workbench.graph.kv_cache.layout import known_sizes
    from workbench.graph.model.signature import fed_inputs  # onnx is slow to import

    inputs = [value for value in fed_inputs(model.graph) if value.shape is not None and len(value.shape) == 4]
    return {value.name or "": CacheSizes(*known_sizes(value)[1::2]) for value in inputs}


def check_tokenizer(folder: Path) -> Iterator[Fault]:
    # tokenizer_module.json names a vocabulary in another format.
    vocabulary = [] if (folder / "tokenizer_module.json").is_file() else ["tokenizer.json"]
    for name in (*vocabulary, "tokenizer_config.json"):
        if not (folder / name).is_file():
            message = (
                f"The folder has no {name}, so the runtime cannot turn text into tokens. "
                "Copy it from the model's source."
            )
            yield Fault("error", (), message)


def check_cache(source: ConfigText, inputs: dict[str, CacheSizes]) -> Iterator[Fault]:
    """The runtime makes the cache from the config's sizes, and fails at the first token if the graph has others."""
    template = str(source.get(*_DECODER, "inputs", "past_key_names") or "past_key_values.%d.key")
    start, _, end = template.partition("%d")
    layers = [sizes for name, sizes in inputs.items() if name.startswith(start) and name.endswith(end)]
    for key in CacheSizes._fields:
        # Where layers differ, the runtime takes each one's sizes from the graph.
        found = {getattr(sizes, key) for sizes in layers}
        stated = source.get(*_DECODER, key)
        size = found.pop() if len(found) == 1 else None
        if size and type(stated) is int and stated != size:
            message = f"{key} is {stated}, but the model's KV cache has {size}, so the model cannot run."
            yield Fault("error", (*_DECODER, key), message, writing(source, (*_DECODER, key), size))
