"""Make a graph compute on the CPU as an NPU does: in a shorter number format, and with 32-bit integers."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from workbench.graph.number_formats import HALF, NumberFormat
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.sink_constants import foldable_values
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import Array, dtype_of, made_by

IsOnCpu = Callable[[ir.Node], bool]

FROM_A_TABLE = ("Sigmoid", "Tanh", "Gelu", "Erf", "Softplus", "HardSwish", "Exp", "Elu", "Sin", "Cos", "Log")
TABLE_ERROR = 2e-3
"""An NPU reads those functions from a table, to about this absolute error."""

_INEXACT = (*FROM_A_TABLE, "Ceil", "CumSum", "Div", "Floor", "Pow", "ReduceMean", "ReduceSum", "Round", "Sqrt")
"""Even a whole number may leave the NPU with its last bit set, which a Range or a Ceil on the CPU then sees."""
_SWITCHES = "workbench.rounding"
_FLOAT, _FLOAT16, _INT64 = ir.DataType.FLOAT, ir.DataType.FLOAT16, ir.DataType.INT64
_FLOAT_DIGITS = 24
_BOUNDS_AS_INPUTS = 11
_QUANTIZING = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
_TAKE_SETTINGS = ("Resize", "Upsample", "Dropout", "MatMulNBits")
"""Their inputs after the first are not held as tensors."""
_LOOK_UPS = ("Gather", "GatherElements", "GatherND")
_ONLY_MOVE = (
    *("Concat", "Expand", "Flatten", "Identity", "MaxPool", "Relu", "Reshape", "Slice", "Split", "Squeeze", "Tile"),
    *("Transpose", "Unsqueeze"),
)


@dataclass(frozen=True)
class Rounding:
    model: ir.Model
    edges: list[frozenset[str]]
    """For each switch, the user's nodes on the NPU that make or read its tensor. Empty without switches."""

    def switches(self, exact: Collection[str]) -> dict[str, Array]:
        """The further input that makes these nodes of the user's compute as on the CPU."""
        if not self.edges:
            return {}
        return {_SWITCHES: np.array([not edge.issubset(exact) for edge in self.edges], np.int64)}


def with_rounding(
    model: ir.Model,
    number_format: NumberFormat,
    is_on_cpu: IsOnCpu,
    *,
    switchable: bool = False,
    bias: float = 0,
) -> Rounding:
    """A copy that rounds each tensor which a node on the NPU makes or reads, in branches and loops too.

    Run it with optimisation off. A `switchable` one is slower, and can leave any nodes exact without a new session.
    `bias` is added to the result of each operator that an NPU does not round correctly.
    """
    model = model.clone()
    infer_shapes(model)
    on_npu = set(npu_nodes(model, is_on_cpu))
    context = RewriteContext(model)
    constants = context.foldable
    for graph in list(model.graphs()):
        _read_outputs(graph, on_npu, context)
    switches = ir.val(_SWITCHES, _INT64, ["switches"])
    edges: dict[frozenset[str], int] = {}

    def switched(build: NodeBuilder, exact: ir.Value, held: ir.Value, holders: Iterable[ir.Node]) -> ir.Value:
        if not switchable:
            return held
        edge = edges.setdefault(frozenset(map(origin_of, holders)), len(edges))
        both = build.concat([build.unsqueeze(exact, 0), build.unsqueeze(held, 0)], 0)
        return build.op("Gather", both, build.op("Gather", switches, build.constant(edge)))

    for node in list(model.graph.all_nodes()):
        build = NodeBuilder(context, node)
        if node in on_npu:
            drop_dynamic_rounding(node)
        for index, value in enumerate(node.inputs):
            if value is None or not _is_held(node, index, value, value in constants):
                continue
            maker = value.producer()
            holders = [each for each in (maker, node) if each and each in on_npu]
            is_rounded_already = maker in on_npu and made_by(value, *_ONLY_MOVE)
            if not holders or (is_rounded_already and not switchable):
                continue
            held = switched(build, value, _rounded(build, value, number_format), holders)
            if bias and maker and maker in on_npu and maker.op_type in _INEXACT and dtype_of(value) == _FLOAT:
                held = switched(build, held, build.op("Add", held, build.constant(bias, _FLOAT)), [maker])
            node.replace_input_with(index, held)
    if edges:
        model.graph.inputs.append(switches)
    return Rounding(model, list(edges))


def npu_nodes(model: ir.Model, is_on_cpu: IsOnCpu) -> list[ir.Node]:
    """Those that the NPU computes at run time."""
    constants = foldable_values(model)
    return [
        node
        for node in model.graph.all_nodes()
        if not (node.outputs[0] in constants or bodies_of(node) or is_on_cpu(node))
    ]


def drop_dynamic_rounding(node: ir.Node) -> None:
    """With this attribute the CPU rounds a product's activations to 8 bits. An NPU does not."""
    if node.op_type == "MatMulNBits":
        node.attributes.pop("accuracy_level", None)


def as_half(array: Array) -> Array:
    """A float32 array with the values that half precision holds. Any other as it is."""
    if array.dtype != np.float32:
        return array
    return np.asarray(np.asarray(np.clip(array, -HALF.largest, HALF.largest), np.float16), np.float32)


def _read_outputs(graph: ir.Graph, on_npu: Collection[ir.Node], context: RewriteContext) -> None:
    """Give each result of the NPU a reader, at which it is rounded."""
    for value in dict.fromkeys(graph.outputs):
        if value.producer() in on_npu and value.graph is graph and not made_by(value, "DequantizeLinear"):
            copy = ir.Value(name=value.name, type=value.type, shape=value.shape)
            value.name = context.names.fresh(f"{value.name}/exact")
            graph.append(ir.node("Identity", [value], outputs=[copy], name=context.names.fresh(f"{copy.name}/held")))
            graph.outputs[:] = [copy if each is value else each for each in graph.outputs]


def _is_held(reader: ir.Node, index: int, value: ir.Value, is_constant: bool) -> bool:
    """Whether the NPU would hold this input as a tensor of floats or of 32-bit integers."""
    if not isinstance(value.type, ir.TensorType | None) or reader.op_type in ("Shape", "Size"):
        return False
    if dtype_of(value) == _INT64:
        return not is_constant  # a constant may mean "to the end", which the compiler resolves
    if dtype_of(value) not in (_FLOAT, _FLOAT16) or (index and reader.op_type in _TAKE_SETTINGS):
        return False
    if is_constant and reader.op_type in _LOOK_UPS:
        return False  # rounding the rows that are read gives the same, and is quicker
    if reader.op_type in _QUANTIZING or reader.op_type.startswith("QLinear") or made_by(value, *_QUANTIZING):
        return False
    # A compiler fuses the unscaled result of an integer product with its scaling.
    cast = made_by(value, "Cast")
    return not (cast and made_by(cast.inputs[0], "MatMulInteger", "ConvInteger"))


def _rounded(build: NodeBuilder, value: ir.Value, number_format: NumberFormat) -> ir.Value:
    def cast(tensor: ir.Value, dtype: ir.DataType) -> ir.Value:
        return build.op("Cast", tensor, to=int(dtype))

    dtype = dtype_of(value)
    if dtype == _INT64:
        return cast(cast(value, ir.DataType.INT32), _INT64)
    single = value if dtype == _FLOAT else cast(value, _FLOAT)
    if number_format is HALF:
        held = cast(cast(_clipped(build, single, HALF.largest), _FLOAT16), _FLOAT)
    else:
        # Veltkamp's split keeps the leading digits. The CPU has no Cast to such formats in old opsets.
        factor = 2.0 ** (_FLOAT_DIGITS - number_format.digits)
        single = _clipped(build, single, number_format.largest / factor / 2)
        spread = build.op("Mul", single, build.constant(factor + 1, _FLOAT))
        held = build.op("Sub", spread, build.op("Sub", spread, single))
    if dtype == _FLOAT:
        return held
    # The CPU computes float16 in float32, and drops the Casts unless something stands between them.
    return cast(build.op("Mul", held, build.constant(1, _FLOAT)), _FLOAT16)


def _clipped(build: NodeBuilder, value: ir.Value, bound: float) -> ir.Value:
    if build.opset < _BOUNDS_AS_INPUTS:
        return build.op("Clip", value, min=-bound, max=bound)
    return build.op("Clip", value, build.constant(-bound, _FLOAT), build.constant(bound, _FLOAT))
