import numpy as np
import onnx
import pytest

from tests.graph.steps.models import OPSETS, assert_close, edited, model_at, numbers, outputs_after, passing_on
from tests.support import DECODERS, run_on_cpu
from workbench.api import edit_model, inspect_model
from workbench.base.errors import WorkbenchError

X = numbers(4, 5, 3)
MASK = np.array([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0], [0, 0, 1, 1, 1], [1, 0, 0, 1, 0]])
LAST = X[range(4), [4, 1, 4, 3]]
MEAN = np.stack([row[real == 1].mean(0) for row, real in zip(X, MASK, strict=True)])
FEEDS = {"x": X, "attention_mask": MASK}
SIGNATURE = "g (float[b, t, 3] x, int64[b, t] attention_mask) => (float[b, t, 7] y)"
WEIGHT, BIAS = numbers(3, 7, seed=1), numbers(7, seed=2)


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize(
    ("step", "expected"),
    [("mean-pool", MEAN), ("last-token", LAST), ("mean-pool:mask=none", X.mean(1)), ("last-token:mask=none", X[:, -1])],
)
def test_padding_on_either_side_is_left_out(tmp_path, opset, step, expected):
    source = passing_on(tmp_path, opset, "float[b, t, 3]", ", int64[b, t] attention_mask")
    assert_close(outputs_after(source, FEEDS, post=[step])["y"], expected)


@pytest.mark.parametrize(("step", "expected"), [("mean-pool", MEAN), ("last-token", LAST)])
def test_a_mask_that_also_covers_the_past_is_cut_to_the_tokens(tmp_path, step, expected):
    source = passing_on(tmp_path, 17, "float[b, t, 3]", ", bool[b, total] mask")
    mask = np.hstack([np.ones((4, 2)), MASK]).astype(bool)
    assert_close(outputs_after(source, {"x": X, "mask": mask}, post=[step])["y"], expected)


def test_a_row_of_padding_alone_gives_zeros(tmp_path):
    source = passing_on(tmp_path, 17, "float[b, t, 3]", ", int64[b, t] mask")
    assert_close(outputs_after(source, {"x": X, "mask": 0 * MASK}, post=["mean-pool"])["y"], np.zeros((4, 3)))


def test_two_masks_need_a_choice(tmp_path):
    source = passing_on(tmp_path, 17, "float[b, t, 3]", ", int64[b, t] mask_a, int64[b, t] mask_b")
    with pytest.raises(WorkbenchError, match="which of mask_a, mask_b"):
        edited(source, post=["mean-pool"])
    feeds = {"x": X, "mask_a": 1 - MASK, "mask_b": MASK}
    assert_close(outputs_after(source, feeds, post=["mean-pool:mask=mask_b"])["y"], MEAN)


def rank_of_projected(path):
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    product = next(node.output[0] for node in graph.node if "weight" in node.input)
    return len(
        next(each for each in [*graph.value_info, *graph.output] if each.name == product).type.tensor_type.shape.dim
    )


@pytest.mark.parametrize("opset", OPSETS)
def test_last_token_moves_ahead_of_the_projection(tmp_path, opset):
    body = "{ p = MatMul(x, weight)  q = Add(p, bias)  y = Tanh(q) }"
    path = edited(model_at(tmp_path, opset, SIGNATURE + body, weight=WEIGHT, bias=BIAS), post=["last-token"])
    assert_close(run_on_cpu(path, FEEDS)["y"], np.tanh(LAST @ WEIGHT + BIAS))
    assert rank_of_projected(path) == 2


def test_last_token_moves_ahead_of_a_flattened_gemm(tmp_path):
    body = "<int64[2] flat = {-1, 3}, int64[3] back = {4, 5, 7}>"
    body += "{ m = Reshape(x, flat)  p = Gemm(m, weight, bias)  y = Reshape(p, back) }"
    source = model_at(tmp_path, 17, SIGNATURE.replace("b, t", "4, 5") + body, weight=WEIGHT, bias=BIAS)
    path = edited(source, post=["last-token"])
    assert_close(run_on_cpu(path, FEEDS)["y"], LAST @ WEIGHT + BIAS)
    assert "Reshape" not in inspect_model(path).operators


@pytest.mark.parametrize("tail", ["Softmax<axis = 1>(p)", "Add(p, by_position)"])
def test_last_token_stays_behind_what_depends_on_positions(tmp_path, tail):
    body = f"{{ p = MatMul(x, weight)  y = {tail} }}"
    source = model_at(tmp_path, 17, SIGNATURE + body, weight=WEIGHT, by_position=numbers(5, 7))
    every = run_on_cpu(source, FEEDS)["y"]
    assert_close(outputs_after(source, FEEDS, post=["last-token"])["y"], every[range(4), [4, 1, 4, 3]])


@pytest.mark.parametrize("name", sorted(folder.name for folder in DECODERS.iterdir()))
def test_a_decoder_gives_the_logits_of_its_last_real_token(tmp_path, name):
    source = DECODERS / name / "model.onnx"
    edit_model(source, tmp_path / "every.onnx", exclude_kv_cache=True)
    result = edit_model(source, tmp_path / "last.onnx", exclude_kv_cache=True, post=["last-token"])
    given = {"input_ids": [[5, 9, 2, 7, 0, 0]], "attention_mask": [[1, 1, 1, 1, 0, 0]], "position_ids": [range(6)]}
    feeds = {each.name: np.array(given[each.name], each.dtype) for each in inspect_model(tmp_path / "last.onnx").inputs}
    every, last = (run_on_cpu(tmp_path / file, feeds)["logits"] for file in ("every.onnx", "last.onnx"))
    assert_close(last, every[:, 3], 1e-4)
    assert "picked ahead of" in result.edits[-1]
