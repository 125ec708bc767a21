"""Hide chosen nodes from a provider that goes by the operator's name alone, so that they stay on the CPU.

Each moves into an If that is always true, and whose other branch holds an operator that only the CPU has. The provider
leaves such an If alone. The older one in onnxruntime-openvino goes by types, so the If also gives a string.
The model still runs as it is, so a device can compile it too.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir

from workbench.graph.transforms.on_cpu import SWITCH
from workbench.graph.transforms.sink_constants import SUNK
from workbench.graph.transforms.values import MICROSOFT, dtype_of
from workbench.targets.hiding import add_switch, remove_switch

_BRANCH = "tf2onnx"
"""The provider in onnxruntime-openvino takes the nodes inside a branch, unless the branch has this name."""
_HIDDEN, _TEXT = "/on_cpu", "/text"
_FIRST_WITH_STRINGS = 9


def hide_nodes(model: ir.Model, nodes: Collection[ir.Node]) -> None:
    """In place. They are nodes of the main graph, with their shapes inferred."""
    switch = add_switch(model, np.array([True]))
    model.opset_imports.setdefault(MICROSOFT, 1)
    for body in model.graph.subgraphs():
        body.name = _BRANCH
    for number, node in enumerate(each for each in list(model.graph) if each in nodes):
        _hide(model.graph, node, switch, f"{SWITCH}/{number}")


def _hide(graph: ir.Graph, node: ir.Node, switch: ir.Value, name: str) -> None:
    inner = [value for value in node.outputs if value.name]
    outer = [ir.Value(name=value.name, type=value.type, shape=value.shape) for value in inner]
    ir.convenience.replace_all_uses_with(inner, outer, replace_graph_outputs=True)
    for index, value in enumerate(inner):
        value.name = f"{name}/result_{index}"
    branches = {"then_branch": ir.Graph([], [], nodes=[], name=_BRANCH), "else_branch": _never_run(outer, switch, name)}
    gives_text = graph.opset_imports.get("", 0) >= _FIRST_WITH_STRINGS
    results = [*outer, ir.Value(name=name + _TEXT)] if gives_text else outer
    graph.insert_before(node, ir.node("If", [switch], branches, outputs=results, name=f"{node.name}{_HIDDEN}"))
    graph.remove(node)
    branches["then_branch"].append(node)
    branches["then_branch"].outputs.extend(inner)
    for key, branch in branches.items() if gives_text else ():
        text = ir.Value(name=f"{name}/{key}{_TEXT}")
        branch.append(ir.node("Cast", [switch], {"to": int(ir.DataType.STRING)}, outputs=[text], name=text.name))
        branch.outputs.append(text)


def _never_run(results: list[ir.Value], switch: ir.Value, name: str) -> ir.Graph:
    """It gives values of the results' types. Their shapes are unknown, so they contradict none."""
    nodes: list[ir.Node] = []

    def add(op_type: str, *inputs: ir.Value, domain: str = "", **attributes: int) -> ir.Value:
        nodes.append(ir.node(op_type, inputs, attributes, domain=domain, name=f"{name}/never_{len(nodes)}"))
        nodes[-1].outputs[0].name = f"{nodes[-1].name}/output"
        return nodes[-1].outputs[0]

    hashed = add("MurmurHash3", add("Cast", switch, to=int(ir.DataType.INT32)), domain=MICROSOFT)
    sizes = add("Cast", hashed, to=int(ir.DataType.INT64))
    shapeless = add("Reshape", sizes, add("Tile", sizes, sizes))
    outputs = []
    for value in results:
        typed = add("Cast", shapeless, to=int(dtype_of(value) or ir.DataType.FLOAT))
        outputs.append(add("SequenceConstruct", typed) if isinstance(value.type, ir.SequenceType) else typed)
    return ir.Graph([], outputs, nodes=nodes, name=_BRANCH)


def reveal_nodes(compiled: Path) -> None:
    """Beside compiled partitions the plugin takes nothing more, so the nodes need not stay hidden."""
    model = onnx.ModelProto.FromString(compiled.read_bytes())
    graph, nodes = model.graph, []
    for node in graph.node:
        if SWITCH not in node.input:
            nodes.append(node)
            continue
        branch = onnx.helper.get_node_attr_value(node, "then_branch")
        # The optimiser's own names are unique within one branch only.
        made = [*(each.name for each in branch.initializer), *(name for each in branch.node for name in each.output)]
        names = {name: f"{node.name}/{name}" for name in made if name}
        _rename(branch, names | {inner.name: outer for inner, outer in zip(branch.output, node.output, strict=True)})
        for inner in (each for each in branch.node if SWITCH not in each.input):
            if SUNK in inner.name:
                inner.name += f"/{node.name}"
            elif inner.name != node.name.removesuffix(_HIDDEN):  # the runtime has replaced it by its definition
                inner.name = f"{node.name}/{inner.name}"
            nodes.append(inner)
        graph.initializer.extend(branch.initializer)
    flat = onnx.GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(flat.node)
    for index in reversed(range(len(graph.value_info))):
        if graph.value_info[index].name.startswith(SWITCH):
            del graph.value_info[index]
    remove_switch(graph)
    compiled.write_bytes(model.SerializeToString())


def _rename(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for tensor in graph.initializer:
        tensor.name = names.get(tensor.name, tensor.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g, names)
