"""Chunks, head slices, the pad token and the config, none of which needs a compiler."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.plans.chat.folders import LAYOUT, config_of, copy_of, generated
from tests.support import DECODERS, run_on_cpu
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import find_sections
from workbench.genai.config.storage import read_config
from workbench.plans.chat import costs
from workbench.plans.chat.chunks import Body
from workbench.plans.chat.decoder import open_decoder
from workbench.plans.chat.head import find_head, split_head
from workbench.plans.chat.layout import Layout, PipelineStage
from workbench.plans.chat.lengths import Lengths
from workbench.plans.chat.padding import choose_padding
from workbench.plans.chat.windowing import fixed_body, replace_mask, take_look_up
from workbench.targets.chat_layout import Weights
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS

SNAPDRAGON = TARGETS["snapdragon-x-elite"]
FOLDERS = {
    "int4": lambda _: DECODERS / "llama-gqa-int4",
    "float": lambda folder: generated(folder, layers=3),
    "tied": lambda folder: generated(folder, tied=True),
}


def config_in(folder):
    return read_config(folder / "genai_config.json")


@pytest.mark.parametrize("kind", FOLDERS)
def test_the_chunks_of_a_sliced_head_compute_the_originals_logits(tmp_path, kind):
    folder = FOLDERS[kind](tmp_path / "source")
    decoder = open_decoder(folder, config_in(folder))
    heads = decoder.attention[0].attributes.get_int("kv_num_heads")
    pasts = [value.name for node in decoder.attention for value in node.inputs[3:5]]
    values = {"input_ids": np.arange(20, 28)[None], **dict.fromkeys(pasts, np.zeros((1, heads, 0, 16), np.float32))}
    expected = run_on_cpu(str(folder / "model.onnx"), {**values, "attention_mask": np.ones((1, 8), np.int64)})["logits"]

    replace_mask(decoder, 128)
    look_up = take_look_up(decoder)
    head = split_head(decoder.model, find_head(decoder.logits), 3)
    body = Body(fixed_body(decoder, 8), head, 8, decoder.hidden_size)
    chunks = body.cut(costs.pack(LAYOUT, body.weights(), 0))
    assert len(head) > 1
    assert len(chunks) == len(decoder.attention) + 1 + len(head)

    values |= {"past_seq_len": np.array([[7]], np.int32), "total_seq_len": np.array([8], np.int32)}
    for model in (look_up, *chunks):
        values |= run_on_cpu(model, {value.name: values[value.name] for value in model.graph.inputs})
    np.testing.assert_allclose(values["logits"], expected, atol=1e-4)


@given(st.lists(st.integers(0, 10**8), min_size=1, max_size=60), st.integers(0, 2**33))
def test_chunks_cover_the_units_in_order_and_only_a_single_unit_may_pass_the_budget(counts, budget):
    units = [Weights(count, 4 * count) for count in counts]
    chunks = costs.pack(LAYOUT, units, budget)
    assert [index for chunk in chunks for index in chunk] == list(range(len(units)))
    for chunk in chunks:
        assert costs.peak_memory(LAYOUT, units, [chunk]) <= budget or sum(counts[index] > 0 for index in chunk) <= 1


def test_a_context_whose_cache_would_crowd_a_laptop_is_not_proposed():
    assert Lengths(8192, 46_080).proposed(64) == 8192
    assert Lengths(131_072, 786_432).proposed(64) == 4096
    assert Lengths(131_072, 786_432).context(64, 16_384) == 16_384


def test_the_pad_token_is_a_special_one_that_neither_template_nor_config_uses(tmp_path):
    folder = copy_of("llama-gqa", tmp_path / "source", lambda config: config["model"].update(eos_token_id=[2, 13]))
    tokenizer = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    names = {10: "<|spare|>", 11: "<|user|>", 12: "<|start|>", 13: "<|end|>"}
    tokenizer["added_tokens"] += [{"id": token, "content": name, "special": True} for token, name in names.items()]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer), "utf-8-sig")
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<|start|>", "chat_template": "<|user|>"}))
    assert choose_padding(folder, config_in(folder)).token == 10


def test_without_a_spare_token_the_pad_token_is_a_byte_that_utf8_lacks():
    folder = DECODERS / "llama-gqa"
    vocabulary = json.loads((folder / "tokenizer.json").read_text("utf-8"))["model"]["vocab"]
    assert choose_padding(folder, config_in(folder)).token == vocabulary["\xff"]


def packaged(change):
    config = config_of(DECODERS / "llama-gqa")
    change(config)
    layout = Layout(original := ConfigText("\ufeff" + json.dumps(config)))
    layout.carry_over(["decoder"])
    layout.use_pipeline([PipelineStage("prompt", "p.onnx", [], [])], TargetChoice(SNAPDRAGON, {"vtcm_mb": "8"}), 16, 9)
    return find_sections(original), layout


def test_a_part_that_is_carried_over_keeps_the_options_that_it_inherited():
    def change(config):
        config["model"]["decoder"]["session_options"]["provider_options"] = [{"cuda": {"device_id": "1"}}]
        config["model"]["vision"] = {"filename": "vision.onnx"}

    before, layout = packaged(change)
    after = find_sections(layout.config)
    assert (after["vision"].session, after["vision"].providers) == (
        before["vision"].session,
        {"cuda": {"device_id": "1"}},
    )
    assert (after["decoder"].providers, list(after["decoder/prompt"].providers)) == ({}, ["qnn"])
    assert "decoder no longer uses the provider cuda." in layout.notes


def test_options_that_would_tie_the_package_to_one_machine_are_left_out_and_named():
    def change(config):
        qnn = {"backend_path": "C:/sdk/QnnHtp.dll", "htp_performance_mode": "burst", "soc_model": "88"}
        options = {"enable_profiling": "C:\\logs\\run", "ep.context_enable": "1", "provider_options": [{"QNN": qnn}]}
        config["model"]["decoder"]["session_options"] = options

    _, layout = packaged(change)
    stage = find_sections(layout.config)["decoder/prompt"]
    assert stage.session == {"intra_op_num_threads": 2, "inter_op_num_threads": 1}
    expected = {"backend_type": "htp", "htp_performance_mode": "burst", "vtcm_mb": "8", **SNAPDRAGON.options}
    assert stage.providers == {"qnn": expected}
    assert len(layout.notes) == 2


def test_search_options_that_the_pipeline_cannot_serve_are_changed_and_named():
    def change(config):
        config["search"].update(num_beams=4, past_present_share_buffer=False, max_length=10)
        del config["model"]["eos_token_id"]

    _, layout = packaged(change)
    config = json.loads(layout.config.text)
    assert (config["search"]["num_beams"], config["search"]["past_present_share_buffer"]) == (1, True)
    assert "max_length" not in config["search"]
    assert (config["model"]["eos_token_id"], config["model"]["pad_token_id"]) == (0, 9)
    assert len(layout.notes) == 3
