"""The C# sample's project, and the files with which it reads texts and pictures."""

import importlib.metadata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from workbench.stages.handoff.loading import Loading
from workbench.stages.handoff.templates import render, static_text
from workbench.stages.handoff.vocabularies import TOKENIZER

CSHARP_PROJECT = "usage/usage.csproj"

_TEXT = "usage/TextTokenizer.cs", {"Microsoft.ML.Tokenizers": "2.0.0"}
_PICTURES = "usage/Picture.cs", {"SkiaSharp": "3.119.4", "SkiaSharp.NativeAssets.Linux.NoDependencies": "3.119.4"}
_WINDOWS_ML = {"Microsoft.Windows.AI.MachineLearning": "2.4.89"}
_POST_PROCESSORS = (None, "TemplateProcessing", "BertProcessing", "RobertaProcessing", "ByteLevel")
_OTHER_BPE = ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback", "ignore_merges")
_BYTE_VALUES = 256


class _Tokenizer(msgspec.Struct):
    model: dict[str, msgspec.Raw]
    normalizer: dict[str, Any] | None = None
    pre_tokenizer: dict[str, Any] | None = None
    post_processor: dict[str, Any] | None = None
    added_tokens: list[dict[str, Any]] = []


def csharp_texts(loading: Loading, *, text: bool = False, pictures: bool = False) -> dict[str, str]:
    """By their names in the output."""
    texts: dict[str, str] = {}
    packages: dict[str, str] = {}
    for (name, needed), is_wanted in ((_TEXT, text), (_PICTURES, pictures)):
        if is_wanted:
            texts[name] = static_text(name)
            packages |= needed
    return texts | {CSHARP_PROJECT: csharp_project(loading, packages, _WINDOWS_ML)}


def csharp_project(loading: Loading, packages: Mapping[str, str], windows_ml: Mapping[str, str] | None = None) -> str:
    """Each package has its version. Those of `windows_ml` can take the place of the runtime and its plugin."""
    runtime = {"Microsoft.ML.OnnxRuntime": importlib.metadata.version("onnxruntime"), **loading.nuget}
    return render("usage.csproj.jinja", runtime=runtime, packages=packages, windows_ml=windows_ml)


def tokenizer_kind(folder: Path) -> Literal["WordPiece", "BPE"] | None:
    """None unless TextTokenizer.cs does every step that the folder's tokenizer asks for."""
    try:
        found = msgspec.json.decode((folder / TOKENIZER).read_text(encoding="utf-8-sig"), type=_Tokenizer)
        # Decoding the merges would hold the GIL long enough to stall the window.
        model: dict[str, Any] = {
            key: None if key == "merges" else msgspec.json.decode(raw) for key, raw in found.model.items()
        }
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    normalizer, splitter = found.normalizer or {}, found.pre_tokenizer or {}
    if (found.post_processor or {}).get("type") not in _POST_PROCESSORS:
        return None
    if any(each.get("single_word") or (normalizer and each.get("normalized")) for each in found.added_tokens):
        return None
    is_bert = splitter.get("type") == "BertPreTokenizer" and normalizer.get("type") in (None, "BertNormalizer")
    if is_bert and "max_input_chars_per_word" in model:  # an old file does not name its model's type
        return "WordPiece"
    is_gpt2 = splitter.get("type") == "ByteLevel" and splitter.get("use_regex", True) and not normalizer
    if is_gpt2 and "merges" in model and not any(map(model.get, _OTHER_BPE)):
        has_every_byte = sum(len(token) == 1 for token in model.get("vocab", ())) >= _BYTE_VALUES
        return "BPE" if has_every_byte else None
    return None
