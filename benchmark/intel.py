"""Intel's compiler, with no device. It needs the Windows build, for which Wine will do."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import workbench
from benchmark.compiling import IMAGE
from benchmark.measuring import Setting, run
from benchmark.real_models import real_model
from workbench.targets.registry import TARGETS
from workbench.targets.status import check_target

_TARGET = "intel-core-ultra-200v"
_CASES: list[tuple[str, str, dict[str, Any]]] = [
    ("MiniLM, 128 tokens", "minilm/model.onnx", {"dims": {"batch_size": 1, "sequence_length": 128}}),
    ("ResNet-50", "resnet/model.onnx", {"dims": IMAGE}),
    ("ResNet-50, w8a8", "resnet/model.onnx", {"dims": IMAGE, "quantize": "w8a8"}),
    ("DINOv2-small", "dinov2/model.onnx", {"dims": IMAGE}),
    ("Whisper-tiny", "whisper/encoder_model.onnx", {"pipeline": True}),
]
_PER_COMMAND = 50
"""Windows limits a command's length, and short commands share the cores evenly."""


def measure(setting: Setting) -> Iterator[str]:
    if reason := _why_not():
        yield reason
        return
    yield "| Model | Partitions | CPU nodes | Estimate | The job, with its simulation |\n" + "|---" * 5 + "|"
    for title, name, options in _CASES:
        source = real_model(setting.models, name)
        if "quantize" in options:
            if not setting.data:
                continue
            options = {**options, "samples": setting.data / "photos" / "calibration"}
        started = time.perf_counter()
        report = workbench.compile_model(
            source.parent if "pipeline" in options else source,
            setting.scratch,
            target=_TARGET,
            estimate=True,
            overwrite=True,
            **options,
        )
        assert report.estimate
        estimates = ", ".join(
            f"{each.latency_ms:.2f} ms{each.label and ' for '}{each.label}"
            for each in (report.estimate, *report.estimate.others)
        )
        partitions = " and ".join(str(each.partitions) for each in report.parts) or report.placement.partitions
        seconds = time.perf_counter() - started
        yield f"| {title} | {partitions} | {report.placement.cpu_nodes} | {estimates} | {seconds:.0f} s |"


def measure_operators(setting: Setting) -> Iterator[str]:
    """MODELS/operators holds ONNX's node tests, one model a file."""
    cases = sorted((setting.models / "operators").glob("*.onnx"))
    if reason := _why_not() or ("" if cases else "MODELS/operators holds no model."):
        yield reason
        return

    def compiled(start: int) -> list[str]:
        flags = ("--target", _TARGET, "--verify=none", "--no-handoff", "--json")
        return run(setting.compile(*cases[start : start + _PER_COMMAND], *flags), may_fail=True).output.splitlines()

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        lines = [line for each in threads.map(compiled, range(0, len(cases), _PER_COMMAND)) for line in each]
    outcomes = {report["source"]: _outcome(report) for report in map(json.loads, lines)}
    yield f"| Of {len(cases):,} tests | Count |\n|---|---|"
    for outcome, count in Counter(outcomes.values()).most_common():
        yield f"| {outcome} | {count:,} |"


def _outcome(report: dict[str, Any]) -> str:
    placement = report["placement"]
    if report["status"] == "done":
        return "Partly on the CPU" if placement["cpu_nodes"] else "Wholly on the NPU"
    if placement["fallbacks"]:
        return "Refused, with each node's reason, since nothing is on the NPU"
    return "Failed, naming a node" if "The node " in report["error"]["message"] else "Failed, naming no node"


def _why_not() -> str:
    status = check_target(TARGETS[_TARGET])
    return "" if status.ready else f"Not measured. {status.reason} {status.advice}"
