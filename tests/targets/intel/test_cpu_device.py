"""Intel's real provider, in a Python of its own, on OpenVINO's CPU device."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import workbench as api
from tests.models import weights
from tests.stages.handoff.toolchains import run
from tests.support import workbench, write_model
from tests.targets.intel.forms import odd_forms
from workbench.jobs.readiness import set_up_target
from workbench.records.report.verdict import placement_sentence
from workbench.targets.hardware import find_chips

ON_CPU = {"target": "intel-npu", "options": {"device_type": "CPU"}}
RELOAD = """
import sys, onnxruntime as ort
providers = [("OpenVINOExecutionProvider", {"device_type": "CPU"})]
ort.InferenceSession(sys.argv[1], providers=providers, enable_fallback=False)
"""


@pytest.mark.parametrize("flags", [[], ["--embed"]])
def test_the_verdict_is_true_to_a_plain_reload(openvino_python, sample, tmp_path, flags):
    flags = [*flags, "--target", "intel-npu", "--python", openvino_python, "--option", "device_type=CPU", "--json"]
    result = workbench("compile", sample, "-o", tmp_path / "ö ut", *flags)
    report = json.loads(result.stdout)
    assert (report["status"], report["verification"]["status"], result.returncode) == ("done", "passed", 0)
    (context,) = onnx.load(report["output"]).graph.node
    assert onnx.helper.get_node_attr_value(context, "source") == b"OpenVINOExecutionProvider"
    assert report["placement"]["npu_nodes"] == len(onnx.load(sample).graph.node)
    subprocess.run([openvino_python, "-c", RELOAD, report["output"]], check=True)


def layers(folder):
    text = """g (float[4, 32] x) => (float[4, 32] y) {
        a = MatMul(x, w) b = Relu(a) c = MatMul(b, w) [middle] d = Tanh(c) e = MatMul(d, w) f = Relu(e) y = MatMul(f, w)
    }"""
    return write_model(folder / "m.onnx", text, w=weights(32, 32))


def test_the_whole_check_runs_with_a_node_kept_on_the_cpu(openvino_python, tmp_path, out):
    asked = {"keep_on_cpu": ["middle"], "estimate": True, **ON_CPU}
    report = api.compile_model(layers(tmp_path), out, python=openvino_python, **asked)
    assert (report.placement.partitions, [each.node for each in report.placement.fallbacks]) == (2, ["middle"])
    assert (report.verification.status, report.verification.ran_on) == ("passed", "cpu")
    assert report.estimate.method == "measured"


def test_branches_and_functions_are_right(openvino_python, tmp_path, out):
    text = """<ir_version: 10, opset_import: ["": 17, "own": 1]>
    g (float[4, 32] x, bool c) => (float[4, 32] y) {
        a = MatMul(x, w) [call] b = own.Choose(a, c) d = MatMul(b, w) [biased] y = Gemm(d, w, bias)
    }
    <domain: "own", opset_import: ["": 17]> Choose (p, c) => (r) {
        r = If(c) <then_branch = t () => (float[4, 32] u) { q = Constant <value = float {3}> () u = Mul(p, q) },
                   else_branch = e () => (float[4, 32] v) { q = Constant <value = float {5}> () v = Sub(p, q) }>
    }"""
    source = write_model(tmp_path / "m.onnx", text, w=weights(32, 32), bias=weights(32))
    report = api.compile_model(source, out, python=openvino_python, repair=False, **ON_CPU)
    assert report.verification.status == "passed"
    assert (report.placement.nodes["call"], report.placement.nodes["biased"]) == ("cpu", "npu")
    with pytest.raises(api.JobFailed, match="Use the provider's plugin"):
        api.compile_model(source, out, python=openvino_python, keep_on_cpu=["biased"], name="kept", **ON_CPU)


def test_rewritten_forms_are_right(openvino_python, out):
    report = api.compile_model(odd_forms(), out, python=openvino_python, repair=False, max_error=1e-3, **ON_CPU)
    assert (report.verification.status, report.placement.cpu_nodes) == ("passed", 0)


@pytest.mark.parametrize(
    ("kept", "first", "later"),
    [
        ([], "compiled on this device", "from the cache"),
        # The runtime omits the type of a partition's result that only a branch reads, and then refuses its own file.
        (["middle"], "opened without a cache", "opened without a cache"),
    ],
)
def test_a_build_that_does_not_load_is_compiled_again(openvino_python, tmp_path, out, kept, first, later):
    set_up_target("intel-npu", python=openvino_python)
    folder = Path(api.compile_model(layers(tmp_path), out, keep_on_cpu=kept, **ON_CPU).folder)
    sound = run(openvino_python, folder / "usage/run.py")
    for binary in folder.glob("*.bin"):
        binary.write_bytes(b"from another driver")
    again = run(openvino_python, folder / "usage/run.py")
    cached = run(openvino_python, folder / "usage/run.py")
    assert again.stdout == cached.stdout == sound.stdout.replace("_ctx.onnx", "_fitted.onnx")
    assert "Provider: OpenVINOExecutionProvider" in sound.stdout
    assert "built ahead of time" in sound.stderr
    assert first in again.stderr
    assert later in cached.stderr
    checked = api.check_output(folder)
    assert checked.status == "passed"
    assert "compiled on this device" in checked.notes[0]


def test_nodes_left_over_are_named_and_keep_their_weights(openvino_python, tmp_path):
    weight, counts = np.ones((40, 40), np.float32), np.arange(1600, dtype=np.int32).reshape(40, 40)
    source = write_model(
        tmp_path / "in" / "m.onnx",
        """<ir_version: 10, opset_import: ["": 18]>
        m (float[40, 40] x, int32[40, 40] k) => (float y, int32[40, 40] z) {
            [product] a = MatMul(x, weight)
            [relu] b = Relu(a)
            [determinant] y = Det(b)
            [remainder] z = Mod(k, counts)
        }""",
        weight=weight,
        counts=counts,
    )
    set_up_target("intel-npu", python=openvino_python)
    report = api.compile_model(source, tmp_path / "out", verify="none", weights="external", handoff=False, **ON_CPU)
    assert report.placement.nodes == {"product": "npu", "relu": "npu", "determinant": "cpu", "remainder": "cpu"}
    assert "2 nodes on the OpenVINO CPU device" in placement_sentence(report.placement)
    (kept,) = onnx.load(report.output).graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(kept), counts)
    assert {Path(file.name).suffix for file in report.files} == {".onnx", ".bin", ".data"}
    assert list(source.parent.iterdir()) == [source]


def test_a_model_of_which_nothing_is_taken_fails(openvino_python, tmp_path):
    source = write_model(tmp_path / "m.onnx", "m (float[4, 4] x) => (float y) { y = Det(x) }")
    with pytest.raises(api.JobFailed, match=r"Nothing was placed.*Det"):
        api.compile_model(source, tmp_path / "out", python=openvino_python, **ON_CPU)


@pytest.mark.skipif(bool(find_chips()), reason="describes a machine with no accelerator")
def test_without_the_npu_its_cpu_device_does_not_stand_in(openvino_python, sample, tmp_path):
    with pytest.raises(api.JobFailed, match="finds no NPU device"):
        api.compile_model(sample, tmp_path / "out", target="intel-npu", python=openvino_python)
    assert not (tmp_path / "out").exists()
