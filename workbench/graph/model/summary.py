"""Count what a graph holds."""

from collections import Counter

import onnx_ir as ir

from workbench.graph.model.description import WeightFile
from workbench.graph.model.loading import DATA_FILES
from workbench.graph.model.signature import dtype_name
from workbench.graph.model.weights import tensors

_PACKED_WEIGHTS = {"MatMulNBits": 1, "GatherBlockQuantized": 0}
_NOTABLE_SHARE = 0.05


def count_operators(model: ir.Model) -> dict[str, int]:
    return dict(Counter(node.op_type for node in model.graph.all_nodes()).most_common())


def weight_bytes(model: ir.Model) -> int:
    return sum(tensor.nbytes for tensor in tensors(model) if tensor.dtype != ir.DataType.STRING)


def weight_files(model: ir.Model) -> tuple[WeightFile, ...]:
    files = model.meta.get(DATA_FILES, {})
    return tuple(WeightFile(location, real.stat().st_size) for real, location in files.items())


def precision(model: ir.Model) -> str:
    """The types that hold most of the weights, largest share first."""
    packed = {
        id(weight.const_value): f"int{node.attributes.get_int('bits', 4)}"
        for node in model.graph.all_nodes()
        if node.op_type in _PACKED_WEIGHTS
        for index, weight in enumerate(node.inputs)
        if index == _PACKED_WEIGHTS[node.op_type] and weight is not None
    }
    sizes: Counter[str] = Counter()
    for tensor in tensors(model):
        if tensor.dtype not in (ir.DataType.STRING, ir.DataType.INT64, ir.DataType.BOOL):
            sizes[packed.get(id(tensor)) or dtype_name(tensor.dtype)] += tensor.nbytes
    notable = [name for name, size in sizes.most_common() if size >= _NOTABLE_SHARE * sizes.total()]
    return " + ".join(notable) or "no weights"


def is_quantized(model: ir.Model) -> bool:
    operators = (node.op_type for node in model.graph.all_nodes())
    return any(op in _PACKED_WEIGHTS or op.startswith("QLinear") or "uantize" in op for op in operators)
