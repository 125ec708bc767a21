import numpy as np
import pytest

from tests.graph.steps.models import OPSETS, assert_close, edited, model_at, numbers, outputs_after, passing_on, softmax
from workbench.api import inspect_model
from workbench.graph.transforms.edits import StepError

X = numbers(2, 4, 6)
EXPECTED = {
    "softmax": softmax(X),
    "softmax:axis=1": softmax(X, 1),
    "softmax:axis=-3": softmax(X, 0),
    "sigmoid": 1 / (1 + np.exp(-X)),
    "argmax": X.argmax(-1),
    "argmax:axis=1": X.argmax(1),
    "l2-normalize": X / np.linalg.norm(X, axis=-1, keepdims=True),
    "l2-normalize:axis=1": X / np.linalg.norm(X, axis=1, keepdims=True),
    "select:columns=4/0/-1": X[..., [4, 0, -1]],
    "select:columns=-1,axis=0": X[-1:],
    "cast:to=float16": X.astype(np.float16),
    "cast:to=int32": X.astype(np.int32),
    "cast:to=float32": X,
}


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize("step", EXPECTED)
def test_a_step_computes_what_numpy_does_under_the_same_name(tmp_path, step, opset):
    outputs = outputs_after(passing_on(tmp_path, opset, "float[n, 4, 6]"), {"x": X}, post=[step])
    assert list(outputs) == ["y"]
    assert outputs["y"].dtype == EXPECTED[step].dtype
    assert_close(outputs["y"], EXPECTED[step])


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize(("step", "k", "axis"), [("topk", 5, 2), ("topk:k=2,axis=1", 2, 1)])
def test_topk_gives_values_and_indices(tmp_path, opset, step, k, axis):
    outputs = outputs_after(passing_on(tmp_path, opset, "float[n, 4, 6]"), {"x": X}, post=[step])
    best = np.argsort(-X, axis).take(range(k), axis)
    assert list(outputs) == ["values", "indices"]
    assert_close(outputs["indices"], best)
    assert_close(outputs["values"], np.take_along_axis(X, best, axis))


@pytest.mark.parametrize("opset", OPSETS)
def test_cast_before_the_model_changes_what_it_takes(tmp_path, opset):
    source = model_at(tmp_path, opset, "g (int64[n] ids) => (int64[n] y) { y = Add(ids, ids) }")
    assert outputs_after(source, {"ids": np.int32([1, 2**30])}, pre=["cast:to=int32"])["y"].tolist() == [2, 2**31]


@pytest.mark.parametrize("opset", (11, 21))
def test_l2_normalize_survives_zeros_and_large_half_precision_numbers(tmp_path, opset):
    feeds = {"x": np.float16([[0, 0], [3000, 4000]])}
    outputs = outputs_after(passing_on(tmp_path, opset, "float16[n, 2]"), feeds, post=["l2-normalize"])
    assert_close(outputs["y"], np.array([[0, 0], [0.6, 0.8]]), 1e-3)


def test_on_chooses_the_output_and_other_readers_keep_the_old_numbers(tmp_path):
    graph = "g (float[2, 4, 6] x) => (float[2, 4, 6] a, float[2, 4, 6] b, float[2, 4, 6] c)"
    source = model_at(tmp_path, 17, graph + "{ b = Neg(x)  a = Abs(b)  c = Relu(b) }")
    outputs = outputs_after(source, {"x": X}, post=["softmax:on=b", "topk:on=c", "topk:k=1"])
    assert list(outputs) == ["a_values", "a_indices", "b", "values", "indices"]
    assert_close(outputs["b"], softmax(-X))
    assert_close(outputs["a_values"], np.abs(X).max(-1, keepdims=True))


def test_an_input_that_is_also_the_output_keeps_its_name(tmp_path):
    source = model_at(tmp_path, 17, "g (float[2, 4, 6] x) => (float[2, 4, 6] x) {}")
    assert_close(outputs_after(source, {"x": X}, post=["softmax"])["x_softmax"], softmax(X))


def test_the_opset_is_raised_only_when_a_step_needs_it(tmp_path):
    source = passing_on(tmp_path, 9, "float[n, 6]")
    assert inspect_model(edited(source, post=["softmax", "l2-normalize"])).opsets == {"ai.onnx": 9}
    assert inspect_model(edited(source, post=["topk"])).opsets == {"ai.onnx": 10}


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (["argmax", "softmax"], "softmax expects floating-point numbers, but y is int64 [n]"),
        (["topk:k=7"], "at least 7 scores along axis 1, but y is float32 [n × 6]"),
        (["softmax:axis=2"], "an axis 2, but y is float32 [n × 6]"),
        (["select:columns=1/6"], "a column 6 along axis 1, but y is float32 [n × 6]"),
        (["mean-pool"], "batch × tokens × features, but y is float32 [n × 6]"),
        (["sigmoid", "sigmoid:on=z"], "needs the output z, which the model does not have. It has y."),
    ],
)
def test_a_step_that_does_not_fit_says_what_it_expected_and_found(tmp_path, steps, words):
    with pytest.raises(StepError) as caught:
        edited(passing_on(tmp_path, 17, "float[n, 6]"), post=steps)
    assert words in str(caught.value)
    assert caught.value.index == len(steps) - 1
    assert not (tmp_path / "edited.onnx").exists()
