"""A failed compile is traced to the right nodes. Most rewrites are off, so that the compile does fail."""

import numpy as np
import pytest

import workbench as api
from tests.models import weights
from tests.support import write_model
from workbench.graph.rewrites import run
from workbench.graph.rewrites.portable import PORTABLE
from workbench.stages.verify import repair_loop
from workbench.targets.qualcomm.rewrites import catalogue


@pytest.fixture
def repaired_once(monkeypatch, tmp_path, out):
    monkeypatch.setattr(catalogue, "REWRITES", PORTABLE)
    monkeypatch.setattr(run, "narrow_float64", lambda *_: 0)
    monkeypatch.setattr(repair_loop, "MOST_ROUNDS", 1)

    def compile_text(text, **arrays):
        source = write_model(tmp_path / "m.onnx", '<ir_version: 10, opset_import: ["": 21]>' + text, **arrays)
        return api.compile_model(source, out, verify="none", handoff=False)

    return compile_text


def test_the_node_that_the_compiler_names_is_repaired_and_not_its_neighbour(repaired_once):
    text = """g (float[1, 4, 6, 6] x) => (float[1, 4, 6, 6] y) {
        a = Conv(x, w) [norm] n = GroupNormalization <num_groups = 2> (a, s, s) y = Conv(n, w) }"""
    report = repaired_once(text, w=weights(4, 4, 1, 1), s=weights(4))
    assert [(each.node, each.action) for each in report.repairs] == [("norm", "expand")]
    assert report.placement.cpu_nodes == 0


def test_all_nodes_of_a_type_that_it_fails_on_go_to_the_cpu_at_once(repaired_once):
    text = """g (float[4, 8] x) => (double[4] y) { [product] a = MatMul(x, w) d = Cast <to = 11> (a) s = Sigmoid(d)
        m = Mul(s, k) r = ReduceSum <keepdims = 0> (m, last) y = Exp(r) }"""
    placement = repaired_once(text, w=weights(8, 8), k=np.arange(8.0), last=np.array([-1])).placement
    assert [name for name, place in placement.nodes.items() if place == "npu"] == ["product"]


def test_nodes_that_fail_only_together_are_repaired_in_every_layer_at_once(repaired_once):
    layer = "[split{0}] a{0} = Reshape(x{0}, parts) b{0} = MatMul(a{0}, w) y{0} = Reshape(b{0}, whole)"
    inputs, outputs = (", ".join(f"float[1, 512] {name}{index}" for index in range(3)) for name in "xy")
    text = f"g ({inputs}) => ({outputs}) {{ {' '.join(map(layer.format, range(3)))} }}"
    report = repaired_once(text, w=weights(16, 16), parts=np.array([32, 16]), whole=np.array([1, 512]))
    assert {each.node for each in report.placement.fallbacks} == {"split0", "split1", "split2"}


def test_a_transpose_that_is_kept_on_the_cpu_does_not_take_its_readers_along(tmp_path, out):
    text = """g (float[1, 8, 6] x) => (float[1, 6, 1] y) {
        a = MatMul(x, w) [turn] t = Transpose <perm = [0, 2, 1]> (a) y = ReduceMax <axes = [2]> (t) }"""
    source = write_model(tmp_path / "m.onnx", text, w=weights(6, 6))
    report = api.compile_model(source, out, keep_on_cpu=["turn"], fit=False, handoff=False)
    assert [each.node for each in report.placement.fallbacks] == ["turn"]
    assert report.verification.status != "failed"


def test_an_operator_that_nothing_runs_is_named(tmp_path, out):
    text = "g (double[1, 1, 4, 4] x) => (double[1, 1, 4, 4] y) { [local] y = LRN <size = 1> (x) }"
    with pytest.raises(api.JobFailed, match="The node local is left to the CPU, which has no LRN"):
        api.compile_model(write_model(tmp_path / "m.onnx", text), out, target="cpu", verify="load")
