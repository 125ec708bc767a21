"""One package for any PC, as ONNX Runtime and the app itself open it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.jobs.evaluation.models import photo_model, text_model
from tests.models import weights
from tests.support import DECODERS, run_on_cpu, workbench, write_model
from workbench.records.report.outline import sections
from workbench.records.report.verdict import verdict
from workbench.targets.registry import TARGETS
from workbench.targets.status import check_target

pytestmark = pytest.mark.emulator

WITH_THE_RUNTIME = """
import sys, numpy as np, onnxruntime as ort, onnxruntime_qnn as qnn
ort.register_execution_provider_library("QNNExecutionProvider", qnn.get_library_path())
folder, provider, result = sys.argv[1:]
options = ort.SessionOptions()
devices = [each for each in ort.get_ep_devices() if each.ep_name == provider]
options.add_provider_for_devices(devices[:1], {"backend_type": "htp"} if "QNN" in provider else {})
component = ort.ModelPackageContext(folder).select_component("model", ort.ModelPackageOptions(options))
np.save(result, component.create_session().run(None, {"x": np.ones((4, 256), "f")})[0])
"""


def layers(folder):
    text = "g (float[n, 256] x) => (float[n, 256] y) { a = MatMul(x, w) [middle] b = Tanh(a) y = MatMul(b, v) }"
    return write_model(folder / "m.onnx", text, w=weights(256, 256) / 8, v=weights(256, 256).T.copy())


def manifest_of(report):
    return json.loads(Path(report.folder, "manifest.json").read_bytes())


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    source = layers(folder)
    return source, api.compile_model(source, folder / "out", target="any-npu", dims={"n": 4}, keep_on_cpu=["middle"])


@pytest.fixture
def moved(package, tmp_path):
    return shutil.copytree(package[1].folder, tmp_path / "moved é")


@pytest.mark.parametrize("provider", ["CPUExecutionProvider", "QNNExecutionProvider"])
def test_the_runtimes_own_api_loads_it(package, tmp_path, provider):
    source, report = package
    subprocess.run([sys.executable, "-c", WITH_THE_RUNTIME, report.output, provider, tmp_path / "y.npy"], check=True)
    expected = run_on_cpu(source, {"x": np.ones((4, 256), "f")})["y"]
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=0.02 * np.abs(expected).max())


def test_every_portable_model_is_the_original_and_weights_are_stored_once(package):
    source, report = package
    variants = manifest_of(report)["components"]["model"]["variants"].values()
    providers = {each["ep"].removesuffix("ExecutionProvider") for each in variants}
    assert providers == {"QNN", "OpenVINO", "VitisAI", "NvTensorRTRTX", "CPU"}
    portable, feeds = sorted(Path(report.folder, "portable").iterdir()), {"x": weights(4, 256)}
    for path in (each for each in portable if each.suffix == ".onnx"):
        np.testing.assert_allclose(run_on_cpu(path, feeds)["y"], run_on_cpu(source, feeds)["y"], atol=1e-4)
    assert sum(path.stat().st_size for path in portable) < 1.05 * source.stat().st_size


def test_each_vendor_has_its_evidence_and_what_nothing_tried_says_so(package):
    report = api.read_report(package[1].folder)
    members = {each.target: each for each in report.members}
    assert [each.compiled for each in members.values()] == ["ahead"] * 2 + ["on_device"] * 4
    assert [each.placement.partitions for each in report.members[:2]] == [2, 2]
    assert [each.verification.status for each in report.members] == ["passed", *["not_run"] * 4, "passed"]
    amd = members["amd-npu"]
    assert (amd.placement, amd.verification.method, amd.verification.number_format) == (None, "simulated", "bfloat16")
    assert (members["intel-npu"].placement is not None) == check_target(TARGETS["intel-npu"]).ready
    assert "Not run for Intel NPU" in verdict(report)
    rows = {row[0]: row for row in sections(report)[0].table.rows}
    assert rows["AMD Ryzen AI NPU"][3:5] == ("Not tried", "Not run; simulated")


def test_the_app_says_which_variant_ran_and_falls_back_as_the_loader_does(moved, tmp_path):
    np.savez(samples := tmp_path / "samples.npz", x=weights(4, 256)[None])
    assert api.evaluate(moved, samples).variant == "snapdragon-x-elite"
    assert "as the variant snapdragon-x-elite" in workbench("try", moved, "--file", samples).stdout
    for binary in moved.glob("snapdragon*/*.bin"):
        binary.write_bytes(b"damaged")
    checked = api.check_output(moved)
    assert (checked.status, checked.variant, checked.ran_on) == ("passed", "qnn", "emulator")
    (moved / "portable" / "model.qnn.onnx").unlink()
    checked = api.check_output(moved)
    assert (checked.status, checked.variant) == ("passed", "cpu")
    assert api.read_report(moved).estimate is None  # the CPU's time is not the NPU's


def test_inspect_names_the_variants_and_compile_refuses_the_package(moved, out):
    described = api.inspect_model(moved)
    assert (described.variant.name, len(described.variants), described.inputs[0].shape) == ("cpu", 8, (4, 256))
    assert "VitisAIExecutionProvider" in workbench("inspect", moved).stdout
    with pytest.raises(api.JobFailed, match="is a model package"):
        api.compile_model(moved, out)


def test_a_manifest_cannot_lead_out_of_its_folder(moved):
    path = moved / "manifest.json"
    path.write_text(path.read_text().replace('"portable"', '"../elsewhere"'))
    with pytest.raises(api.WorkbenchError, match="lies outside"):
        api.check_output(moved)


def test_each_shape_is_a_component_that_runs_although_the_builds_share_a_binary(tmp_path, out):
    model, _ = text_model(tmp_path)
    report = api.compile_model(model, out, target="any-npu", dims={"sequence_length": [6, 12]}, post=["softmax"])
    assert list(manifest_of(report)["components"]) == ["model_6", "model_12"]
    trial = api.try_model(report.folder, "good good bad")
    assert (trial.variant, trial.result[0].name) == ("qnn", trial.original[0].name)


def test_each_vendor_gets_a_precision_that_suits_it(tmp_path, out):
    model, photos = photo_model(tmp_path, count=24)
    report = api.compile_model(model, out, target="any-npu", quantize="w8a16", samples=photos, guard=0.5)
    precisions = {each.target: each.precision for each in report.members}
    assert (precisions.pop("amd-npu"), set(precisions.values())) == ("float", {"w8a16"})
    assert any("AMD Ryzen AI NPU gets the float model" in note for note in report.notes)
    assert "photo 1" not in Path(report.folder, "report.json").read_text()


def test_a_pipeline_answers_from_its_package(out):
    t5 = DECODERS.parent / "encoder-decoders" / "t5"
    options = {"context_length": 8, "dims": {"encoder_sequence_length": 16}, "verify": "load"}
    report = api.compile_model(t5, out, target="any-npu", pipeline=True, **options)
    assert list(manifest_of(report)["components"]) == ["encoder", "decoder"]
    answer = workbench("ask", report.output, "a b c", "--max-tokens", 2)
    assert answer.stdout == api.ask(t5, "a b c", max_tokens=2) + "\n"
    assert "The variant snapdragon-x-elite ran" in answer.stderr


def test_check_passes_over_what_the_loader_would(moved):
    [binary] = (moved / "snapdragon-x-elite").glob("*.bin")
    content = bytearray(binary.read_bytes())
    content[-3000] ^= 1
    binary.write_bytes(content)
    checked = api.check_output(moved)
    assert checked.variant != "snapdragon-x-elite"
    assert "no PC takes the variant snapdragon-x-elite" in checked.notes[0]


def test_a_damaged_manifest_is_not_exported(moved, tmp_path):
    (moved / "manifest.json").write_bytes((moved / "manifest.json").read_bytes().replace(b"burst", b"bursts"))
    with pytest.raises(api.WorkbenchError, match=r"manifest\.json is not as the job wrote"):
        api.export_output(moved, tmp_path / "app.zip")


def test_an_export_fills_the_users_own_folder_and_says_what_it_lacks(moved, tmp_path):
    (own := tmp_path / "own").mkdir()
    identity = own.stat().st_ino
    api.export_output(moved, own)
    assert own.stat().st_ino == identity
    for command in (["check", own], ["try", own, "text"]):
        assert "as an export is" in workbench(*command).stderr


def test_the_cpu_has_its_variant_although_the_npu_may_not_fall_back(tmp_path, out):
    options = {"session_options": {"session.disable_cpu_ep_fallback": "1"}, "dims": {"n": 1}, "verify": "load"}
    report = api.compile_model(layers(tmp_path), out, target="any-npu", **options)
    assert "cpu" in manifest_of(report)["components"]["model"]["variants"]
