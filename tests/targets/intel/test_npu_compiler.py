"""Intel's real NPU compiler, on its virtual devices. Nothing can run what it makes."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.graph.rewrites import exports
from tests.models import weights
from tests.stages.test_tuning import heavy
from tests.support import DECODERS, run_on_cpu, workbench, write_model
from tests.targets.intel.forms import odd_forms
from tests.targets.test_structures import loop
from workbench.records.report.figures import tone
from workbench.targets.hardware import find_chips

pytestmark = [
    pytest.mark.windows,
    pytest.mark.skipif(
        sys.platform != "win32" or not find_spec("onnxruntime_ep_openvino") or bool(find_chips()),
        reason="needs the Windows build of Intel's plugin, on a PC with no NPU",
    ),
]
LAYERS = "g (float[4, 32] x) => (float[4, 32] y) { a = MatMul(x, w) [middle] b = Tanh(a) y = MatMul(b, w) }"


def model(folder, text=LAYERS):
    return write_model(folder / "m.onnx", text, w=weights(32, 32))


def assert_sound(report, source, feeds):
    with pytest.raises(Exception, match=r"NOT_IMPLEMENTED.*EPContext"):  # as valid as the CPU can tell
        run_on_cpu(report.output, feeds)
    expected = run_on_cpu(source, feeds)
    for name, array in run_on_cpu(Path(report.folder, "m_fitted.onnx"), feeds).items():
        np.testing.assert_allclose(array, expected[name], atol=1e-5)


def test_a_build_has_its_evidence_and_is_not_green(tmp_path):
    source, out = (
        model(tmp_path / "模型 é").rename(tmp_path / "模型 é" / "größe 模型.onnx"),
        tmp_path / "résultats 出力",
    )
    done = workbench("compile", source, "-o", out, "--target", "intel-npu", "--estimate", "--json")
    assert done.returncode == 0, done.stderr
    report = api.read_report(json.loads(done.stdout)["folder"])
    assert (report.placement.partitions, set(report.placement.nodes.values())) == (1, {"npu"})
    assert (report.verification.status, report.verification.method, tone(report)) == ("not_run", "simulated", "warning")
    assert 0 < report.estimate.latency_ms < 1
    assert report.estimate.chip == "Intel Core Ultra 200V (NPU 4000)"
    assert report.requires["onnxruntime"] == "1.28"
    assert os.listdir(out) == ["größe 模型-intel-npu"]
    assert all(file.name.isascii() for file in report.files if file.name.endswith(".bin"))
    with pytest.raises(api.WorkbenchError, match="cannot run the result"):
        api.check_output(report.folder)


@pytest.mark.parametrize(("target", "platform"), [("intel-core-ultra-3", "5010"), ("intel-core-ultra-4", "6010")])
def test_each_generation_gets_its_own_build(tmp_path, out, target, platform):
    report = api.compile_model(model(tmp_path), out, target=target, verify="none")
    assert api.inspect_model(report.output).compiled.chip.endswith(f"(NPU {platform})")


def test_unique_and_what_follows_stay_on_the_cpu(tmp_path, out):
    text = "g (float[4, 32] x) => (float[n] y) { [product] a = MatMul(x, w) [set] b = Unique(a) [end] y = Relu(b) }"
    report = api.compile_model(source := model(tmp_path, text), out, target="intel-npu", verify="none")
    assert report.placement.nodes == {"product": "npu", "set": "cpu", "end": "cpu"}
    assert all("depends on the data, through Unique" in each.reason for each in report.placement.fallbacks)
    assert_sound(report, source, {"x": weights(4, 32)})


def test_a_chosen_node_stays_on_the_cpu_also_when_the_fitted_model_is_compiled(tmp_path, out):
    import onnxruntime as ort
    import onnxruntime_ep_openvino

    source = model(tmp_path)
    report = api.compile_model(source, out, target="intel-npu", keep_on_cpu=["middle"], estimate=True, verify="none")
    assert (report.placement.partitions, [each.node for each in report.placement.fallbacks]) == (2, ["middle"])
    assert report.estimate.cpu_nodes == 1
    assert_sound(report, source, {"x": weights(4, 32)})

    ort.register_execution_provider_library("test.virtual", onnxruntime_ep_openvino.get_library_path())
    options = ort.SessionOptions()
    options.add_provider_for_devices(
        [each for each in ort.get_ep_devices() if "npu_platform" in each.ep_metadata][:1], {}
    )
    compiled = tmp_path / "again.onnx"
    ort.ModelCompiler(options, Path(report.folder, "m_fitted.onnx")).compile_to_file(str(compiled))
    assert api.inspect_model(compiled).compiled.partitions == 2


def test_a_branch_stays_on_the_cpu_with_its_constants(tmp_path, out):
    text = """g (float[4, 32] x, bool c) => (float[4, 32] y) {
        [product] a = MatMul(x, w)
        y = If(c) <then_branch = t () => (float[4, 32] p) { k = Constant <value = float[1] {2}> () p = Mul(a, k) },
                   else_branch = e () => (float[4, 32] q) { q = MatMul(a, w) }>
    }"""
    report = api.compile_model(source := model(tmp_path, text), out, target="intel-npu", verify="none")
    assert (report.placement.partitions, report.placement.nodes["product"]) == (1, "npu")
    assert_sound(report, source, {"x": weights(4, 32), "c": np.array(False)})


def test_a_node_with_a_small_weight_can_be_kept_on_the_cpu(tmp_path, out):
    text = "g (float[4, 32] x) => (float[4, 32] y) { a = MatMul(x, w) [biased] y = Gemm(a, w, b) }"
    source = write_model(tmp_path / "m.onnx", text, w=weights(32, 32), b=weights(32))
    report = api.compile_model(source, out, target="intel-npu", keep_on_cpu=["biased"], verify="none", repair=False)
    assert (report.placement.partitions, [each.node for each in report.placement.fallbacks]) == (1, ["biased"])
    assert_sound(report, source, {"x": weights(4, 32)})


def test_what_follows_a_loop_is_on_the_npu(tmp_path, out):
    report = api.compile_model(model(tmp_path, loop("Tanh(q)")), out, target="intel-npu", verify="none")
    assert (report.placement.nodes["loop"], report.placement.nodes["after"]) == ("cpu", "npu")


def test_a_decoder_without_its_cache_compiles_whole(out):
    source = DECODERS / "llama-gqa" / "model.onnx"
    report = api.compile_model(source, out, target="intel-npu", exclude_kv_cache=True, verify="none", repair=False)
    assert (report.placement.partitions, report.placement.cpu_nodes) == (1, 0)


REFUSED = """g (float[4, 32] x, int8[4, 32] k) => (float[4, 32] y) {
    a = MatMul(x, w) [first] b = Add(k, k) [second] c = Add(b, k) d = Cast<to = 1>(c) e = Mul(a, d) y = MatMul(e, w)
}"""


def test_nodes_that_the_compiler_refuses_are_found_and_kept_on_the_cpu(tmp_path, out):
    report = api.compile_model(model(tmp_path, REFUSED), out, target="intel-npu", verify="none")
    assert [each.node for each in report.placement.fallbacks] == ["first", "second"]
    assert all("refused by the compiler" in each.reason and "si8" in each.reason for each in report.placement.fallbacks)


def test_without_repairs_the_error_names_the_node(tmp_path, out):
    with pytest.raises(api.JobFailed, match=r"The node first \(Add\) causes it"):
        api.compile_model(model(tmp_path, REFUSED), out, target="intel-npu", repair=False, verify="none")


def test_forms_that_it_refuses_or_misreads_are_rewritten(out):
    report = api.compile_model(odd_forms(), out, target="intel-npu", verify="none", repair=False)
    assert (report.placement.partitions, report.placement.cpu_nodes) == (1, 0)


def test_the_forms_of_todays_exports_compile_whole(out):
    forms = exports.DEFORM_CONVS | exports.FUSED_LAYERS | exports.SEQUENCES | exports.MANY_AXES
    model, _ = exports.side_by_side({name: forms[name] for name in ("one_tap", "turned", "uneven", "shuffled")})
    report = api.compile_model(model, out, target="intel-npu", verify="none", repair=False, handoff=False)
    assert (report.placement.partitions, report.placement.cpu_nodes) == (1, 0)


def test_the_profile_finds_the_heavy_node(tmp_path, out):
    report = api.compile_model(heavy(tmp_path), out, target="intel-npu", tune=True, verify="none")
    assert report.estimate.layers[0].node == "heavy"
    assert report.tuning.before_ms == report.estimate.latency_ms


def test_the_simulation_repairs_an_overflow(tmp_path, out):
    text = "g (float[4, 32] x) => (float[4, 32] y) { a = MatMul(x, w) b = Mul(a, big) c = Mul(b, b) y = Sqrt(c) }"
    source = write_model(tmp_path / "m.onnx", text, w=weights(32, 32), big=np.float32(3000))
    report = api.compile_model(source, out, target="intel-npu")
    assert "overflows" in report.repairs[0].problem
    assert report.verification.status == "not_run"


def test_auto_chooses_by_the_estimate(tmp_path, out):
    np.savez(samples := tmp_path / "samples.npz", x=np.random.default_rng(0).normal(size=(24, 4, 32)).astype("f"))
    report = api.compile_model(model(tmp_path), out, target="intel-npu", quantize="auto", samples=samples, guard=0.9)
    passing = [each for each in report.quantization.candidates if each.passes]
    assert len(passing) > 1
    assert min(passing, key=lambda each: each.estimate.latency_ms).chosen
    assert tone(report) != "good"
