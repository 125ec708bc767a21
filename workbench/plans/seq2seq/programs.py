"""A pipeline's README and sample programs."""

from collections.abc import Sequence
from pathlib import Path

import onnx_ir as ir

from workbench.graph.model.signature import input_infos, tensor_info
from workbench.plans.reply import DEFAULT_MAX_TOKENS
from workbench.plans.seq2seq.manifest import Manifest
from workbench.plans.seq2seq.prompts import Prompter
from workbench.stages.handoff.csharp import csharp_texts, tokenizer_kind
from workbench.stages.handoff.folder import PROGRAMS, README
from workbench.stages.handoff.loading import Loading
from workbench.stages.handoff.manifest import read_manifest
from workbench.stages.handoff.programs import loader_texts, pip_packages
from workbench.stages.handoff.templates import render


def pipeline_texts(
    name: str,
    chips: str,
    prompter: Prompter,
    decoder: ir.Model,
    loading: Loading,
    folder: Path,
    sidecars: Sequence[str],
    check: bool,
) -> dict[str, str]:
    """By their names in the output, which is `folder`."""
    manifest, generation = prompter.manifest, prompter.generation
    tensors = {each.name: each for each in (*input_infos(decoder), *map(tensor_info, decoder.graph.outputs))}
    example, example_ids = prompter.example if manifest.takes == "text" else ("", [])
    by_shape: dict[str, list[str]] = {}
    for each in manifest.wiring.from_encoder:
        by_shape.setdefault(tensors[each].shape_text, []).append(each)
    is_audio = manifest.takes == "audio"
    packages = list(pip_packages(loading))
    if prompter.has_tokenizer:
        packages.append('"tokenizers>=1"')
    if is_audio:
        packages.append("soundfile")
    csharp_text = tokenizer_kind(folder) == "BPE"
    values = {
        "name": name,
        "chips": chips,
        "manifest": manifest,
        "generation": generation,
        "loading": loading,
        "package": read_manifest(folder),
        "csharp_text": csharp_text,
        "sidecars": sidecars,
        "check": check,
        "from_encoder_by_shape": by_shape,
        "packages": packages,
        "tensors": tensors,
        "token_type": tensors[manifest.wiring.tokens].dtype,
        "max_tokens": DEFAULT_MAX_TOKENS,
        "has_tokenizer": prompter.has_tokenizer,
        "detects": bool(manifest.encoder) and None in generation.start,
        "start_ids": [-1 if token is None else token for token in generation.start],
        "audio": prompter.audio if is_audio else None,
        "example": example,
        "example_ids": example_ids,
    }
    texts = {file: render(f"seq2seq/{Path(file).name}.jinja", **values) for file in (README, *PROGRAMS.values())}
    return texts | loader_texts() | csharp_texts(loading, text=csharp_text)


def pipeline_usage(manifest: Manifest, loading: Loading) -> str:
    """Python that opens the sessions, with file slots."""
    files = {"encoder": manifest.encoder.file} if manifest.encoder else {}
    sessions = {name: loading.with_fitted([file]) for name, file in (files | {"decoder": manifest.decoder}).items()}
    return render("seq2seq/usage.py.jinja", loading=loading, sessions=sessions)
