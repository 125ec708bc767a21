"""A result takes padded text, and is held to the original's answer for the text alone."""

from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.graph.rewrites.operators import normal
from tests.samples.support import CLS, SEP, WORDS, write_json, write_tokenizer
from tests.support import run_on_cpu, write_model

LENGTH = 12
DIMS = {"sequence_length": LENGTH}
CONSTANTS = "<int64[1] one = {1}, int64[1] two = {2}, int64 last = {-1}, int64 tokens = {1}>"
POOLINGS = {
    "mean": "pooled = ReduceMean<axes = [1], keepdims = 0>(rows)",
    "sum": "pooled = ReduceSum<keepdims = 0>(rows, one)",
    "max": "pooled = ReduceMax<axes = [1], keepdims = 0>(rows)",
    "last": "pooled = Gather<axis = 1>(rows, last)",
    "sum by length": """total = ReduceSum<keepdims = 0>(rows, one)  shape = Shape(input_ids)
        length = Gather(shape, tokens)  count = Cast<to = 1>(length)  pooled = Div(total, count)""",
    "attention": """keys = Transpose<perm = [0, 2, 1]>(rows)  scores = MatMul(rows, keys)  weights = Softmax(scores)
        mixed = MatMul(weights, rows)  pooled = ReduceMean<axes = [1], keepdims = 0>(mixed)""",
    "convolutions": """a = Transpose<perm = [0, 2, 1]>(rows)  b = Conv<pads = [1, 1]>(a, kernel)  c = Conv(b, kernel)
        d = GlobalMaxPool(c)  pooled = Squeeze(d, two)""",
}
RECURRENT = """a = Transpose<perm = [1, 0, 2]>(rows)  all, state = RNN<hidden_size = 16>(a, cell, cell)
    pooled = Gather(state, last)"""


def text_model(folder, pooling, mask=False, sequence="sequence_length"):
    tensor = f"int64[batch_size, {sequence}]"
    inputs = f"{tensor} input_ids, {tensor} attention_mask" if mask else f"{tensor} input_ids"
    text = f"""g ({inputs}) => (float[batch_size, 4] logits) {CONSTANTS} {{
        found = Gather(table, input_ids)  rows = MatMul(found, mix)  {pooling}  logits = MatMul(pooled, head)
    }}"""
    weights = {"table": normal(len(WORDS), 16), "mix": normal(16, 16, seed=1) / 8, "head": normal(16, 4, seed=2)}
    others = {"kernel": normal(16, 16, 3, seed=3) / 4, "cell": normal(1, 16, 16, seed=4) / 4}
    model = write_model(folder / "model" / "m.onnx", text, **weights, **{k: others[k] for k in others if k in pooling})
    write_tokenizer(model.parent)
    return model


@pytest.fixture
def sentences(tmp_path):
    random = np.random.default_rng(0)
    lines = [" ".join(random.choice(WORDS[4:-1], random.integers(2, 7))) for _ in range(45)]
    (path := tmp_path / "sentences.txt").write_text("\n".join(lines) + "\n")
    return path


def require_the_unpadded_answers(model, result, pad=0, is_left=False, mask=False):
    """Two texts of different lengths in one batch. One holds the pad id among its own tokens."""
    texts = [[CLS, 5, pad, 8, 11, SEP], [CLS, 9, SEP]]
    fills = [(LENGTH - len(text), 0) if is_left else (0, LENGTH - len(text)) for text in texts]
    pairs = list(zip(texts, fills, strict=True))
    feeds = {"input_ids": np.array([np.pad(text, fill, constant_values=pad) for text, fill in pairs])}
    if mask:
        feeds["attention_mask"] = np.array([np.pad(np.ones_like(text), fill) for text, fill in pairs])
    for text, found in zip(texts, run_on_cpu(result, feeds)["logits"], strict=True):
        alone = {"input_ids": np.array([text]), "attention_mask": np.ones((1, len(text)), np.int64)}
        expected = run_on_cpu(model, {name: alone[name] for name in feeds})["logits"][0]
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize(
    ("pooling", "mask"),
    [*((each, False) for each in POOLINGS), *((each, True) for each in POOLINGS if each != "convolutions")],
)
def test_padding_is_masked(tmp_path, pooling, side, mask):
    model = text_model(tmp_path, POOLINGS[pooling], mask)
    write_json(model.with_name("tokenizer_config.json"), {"pad_token": "[PAD]", "padding_side": side})
    result = api.edit_model(model, tmp_path / "e.onnx", dims=DIMS | {"batch_size": 2})
    require_the_unpadded_answers(model, tmp_path / "e.onnx", is_left=side == "left", mask=mask)
    assert any("Masked the padding" in change for change in result.edits) or (pooling, side) == ("last", "left")


def test_an_end_token_that_also_pads_is_kept(tmp_path):
    model = text_model(tmp_path, POOLINGS["mean"])
    write_json(model.with_name("tokenizer_config.json"), {"pad_token": "[SEP]"})
    api.edit_model(model, tmp_path / "e.onnx", dims=DIMS)
    require_the_unpadded_answers(model, tmp_path / "e.onnx", pad=SEP)


@pytest.mark.emulator
@pytest.mark.parametrize(("pooling", "quantize"), [("attention", None), ("max", None), ("mean", "w8a16")])
def test_a_masked_model_is_right_and_wholly_on_the_npu(tmp_path, sentences, pooling, quantize):
    model = text_model(tmp_path, POOLINGS[pooling])
    report = api.compile_model(model, tmp_path / "out", dims=DIMS, samples=sentences, quantize=quantize)
    assert any("Masked the padding" in change for change in report.edits)
    assert (report.verification.status, report.verification.warnings) == ("passed", [])
    assert (report.placement.partitions, report.placement.cpu_nodes) == (1, 0)
    assert api.evaluate(report.output, sentences, limit=8).min_cosine > 0.99


def test_where_no_mask_helps_every_comparison_gives_the_cause(tmp_path, sentences):
    model, options = text_model(tmp_path, RECURRENT), {"target": "cpu", "dims": DIMS}
    output = api.compile_model(model, tmp_path / "out", verify="none", **options).output
    found = api.evaluate(output, sentences)
    assert found.top1_agreement < 0.7
    for notes in (found.notes, api.try_model(Path(output).parent, "a red cat").notes):
        assert any(note.startswith("Padding changes") for note in notes)
    for quantize in (None, "w8a16"):
        with pytest.raises(api.JobFailed, match="Padding changes"):
            api.compile_model(model, tmp_path / "other", samples=sentences, quantize=quantize, **options)


def test_a_model_of_one_length_and_one_that_is_trained_on_padding_stay_as_they_are(tmp_path, sentences):
    fixed = text_model(tmp_path / "fixed", POOLINGS["mean"], sequence=LENGTH)
    trained = text_model(tmp_path / "trained", POOLINGS["last"])
    write_json(trained.with_name("config.json"), {"model_type": "siglip_text_model"})
    for model, dims in ((fixed, {}), (trained, DIMS)):
        report = api.compile_model(model, model.parents[1] / "out", target="cpu", dims=dims, samples=sentences)
        assert not any("Masked" in change for change in report.edits)
        assert report.verification.outputs[0].max_abs_diff < 1e-5


def test_a_causal_model_needs_no_mask_and_is_compared_on_the_real_positions(tmp_path, sentences):
    text = """g (int64[1, sequence_length] input_ids) => (float[1, sequence_length, 16] logits) <float low = {-10000}> {
        rows = Gather(table, input_ids)  keys = Transpose<perm = [0, 2, 1]>(rows)  scores = MatMul(rows, keys)
        shape = Shape(scores)  ones = ConstantOfShape<value = float[1] {1}>(shape)  lower = Trilu<upper = 0>(ones)
        seen = Cast<to = 9>(lower)  causal = Where(seen, scores, low)  weights = Softmax(causal)
        logits = MatMul(weights, rows)
    }"""
    model = write_model(tmp_path / "model" / "m.onnx", text, table=normal(len(WORDS), 16) / 2)
    write_tokenizer(model.parent)
    report = api.compile_model(model, tmp_path / "out", target="cpu", dims=DIMS, samples=sentences, store_samples=True)
    assert not any("Masked" in change for change in report.edits)
    assert (report.verification.status, report.verification.warnings) == ("passed", [])
    assert api.evaluate(report.output, sentences).top1_agreement == 1
    assert api.check_output(report.output).status == "passed"
