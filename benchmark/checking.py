"""What the default check adds to a job, and what it finds. One run each."""

from collections.abc import Iterator

from benchmark.measuring import Setting, run
from benchmark.real_models import real_model

_MODELS = {
    "MiniLM": "minilm",
    "ResNet-50": "resnet",
    "DistilBERT SST-2": "sst2",
    "MiniLM reranker": "reranker",
    "DINOv2-small": "dinov2",
}
_MOST_TIMES_LOAD = {"minilm": 4.0, "resnet": 2.6}


def measure(setting: Setting) -> Iterator[str]:
    yield (
        "| Model | `--verify load` | Default | Ratio | Verdict | Partitions | CPU nodes | Target | |\n"
        + "|---" * 9
        + "|"
    )
    for title, name in _MODELS.items():
        path = real_model(setting.models, f"{name}/model.onnx")
        loaded, default = (run(setting.compile(path, "--json", *flags)) for flags in (["--verify=load"], []))
        check, placement = (default.findings()[key] for key in ("verification", "placement"))
        ratio, most = default.seconds / loaded.seconds, _MOST_TIMES_LOAD.get(name)
        cells = [title, f"{loaded.seconds:.1f} s", f"{default.seconds:.1f} s", f"{ratio:.1f}×"]
        cells += f"{check['status']} by {check['method']}", str(placement["partitions"]), str(placement["cpu_nodes"])
        if most is None:
            cells += "", ""
        else:
            cells += f"≤ {most:g}×", "met" if ratio <= most else "**missed**"
        yield f"| {' | '.join(cells)} |"
