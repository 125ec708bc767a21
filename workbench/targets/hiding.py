"""Hide chosen nodes from the provider, so that they stay on the CPU.

The runtime can assign operators by type only. But an NPU refuses a tensor of unknown shape, so each such node reads its
input through an Expand to a shape that is fed at run time. Both are taken out of the compiled model again. A Reshape
would not do: the optimiser merges it with a Reshape, Squeeze or Unsqueeze that follows.
"""

from collections.abc import Mapping
from pathlib import Path

import onnx
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.sink_constants import foldable_values

_OPEN_SHAPE = "workbench.open_shape"
_FIRST_WITH_EXPAND = 8


def with_hidden_nodes(model: ir.Model) -> ir.Model | None:
    """A copy for the compiler; None if there is nothing to hide."""
    if not any(map(kept, model.graph.all_nodes())):
        return None
    model = model.clone()
    infer_shapes(model)  # the recorded shapes of their results let the NPU take what follows
    shape = ir.val(_OPEN_SHAPE, ir.DataType.INT64, ["workbench.rank"])
    model.graph.inputs.append(shape)
    constants = foldable_values(model)
    op_type = "Expand" if model.opset_imports.get("", 0) >= _FIRST_WITH_EXPAND else "Reshape"
    for node in list(filter(kept, model.graph.all_nodes())):
        for index, value in enumerate(node.inputs):
            if value and value not in constants and isinstance(value.type, ir.TensorType | None):
                opening = ir.node(op_type, [value, shape], name=f"{_OPEN_SHAPE}/{node.name}")
                opening.outputs[0].name = f"{opening.name}/output"
                node.prepend(opening)
                node.replace_input_with(index, opening.outputs[0])
                break
    return model


def reveal_nodes(compiled: Path) -> None:
    model = onnx.ModelProto.FromString(compiled.read_bytes())
    _reveal_in(model.graph, {})
    compiled.write_bytes(model.SerializeToString())


def _reveal_in(graph: onnx.GraphProto, outer: Mapping[str, str]) -> None:
    sources = dict(outer)
    for node in [node for node in graph.node if _OPEN_SHAPE in node.input]:
        if node.op_type not in ("Expand", "Reshape"):
            raise WorkbenchError(
                "This provider takes open shapes, so a node cannot be kept from it.",
                "Remove --keep-on-cpu, and add --no-repair.",
            )
        # Where the optimiser removed a hidden node, such as an Identity, this one reads another or gives an output.
        source = sources.get(node.input[0], node.input[0])
        if any(output.name == node.output[0] for output in graph.output):
            node.CopyFrom(onnx.helper.make_node("Identity", [source], node.output))
        else:
            sources[node.output[0]] = source
            graph.node.remove(node)
    for node in graph.node:
        node.input[:] = [sources.get(name, name) for name in node.input]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _reveal_in(attribute.g, sources)
    for infos in (graph.input, graph.value_info):
        for info in [info for info in infos if info.name in sources or info.name == _OPEN_SHAPE]:
            infos.remove(info)
