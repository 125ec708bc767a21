"""The memory that GenAI packages take to compile, and what the low-memory preset saves. One run each."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmark.measuring import HEADER, WORKBENCH, Setting, limit_row, ratio_row, run
from benchmark.real_models import real_model
from tests.plans.chat.folders import generated

_SMALL_BUDGET = ("--verify=none", "--memory-budget=768")


def measure(setting: Setting) -> Iterator[str]:
    yield HEADER
    folder = real_model(setting.models, "smol-fp32/model.onnx").parent
    smol = run(setting.compile(folder, *_SMALL_BUDGET, "--json"))
    binaries = sum(file["bytes"] for file in smol.findings()["files"] if file["name"].endswith(".bin"))
    yield limit_row(
        "Packaging SmolLM2 fp32 with shared weights and a budget of 768 MiB, memory", [smol.mebibytes], "MiB", 2048
    )
    yield limit_row("The same, time", [smol.seconds], "s", None)
    yield limit_row("The same, size of all binaries", [binaries / 2**20], "MiB", None)
    deep, shallow = (
        run(setting.compile(generated(setting.scratch / f"layers{count}", layers=count, hidden=512), *_SMALL_BUDGET))
        for count in (60, 6)
    )
    yield ratio_row("Packaging 60 layers, against 6", [deep.mebibytes], [shallow.mebibytes], "MiB", 1.5)


def measure_large(setting: Setting) -> Iterator[str]:
    yield "| SmolLM2-1.7B int4 | Time | Memory | Binaries | Stages |\n|---|---|---|---|---|"
    folder = real_model(setting.models, "smol-1.7b-int4/model.onnx").parent
    for title, flags in (
        ("The budget follows the free memory", []),
        ("`--memory-budget 768`", ["--memory-budget=768"]),
    ):
        sample = run(setting.compile(folder, "--verify=load", "--json", *flags))
        report = sample.findings()
        binaries = sum(file["name"].endswith(".bin") for file in report["files"])
        [stages] = json.loads(Path(report["output"], "genai_config.json").read_bytes())["model"]["decoder"]["pipeline"]
        yield f"| {title} | {sample.seconds:.0f} s | {sample.mebibytes:,.0f} MiB | {binaries} | {len(stages)} |"


def measure_preset(setting: Setting) -> Iterator[str]:
    yield HEADER
    folder = real_model(setting.models, "smol-int4/model.onnx").parent
    found = run([*WORKBENCH, "config", "measure", folder, "--json"]).findings()
    lean, plain = ([found[side]["second_run"] / 2**20] for side in ("with_preset", "without_preset"))
    yield ratio_row("SmolLM2 int4 after two runs with the low-memory preset, against without", lean, plain, "MiB", 1)
