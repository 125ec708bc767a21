"""How a decoder whose cache cannot be fixed is refused."""

import onnx_ir as ir

from workbench.base.errors import WorkbenchError

EXPORT_WITH_PAST = 'Export it with Optimum, with a task that ends in "-with-past" and without --optimize.'


def refusal(node: ir.Node, why: str, advice: str = EXPORT_WITH_PAST) -> WorkbenchError:
    return WorkbenchError(f"Cannot give the KV cache a fixed size: the {node.op_type} node {node.name} {why}.", advice)
