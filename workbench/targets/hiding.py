"""Hide chosen nodes from the provider, so that they stay on the CPU.

The runtime's own assignment by node fails with a plugin. But an NPU refuses a tensor of unknown shape, so each such
node reads its input through an Expand to a shape that could be fed at run time. The model still runs as it is, so a
device can compile it too. A Reshape would not do: the optimiser merges it with the reshapes that follow.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.steps.opsets import raise_ir_version
from workbench.graph.transforms.on_cpu import KEEPER, SWITCH, kept
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.sink_constants import foldable_values
from workbench.graph.transforms.values import Array

_LENGTH = f"{SWITCH}.length"
_CLOSING = "/closing"
_BEFORE_CLOSING = f"{SWITCH}.result/"
_FIRST_WITH_EXPAND = 8
_FIRST_IR_WITH_DEFAULTS = 4


def add_switch(model: ir.Model, default: Array) -> ir.Value:
    """An input of any length, which no caller needs to feed."""
    raise_ir_version(model, _FIRST_IR_WITH_DEFAULTS)
    tensor = ir.tensor(default, name=SWITCH)
    switch = ir.val(SWITCH, tensor.dtype, [_LENGTH])
    switch.const_value = tensor
    model.graph.inputs.append(switch)
    model.graph.register_initializer(switch)
    return switch


def with_switch(compiled: bytes) -> bytes:
    """The runtime writes the switch as a constant, which the next load would fold."""
    model = onnx.ModelProto.FromString(compiled)
    for tensor in model.graph.initializer:
        if tensor.name == SWITCH and all(each.name != SWITCH for each in model.graph.input):
            model.graph.input.append(onnx.helper.make_tensor_value_info(SWITCH, tensor.data_type, [_LENGTH]))
    return model.SerializeToString()


def remove_switch(graph: onnx.GraphProto) -> None:
    for entries in (graph.input, graph.initializer, graph.value_info):
        for index in reversed(range(len(entries))):
            if entries[index].name == SWITCH:
                del entries[index]


def with_hidden_nodes(model: ir.Model) -> ir.Model | None:
    """A copy for the compiler; None if there is nothing to hide."""
    if not any(map(kept, model.graph.all_nodes())):
        return None
    model = model.clone()
    infer_shapes(model)  # the recorded shapes of their results let the NPU take what follows
    shape = add_switch(model, np.zeros(0, np.int64))
    constants = foldable_values(model)
    op_type = "Expand" if model.opset_imports.get("", 0) >= _FIRST_WITH_EXPAND else "Reshape"
    hidden = list(filter(kept, model.graph.all_nodes()))
    if any(node.graph is not model.graph for node in hidden):
        # The compile API drops an initializer that only a subgraph reads; see sink_constants.py.
        model.graph.append(ir.node("Abs", [shape], outputs=[ir.Value(name=KEEPER)], name=KEEPER))
    for node in hidden:
        for index, value in enumerate(node.inputs):
            if value and value not in constants and isinstance(value.type, ir.TensorType | None):
                opening = ir.node(op_type, [value, shape], name=f"{SWITCH}/{node.name}")
                opening.outputs[0].name = f"{opening.name}/output"
                node.prepend(opening)
                node.replace_input_with(index, opening.outputs[0])
                break
        if node.op_type == "Transpose" and node.outputs[0] not in constants:
            _pin_down(node, op_type, shape)
    return model


def _pin_down(node: ir.Node, op_type: str, shape: ir.Value) -> None:
    """The optimiser would move a Transpose on, and its readers would then be hidden in its place."""
    result = node.outputs[0]
    closing = ir.node(op_type, [None, shape], name=f"{SWITCH}/{node.name}{_CLOSING}")
    node.append(closing)
    held = closing.outputs[0]
    held.name, held.type, held.shape = result.name, result.type, result.shape
    result.replace_all_uses_with(held, replace_graph_outputs=True)
    result.name, result.shape = f"{_BEFORE_CLOSING}{held.name}", None
    closing.replace_input_with(0, result)


def reveal_nodes(compiled: Path) -> None:
    model = onnx.ModelProto.FromString(compiled.read_bytes())
    _reveal_in(model.graph, {})
    remove_switch(model.graph)
    compiled.write_bytes(model.SerializeToString())


def _reveal_in(graph: onnx.GraphProto, outer: Mapping[str, str]) -> None:
    sources = dict(outer)
    for node in [node for node in graph.node if SWITCH in node.input]:
        if node.op_type not in ("Expand", "Reshape", "Abs"):
            raise WorkbenchError(
                "This provider takes open shapes, so a node cannot be kept from it.",
                "Remove --keep-on-cpu, and add --no-repair.",
            )
        # Where the optimiser removed a hidden node, such as an Identity, this one reads another or gives an output.
        source = sources.get(node.input[0], node.input[0])
        if source.startswith(_BEFORE_CLOSING):  # a partition may read the result, so its name must stay
            sources[source] = node.output[0]
            graph.node.remove(node)
        elif node.name.endswith(_CLOSING) or any(output.name == node.output[0] for output in graph.output):
            node.CopyFrom(onnx.helper.make_node("Identity", [source], node.output))
        else:
            sources[node.output[0]] = source
            graph.node.remove(node)
    for node in graph.node:
        node.input[:] = [sources.get(name, name) for name in node.input]
        node.output[:] = [sources[name] if name.startswith(_BEFORE_CLOSING) else name for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _reveal_in(attribute.g, sources)
    for infos in (graph.input, graph.value_info):
        for info in [info for info in infos if info.name in sources]:
            infos.remove(info)
