"""Replace calls of a model's own functions by their bodies, where rewrites and providers' limits can reach them."""

import contextlib

import onnx_ir as ir
from onnx_ir.passes.common import InlinePass

from workbench.graph.model.naming import name_nodes
from workbench.graph.transforms.origins import origin_of, set_origin
from workbench.graph.transforms.values import MICROSOFT

_CALL = "workbench.call"


def inline_functions(model: ir.Model, *, keep_origins: bool = True) -> None:
    """With `keep_origins`, each new node stands for the call that it came from."""
    if not model.functions:
        return
    for node in model.graph.all_nodes() if keep_origins else ():
        if node.op_identifier() in model.functions:
            node.metadata_props[_CALL] = origin_of(node)  # the pass hands it down
    with contextlib.suppress(ValueError, ir.passes.PassError):  # the runtime inlines what is left, or says why not
        InlinePass(lambda function: function.domain != MICROSOFT)(model)  # it has kernels for those
    for node in model.graph.all_nodes():
        if call := node.metadata_props.pop(_CALL, None):
            set_origin(node, call)
    name_nodes(model)
