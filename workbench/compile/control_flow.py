"""Get a model with `If` or `Loop` bodies through the compile API.

WORKAROUND for ONNX Runtime 1.32: beside an NPU's partitions it cannot write a body that holds a tensor of 128 bytes or
more, unless that tensor is in a data file. Its optimiser makes such tensors too, so the optimiser runs first, alone.
"""

import secrets
from pathlib import Path
from typing import Any

import onnx_ir as ir

from workbench.compile.handover import INLINE_IN_BODY_BYTES, hand_over
from workbench.compile.run import Run
from workbench.model.loading import load_model
from workbench.targets.providers import provider_spec
from workbench.targets.registry import TARGETS
from workbench.transforms.sink_constants import sink_constants
from workbench.worker.process import Worker


def optimise_ahead(run: Run, worker: Worker, model: ir.Model) -> ir.Model:
    """The model as the compile's own optimiser would leave it. Weights that it keeps stay in the source's files."""
    graph, data_folder = hand_over(run, model)
    output = Path(run.staging.scratch, f"{secrets.token_hex(4)}.onnx")
    unchanged = set()

    def place(question: dict[str, Any]) -> dict[str, Any] | None:
        if question["path"]:
            unchanged.add(question["name"])
        return {"keep": False, "file": f"{output.name}.data"} if question["bytes"] > INLINE_IN_BODY_BYTES else None

    arguments = {
        "graph": graph,
        "data_folder": data_folder,
        "output": output,
        "provider": provider_spec(TARGETS["cpu"], {}, None, run.staging.scratch),
        "entries": run.request.session_options,
        "optimize": "none" if run.request.optimize == "none" else "basic",  # higher levels fuse for the CPU
        "embed": False,
    }
    worker.call("compiling.compile_graph", arguments, place)
    optimised = run.compute(lambda: load_model(output))
    for name, value in optimised.graph.initializers.items():
        if name in unchanged and name in model.graph.initializers:
            value.const_value = model.graph.initializers[name].const_value
    run.compute(lambda: sink_constants(optimised))
    return optimised
