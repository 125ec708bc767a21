"""A decoder with a cache of a fixed size computes what the original does with its growing one."""

import numpy as np
import onnxruntime
import pytest

from tests.graph.rewrites.operators import normal
from tests.support import DECODERS, write_model
from workbench.base.errors import WorkbenchError
from workbench.graph.kv_cache.fixed.transform import fix_kv_cache
from workbench.graph.model.loading import load_model
from workbench.graph.model.saving import save_model

HEADS, WIDTH, VOCABULARY = 2, 4, 16


def follow(source, length, folder):
    """Feed both decoders the same tokens up to the last slot, and compare every step. Returns the fixed one."""
    model = load_model(source)
    cache = fix_kv_cache(model, length)
    save_model(model, folder / "fixed.onnx")
    fixed, original = (onnxruntime.InferenceSession(path) for path in (folder / "fixed.onnx", source))
    shapes = {tensor.name: tensor.shape for tensor in fixed.get_inputs()}
    assert shapes.keys() == {cache.tokens, cache.position, *cache.presents}
    assert all(shapes[name][2] == length for name in cache.presents)
    # The unused slots hold noise, so a mask that lets any through shows.
    past = {name: normal(*shapes[name]) for name in cache.presents}
    grown = {name: tensor[:, :, :0] for name, tensor in past.items()}
    names = [cache.logits, *cache.presents.values()]
    for position, token in enumerate(np.random.default_rng(0).integers(0, VOCABULARY, (length, 1, 1))):
        actual, *presents = fixed.run(names, {cache.tokens: token, cache.position: np.int32([position]), **past})
        past = dict(zip(past, presents, strict=True))
        feeds = {"attention_mask": np.ones((1, position + 1), np.int64), "position_ids": np.int64([[position]])}
        feeds |= {cache.tokens: token, **grown}
        expected, *presents = original.run(names, {tensor.name: feeds[tensor.name] for tensor in original.get_inputs()})
        grown = dict(zip(grown, presents, strict=True))
        np.testing.assert_allclose(actual, expected, atol=1e-4, err_msg=f"step {position}")
    for name in past:
        np.testing.assert_allclose(past[name], grown[name], atol=1e-4)
    return model


def decoder(folder, *, embed="x = Identity(embedded)", score="biased = Identity(scores)", weigh=None, **weights):
    """One layer of attention. `seen` is the length of the past, and `slots` counts the past and the new token."""
    cache = f"[batch, {HEADS}, past, {WIDTH}]"
    return write_model(
        folder / "model.onnx",
        f"""g (int64[batch, tokens] ids, float{cache} k0, float{cache} v0)
            => (float[batch, tokens, {VOCABULARY}] y, float[?, ?, ?, ?] k1, float[?, ?, ?, ?] v1) {{
            embedded = Gather(table, ids)
            seen = Shape<start = 2, end = 3>(k0)
            next = Add(seen, one)
            count = Squeeze(next)
            slots = Range(first, count, step)
            {embed}
            split = Reshape(x, heads)
            q = Transpose<perm = [0, 2, 1, 3]>(split)
            k = Tanh(q)
            k1 = Concat<axis = 2>(k0, k)
            v1 = Concat<axis = 2>(v0, q)
            keys = Transpose<perm = [0, 1, 3, 2]>(k1)
            scores = MatMul(q, keys)
            {score}
            weights = Softmax<axis = -1>(biased)
            attended = MatMul(weights, v1)
            {weigh or "mixed = Identity(attended)"}
            joined = Reshape(mixed, flat)
            y = MatMul(joined, head)
        }}""",
        table=normal(VOCABULARY, HEADS * WIDTH),
        head=normal(HEADS * WIDTH, VOCABULARY),
        heads=np.int64([0, 0, HEADS, WIDTH]),
        flat=np.int64([0, 1, -1]),
        one=np.int64([1]),
        first=np.array(0),
        step=np.array(1),
        **weights,
    )


@pytest.mark.parametrize("name", ["gpt2-concat", "llama-concat"])
def test_an_exported_decoder_matches_at_every_step_up_to_the_last_slot(name, tmp_path):
    follow(DECODERS / name / "model.onnx", 128, tmp_path)


FORMS = {
    "positions sliced from a table": {"embed": "row = Slice(rows, seen, next)\n x = Add(embedded, row)"},
    "a bias by absolute position": {"score": "at = Cast<to = 1>(slots)\n bias = Sin(at)\n biased = Add(scores, bias)"},
    "a sliding window": {
        "score": "age = Sub(seen, slots)\n near = Less(age, window)\n biased = Where(near, scores, lowest)",
    },
    "a mask by absolute position": {
        "score": "early = Less(slots, window)\n biased = Where(early, scores, lowest)",
    },
}
WEIGHTS = {"rows": normal(40, HEADS * WIDTH), "window": np.int64([3]), "lowest": np.float32([-3e38])}


@pytest.mark.parametrize("form", FORMS)
def test_what_depends_on_the_position_is_looked_up(form, tmp_path):
    follow(decoder(tmp_path, **FORMS[form], **WEIGHTS), 12, tmp_path)


def test_a_bias_by_distance_needs_no_table(tmp_path):
    score = "age = Sub(seen, slots)\n bias = Cast<to = 1>(age)\n biased = Sub(scores, bias)"
    model = follow(decoder(tmp_path, score=score), 12, tmp_path)
    assert [node.inputs[0].name for node in model.graph if node.op_type == "Gather"] == ["table"]


def test_a_cache_longer_than_the_models_positions_is_refused_with_their_number(tmp_path):
    with pytest.raises(WorkbenchError, match=r"has 128 positions.*at most 128"):
        fix_kv_cache(load_model(DECODERS / "gpt2-concat" / "model.onnx"), 129)
    with pytest.raises(WorkbenchError, match="has 40 positions"):
        fix_kv_cache(load_model(decoder(tmp_path, **FORMS["positions sliced from a table"], **WEIGHTS)), 100)


@pytest.mark.parametrize(
    ("weigh", "node"),
    [
        ("[pooling] mean = ReduceMean<axes = [2]>(v1)\n mixed = Add(attended, mean)", "ReduceMean node pooling"),
        ("[unweighted] raw = MatMul(scores, v1)\n mixed = Add(attended, raw)", "MatMul node unweighted"),
        ("[oldest] sink = Gather<axis = 2>(v1, start)\n mixed = Add(attended, sink)", "Gather node oldest"),
    ],
)
def test_whatever_would_see_the_unused_slots_is_refused_by_name(weigh, node, tmp_path):
    with pytest.raises(WorkbenchError, match=node):
        fix_kv_cache(load_model(decoder(tmp_path, weigh=weigh, start=np.int64([0]))), 12)


def test_a_cache_that_is_cut_to_a_window_is_refused_past_that_window(tmp_path):
    weigh = """[cut] recent = Slice(v1, back, end, axis)
        recent_weights = Slice(weights, back, end, last)
        mixed = MatMul(recent_weights, recent)"""
    bounds = {"back": np.int64([-6]), "end": np.int64([1000]), "axis": np.int64([2]), "last": np.int64([3])}
    source = decoder(tmp_path, weigh=weigh, **bounds)
    follow(source, 6, tmp_path)
    with pytest.raises(WorkbenchError, match=r"Slice node cut.*within that window"):
        fix_kv_cache(load_model(source), 7)


def test_fused_attention_is_refused_by_name():
    with pytest.raises(WorkbenchError, match=r"GroupQueryAttention node /model/layers.0/attn/GroupQueryAttention"):
        fix_kv_cache(load_model(DECODERS / "llama-gqa" / "model.onnx"), 16)
