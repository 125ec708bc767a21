"""Operators that Qualcomm's compiler refuses or gets wrong, and that ONNX defines by simpler ones."""

import onnx_ir as ir

from workbench.graph.rewrites.definitions import ACTIVATIONS, SUMMARY, build_definition
from workbench.graph.rewrites.rewrite import Outputs, standard_rewrite
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.on_cpu import Kept, keep_on_cpu
from workbench.graph.transforms.values import made_by, producer_inputs, reach


def _loss(build: NodeBuilder, node: ir.Node) -> Outputs:
    outputs = build_definition(build, node) or ()
    made = reach(outputs, lambda value: () if value in node.inputs else producer_inputs(value))
    logarithms = filter(None, (made_by(value, "LogSoftmax") for value in made if value not in node.inputs))
    keep_on_cpu(logarithms, Kept("repair", "In half precision a loss near zero is lost in the rounding."))
    return outputs


MISCOMPILED = standard_rewrite(
    SUMMARY,
    ("CenterCropPad", "LinearAttention", "NegativeLogLikelihoodLoss", "SpaceToDepth"),
    build_definition,
    lambda node: node.op_type != "SpaceToDepth" or node.attributes.get_string("mode") == "CRD",
)
LOSS = standard_rewrite(SUMMARY, ["SoftmaxCrossEntropyLoss"], _loss)
REFUSED = standard_rewrite(SUMMARY, (*ACTIVATIONS, "MeanVarianceNormalization", "SwiGLU"), build_definition)
