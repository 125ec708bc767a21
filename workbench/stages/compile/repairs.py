"""Apply repairs to a fitted graph. A repair loop finds them, and a recipe can pin them."""

from collections.abc import Mapping, Sequence

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.rewrites.definitions import expand_nodes
from workbench.graph.rewrites.rewrite import Rewrite
from workbench.graph.rewrites.run import rewrite_nodes
from workbench.graph.transforms.on_cpu import Kept, keep_on_cpu, nodes_of
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.rescale import CannotRescale, rescale
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.surgery import remove_dead
from workbench.records.request.compiler import SHIFT

Pins = Mapping[str, str]
"""An action by node: rewrite, expand, cpu, or shift:K to hold its result divided by 2**K."""

_WRONG_ON_THE_NPU = Kept("repair", "The NPU does not compute it right, so a repair keeps it on the CPU.")


def with_repairs(
    model: ir.Model, pins: Pins, rewrites: Sequence[Rewrite], refusals: Mapping[str, str] | None = None
) -> ir.Model:
    """A copy that computes the same function. Names that it lacks are passed over.

    `refusals` says why a node is on the CPU, for those that the compiler refuses.
    """
    if not pins:
        return model

    def named(action: str) -> set[str]:
        return {name for name, each in pins.items() if each == action}

    model = model.clone()
    rewrite_nodes(model, rewrites, {node.name or "" for node in nodes_of(model, named("rewrite"))})
    expand_nodes(model, named("expand"))
    infer_shapes(model)
    try:
        rescale(model, {name: int(each.removeprefix(SHIFT)) for name, each in pins.items() if each.startswith(SHIFT)})
    except CannotRescale as error:
        raise WorkbenchError(f"A pinned rescaling does not fit the model: {error}", "Remove the pins.") from error
    remove_dead(model.graph)
    for node in nodes_of(model, named("cpu")):
        refusal = (refusals or {}).get(origin_of(node))
        keep_on_cpu([node], Kept("repair", refusal) if refusal else _WRONG_ON_THE_NPU)
    return model
