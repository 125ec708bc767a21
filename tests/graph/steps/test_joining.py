import numpy as np
import onnx
import pytest

from tests.graph.steps.models import assert_close, edited, model_at, numbers, outputs_after, passing_on, softmax
from tests.support import run_on_cpu, write_model
from workbench.api import inspect_model
from workbench.base.errors import WorkbenchError

X = numbers(2, 3, 4)
SIGNATURE = "g (float[n, 3, 4] x) => (float[n, 3, 4] y)"
# Each of these is written differently, or means something else, in later opsets.
OLD = {
    "softmax": (11, "{ y = Softmax<axis = 1>(x) }", softmax(X.reshape(2, 12)).reshape(X.shape)),
    "clip": (9, "{ y = Clip<min = -0.5, max = 0.5>(x) }", X.clip(-0.5, 0.5)),
    "reduce": (11, "{ m = ReduceMean<axes = [2]>(x)  y = Sub(x, m) }", X - X.mean(2, keepdims=True)),
    "squeeze": (9, "{ u = Unsqueeze<axes = [1]>(x)  y = Squeeze<axes = [1]>(u) }", X),
    "split": (11, "{ a, b = Split<axis = 2>(x)  y = Concat<axis = 2>(b, a) }", np.roll(X, 2, 2)),
    "pad": (
        9,
        "{ p = Pad<pads = [0, 0, 1, 0, 0, 0]>(x)  y = Slice<starts = [0], ends = [4], axes = [2]>(p) }",
        np.pad(X, [(0, 0), (0, 0), (1, 0)])[..., :4],
    ),
    "dropout": (10, "{ y = Dropout<ratio = 0.5>(x) }", X),
    "branch": (
        11,
        """<bool yes = {1}> { y = If(yes) <
            then_branch = a () => (float[n, 3, 4] r) { s = ReduceSum<axes = [1]>(x)  r = Add(x, s) },
            else_branch = b () => (float[n, 3, 4] e) { e = Neg(x) }> }""",
        X + X.sum(1, keepdims=True),
    ),
}
NEW = SIGNATURE + "{ y = Mish(x) }"


def mish(x):
    return x * np.tanh(np.log1p(np.exp(x)))


def snippet(folder, text):
    path = folder / "snippet.onnxtxt"
    path.write_text(text)
    return path


@pytest.mark.parametrize("case", OLD)
@pytest.mark.parametrize("old_is_joined", [False, True])
def test_operators_keep_their_meaning_across_opsets(tmp_path, case, old_is_joined):
    opset, body, expected = OLD[case]
    old, new = model_at(tmp_path, opset, SIGNATURE + body, "old.onnx"), model_at(tmp_path, 22, NEW, "new.onnx")
    path = edited(new, pre=[old]) if old_is_joined else edited(old, post=[new])
    assert_close(run_on_cpu(path, {"x": X})["y"], mish(expected))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("opset", "operator"), [(9, "Upsample"), (10, "Resize")])
def test_old_resizing_keeps_its_meaning(tmp_path, opset, operator, mode):
    signature = "g (float[1, 2, 3, 4] x) => (float[1, 2, 6, 10] y) <float[4] scales = {1, 1, 2, 2.5}>"
    source = model_at(tmp_path, opset, f'{signature} {{ y = {operator}<mode = "{mode}">(x, scales) }}')
    other = snippet(tmp_path, "g (float[a, b, c, d] x) => (float[a, b, c, d] y) { y = Mish(x) }")
    feeds = {"x": X[None]}
    assert_close(outputs_after(source, feeds, post=[other])["y"], mish(run_on_cpu(source, feeds)["y"]))


def test_a_model_joins_itself_although_every_name_clashes(tmp_path):
    weight = numbers(4, 4)
    source = model_at(tmp_path, 17, SIGNATURE + "{ [n] h = MatMul(x, w)  y = Tanh(h) }", w=weight)
    outputs = outputs_after(source, {"x": X}, pre=[source], post=[source])
    assert_close(outputs["y"], np.tanh(np.tanh(np.tanh(X @ weight) @ weight) @ weight))


def test_tensors_connect_by_name_and_the_rest_stay(tmp_path):
    source = model_at(tmp_path, 17, "g (float[4] x) => (float[4] a, float[4] b) { a = Neg(x)  b = Abs(x) }")
    other = snippet(tmp_path, "g (float[4] extra, float[4] b) => (float[4] total) { total = Add(extra, b) }")
    outputs = outputs_after(source, {"x": X[0, 0], "extra": X[0, 1]}, post=[other])
    assert list(outputs) == ["a", "total"]
    assert_close(outputs["total"], X[0, 1] + abs(X[0, 0]))


def test_an_input_that_both_models_have_is_fed_once(tmp_path):
    source = passing_on(tmp_path, 17, "float[4]", ", float[4] mask")
    other = snippet(tmp_path, "g (float[4] mask, float[4] hidden) => (float[4] z) { z = Sub(hidden, mask) }")
    assert_close(outputs_after(source, {"x": X[0, 0], "mask": X[0, 1]}, post=[other])["z"], X[0, 0] - X[0, 1])


def test_a_dimension_name_may_mean_something_else_in_the_other_model(tmp_path):
    other = snippet(tmp_path, "g (float[rows, n] a) => (float[n, rows] b) { b = Transpose(a) }")
    assert inspect_model(passing_on(tmp_path, 17, "float[n, 6]"), post=[other]).outputs[0].shape == (6, "n")


def test_local_functions_and_other_domains_come_along(tmp_path):
    other = write_model(
        tmp_path / "other.onnx",
        f"""<ir_version: 10, opset_import: ["": 18, "own": 1, "com.microsoft": 1]>
        {SIGNATURE} {{ d = own.Twice(x)  y = com.microsoft.QuickGelu<alpha = 1.0>(d) }}
        <domain: "own", opset_import: ["": 18]> Twice (a) => (b) {{ b = Add(a, a) }}""",
    )
    output = outputs_after(passing_on(tmp_path, 11, "float[n, 3, 4]"), {"x": X}, post=[other])["y"]
    assert_close(output, 2 * X / (1 + np.exp(-2 * X)))


def test_weights_in_another_folders_data_file_are_carried_over(tmp_path):
    weight = numbers(4, 2000)
    graph = "g (float[n, 3, 4] a) => (float[n, 3, 2000] b) { b = MatMul(a, w) }"
    other = model_at(tmp_path / "elsewhere", 17, graph, w=weight)
    onnx.save(onnx.load(other), other, save_as_external_data=True, location="weights.bin")
    source = passing_on(tmp_path, 17, "float[n, 3, 4]")
    assert_close(outputs_after(source, {"x": X}, post=[other])["b"], X @ weight)


@pytest.mark.parametrize(("tensor", "said"), [("int64[n, 6]", "int64 .n × 6"), ("float[n, 5]", "float32 .n × 5")])
def test_a_join_that_does_not_fit_names_both_sides(tmp_path, tensor, said):
    other = snippet(tmp_path, f"g ({tensor} a) => ({tensor} b) {{ b = Neg(a) }}")
    with pytest.raises(WorkbenchError, match=f"a expects {said}., but y is float32 .n × 6"):
        edited(passing_on(tmp_path, 17, "float[n, 6]"), post=[other])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(WorkbenchError, match=r"Cannot read .*gone\.onnx"):
        edited(passing_on(tmp_path, 17, "float[4]"), post=[tmp_path / "gone.onnx"])
