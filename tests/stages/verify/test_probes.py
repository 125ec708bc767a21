"""With no samples, the job finds the inputs on which a model goes wrong, or says what it could not show."""

import numpy as np
import pytest

from tests.stages.verify.compiled import assert_partial, assert_right, errors_in_emulator
from tests.stages.verify.test_verdicts import normal
from tests.support import write_model
from workbench import compile_model

pytestmark = pytest.mark.emulator
NORM = "q = Mul(a, a)  m = ReduceMax<axes = [-1]>(q)  r = Sqrt(m)  n = Div(a, r)"
"""It overflows where `a` passes 256."""
BRANCHES = """z = If(c)<then_branch = t () => (float[1, 16] n) {{ a = Mul(x, k) {norm} }},
                        else_branch = e () => (float[1, 16] same) {{ same = Identity(x) }}>  y = MatMul(z, w)"""
X, W = normal(1, 16, seed=1), normal(16, 16)
COLUMNS = np.geomspace(1, 2e6, 16, dtype=np.float32)


def floats(**numbers):
    return {name: np.array(each, np.float32) for name, each in numbers.items()}


CURED = {
    "a mask that marks the padding": (
        "(float[1, 4, 16] x, bool[1, 4] padding_mask) => (float[1, 4, 16] y)",
        f"a = Mul(x, k) {NORM} p = Unsqueeze(padding_mask, last) z = Where(p, zero, n) y = MatMul(z, w)",
        {**floats(k=1000, zero=0), "last": np.array([-1])},
        {"x": normal(1, 4, 16), "padding_mask": np.array([[False, False, False, True]])},
    ),
    "a branch for one setting": (
        "(float[1, 16] x, int64 sr) => (float[1, 16] y)",
        f"c = Equal(sr, rate) {BRANCHES.format(norm=NORM)}",
        {**floats(k=1000), "rate": np.array(16000)},
        {"x": X, "sr": np.array(16000)},
    ),
    "a branch past a threshold": (
        "(float[1, 16] x) => (float[1, 16] y)",
        f"top = ReduceMax<keepdims = 0>(x) c = Greater(top, limit) {BRANCHES.format(norm=NORM)}",
        floats(k=10, limit=100),
        {"x": 150 * X},
    ),
    "a factor for each column": (
        "(float[1, 16] x) => (float[1, 16] y)",
        "a = Div(x, columns) y = MatMul(a, w)",
        {"columns": COLUMNS},
        {"x": np.abs(X) * COLUMNS / 3},
    ),
    "a scaler after an imputer and a logarithm": (
        "(float[1, 16] x) => (float[1, 16] y)",
        "bad = IsNaN(x) f = Where(bad, one, x) g = Add(f, one) l = Log(g) s = Sub(l, mean) y = MatMul(s, w)",
        floats(one=1, mean=12),
        {"x": np.exp(12 + X)},
    ),
    "a scaler on some of the columns": (
        "(float[1, 16] x) => (float[1, 16] y)",
        "u, v = Split<axis = 1>(x) s = Sub(v, mean) j = Concat<axis = 1>(u, s) y = MatMul(j, w)",
        floats(mean=2015.3),
        {"x": X + np.repeat([0, 2015.3], 8).astype(np.float32)},
    ),
    "a hash of an input called type": (
        "(int64[4] ad_type) => (float[4, 16] y)",
        "h = Mul(ad_type, prime) i = Mod(h, rows) e = Gather(w, i) y = MatMul(e, w)",
        {"prime": np.array(1_000_003), "rows": np.array(13)},
        {"ad_type": np.array([3, 5000, 70_000, 12])},
    ),
    "flat pixels": (
        "(float[1, 16] masked_image) => (float[1, 16] y)",
        f"a = MatMul(masked_image, w) {NORM} y = MatMul(n, w)",
        {},
        {"masked_image": np.abs(X) * 100},
    ),
    "digits that half precision drops from the input": (
        "(float[1, 16] x) => (float[1, 16] y)",
        "a = Mul(x, k) f = Floor(a) d = Sub(a, f) y = MatMul(d, w)",
        floats(k=2048),
        {"x": X},
    ),
}


@pytest.mark.parametrize("case", CURED)
def test_the_revealing_input_is_found(tmp_path, case):
    signature, body, constants, revealing = CURED[case]
    source = write_model(tmp_path / "m.onnx", f"g {signature} {{ {body} }}", w=W, **constants)
    report = compile_model(source, tmp_path)
    assert errors_in_emulator(report, source, [revealing])[0] < 0.05


def test_a_branch_that_no_input_takes_is_not_checked(tmp_path):
    text = f"""g (float[1, 16] x, float[1, 16] other) => (float[1, 16] y) {{
        one = ReduceMin<keepdims = 0>(x) two = ReduceMax<keepdims = 0>(other) far = Mul(two, two) c = Less(far, one)
        {BRANCHES.format(norm=NORM).replace("z = If", "[rare] z = If")}
    }}"""
    source = write_model(tmp_path / "m.onnx", text, w=W, **floats(k=1000))
    assert_partial(compile_model(source, tmp_path), "No generated input takes a branch of rare")


def test_an_output_that_is_always_empty_is_not_checked(tmp_path):
    text = """g (float[1, 16] x) => (int64[2, n] found) {
        a = MatMul(x, w) s = Tanh(a) c = Greater(s, two) found = NonZero(c)
    }"""
    report = compile_model(write_model(tmp_path / "m.onnx", text, w=W, **floats(two=2)), tmp_path)
    assert_partial(report, "The output found was empty on every input")


def test_a_scaler_in_the_weights_is_not_called_right(tmp_path):
    text = "g (float[1, 16] x) => (float[1, 16] y) { y = MatMul(x, w) }"
    report = compile_model(write_model(tmp_path / "m.onnx", text, w=W / COLUMNS[:, None]), tmp_path)
    assert_partial(report, "as the model's constants suggest")


def test_a_few_flipped_pixels_of_a_mask_move_nothing(tmp_path):
    text = "g (float[64, 64] x) => (float[64, 256] y) { a = MatMul(x, w) c = Greater(a, zero) y = Cast<to = 1>(c) }"
    source = write_model(tmp_path / "m.onnx", text, w=normal(64, 256), **floats(zero=0))
    np.savez(tmp_path / "x.npz", x=normal(64, 64, seed=2))
    report = compile_model(source, tmp_path, inputs=tmp_path / "x.npz")
    assert_right(report)
    assert (report.repairs, report.verification.outputs[0].max_abs_diff) == ([], pytest.approx(1, abs=0.01))


def test_a_repair_for_one_range_may_not_spoil_another(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 9]> g (float[1, 3, 8, 8] x) => (float[1, 8, 8, 8] y) {
        a = Conv(x, w)  q = Pow(a, two)  s = ReduceSum<axes = [1]>(q)  r = Sqrt(s)  y = Div(a, r)
    }"""
    source = write_model(tmp_path / "m.onnx", text, w=normal(8, 3, 1, 1), **floats(two=2))
    report = compile_model(source, tmp_path)
    inputs = [{"x": np.random.default_rng(3).random((1, 3, 8, 8), np.float32) * top} for top in (1, 255)]
    assert max(errors_in_emulator(report, source, inputs)) < 0.05
