"""Quantization beside Olive's static pass on the same samples, and how its memory grows. One run each."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import workbench
from benchmark.compiling import IMAGE, olive_python
from benchmark.measuring import HEADER, WORKBENCH, Command, Setting, probe, ratio_row, run
from benchmark.real_models import real_model
from workbench.graph.model.loading import load_model
from workbench.records.request.samples import SampleSettings

_POOLED = {"dims": {"batch_size": 1, "sequence_length": 32}, "post": ["mean-pool", "l2-normalize"]}
_CASES: list[tuple[str, str, dict[str, Any], str, str, str]] = [
    ("ResNet-50", "resnet", {"dims": IMAGE}, "w8a8", "photos/calibration", "photos/evaluation"),
    ("MiniLM with pooling", "minilm", _POOLED, "w8a16", "sentences/calibration.txt", "sentences/pairs.csv"),
]


def measure(setting: Setting) -> Iterator[str]:
    if (data := setting.data) is None:
        yield "Skipped: give the samples with --data."
        return
    real_model(setting.models, "minilm/tokenizer.json")
    costs = [HEADER]
    yield "| Model | Quantized by | Label agreement | Mean cosine | Against the truth | File |\n" + "|---" * 6 + "|"
    for title, name, edits, scheme, calibration, evaluation in _CASES:
        source, folder = real_model(setting.models, f"{name}/model.onnx"), setting.scratch / name
        shutil.copytree(source.parent, folder, ignore=shutil.ignore_patterns("*.onnx"))
        edited, plain = folder / "edited.onnx", folder / "model.onnx"
        workbench.edit_model(source, edited, **edits)
        onnx.save(onnx.load(edited), plain)  # Olive's opset pass loses external weights
        arrays = _as_arrays(plain, data / calibration)
        ours = run(_edit(plain, scheme, data / calibration))
        olive = run(probe("olive_quantize", plain, arrays, scheme, python=olive_python(setting)))
        for who, path in (("Ours", folder / "ours.onnx"), ("Olive", Path(olive.findings()))):
            figures = _judged(path, plain, data / evaluation)
            yield f"| {title}, {scheme} | {who} | {figures} | {_mebibytes(path):.1f} of {_mebibytes(plain):.1f} MiB |"
        costs.append(ratio_row(f"{title}, time against Olive", [ours.seconds], [olive.seconds], "s", 0.6))
    with np.load(arrays) as stored:  # MiniLM's, with other words
        many = {key: np.tile(each, (10, 1)) for key, each in stored.items()}
    many["input_ids"][:, 1] += np.arange(len(many["input_ids"]))
    more = folder / "more.npz"
    np.savez(more, allow_pickle=False, **many)
    few, lots = (run(_edit(plain, scheme, each)).mebibytes for each in (arrays, more))
    yield from ("", *costs, ratio_row("Ten times the samples, memory", [lots], [few], "MiB", 1.3))


def _edit(model: Path, scheme: str, samples: Path) -> Command:
    """Without a guard, since Olive has none, so that no mixed precision is looked for."""
    flags = ("--quantize", scheme, "--samples", samples, "--guard", 0)
    return [*WORKBENCH, "edit", model, "-o", model.with_name("ours.onnx"), *flags]


def _as_arrays(model: Path, samples: Path) -> Path:
    """Olive gets them ready made, so its time leaves out reading them."""
    feeds = [each.feeds for each in SampleSettings(samples=str(samples)).open(load_model(model), model.parent) or ()]
    path = model.with_name("samples.npz")
    np.savez(path, allow_pickle=False, **{name: np.concatenate([each[name] for each in feeds]) for name in feeds[0]})
    return path


def _judged(quantized: Path, plain: Path, samples: Path) -> str:
    compiled = workbench.compile_model(
        quantized, plain.parent / "judged", target="cpu", optimize="none", verify="none", overwrite=True
    )
    found = workbench.evaluate(compiled.output or "", samples, reference=plain, preprocessor=plain.parent)
    agreement = "" if found.top1_agreement is None else f"{found.top1_agreement:.1%}"
    name, truth = ("accuracy", found.accuracy) if found.accuracy else ("Spearman", found.spearman)
    against = f"{name} {truth.after:.4f}, float {truth.before:.4f}" if truth else ""
    return f"{agreement} | {found.mean_cosine:.4f} | {against}"


def _mebibytes(model: Path) -> float:
    return (model.stat().st_size + sum(each.bytes for each in workbench.inspect_model(model).weight_files)) / 2**20
