"""How opening and editing grow with the nodes and with the weights."""

from collections.abc import Iterator

from benchmark.generated import matrix_chain
from benchmark.measuring import HEADER, WORKBENCH, Setting, limit_row, memory, probe, ratio_row, run, side_by_side
from tests.plans.chat.folders import generated

_LARGE_RUNS = 3


def measure(setting: Setting) -> Iterator[str]:
    yield HEADER
    edited = setting.scratch / "edited.onnx"
    decoders = [generated(setting.scratch / f"layers{count}", layers=count, hidden=32) for count in (1000, 100)]
    sides = side_by_side(setting.runs, *([probe("editing", folder, edited)] for folder in decoders), warm_up=False)
    many, few = ([sample.findings()["seconds"] for sample in side] for side in sides)
    nodes = [f"{side[0].findings()['nodes']:,}" for side in sides]
    yield ratio_row(f"Opening and editing {nodes[0]} nodes from Python, against {nodes[1]}", many, few, "s", 12)

    runs = min(setting.runs, _LARGE_RUNS)
    large, small = (matrix_chain(setting.scratch / f"chain{count}.onnx", count, 2048) for count in (160, 16))
    edits = ([[*WORKBENCH, "edit", path, "-o", edited, "--post", "softmax"]] for path in (large, small))
    heavy, light = map(memory, side_by_side(runs, *edits, warm_up=False))
    yield ratio_row("Editing and saving 2.5 GiB of weights, against 256 MiB", heavy, light, "MiB", 1.2)
    yield limit_row("Adding a step to the 2.5 GiB model and saving it", heavy, "MiB", 400)
    for work, command, limit in (
        ("Inspecting it", [*WORKBENCH, "inspect", large], 200),
        ("Compiling it for `cpu`, with the load check", setting.compile(large, "--target=cpu", "--verify=load"), 600),
    ):
        yield limit_row(work, memory([run(command) for _ in range(runs)]), "MiB", limit)
