"""Add nodes that suit a model's opset, under names that it does not use yet."""

from collections.abc import Sequence
from typing import Any

import onnx
import onnx_ir as ir

from workbench.graph.model.signature import data_type
from workbench.graph.transforms.surgery import Names

Operand = ir.Value | float | Sequence[float]
"""Plain numbers become constants of the first operand's type."""


class StepBuilder:
    def __init__(self, model: ir.Model, label: str) -> None:
        self.model = model
        self.label = label
        self.names = Names(model.graph)

    @property
    def opset(self) -> int:
        return self.model.opset_imports[""]

    def op(self, op_type: str, first: ir.Value, *others: Operand, **attributes: Any) -> ir.Value:
        return self.op_with_outputs(1, op_type, first, *others, **attributes)[0]

    def op_with_outputs(
        self, count: int, op_type: str, first: ir.Value, *others: Operand, **attributes: Any
    ) -> Sequence[ir.Value]:
        inputs = [first, *(x if isinstance(x, ir.Value) else self._constant(x, first.dtype) for x in others)]
        node = self._add(op_type, inputs, attributes, count)
        self._infer(node, inputs)
        return node.outputs

    def along(self, op_type: str, value: ir.Value, axis: int, **attributes: Any) -> ir.Value:
        """An operator whose `axes` is an attribute in old opsets and an input in new ones."""
        if "axes" in onnx.defs.get_schema(op_type, self.opset).attributes:
            return self.op(op_type, value, axes=[axis], **attributes)
        return self.op(op_type, value, self.constant([axis], "int64"), **attributes)

    def cast(self, value: ir.Value, dtype: str) -> ir.Value:
        if value.dtype == ir.DataType.UINT8 and dtype == "float32":
            value = self.cast(value, "int32")  # a direct Cast from bytes is miscompiled on some NPUs
        return value if value.dtype == data_type(dtype) else self.op("Cast", value, to=int(data_type(dtype)))

    def constant(self, numbers: float | Sequence[Any], dtype: str) -> ir.Value:
        return self._constant(numbers, data_type(dtype))

    def size_of(self, value: ir.Value, axis: int) -> ir.Value:
        """An axis's size as a vector of one number. It folds into a constant once the dimensions are fixed."""
        return self.op("Gather", self.op("Shape", value), [axis])

    def _constant(self, numbers: float | Sequence[Any], dtype: ir.DataType | None) -> ir.Value:
        tensor = ir.tensor(numbers, dtype=dtype)
        value = self._add("Constant", [], {"value": tensor}, 1).outputs[0]
        value.dtype, value.shape = tensor.dtype, ir.Shape(tensor.shape.numpy())
        return value

    def _add(self, op_type: str, inputs: list[ir.Value], attributes: dict[str, Any], count: int) -> ir.Node:
        name = self.names.fresh(f"{self.label}/{op_type}")
        outputs = [ir.Value(name=self.names.fresh(f"{name}_output")) for _ in range(count)]
        return ir.node(op_type, inputs, attributes, outputs=outputs, name=name, graph=self.model.graph)

    def _infer(self, node: ir.Node, inputs: list[ir.Value]) -> None:
        types = {str(value.name): ir.serde.serialize_value(value).type for value in inputs}
        data = {
            str(value.name): ir.serde.serialize_tensor(tensor)
            for value in inputs[1:]
            if value.dtype == ir.DataType.INT64 and (tensor := ir.convenience.get_const_tensor(value)) is not None
        }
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
