"""The rewrites for today's exports keep the results, in every form."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest

from tests.graph.rewrites import exports
from tests.graph.rewrites.operators import check_declined, check_rewrite, graph_of, normal, operators
from tests.support import fit, run_on_cpu
from workbench.base.errors import WorkbenchError
from workbench.graph.model.naming import name_nodes
from workbench.graph.transforms.shapes import infer_shapes
from workbench.stages.prepare import fit_graph
from workbench.targets.qualcomm.rewrites.catalogue import REWRITES


def each(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


@each(exports.GROUP_NORMS | exports.FUSED_LAYERS | exports.DEFORM_CONVS)
def test_an_operator_becomes_plain_ones(case):
    model, feeds = case()
    check_rewrite(model, feeds, gone=model.graph[0].op_type)


@each(exports.BLOCK_PRODUCTS)
def test_a_block_product_gets_whole_blocks_and_no_further_inputs(case):
    model, feeds = case()
    check_rewrite(model, feeds, gone="")
    (product,) = (node for node in model.graph if node.op_type == "MatMulNBits")
    assert len(product.inputs) <= 4
    assert product.attributes.get_int("K") % product.attributes.get_int("block_size") == 0


@each(exports.SEQUENCES)
def test_no_sequence_is_left(case):
    model, feeds = case()
    check_rewrite(model, feeds, gone="")
    assert not [op for op in operators(model) if "Sequence" in op]


def test_a_position_that_is_computed_as_the_model_runs_is_declined():
    body = "s = SequenceConstruct(x, x) y = SequenceAt(s, i)"
    check_declined(graph_of(body, {"x": normal(4), "i": np.array(0)}), "is not known before the model runs")


def test_sequences_inside_functions_are_rewritten():
    model = ir.from_proto(
        onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18, "own": 1]>
        g (float[2, 6] x) => (float[2, 3] y) { y = own.gate(x) }
        <domain: "own", opset_import: ["": 18]> gate (a) => (r) {
            n = Constant <value_int = 3> () i = Constant <value_int = 1> () s = SplitToSequence <axis = 1> (a, n)
            b = SequenceAt(s, i) k = CastLike(n, b) r = Mul(b, k) }""")
    )
    name_nodes(model)
    fit_graph(model, REWRITES, apply=True)
    assert operators(model) == {"Constant", "Slice", "Cast", "Mul"}
    np.testing.assert_allclose(run_on_cpu(model, {"x": normal(2, 6)})["y"], 3 * normal(2, 6)[:, 3:])


@each(exports.LOOPS)
def test_a_loop_of_a_known_length_is_written_out(case):
    check_rewrite(*case(), gone="Loop")


def test_a_loop_that_may_stop_early_stays():
    body = """n = Constant <value_int = 3> () yes = Constant <value = bool {1}> ()
    y = Loop(n, yes, x) <body = each (int64 i, bool c, float[4] p) => (bool d, float[4] q) {
        q = Neg(p) total = ReduceSum <keepdims = 0> (q) d = Greater(total, total) }>"""
    model = graph_of(body, {"x": normal(4)})
    fit(model)
    assert "Loop" in operators(model)


def test_a_model_in_one_cpus_blocked_layout_is_refused():
    model = ir.from_proto(
        onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18, "com.microsoft.nchwc": 1]>
        g (float[1, 16, 4, 4] x) => (float[1, 16, 1, 1] y) { y = com.microsoft.nchwc.GlobalAveragePool(x) }""")
    )
    with pytest.raises(WorkbenchError, match="ORT_ENABLE_EXTENDED"):
        fit_graph(model, REWRITES, apply=False)


@each(exports.SCANS)
def test_a_scan_goes(case):
    check_rewrite(*case(), gone="Scan")


def test_framing_takes_fewer_nodes_than_it_has_frames():
    model, _ = exports.SCANS["framing"]()
    fit(model)
    assert len(model.graph) < 30


@each(exports.MANY_AXES)
def test_no_tensor_keeps_more_than_five_axes(case):
    model, feeds = case()
    check_rewrite(model, feeds, gone="")
    infer_shapes(model)
    assert max(len(node.outputs[0].shape) for node in model.graph if node.inputs) <= 5


@each(exports.GROUPED_PRODUCTS)
def test_a_product_between_two_reshapes_becomes_gemm(case):
    check_rewrite(*case(), gone="MatMul")
