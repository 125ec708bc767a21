"""Append a step's nodes to a model, each with its type and shape inferred."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike

from workbench.graph.model.signature import data_type
from workbench.graph.transforms.builder import Builder
from workbench.graph.transforms.surgery import Names
from workbench.graph.transforms.values import stored_tensor


class StepBuilder(Builder):
    """Types may be given by name, since the kinds of step load without ONNX."""

    def __init__(self, model: ir.Model, label: str) -> None:
        super().__init__(model)
        self.label = label
        self.names = Names(model.graph)

    def op_with_outputs(self, count: int, op_type: str, *inputs: ir.Value, **attributes: Any) -> Sequence[ir.Value]:
        name = self.names.fresh(f"{self.label}/{op_type}")
        outputs = [ir.Value(name=self.names.fresh(f"{name}_output")) for _ in range(count)]
        node = ir.node(op_type, inputs, attributes, outputs=outputs, name=name, graph=self.model.graph)
        if op_type == "Constant":  # ONNX's inference refuses integer constants before opset 9
            tensor = attributes["value"]
            outputs[0].dtype, outputs[0].shape = tensor.dtype, ir.Shape(tensor.shape.numpy())
        else:
            self._infer(node, inputs)
        return outputs

    def constant(self, content: ArrayLike, dtype: ir.DataType | str = ir.DataType.INT64) -> ir.Value:
        dtype = data_type(dtype) if isinstance(dtype, str) else dtype
        return super().constant(np.array(content, dtype.numpy()), dtype)  # a user's number must not wrap around

    def cast(self, value: ir.Value, dtype: ir.DataType | str) -> ir.Value:
        dtype = data_type(dtype) if isinstance(dtype, str) else dtype
        if value.dtype == ir.DataType.UINT8 and dtype == ir.DataType.FLOAT:
            value = super().cast(value, ir.DataType.INT32)  # a direct Cast from bytes is miscompiled on some NPUs
        return super().cast(value, dtype)

    def size_of(self, value: ir.Value, axis: int) -> ir.Value:
        """An axis's size as a vector of one number. It folds into a constant once the dimensions are fixed."""
        return self.apply("Gather", self.op("Shape", value), [axis])

    def _make(self, key: Hashable, op_type: str, inputs: Sequence[ir.Value], attributes: dict[str, Any]) -> ir.Value:
        """Never shared, since steps rename and retype the values that they make."""
        return self.op_with_outputs(1, op_type, *inputs, **attributes)[0]

    def _infer(self, node: ir.Node, inputs: Sequence[ir.Value]) -> None:
        types = {str(value.name): ir.serde.serialize_value(value).type for value in inputs}
        constants = {value: stored_tensor(value) for value in inputs[1:] if value.dtype == ir.DataType.INT64}
        data = {str(value.name): ir.serde.serialize_tensor(t) for value, t in constants.items() if t is not None}
        inferred = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.op_type, self.opset),
            ir.serde.serialize_node(node),
            types,
            data,
            opset_imports=[onnx.helper.make_opsetid("", self.opset)],
        )
        for value in node.outputs:
            value.type = ir.serde.deserialize_type_proto_for_type(inferred[str(value.name)])
            value.shape = ir.serde.deserialize_type_proto_for_shape(inferred[str(value.name)])
