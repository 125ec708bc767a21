"""The quality, size and estimated time of chat packages in each precision. One run each."""

from collections.abc import Iterator
from pathlib import Path

from benchmark.measuring import WORKBENCH, Setting, run
from benchmark.real_models import real_model

_HEADER = (
    "| Source | `--quantize` | KL, from the source | KL, from float32 | Top token | Binaries | A token | 64 tokens "
    "| Job | Memory |\n" + "|---" * 10 + "|"
)


def measure(setting: Setting) -> Iterator[str]:
    yield _HEADER
    exact, rounded = (real_model(setting.models, f"smol-{each}/model.onnx").parent for each in ("fp32", "int4"))
    for folder, scheme in ((rounded, ""), (exact, "w4a16"), (exact, "w8a16"), (rounded, "w4a16"), (rounded, "w8a16")):
        yield _row(setting, folder, scheme, exact)


def measure_large(setting: Setting) -> Iterator[str]:
    yield _HEADER
    folder = real_model(setting.models, "smol-1.7b-int4/model.onnx").parent
    for scheme in ("", "w4a16"):
        yield _row(setting, folder, scheme, None)


def _row(setting: Setting, folder: Path, scheme: str, exact: Path | None) -> str:
    """The top-token agreement is with the float32 export where there is one, and else with the source."""
    flags = ["--quantize", scheme, "--guard=0"] if scheme else []
    job = run(setting.compile(folder, "--verify=load", "--estimate", "--memory-budget=1024", "--json", *flags))
    report = job.findings()
    own = report["quantization"]["figures"] if scheme else None
    whole = own if folder == exact else None
    if exact and not whole:
        whole = run([*WORKBENCH, "evaluate", report["output"], "--reference", exact, "--json"]).findings()
    judged = whole or own
    binaries = sum(file["bytes"] for file in report["files"] if file["name"].endswith(".bin"))
    estimates = (report["estimate"], *report["estimate"]["others"])
    cells = [
        folder.name,
        scheme,
        *(f"{each['kl']:.4f}" if each else "" for each in (own, whole)),
        f"{judged['agreement']:.1%}" if judged else "",
        f"{binaries / 2**20:,.0f} MiB",
        *(f"{'≥ ' if each['lower_bound_only'] else ''}{each['latency_ms']:.2f} ms" for each in estimates),
        f"{job.seconds:,.0f} s",
        f"{job.mebibytes:,.0f} MiB",
    ]
    return f"| {' | '.join(cells)} |"
