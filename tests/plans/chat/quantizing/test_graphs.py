"""The float form and the integer form of a decoder, on the CPU."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir
import pytest

from tests.plans.chat.folders import LAYOUT, edit_config, generated
from tests.support import DECODERS
from workbench.base.cache import cache_folder
from workbench.base.keys import key_of
from workbench.graph.model.summary import weight_bytes
from workbench.plans.chat.quantizing.calibration import Calibration, calibrate
from workbench.plans.chat.quantizing.integer_graph import Range
from workbench.plans.chat.quantizing.pieces import logits_of
from workbench.plans.chat.quantizing.quality import open_author
from workbench.plans.chat.quantizing.rotation import Rotation
from workbench.plans.chat.quantizing.schemes import float_form, variant_of
from workbench.plans.chat.quantizing.texts import Prompt, Text, author_key, built_in, share_out, write_texts
from workbench.records.request.package import PackageOptions
from workbench.stages.context import open_context
from workbench.stages.session import run_on_cpu

TEXTS = [Text("", row, 1) for row in np.random.default_rng(0).integers(0, 256, (4, 48)).tolist()]


@pytest.fixture(scope="module")
def context():
    with open_context() as context:
        yield context


def author(context, folder):
    return open_author(context, str(folder), PackageOptions(window=16, memory_budget=1), LAYOUT)


def logits(context, windowed):
    return logits_of(context, windowed, [TEXTS[0].tokens[::-1]], "", "verify")[0]["logits"]


@pytest.mark.parametrize("size", [64, 96, 97])
def test_a_rotation_keeps_lengths_and_spreads_a_spike(size):
    matrix = Rotation(size).turn(np.eye(size, dtype=np.float32))
    np.testing.assert_allclose(matrix.T @ matrix, np.eye(size), atol=1e-5)
    assert np.abs(matrix).max() <= 2.001 / np.sqrt(size)


@pytest.mark.parametrize("name", ["llama-gqa-int4", "tied"])
def test_the_rotated_decoder_gives_the_same_logits(context, tmp_path, name):
    folder = generated(tmp_path / name, tied=True, positions=True) if name == "tied" else DECODERS / name
    source = author(context, folder).windowed
    floats, is_rotated = float_form(source, ())
    assert is_rotated
    np.testing.assert_allclose(logits(context, floats), logits(context, source), atol=2e-4)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_float_embedding_table_gets_8_bits(context, is_transposed):
    """The builder stores a tied table as the head's matrix, and transposes it for the look-up."""
    source = author(context, DECODERS / "llama-gqa").windowed
    if is_transposed:
        gather = next(node for node in source.look_up.graph if node.op_type == "Gather")
        table = gather.inputs[0]
        table.const_value = ir.tensor(table.const_value.numpy().T.copy(), name=table.name)
        table.shape = table.const_value.shape
        gather.prepend(turn := ir.node("Transpose", [table], {"perm": [1, 0]}, name="turn"))
        gather.replace_input_with(0, turn.outputs[0])
    small = variant_of(context, source, Calibration({}, {}), in_4_bits=False).windowed.look_up
    assert weight_bytes(small) < 0.3 * weight_bytes(source.look_up)
    feeds, names = {"input_ids": np.arange(256)[None]}, [small.graph.outputs[0].name]
    actual, expected = (run_on_cpu(context, each, feeds, names)[names[0]] for each in (small, source.look_up))
    np.testing.assert_allclose(actual, expected, atol=np.abs(expected).max() / 250)


def test_a_stream_with_another_norm_is_not_rotated(context):
    source = author(context, DECODERS / "llama-gqa").windowed
    next(
        node for node in source.decoder.model.graph if node.op_type == "SimplifiedLayerNormalization"
    ).op_type = "LayerNormalization"
    floats, is_rotated = float_form(source, ())
    assert not is_rotated
    np.testing.assert_allclose(logits(context, floats), logits(context, source), atol=2e-4)


def test_a_tensor_that_is_too_wide_stays_in_float_with_its_products(context):
    floats, _ = float_form(author(context, DECODERS / "llama-gqa").windowed, ())
    ranges = dict(calibrate(context, floats, TEXTS, None, key_of()).ranges)
    wide = "/model/layers.1/mlp/Mul/output_0"
    ranges[wide] = Range(-10, 25_000, ranges[wide].typical)
    variant = variant_of(context, floats, Calibration(ranges, {}), in_4_bits=False)
    assert [name for name, bits in variant.bits.items() if bits == 16] == ["/model/layers.1/mlp/down_proj/MatMul"]
    quantized = {
        node.inputs[0].name for node in variant.windowed.decoder.model.graph if node.op_type == "QuantizeLinear"
    }
    assert wide not in quantized
    assert wide.replace(".1/", ".0/") in quantized
    expected = logits(context, floats)
    assert np.linalg.norm(logits(context, variant.windowed) - expected) < 0.06 * np.linalg.norm(expected)


def test_the_product_that_does_the_most_harm_keeps_8_bits(context):
    source = author(context, DECODERS / "llama-gqa").windowed
    name = "/model/layers.1/mlp/down_proj/MatMul"
    weight = source.decoder.model.graph.node(name).inputs[1]
    weight.const_value = ir.tensor(weight.const_value.numpy() * 30, name=weight.name)
    floats, _ = float_form(source, ())
    calibration = calibrate(context, floats, TEXTS, LAYOUT.block_form, key_of())
    variant = variant_of(context, floats, calibration, in_4_bits=True)
    assert calibration.blocked[name].harm > 3 * calibration.blocked["/model/layers.1/attn/o_proj/MatMul"].harm / 2
    assert 4 < variant.mean_bits <= 16 / 3
    per_weight = {key: each.harm / each.packed.size for key, each in calibration.blocked.items()}
    assert variant.bits[max(per_weight, key=per_weight.get)] == 8
    assert variant.bits[min(per_weight, key=per_weight.get)] == 4


def test_8_bits_take_the_ranges_that_4_bits_found(context):
    floats, _ = float_form(author(context, DECODERS / "llama-gqa").windowed, ())
    with open_context() as cached:
        cached.reuse.turn_on()
        calibrate(cached, floats, TEXTS, LAYOUT.block_form, key_of())
        entries = set(cache_folder().iterdir())
        assert calibrate(cached, floats, TEXTS, None, key_of()) == calibrate(context, floats, TEXTS, None, key_of())
        assert cached.reuse.restored and set(cache_folder().iterdir()) == entries


def test_a_calibration_is_kept_apart_from_one_with_other_rotary_tables(context, tmp_path):
    folder, keys = generated(tmp_path / "long", layers=1, long_rope=1024), set()
    edit_config(folder, lambda config: config["model"].update(context_length=2048))
    for length in (600, 1024, 2048):
        source = open_author(context, str(folder), PackageOptions(context_length=length), LAYOUT)
        keys.add(author_key(context, source).digest)
    assert len(keys) == 2


def test_a_model_that_does_not_fit_the_budget_writes_the_same_text(context):
    source = author(context, DECODERS / "llama-gqa")
    source = replace(source, windowed=replace(source.windowed, context_length=24))
    prompts = [Prompt("Hi"), Prompt("A prompt that is far longer than the context", False)]
    whole, streamed = (write_texts(context, source, prompts, budget, "quantize") for budget in (4096, 1))
    assert whole == streamed
    assert all(text.start < len(text.tokens) <= 24 for text in whole)


@pytest.mark.parametrize("count", [0, 2, 9, 200])
def test_no_prompt_both_calibrates_and_judges_and_the_users_come_first(count):
    users = [f"Prompt {number}" for number in range(count)] + [each.text for each in built_in("held_out")[-1:]]
    calibrating, judging = share_out(users)
    assert not set(calibrating) & set(judging)
    assert (len(calibrating), len(judging)) == (25, 10)
    assert sum(each.text.startswith("Prompt") for each in (*calibrating, *judging)) == min(count, 31)
