"""Names for the nodes that have none of their own."""

import onnx_ir as ir


def name_nodes(model: ir.Model) -> None:
    """Make node names unique, since reports and the graph view refer to nodes by name."""
    nodes = list(model.graph.all_nodes())
    taken = {node.name for node in nodes}
    seen = set()
    for index, node in enumerate(nodes):
        if not node.name or node.name in seen:
            name = f"{node.name or node.op_type}_{index}"
            while name in taken:
                name += "_"
            node.name = name
            taken.add(name)
        seen.add(node.name)
