"""Catch damage that still parses, before it shows up as a puzzling error in some later stage."""

import onnx_ir as ir


def find_damage(model: ir.Model) -> str | None:
    """ONNX's own checker would also refuse many models that runtimes accept, so this looks for less."""
    texts: list[object] = [*model.opset_imports, model.producer_name, model.producer_version]
    for graph in model.graphs():
        values = [*graph.inputs, *graph.initializers.values()]
        for node in graph:
            texts += (node.name, node.op_type, node.domain, *node.attributes)
            values += node.outputs
            if loose := next((value for value in node.inputs if value is not None and _is_loose(value)), None):
                return f"a {node.op_type} node reads {loose.name}, which nothing produces"
        if loose := next(filter(_is_loose, graph.outputs), None):
            return f"nothing produces the output {loose.name}"
        texts += [value.name for value in values]
        texts += [dim.value for value in values for dim in value.shape or () if isinstance(dim, ir.SymbolicDim)]
    # Protobuf hands over text that is not UTF-8 as bytes.
    return "a name in it is not UTF-8 text" if bytes in set(map(type, texts)) else None


def root_cause(error: BaseException) -> BaseException:
    return root_cause(error.__cause__) if error.__cause__ else error


def _is_loose(value: ir.Value) -> bool:
    return value.producer() is None and not value.is_graph_input() and not value.is_initializer()
