"""Local functions and loops, which hide from a plain walk over the graph."""

import numpy as np
import onnx_ir as ir
import pytest

import workbench as api
from tests.models import weights
from tests.support import run_on_cpu, write_model
from workbench.graph.transforms.shapes import infer_shapes

CALLS = """<ir_version: 10, opset_import: ["": 17, "own": 1]>
g (float[4, 32] x) => (float[4, 32] y) { a = MatMul(x, w) [call] b = own.Outer(a) y = MatMul(b, w) }
<domain: "own", opset_import: ["": 17, "own": 1]> Outer (p) => (q) { r = own.Inner(p) q = Relu(r) }
<domain: "own", opset_import: ["": 17]> Inner (p) => (q) { q = Softsign(p) }"""


def loop(step):
    return f"""g (float[4, 32] x, int64 n) => (float[a, 32] y) {{
        h = MatMul(x, w)
        [loop] o, k = Loop(n, "", h, h) <body = b (int64 i, bool c, float[r, 32] p, float[s, 32] q)
            => (bool d, float[t, 32] u, float[v, 32] z) {{ d = Identity(c) u = Neg(q) z = {step} }}>
        [after] m = MatMul(o, w) y = Relu(m)
    }}"""


@pytest.mark.emulator
def test_the_nodes_inside_a_function_are_fitted_and_reported_as_the_call(tmp_path, out):
    report = api.compile_model(write_model(tmp_path / "m.onnx", CALLS, w=weights(32, 32)), out)
    assert (report.placement.cpu_nodes, report.verification.status) == (0, "passed")
    assert (len(report.placement.nodes), report.placement.nodes["call"]) == (3, "npu")
    assert any("Softsign" in change for change in report.edits)


@pytest.mark.parametrize(("step", "is_fixed"), [("Tanh(q)", True), ("Concat <axis = 0> (q, q)", False)])
def test_a_loops_result_has_a_shape_only_if_every_turn_keeps_it(tmp_path, step, is_fixed):
    model = ir.load(write_model(tmp_path / "m.onnx", loop(step), w=weights(32, 32)))
    infer_shapes(model)
    shapes = [value.shape for value in model.graph.node("loop").outputs]
    assert [shape == ir.Shape([4, 32]) for shape in shapes] == [is_fixed, is_fixed]
    assert not any(value.shape.is_static() for value in model.graph.node("loop").attributes["body"].value.inputs[2:])
    assert run_on_cpu(model, {"x": weights(4, 32), "n": np.array(1)})["y"].shape == (4, 32)


@pytest.mark.emulator
def test_what_follows_a_loop_runs_on_the_npu(tmp_path, out):
    source = write_model(tmp_path / "m.onnx", loop("Tanh(q)"), w=weights(32, 32))
    np.savez(inputs := tmp_path / "in.npz", x=weights(4, 32) / 8, n=np.array(2))
    report = api.compile_model(source, out, inputs=inputs)
    assert (report.placement.nodes["after"], report.verification.status) == ("npu", "passed")
