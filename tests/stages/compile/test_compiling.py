"""Real compiles, by Qualcomm's compiler."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import workbench as api
from tests.models import contents, dense, weights, with_fallback
from tests.support import write_model
from workbench.base.files import absolute


def failure(*arguments, **options):
    with pytest.raises(api.JobFailed) as caught:
        api.compile_model(*arguments, **options)
    return caught.value


def operators(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize(("target", "chip"), [("snapdragon-x-elite", "X Elite"), ("snapdragon-x2-elite", "X2 Elite")])
def test_the_output_is_a_context_for_the_chip_and_the_source_is_untouched(sample, out, target, chip):
    before = contents(sample.parent)
    report = api.compile_model(sample, out, target=target, verify="none")
    folder = out / f"sample-{target}"
    assert contents(sample.parent) == before
    assert os.listdir(out) == [folder.name]
    assert (report.placement.npu_nodes, report.placement.cpu_nodes, report.placement.partitions) == (9, 0, 1)
    assert report.dims == {"batch_size": 1}
    assert "proposed value 1" in report.notes[0]
    names = [file.name for file in report.files if not file.name.startswith("usage/")]
    assert names == ["sample_ctx.onnx", "sample_ctx_qnn.bin", "README.md", "manifest.json"]
    assert all(hashlib.sha256((folder / file.name).read_bytes()).hexdigest() == file.sha256 for file in report.files)
    assert json.loads((folder / "report.json").read_bytes()) == json.loads(report.to_json())
    built = api.inspect_model(report.output).compiled
    assert chip in built.chip
    assert built.sdk
    assert "already compiled" in failure(report.output, out).message


@pytest.mark.emulator
def test_the_usage_lines_load_the_output_after_it_is_moved(tmp_path):
    source = dense(tmp_path / "modèle d'été" / "模型 1.onnx", data_file="poids é.bin")
    report = api.compile_model(source, tmp_path / "résultat")
    assert (report.verification.status, report.verification.ran_on) == ("passed", "emulator")
    moved = shutil.move(os.path.dirname(report.output), tmp_path / "moved")
    shutil.rmtree(source.parent)
    usage = report.usage.replace(repr(report.output), repr(str(moved / "模型 1_ctx.onnx")))
    run = "import numpy\nassert session.run(None, {'x': numpy.ones((1, 64), 'f')})[0].shape == (1, 64)"
    subprocess.run([sys.executable, "-c", usage + run], check=True, timeout=120)


@pytest.mark.skipif("WINEPREFIX" in os.environ, reason="Wine 8 cannot resolve so long a path for the runtime")
def test_paths_past_260_characters_work(tmp_path):
    deep = absolute(tmp_path.joinpath(*["long-folder-name" * 4] * 5))
    report = api.compile_model(dense(deep / "m.onnx"), deep / "out")
    assert len(report.output) > 300
    assert report.placement.partitions == 1


def test_a_fallback_has_its_node_reason_and_advice(tmp_path, out):
    source = with_fallback(tmp_path / "m.onnx")
    placement = api.compile_model(source, out, verify="none").placement
    assert placement.nodes == {"product": "npu", "activation": "npu", "determinant": "cpu"}
    [fallback] = placement.fallbacks
    assert (fallback.node, fallback.op) == ("determinant", "Det")
    assert "has no Det operator" in fallback.reason
    assert fallback.advice
    error = failure(source, out, name="strict", require_full_npu=True)
    assert "1 node fell back" in error.message
    assert error.report.placement.fallbacks == [fallback]
    assert os.listdir(out) == ["m-snapdragon-x-elite"]


def test_nothing_on_the_npu_is_a_failure_with_the_reason(tmp_path, out):
    source = write_model(tmp_path / "m.onnx", "g (float[1, 4, 4] x) => (float[1] y) { y = Det(x) }")
    error = failure(source, out)
    assert "Nothing was placed on the NPU" in error.message
    assert "Det" in error.advice
    assert os.listdir(out) == []


def test_a_shape_that_depends_on_the_data_is_traced_to_its_origin_and_the_advice_cures_it(tmp_path, out):
    text = """g (float[1, 16] x) => (float[1, ?] y) {
        a = MatMul(x, w)
        [longest] b = ReduceMax<keepdims = 0>(a)
        count = Cast<to = 7>(b)
        [positions] steps = Range(zero, count, one)
        real = Cast<to = 1>(steps)
        total = ReduceSum(a)
        [later] y = Mul(real, total)
    }"""
    constants = {"zero": np.array(0), "one": np.array(1)}
    source = write_model(tmp_path / "m.onnx", text, w=weights(16, 16), **constants)
    fallbacks = api.compile_model(source, out, verify="none").placement.fallbacks
    later = next(each for each in fallbacks if each.node == "later")
    assert "through ReduceMax node longest" in later.reason
    step = re.search(r"--post (\S+)=N", later.advice)[1]
    assert api.compile_model(source, out, name="pinned", post=[f"{step}=8"], verify="none").placement.cpu_nodes == 0


def test_the_cpu_target_gives_an_optimised_plain_model(tmp_path, out):
    report = api.compile_model(dense(tmp_path / "m.onnx"), out, target="cpu", dims={"batch": 2}, verify="full")
    assert operators(onnx.load(report.output)) == ["MatMul", "Relu", "Gemm"]
    assert (report.placement.partitions, report.placement.fallbacks) == (0, [])


BRANCH = """g (bool c, float[1, 64] x) => (float[1, 64] y) {
    a = MatMul(x, w)
    y = If<then_branch = t () => (float[1, 64] p) { p = MatMul(a, inner) },
           else_branch = e () => (float[1, 64] q) { q = Add(a, small) }>(c)
}"""
LOOP = """g (bool c, float[1, 64] x) => (float[1, 64] y) <int64 turns = {2}> {
    a = MatMul(x, w)
    scaled = Mul(inner, small)
    flipped = Transpose(scaled)
    y = Loop<body = b (int64 i, bool on, float[1, 64] v) => (bool still, float[1, 64] next) {
        still = Identity(on)
        next = MatMul(v, flipped)
    }>(turns, c, a)
}"""


@pytest.mark.parametrize("target", ["cpu", pytest.param("snapdragon-x-elite", marks=pytest.mark.emulator)])
@pytest.mark.parametrize("text", [BRANCH, LOOP], ids=["If", "Loop"])
def test_bodies_that_use_outer_initializers_compile(tmp_path, out, text, target):
    source = write_model(tmp_path / "m.onnx", text, w=weights(64, 64), inner=weights(64, 64), small=weights(64))
    np.savez(tmp_path / "inputs.npz", c=True, x=weights(1, 64))
    report = api.compile_model(source, out, target=target, verify="full", inputs=tmp_path / "inputs.npz")
    assert report.verification.outputs[0].cosine > 0.999


@pytest.mark.emulator
def test_hard_swish_is_right_in_a_model_with_a_branch(tmp_path, out):
    text = """<ir_version: 10, opset_import: ["": 17]> g (bool c, float[1, 64] x) => (float[1, 64] y) {
        a = MatMul(x, w) h = HardSwish(a)
        y = If<then_branch = t () => (float[1, 64] p) { p = Neg(h) },
               else_branch = e () => (float[1, 64] q) { q = Abs(h) }>(c) }"""
    source = write_model(tmp_path / "m.onnx", text, w=weights(64, 64))
    np.savez(inputs := tmp_path / "inputs.npz", c=True, x=weights(1, 64))
    report = api.compile_model(source, out, inputs=inputs, repair=False, handoff=False)
    assert report.verification.outputs[0].cosine > 0.9999


def test_bytes_in_give_one_embedded_model_out(sample):
    data, report = api.compile_to_bytes(sample.read_bytes())
    assert operators(onnx.load_from_string(data)) == ["EPContext"]
    assert [file.bytes for file in report.files] == [len(data)]


def test_an_unknown_option_value_lists_the_known_ones(sample, out):
    error = failure(sample, out, options={"htp_performance_mode": "fast"})
    assert "htp_performance_mode" in error.message
    assert "burst" in error.advice


def test_provider_options_reach_the_compiler(sample, out):
    report = api.compile_model(sample, out, options={"soc_model": "88", "misspelt": "1"}, verify="none")
    assert "X2 Elite" in api.inspect_model(report.output).compiled.chip
    assert any("misspelt" in note for note in report.notes)


def test_an_output_folder_that_cannot_be_made_is_explained(sample):
    error = failure(sample, sample / "out")
    assert error.message.startswith("Cannot write to")
    assert error.advice


def test_an_existing_output_is_replaced_only_on_request_and_only_if_stale(tmp_path, out):
    source = dense(tmp_path / "m.onnx", data_file="w.bin")
    options = {"target": "cpu", "verify": "none"}
    first = api.compile_model(source, out, **options)
    before = contents(out)
    assert "--overwrite" in failure(source, out, **options).advice
    assert api.compile_model(source, out, overwrite=True, **options).up_to_date
    assert contents(out) == before

    def is_compiled_again(**more):
        return not api.compile_model(source, out, overwrite=True, **options, **more).up_to_date

    (tmp_path / "w.bin").write_bytes(bytes((tmp_path / "w.bin").stat().st_size))
    assert is_compiled_again()
    absolute(first.output).write_bytes(b"damaged")
    assert is_compiled_again()
    assert is_compiled_again(optimize="none")


def test_an_output_never_replaces_its_own_source(out):
    source = dense(out / "m-cpu" / "m.onnx")
    assert "would delete" in failure(source, out, target="cpu", overwrite=True, verify="none").message
    assert source.exists()
