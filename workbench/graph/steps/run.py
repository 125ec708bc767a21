"""Apply one step to a model."""

from collections.abc import Mapping
from pathlib import Path

import onnx_ir as ir

from workbench.graph.model.loading import load_model
from workbench.graph.steps.catalogue import read_step
from workbench.graph.steps.editor import Editor
from workbench.graph.steps.joining import join
from workbench.graph.steps.opsets import raise_opset
from workbench.graph.steps.spec import Step

_IN_EFFECT = "workbench.values_in_effect"


def values_in_effect(model: ir.Model) -> dict[Step, dict[str, str]]:
    """For each step that was applied to the model, the values that its parameters took."""
    return dict(model.meta.get(_IN_EFFECT, {}))


def apply_step(model: ir.Model, step: Step, *, folder: Path | None, dims: Mapping[str, int]) -> str:
    """Change the model in place, and return a line for the report. An error leaves the model half edited.

    `folder` is the source model's, where its configs lie, and `dims` are the sizes that the user gave.
    """
    opset = model.opset_imports.get("")
    if step.is_file:
        path = Path(step.spec)
        graph = Editor(model, step.side, path.name, folder, dims)
        done = join(graph, load_model(path))
    else:
        kind = read_step(step)
        raise_opset(model, kind.oldest_opset)
        graph = Editor(model, step.side, kind.name, folder, dims)
        done = kind.apply(graph)
    model.graph.sort()
    model.meta.setdefault(_IN_EFFECT, {})[step] = graph.in_effect
    if opset and model.opset_imports[""] != opset:
        done += f"; raised the opset from {opset} to {model.opset_imports['']}"
    return f"{graph.label}: {done}"
