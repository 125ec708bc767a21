"""Which arithmetic on ids, lengths, positions and angles stays on the CPU, and that the results are then right."""

import subprocess
import sys

import numpy as np
import onnx
import onnx_ir as ir
import pytest

import workbench as api
from tests.graph.rewrites.operators import graph_of
from tests.graph.transforms.counting import LEFT_ALONE, LOOKED_UP, ON_THE_CPU, Case
from tests.support import DECODERS, fit, run_on_cpu
from workbench.graph.model.source import Source
from workbench.graph.number_formats import BFLOAT16, HALF
from workbench.graph.rewrites.portable import PORTABLE
from workbench.graph.transforms.edits import Edits
from workbench.graph.transforms.exact import keeping
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.shapes import infer_shapes
from workbench.stages.prepare import prepare

EMULATE = """
import os, sys
import numpy as np, onnxruntime as ort, onnxruntime_qnn as qnn
ort.register_execution_provider_library("QNNExecutionProvider", qnn.get_library_path())
devices = [device for device in ort.get_ep_devices() if device.ep_name == "QNNExecutionProvider"]
options = ort.SessionOptions()
options.add_provider_for_devices(devices[:1], {"backend_path": qnn.get_qnn_htp_path(), "soc_model": "60"})
session = ort.InferenceSession(sys.argv[1], options)
names = [output.name for output in session.get_outputs()]
np.savez("outputs.npz", **dict(zip(names, session.run(None, dict(np.load("inputs.npz"))))))
os._exit(0)
"""


def on_cpu(model):
    return {node.outputs[0].name for node in model.graph.all_nodes() if kept(node)}


def kept_by_fitting(model, number_format=HALF):
    fit(model, number_format=number_format)
    return on_cpu(model)


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_what_the_npu_cannot_hold_is_kept_with_what_leads_to_it(name):
    case = ON_THE_CPU[name]
    assert kept_by_fitting(case.model()) == set(case.kept.split())


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_what_is_known_to_fit_is_not_kept(name):
    assert not kept_by_fitting(LEFT_ALONE[name].model())


@pytest.mark.parametrize("name", LOOKED_UP)
def test_angles_of_bounded_positions_are_looked_up(name):
    case = LOOKED_UP[name]
    model = case.model()
    expected = run_on_cpu(model, case.all_feeds)["y"]
    assert "looked up" in fit(model, number_format=HALF).applied[0]
    assert not on_cpu(model)
    np.testing.assert_allclose(run_on_cpu(model, case.all_feeds)["y"], expected, atol=2e-3)


@pytest.mark.parametrize(("number_format", "expected"), [(None, ""), (HALF, ""), (BFLOAT16, "f n y")])
def test_the_limit_is_that_of_the_number_format(number_format, expected):
    case = Case("f = Cast <to = 1> (mask) n = ReduceSum(f, last) y = Cast <to = 7> (n)", {"mask": [[1] * 300]})
    assert kept_by_fitting(case.model(), number_format) == set(expected.split())


def test_a_branch_is_judged_too():
    body = """f = Cast <to = 1> (length) y = If (flag) <
        then_branch = a () => (float[1] up) { d = Div(f, hop_f) up = Ceil(d) },
        else_branch = b () => (float[1] one_frame) { one_frame = Sign(one_f) }>"""
    assert kept_by_fitting(Case(body, {"length": [40_011], "flag": True}).model()) == {"f", "d", "up"}


def test_a_phase_in_the_middle_leaves_the_layers_before_it():
    case = Case("r = MatMul(x, wide) g = Sigmoid(r) p = CumSum(g, one) a = Mul(p, turn) y = Sin(a)", {})
    assert kept_by_fitting(case.model()) == {"p", "a", "y"}


def test_data_between_two_layers_is_not_moved():
    case = Case("f = Cast <to = 1> (valid) m = Mul(h, f) y = MatMul(m, periods)", {"valid": [[1] * 8]})
    assert not kept_by_fitting(case.model())


def test_a_large_tensor_is_not_moved():
    assert not kept_by_fitting(Case("y = Mod(ids, rows)", {"ids": np.zeros((2, 2**20), np.int64)}).model())


def test_the_npu_is_not_left_with_nothing():
    assert not kept_by_fitting(graph_of("s = Add(a, a) y = Identity(s)", {"a": np.arange(4)}))


def test_ids_and_a_mask_need_no_shapes(monkeypatch):
    monkeypatch.delattr(keeping, "infer_shapes")
    body = "e = Gather(table, ids) f = Cast <to = 1> (mask) n = Sub(one_f, f) p = Mul(n, lowest) y = Add(e, p)"
    assert not kept_by_fitting(Case(body, {"ids": [5], "mask": [1]}).model())


@pytest.mark.parametrize("number_format", [HALF, BFLOAT16], ids=["half", "bfloat16"])
@pytest.mark.parametrize("name", ["gpt2-concat", "llama-concat", "llama-gqa", "llama-mha"])
def test_a_decoder_keeps_nothing(name, number_format):
    source = Source(DECODERS / name / "model.onnx", DECODERS / name)
    assert not on_cpu(prepare(source, Edits(exclude_kv_cache=True), PORTABLE, number_format=number_format).model)


def saved(model, path):
    infer_shapes(model)
    ir.save(model, path)
    return path


def test_the_report_calls_it_planned_and_no_fit_turns_it_off(tmp_path):
    source = saved(ON_THE_CPU["frames by Ceil"].model(), tmp_path / "m.onnx")
    report = api.compile_model(source, tmp_path / "fitted", verify="none")
    fallbacks = api.read_report(report.folder).placement.fallbacks
    assert {(each.kept_for, each.planned) for each in fallbacks} == {("exact", True)}
    assert "above 2,048" in fallbacks[0].reason
    assert report.placement.partitions == 1
    plain = api.compile_model(source, tmp_path / "plain", verify="none", fit=False)
    assert not any(each.kept_for for each in plain.placement.fallbacks)


@pytest.mark.emulator
@pytest.mark.parametrize("cases", [ON_THE_CPU, LOOKED_UP, LEFT_ALONE], ids=["kept", "looked up", "left alone"])
def test_the_compiled_results_are_right(cases, tmp_path):
    """One model for all, since a compile takes seconds."""
    whole, feeds = None, {}
    for number, case in enumerate(cases.values()):
        model = case.model()
        infer_shapes(model)
        part = onnx.compose.add_prefix(ir.to_proto(model), f"{number}_")
        feeds |= {f"{number}_{name}": array for name, array in case.all_feeds.items()}
        whole = onnx.compose.merge_models(whole, part, []) if whole else part
    source = tmp_path / "m.onnx"
    onnx.save(whole, source)
    report = api.compile_model(source, tmp_path / "out", verify="load")
    assert not report.placement.unplanned
    assert bool(report.placement.cpu_nodes) == (cases is ON_THE_CPU)

    np.savez(tmp_path / "inputs.npz", **feeds)
    subprocess.run([sys.executable, "-c", EMULATE, report.output], cwd=tmp_path, check=True, timeout=120)
    expected = run_on_cpu(source, feeds)
    with np.load(tmp_path / "outputs.npz") as actual:
        wrong = [name for number, name in enumerate(cases) if differs(actual[f"{number}_y"], expected[f"{number}_y"])]
    assert wrong == []


def differs(actual, expected):
    if expected.dtype.kind != "f":
        return not np.array_equal(actual, expected)
    is_whole = (expected == np.round(expected)).all()
    return np.abs(actual - expected).max() > (1e-3 if is_whole else 0.015 * np.abs(expected).max())
