"""The steps that make an embedding, against numpy."""

import math

import numpy as np
import pytest

from tests.graph.steps.models import assert_close, edited, numbers, outputs_after, passing_on
from tests.graph.steps.test_tokens import FEEDS, MASK, X
from tests.sentence_models import BIAS, PROMPTS, WEIGHT, write_embedder, write_safetensors
from workbench.base.errors import UsageError, WorkbenchError

MODES = "first/max/mean/mean-sqrt-len/weighted-mean/last"
V = numbers(2, 4, seed=3)
LINEAR = V @ WEIGHT.T + BIAS
DENSE = "dense:weights=layer/w.safetensors"


def every_mode(rows, skipped=0):
    weights, rows = np.arange(1, len(rows) + 1)[skipped:], rows[skipped:]
    by_root = rows.sum(0) / math.sqrt(len(rows))
    return np.hstack([rows[0], rows.max(0), rows.mean(0), by_root, np.average(rows, 0, weights), rows[-1]])


def tokens_model(folder, opset=17):
    return passing_on(folder, opset, "float[b, t, 3]", ", int64[b, t] attention_mask")


def vectors_model(folder, opset=17, dtype="F32", **tensors):
    tensors = {"linear.weight": WEIGHT, "linear.bias": BIAS} | tensors
    write_safetensors(folder / "layer/w.safetensors", tensors, dtype)
    return passing_on(folder, opset, "float[b, 4]")


@pytest.mark.parametrize("opset", [7, 13, 23])
def test_each_mode_leaves_out_padding_on_either_side(tmp_path, opset):
    source = tokens_model(tmp_path, opset)
    expected = np.stack([every_mode(row[real == 1]) for row, real in zip(X, MASK, strict=True)])
    assert_close(outputs_after(source, FEEDS, post=[f"pool:modes={MODES}"])["y"], expected)
    assert_close(outputs_after(source, FEEDS, post=["first-token"])["y"], expected[:, :3])


def test_without_a_mask_every_token_counts(tmp_path):
    source, expected = tokens_model(tmp_path), np.stack([every_mode(row) for row in X])
    assert_close(outputs_after(source, FEEDS, post=[f"pool:modes={MODES},mask=none"])["y"], expected)
    assert_close(outputs_after(source, FEEDS, post=["first-token:mask=none"])["y"], X[:, 0])


def test_a_prompt_is_skipped_with_the_special_token_before_it(tmp_path):
    write_embedder(tmp_path, library=PROMPTS)
    x, mask = numbers(2, 7, 3), np.array([[1] * 6 + [0], [0] * 2 + [1] * 5])
    step = f"pool:modes={MODES},skip-prompt=query"
    actual = outputs_after(tokens_model(tmp_path), {"x": x, "attention_mask": mask}, post=[step])["y"]
    assert_close(actual, np.stack([every_mode(x[0, :6], 3), every_mode(x[1, 2:], 3)]))


def test_an_unknown_mode_is_wrong_usage(tmp_path):
    with pytest.raises(UsageError, match="weighted-mean"):
        edited(tokens_model(tmp_path), post=["pool:modes=mean/median"])


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        ("none", LINEAR),
        ("tanh", np.tanh(LINEAR)),
        ("relu", np.maximum(LINEAR, 0)),
        ("sigmoid", 1 / (1 + np.exp(-LINEAR))),
        ("silu", LINEAR / (1 + np.exp(-LINEAR))),
        ("gelu", LINEAR * (1 + np.vectorize(math.erf)(LINEAR / math.sqrt(2))) / 2),
    ],
)
def test_dense_applies_its_bias_and_activation(tmp_path, activation, expected):
    source = vectors_model(tmp_path, 7)
    assert_close(outputs_after(source, {"x": V}, post=[f"{DENSE},activation={activation}"])["y"], expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [("F32", 1e-5), ("F16", 0.01), ("BF16", 0.1)])
def test_dense_reads_each_float_type_and_a_residual(tmp_path, dtype, tolerance):
    shortcut = numbers(3, 4, seed=4)
    source = vectors_model(tmp_path, dtype=dtype, **{"residual.weight": shortcut})
    actual = outputs_after(source, {"x": V}, post=[f"{DENSE},residual=yes"])["y"]
    assert_close(actual, LINEAR + V @ shortcut.T, tolerance)


def test_dense_refuses_weights_that_it_cannot_use(tmp_path):
    source = vectors_model(tmp_path / "m")
    whole = (tmp_path / "m/layer/w.safetensors").read_bytes()
    for name, content in {"m/cut": whole[:-1], "m/pickle": b"\x80\x02" * 9, "outside": whole}.items():
        (tmp_path / name).write_bytes(content)
    for steps, words in [
        (["truncate:size=2", DENSE], "linear.weight to be any × 2, but .* 3 × 4"),
        (["dense:weights=cut"], "cannot be read as safetensors"),
        (["dense:weights=pickle"], "cannot be read as safetensors"),
        (["dense:weights=../outside"], "not in the model's folder"),
        (["layer-norm:weights=layer/w.safetensors"], "no tensor norm.weight"),
    ]:
        with pytest.raises(WorkbenchError, match=words):
            edited(source, post=steps)


def test_layer_norm_and_truncate(tmp_path):
    scale, bias = numbers(4, seed=5), numbers(4, seed=6)
    source = vectors_model(tmp_path, **{"norm.weight": scale, "norm.bias": bias})
    expected = (V - V.mean(1, keepdims=True)) / np.sqrt(V.var(1, keepdims=True) + 1e-5) * scale + bias
    actual = outputs_after(source, {"x": V}, post=["layer-norm:weights=layer/w.safetensors", "truncate:size=3"])
    assert_close(actual["y"], expected[:, :3])
