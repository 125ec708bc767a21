"""Give open dimensions their values."""

from collections.abc import Mapping

import onnx_ir as ir

from workbench.graph.model.formulas import evaluate
from workbench.graph.model.signature import dim_name, fed_inputs


def fix_dimensions(model: ir.Model, values: Mapping[str, int]) -> None:
    """Fix the inputs' shapes, and every recorded shape that is written in the same names."""
    for value in fed_inputs(model.graph):
        if value.shape is not None:
            names = [dim_name(value, axis) for axis in range(len(value.shape))]
            value.shape = ir.Shape([values.get(str(name), dim) for name, dim in zip(names, value.shape, strict=True)])
    sizes: dict[str, int | None] = {}

    def fixed(dim: int | ir.SymbolicDim) -> int | ir.SymbolicDim:
        if isinstance(dim, int) or dim.value is None:
            return dim
        if dim.value not in sizes:
            sizes[dim.value] = evaluate(dim.value, values)
        size = sizes[dim.value]
        return dim if size is None else size

    for node in model.graph.all_nodes():
        for value in node.outputs:
            if value.shape is not None and not value.shape.is_static():
                value.shape = ir.Shape([fixed(dim) for dim in value.shape])
