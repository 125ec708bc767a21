"""What cannot be packaged is refused before anything is compiled."""

import shutil
from types import SimpleNamespace

import onnx
import psutil
import pytest

from tests.plans.chat.folders import copy_of, edit_config, with_vision
from tests.support import DECODERS
from workbench.api import JobFailed, compile_model


def refusal(source, output, **options):
    with pytest.raises(JobFailed) as failure:
        compile_model(source, output, **{"target": "snapdragon-x-elite", **options})
    assert not list(output.glob("*"))
    return str(failure.value)


def test_a_decoder_without_group_query_attention_gets_the_builder_command(tmp_path):
    said = refusal(DECODERS / "llama-mha", tmp_path)
    assert "no GroupQueryAttention" in said
    assert "python -m onnxruntime_genai.models.builder" in said


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": 1}, "at least 2"),
        ({"window": 128}, "no room for a reply"),
        ({"context_length": 129}, "more than the model's own, 128"),
        ({"target": "amd-npu"}, "is for any-npu, snapdragon-x-elite"),
        ({"post": ["softmax"]}, "--exclude-kv-cache"),
        ({"parts": {"speech": "cpu"}}, "Its parts are: decoder"),
    ],
)
def test_settings_that_cannot_work(tmp_path, options, words):
    assert words in refusal(DECODERS / "llama-gqa", tmp_path, **options)


def last_logits_only(graph):
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1


def recurrent_state(graph):
    graph.input.append(onnx.helper.make_tensor_value_info("past.0.conv", onnx.TensorProto.FLOAT, [1, 64, 3]))


def norm_inside_attention(graph):
    node = next(node for node in graph.node if node.op_type == "GroupQueryAttention")
    node.input.extend([""] * (14 - len(node.input)) + ["cos_cache"])


@pytest.mark.parametrize(
    ("change", "words"),
    [(last_logits_only, "last position only"), (recurrent_state, "past.0.conv"), (norm_inside_attention, "GPU")],
)
def test_a_decoder_that_would_load_and_then_go_wrong(tmp_path, change, words):
    path = copy_of("llama-gqa", tmp_path / "source") / "model.onnx"
    change((model := onnx.load(path, load_external_data=False)).graph)
    path.write_bytes(model.SerializeToString())
    assert words in refusal(path.parent, tmp_path / "out")


def test_a_decoder_that_another_part_feeds_names_the_other_parts(tmp_path):
    source = with_vision(tmp_path / "source")
    edit_config(source, lambda config: config["model"]["decoder"]["inputs"].update(input_ids="other"))
    assert "--part SECTION=TARGET: vision" in refusal(source, tmp_path / "out")


@pytest.mark.parametrize("value", [None, "64", 0])
def test_a_size_that_is_no_number_is_named(tmp_path, value):
    source = copy_of("llama-gqa", tmp_path / "source", lambda config: config["model"].update(vocab_size=value))
    assert "model.vocab_size" in refusal(source, tmp_path / "out")


def test_a_part_outside_the_folder_is_not_copied(tmp_path):
    source = with_vision(tmp_path / "source")
    shutil.move(source / "eyes", tmp_path)
    edit_config(source, lambda config: config["model"]["vision"].update(filename="../eyes/vision.onnx"))
    assert "only paths inside the folder" in refusal(source, tmp_path / "out")
    assert "outside the folder" in refusal(source, tmp_path / "out", verify="none")


def test_too_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100 * 2**20))
    assert "of memory, and 100 MiB is free" in refusal(DECODERS / "llama-gqa", tmp_path)


def test_too_little_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2048))
    assert "of disk space, and 2.0 KiB is free" in refusal(DECODERS / "llama-gqa", tmp_path)
