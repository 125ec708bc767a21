"""bfloat16 and float64, which NPUs lack."""

import ml_dtypes
import numpy as np
import onnx
import onnx_ir as ir
import pytest

import workbench as api
from tests.graph.rewrites.operators import normal
from tests.support import fit, run_on_cpu, write_model
from workbench.graph.model.loading import load_model
from workbench.graph.number_formats import HALF
from workbench.graph.transforms.bfloat16 import widen_bfloat16
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import origin_of

HEADER = '<ir_version: 10, opset_import: ["": 22]>'
X = normal(4, 8)


def signature(model):
    return [(value.name, value.dtype) for value in (*model.graph.inputs, *model.graph.outputs)]


def test_bfloat16_inside_becomes_float32_also_in_branches_and_large_weights_stay_on_disk(tmp_path):
    text = """g (float[4, 8] x, bool c) => (float[4, 512] y) {
        h = Cast <to = 16> (x) a = MatMul(h, w) size = Shape(a)
        ones = ConstantOfShape <value = bfloat16[1] {16256}> (size)
        b = If(c) <then_branch = t () => (bfloat16[4, 512] p) { p = Add(a, ones) },
                   else_branch = e () => (bfloat16[4, 512] q) { q = Mul(a, k) }>
        y = Cast <to = 1> (b) }"""
    w, k = normal(8, 512).astype(ml_dtypes.bfloat16), np.array(3, ml_dtypes.bfloat16)
    model = load_model(write_model(tmp_path / "m.onnx", HEADER + text, w=w, k=k))
    assert widen_bfloat16(model)
    assert not widen_bfloat16(model)
    assert isinstance(model.graph.initializers["w"].const_value, ir.ExternalTensor)
    product = X @ w.astype(np.float32)
    for condition, expected in ((True, product + 1), (False, product * 3)):
        np.testing.assert_allclose(run_on_cpu(model, {"x": X, "c": np.array(condition)})["y"], expected, atol=1e-5)


def test_bfloat16_keeps_the_signature(tmp_path):
    text = "g (bfloat16[4, 8] x) => (bfloat16[4, 8] a, bfloat16[4, 8] y) { a = Tanh(x) y = Add(a, x) }"
    model = load_model(write_model(tmp_path / "m.onnx", HEADER + text))
    before = signature(model)
    widen_bfloat16(model)
    assert signature(model) == before
    assert {node.outputs[0].dtype for node in model.graph if node.op_type != "Cast"} == {ir.DataType.FLOAT}
    onnx.checker.check_model(ir.to_proto(model), full_check=True)


FLOAT64 = {
    "a tail stays": (
        "float[4, 8] x) => (double[4, 8] y",
        "a = MatMul(x, w) [up] d = Cast <to = 11> (a) [soft] s = Softmax(d) [end] y = Mul(s, k)",
        {"up", "soft", "end"},
    ),
    "a head stays": (
        "double[4, 8] x) => (float[4, 8] y",
        "[shift] d = Sub(x, k) [down] a = Cast <to = 1> (d) y = MatMul(a, w)",
        {"shift", "down"},
    ),
    "an island is converted": (
        "float[4, 8] x) => (float[4, 8] y",
        "a = MatMul(x, w) d = Cast <to = 11> (a) s = Mul(d, k) b = Cast <to = 1> (s) y = MatMul(b, w)",
        set(),
    ),
    "an island that is measured is converted": (
        "float[4, 8] x) => (float[4, 8] y",
        """a = MatMul(x, w) d = Cast <to = 11> (a) size = Shape(d) s = Mul(d, k) e = Expand(s, size)
        b = Cast <to = 1> (e) y = MatMul(b, w)""",
        set(),
    ),
    "a phase stays": (
        "float[4, 8] x) => (float[4, 8] y",
        """a = MatMul(x, w) [up] d = Cast <to = 11> (a) [turn] s = Mul(d, k) [wave] t = Sin(s)
        [down] b = Cast <to = 1> (t) y = MatMul(b, w)""",
        {"up", "turn", "wave", "down"},
    ),
    "a large constant stays": (
        "float[4, 8] x) => (float[4, 8] y",
        """a = MatMul(x, w) [up] d = Cast <to = 11> (a) [on] s = Add(d, huge) [off] t = Sub(s, huge)
        [down] b = Cast <to = 1> (t) y = MatMul(b, w)""",
        {"up", "on", "off", "down"},
    ),
    "a constant that float32 would lose stays": (
        "float[4, 8] x) => (float[4, 8] y",
        """a = MatMul(x, w) r = Relu(a) [up] d = Cast <to = 11> (r) [floor] s = Add(d, tiny) [log] t = Log(s)
        [down] b = Cast <to = 1> (t) y = MatMul(b, w)""",
        {"up", "floor", "log", "down"},
    ),
    "a whole model is converted": (
        "double[4, 8] x) => (double[4, 8] y",
        "a = MatMul(x, wide) b = Tanh(a) c = Mul(b, k) y = MatMul(c, wide)",
        {"x/Cast", "y/Cast"},
    ),
}


@pytest.mark.parametrize(("ends", "body", "on_cpu"), FLOAT64.values(), ids=FLOAT64)
def test_float64(tmp_path, ends, body, on_cpu):
    weights = {"w": normal(8, 8), "wide": normal(8, 8).astype(float), "k": np.array(1.5), "huge": np.array(1e9)}
    weights["tiny"] = np.array(1e-300)
    source = write_model(tmp_path / "m.onnx", f"{HEADER} g ({ends}) {{ {body} }}", **weights)
    model, feeds = load_model(source), {"x": X.astype(float) if ends.startswith("double") else X}
    before = signature(model)
    fit(model, number_format=HALF)
    assert {origin_of(node) for node in model.graph if kept(node)} == on_cpu
    assert ir.DataType.DOUBLE not in {node.outputs[0].dtype for node in model.graph if not kept(node)}
    assert signature(model) == before
    np.testing.assert_allclose(run_on_cpu(model, feeds)["y"], run_on_cpu(source, feeds)["y"], atol=1e-4)


def test_bfloat16_runs_on_the_cpu_target_also_inside_functions(tmp_path, out):
    source = tmp_path / "m.onnx"
    text = """<ir_version: 10, opset_import: ["": 22, "own": 1]>
    g (bfloat16[4, 8] x) => (bfloat16[4, 8] y) { a = Tanh(x) y = own.shift(a) }
    <domain: "own", opset_import: ["": 22]> shift (a) => (r) {
        one = Constant <value = bfloat16 {16256}> () r = Add(a, one) }"""
    onnx.save(onnx.parser.parse_model(text), source)
    report = api.compile_model(source, out, target="cpu", verify="full", handoff=False)
    assert (report.verification.status, report.verification.method) == ("passed", "outputs")
