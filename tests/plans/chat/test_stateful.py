"""The decoder for a provider that holds the cache, fed as Intel's NPU plugin feeds it."""

import json

import numpy as np
import onnx
import pytest

from tests.plans.chat.folders import HEAD_SIZE, copy_of, generated
from tests.support import DECODERS, run_on_cpu
from workbench.genai.config.storage import config_file, read_config
from workbench.plans.chat.lengths import Lengths
from workbench.plans.chat.obstacles import folder_obstacles
from workbench.plans.chat.overview import overview, proposed_context
from workbench.plans.chat.stateful.plan import prepare_stateful
from workbench.records.request.request import Request
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS

INTEL = TargetChoice(TARGETS["intel-npu"], deferred=True)
TOKENS = [5, 9, 33, 71, 12, 100, 42, 7, 8, 19, 3]
SLOTS = 24


def stateful(folder):
    return prepare_stateful(folder, read_config(config_file(folder)), Request(), INTEL)[0]


def with_attention(folder, **attributes):
    path = copy_of("llama-gqa", folder) / "model.onnx"
    model = onnx.load(path)
    for node in (each for each in model.graph.node if each.op_type == "GroupQueryAttention"):
        kept = [each for each in node.attribute if each.name not in attributes]
        del node.attribute[:]
        node.attribute.extend([*kept, *(onnx.helper.make_attribute(*pair) for pair in attributes.items())])
    onnx.save(model, path)
    return folder


def original_logits(folder):
    ids = np.array([TOKENS])
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(len(TOKENS))[None]}
    inputs = onnx.load(folder / "model.onnx", load_external_data=False).graph.input
    heads = inputs[-1].type.tensor_type.shape.dim[1].dim_value
    empty = np.zeros((1, heads, 0, HEAD_SIZE), np.float32)
    return run_on_cpu(str(folder / "model.onnx"), {each.name: feeds.get(each.name, empty) for each in inputs})[
        "logits"
    ][0]


def padded_logits(decoder, passes):
    """Each pass has its width and its count of tokens. They stand last, and stale values fill the cache's rest."""
    random, done, rows = np.random.default_rng(0), 0, {}
    pasts = decoder.model.graph.inputs[3:]
    cache = {each.name: random.normal(size=(1, each.shape[1], SLOTS, HEAD_SIZE)).astype(np.float32) for each in pasts}
    for width, count in passes:
        ids, positions, mask = (np.zeros((1, size), np.int64) for size in (width, width, SLOTS))
        ids[0, -count:], positions[0, -count:] = TOKENS[done : done + count], range(done, done + count)
        mask[0, :done] = mask[0, -count:] = 1
        feeds = {name: np.ascontiguousarray(each[:, :, : SLOTS - width]) for name, each in cache.items()}
        feeds |= {"input_ids": ids, "position_ids": positions, "attention_mask": mask}
        found = run_on_cpu(decoder.fixed(width, SLOTS), feeds)
        for name, each in cache.items():
            each[:, :, done : done + count] = found[name.replace("past_key_values", "present")][:, :, -count:]
        done += count
        rows[done - 1] = found["logits"][0, 0]
    return rows


@pytest.mark.parametrize(
    "make",
    [
        with_attention,
        lambda folder: with_attention(folder, local_window_size=4, softcap=1.5, rotary_interleaved=1),
        lambda folder: generated(folder, positions=True, tied=True),
        lambda folder: generated(folder, long_rope=64),
    ],
    ids=["plain", "window", "own positions", "two rotary tables"],
)
def test_padded_passes_give_the_originals_logits(tmp_path, make):
    folder = make(tmp_path / "chat")
    expected = original_logits(folder)
    for position, row in padded_logits(stateful(folder), [(6, 6), (6, 4), (1, 1)]).items():
        np.testing.assert_allclose(row, expected[position], atol=1e-4)


def test_the_compiler_gets_every_operator_without_the_repeated_layers(tmp_path):
    decoder = stateful(generated(tmp_path / "chat", layers=5))
    whole = decoder.fixed(1, SLOTS)
    part = decoder.without_repeats(whole)
    assert [sum(node.op_type == "Softmax" for node in each.graph) for each in (whole, part)] == [5, 2]
    assert {node.op_type for node in part.graph} == {node.op_type for node in whole.graph}
    assert all(value.shape.is_static() for value in part.graph.inputs)


@pytest.mark.parametrize(("context", "limit"), [(100, "128"), (1024, "1024"), (1500, "2048")])
def test_a_prompt_may_fill_the_context_and_the_users_properties_stay(context, limit):
    given = {"device_type": "NPU", "load_config": '{"NPU": {"MIN_RESPONSE_LEN": "256"}}'}
    options = INTEL.backend.stateful_layout.options(given, context, layers=30)
    assert json.loads(options["load_config"]) == {"NPU": {"MAX_PROMPT_LEN": limit, "MIN_RESPONSE_LEN": "256"}}
    assert options["enable_causallm"] == "True"


def test_a_long_context_is_not_chosen_unasked():
    assert proposed_context(INTEL.target, Lengths(32768, 1000), 64) == 4096


def test_no_node_can_be_kept_on_the_cpu():
    request = Request.of(source=str(DECODERS / "llama-gqa"), target="intel-npu", keep_on_cpu=("/lm_head/MatMul",))
    [obstacle] = folder_obstacles(request, overview(DECODERS / "llama-gqa"))
    assert "takes whole" in obstacle.error.message
