"""Move a model to a newer opset, keeping what its operators mean.

ONNX's converter stops at operators that it does not know, and rebuilds the whole model. So it is given only the nodes
whose definition changes, side by side in a graph of their own, and its results are spliced back in.
"""

import functools

import onnx
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.transforms.functions import inline_functions
from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.surgery import Names
from workbench.graph.transforms.values import producer_inputs, reach, small_constant

# Later versions of these only accept more types, and converting them would copy subgraphs or weights.
_ONLY_WIDENED = ("Constant", "If", "Loop", "Scan")


def changed_nodes(model: ir.Model, domain: str, version: int) -> list[ir.Node]:
    """The nodes whose operator has another definition in that version of the domain."""
    current = model.opset_imports[domain]
    return [
        node
        for node in model.graph.all_nodes()
        if node.domain == domain
        and _defined_in(node.op_type, domain, current) not in (None, _defined_in(node.op_type, domain, version))
    ]


def raise_opset(model: ir.Model, version: int) -> None:
    current = model.opset_imports.setdefault("", max(version, 13))
    if current >= version:
        return
    inline_functions(model)
    infer_shapes(model)
    if nodes := [node for node in changed_nodes(model, "", version) if node.op_type not in _ONLY_WIDENED]:
        _splice(model, nodes, _converted(nodes, current, version))
    model.opset_imports[""] = version
    raise_ir_version(model, onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", version)], True))


def raise_ir_version(model: ir.Model, version: int) -> None:
    if model.ir_version < 4 <= version:
        # From version 4 on, an initializer among the inputs can be overridden, and so is no longer a constant.
        model.graph.inputs[:] = [value for value in model.graph.inputs if not value.is_initializer()]
    model.ir_version = max(model.ir_version, version)


@functools.cache
def _defined_in(op_type: str, domain: str, version: int) -> int | None:
    known = onnx.defs.has(op_type, version, domain)
    return onnx.defs.get_schema(op_type, version, domain).since_version if known else None


def _converted(nodes: list[ir.Node], current: int, version: int) -> ir.Graph:
    """A graph whose inputs and outputs are those of the nodes, in order."""
    graph = ir.Graph([], [], nodes=[], name="changed", opset_imports={"": current})
    for index, node in enumerate(nodes):
        inputs = [_placeholder(v, f"in_{index}_{place}") if v else None for place, v in enumerate(node.inputs)]
        outputs = [_placeholder(v, f"out_{index}_{place}" if v.name else "") for place, v in enumerate(node.outputs)]
        graph.append(ir.Node("", node.op_type, inputs, node.attributes.values(), outputs=outputs))
        graph.outputs.extend(value for value in outputs if value.name)
        for value, original in zip(inputs, node.inputs, strict=True):
            if value and original:
                graph.inputs.append(value)
                if (content := small_constant(original)) is not None:
                    value.const_value = ir.Tensor(content, name=value.name)
                    graph.register_initializer(value)
    try:
        converted = onnx.version_converter.convert_version(ir.to_proto(ir.Model(graph, ir_version=10)), version)
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
        raise WorkbenchError(
            f"Cannot convert from opset {current} to {version}: {str(error).rpartition('failed: ')[2].strip()}",
            f"Export the older model again with opset {version}.",
        ) from error
    return ir.from_proto(converted).graph


def _placeholder(value: ir.Value, name: str) -> ir.Value:
    return ir.Value(name=name, type=value.type, shape=value.shape)


def _splice(model: ir.Model, nodes: list[ir.Node], converted: ir.Graph) -> None:
    names = Names(model.graph)
    order = {node: place for place, node in enumerate(converted)}
    placeholders = {value.name: value for value in converted.inputs}
    results = iter(converted.outputs)
    for index, node in enumerate(nodes):
        assert node.graph is not None
        pairs = [(value, next(results)) for value in node.outputs if value.name]
        used = reach((result for _, result in pairs), producer_inputs)
        counterparts = {placeholders.get(f"in_{index}_{place}"): value for place, value in enumerate(node.inputs)}
        counterparts[None] = None
        replacements = []
        for constant in (value for value in used if value.is_initializer() and value not in counterparts):
            replacements.append(ir.node("Constant", [], {"value": constant.const_value}))
            counterparts[constant] = replacements[-1].outputs[0]
        producers = {value.producer() for value in used}
        for part in sorted(filter(None, producers), key=lambda each: order[each]):
            inputs = [counterparts[value] for value in part.inputs]
            replacements.append(
                ir.Node("", part.op_type, inputs, part.attributes.values(), num_outputs=len(part.outputs))
            )
            counterparts.update(zip(part.outputs, replacements[-1].outputs, strict=True))
        _name(replacements, node, names)
        for old, result in pairs:
            new = counterparts[result]
            assert new is not None
            new.name, new.type, new.shape = old.name, old.type, old.shape
            old.replace_all_uses_with(new, replace_graph_outputs=True)
        mark_origin(replacements, node)
        node.graph.insert_after(node, replacements)
        node.graph.remove(node, safe=True)


def _name(replacements: list[ir.Node], original: ir.Node, names: Names) -> None:
    main = next((node for node in replacements if node.op_type == original.op_type), replacements[-1])
    for node in replacements:
        node.name = original.name if node is main else names.fresh(f"{original.name}/{node.op_type}")
        for value in node.outputs:
            value.name = names.fresh(f"{node.name}_output")
    for old, new in zip(original.outputs, main.outputs, strict=False):
        if not old.name:  # an optional output that was left out
            new.name = ""
