"""Small models that the compiler takes and then computes wrongly on some inputs. Each has such an input beside it."""

import numpy as np
import onnx
import pytest

from tests.stages.verify.compiled import assert_right, errors_in_emulator
from tests.support import DATA, write_model
from workbench import compile_model
from workbench.graph.model.loading import load_model

pytestmark = pytest.mark.emulator
CASES = DATA / "cases"
PRECISION = sorted(CASES.glob("precision-*.onnx*"))


@pytest.mark.parametrize("with_samples", [False, True])
@pytest.mark.parametrize("case", PRECISION, ids=lambda path: path.stem)
def test_a_fault_of_precision_is_cured(tmp_path, case, with_samples):
    revealing = case.with_suffix(".npz")
    report = compile_model(case, tmp_path, samples=revealing if with_samples else None)
    assert_right(report)
    assert errors_in_emulator(report, load_model(case), [dict(np.load(revealing))])[0] < 0.05


def test_a_wrong_fusion_is_cured_although_each_operator_is_right(tmp_path):
    model = onnx.load(CASES / "fusion-softmax-of-negative-scale.onnx")
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[1].dim_value = 64  # the fault is the same, and the emulator quicker
    onnx.save(model, source := tmp_path / "m.onnx")
    report = compile_model(source, tmp_path)
    assert_right(report)
    assert "together with" in report.repairs[0].problem
    fresh = {"x": np.random.default_rng(5).standard_normal((1, 64, 16), np.float32)}
    assert errors_in_emulator(report, source, [fresh])[0] < 0.05


@pytest.mark.parametrize(("opset", "axis"), [(11, 1), (13, 1), (13, -1)])
def test_log_softmax_is_right_beside_scores_far_below_the_best(tmp_path, opset, axis):
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    text = f"{header} g (float[4, 6, 8] x) => (float[4, 6, 8] y) {{ y = LogSoftmax<axis = {axis}>(x) }}"
    source = write_model(tmp_path / "m.onnx", text)
    x = np.random.default_rng(0).standard_normal((4, 6, 8), np.float32)
    x[:, 3:, 4:] -= 1000
    assert errors_in_emulator(compile_model(source, tmp_path, verify="load"), source, [{"x": x}])[0] < 0.002


@pytest.mark.parametrize("call", ["Exp(x)", "Softplus(x)", "ReduceLogSumExp<axes = [0]>(x)"])
def test_an_exponential_is_right_far_below_zero(tmp_path, call):
    source = write_model(tmp_path / "m.onnx", f"g (float[2, 64] x) => (float[n, 64] y) {{ y = {call} }}")
    x = np.stack([np.ones(64), -np.geomspace(10, 3e4, 64)]).astype(np.float32)
    assert errors_in_emulator(compile_model(source, tmp_path, verify="load"), source, [{"x": x}])[0] < 0.01
