"""A model with hidden nodes is still the same function, and so is what is revealed of it."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest

from tests.graph.rewrites.operators import graph_of, normal
from tests.support import run_on_cpu
from workbench.graph.transforms.on_cpu import ASKED, keep_on_cpu, nodes_of
from workbench.graph.transforms.shapes import infer_shapes
from workbench.targets.registry import TARGETS

BODY = """
    [product] a = MatMul(x, w)
    [halves] b, c = Split <axis = 1> (a)
    [total] s = ReduceSum <keepdims = 0> (b)
    [sign] p = Greater(s, zero)
    [choice] d = If(p) <then_branch = t () => (float[4, 4] u) { u = Neg(c) },
        else_branch = e () => (float[4, 4] v) { v = Abs(b) }>
    [places] n = NonZero(d)
    [end] y = Cast <to = 1> (n)
    [other] z = Mul(d, s)
"""


@pytest.mark.parametrize("target", ["intel-npu", "snapdragon-x-elite"])
@pytest.mark.parametrize("opset", [9, 17])
@pytest.mark.parametrize("chosen", [["product"], ["halves", "sign", "other"]])
def test_the_function_stays(tmp_path, target, opset, chosen):
    feeds = {"x": normal(4, 8)}
    model = graph_of(BODY, feeds, outputs=["y", "z"], opset=opset, w=normal(8, 8), zero=np.float32(0))
    infer_shapes(model)
    keep_on_cpu(nodes_of(model, chosen), ASKED)
    expected, backend = run_on_cpu(model, feeds), TARGETS[target].backend
    hidden = backend.hide_cpu_nodes(model, "NPU")
    onnx.save(ir.to_proto(hidden), path := tmp_path / "m.onnx")
    backend.reveal_cpu_nodes(path)
    revealed = onnx.load(path).graph
    assert [each.name for each in revealed.input] == ["x"]
    assert [each.name for each in revealed.node] == [each.name for each in model.graph]
    for changed in (hidden, path):
        np.testing.assert_equal(run_on_cpu(changed, feeds), expected)


def test_intel_is_given_no_open_shape_and_no_branch():
    model = graph_of(BODY, {"x": normal(4, 8)}, outputs=["y", "z"], w=normal(8, 8), zero=np.float32(0))
    backend = TARGETS["intel-npu"].backend
    in_sight = {node.name for node in backend.hide_cpu_nodes(model, "NPU").graph}
    assert in_sight & {node.name for node in model.graph} == {"product", "halves", "total", "sign", "other"}
    assert "places" in {node.name for node in backend.hide_cpu_nodes(model, "CPU").graph}
