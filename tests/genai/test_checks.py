import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.genai.support import LLAMA, MULTIMODAL, PIPELINE, SHRINK, changed, folder_with, generate
from tests.support import write_model
from workbench.base.errors import UsageError
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.document import GenAIConfig

pytestmark = pytest.mark.usefixtures("one_worker")


def shrinking(devices, **more):
    return changed(decoder__run_options={SHRINK: devices}, **more)


def problems(config):
    return [finding for finding in config.check() if finding.severity != "note"]


FIXABLE = {
    "bare key": (changed(decoder__run_options__enable_memory_arena_shrinkage="1"), "warning", "does nothing"),
    "bare key in session": (changed(session__enable_memory_arena_shrinkage="cpu:0"), "warning", "does nothing"),
    "absent gpu": (shrinking("cpu:0;gpu:0"), "error", "no memory arena on gpu:0"),
    "flag as device": (shrinking("1"), "error", '"1" is no device'),
    "arena off": (shrinking("cpu:0", session__enable_cpu_mem_arena=False), "error", "enable_cpu_mem_arena is off"),
    "quoted number": (changed(session__intra_op_num_threads="2"), "error", "Wrong type"),
    "bare number": (changed(session__vendor_key=2), "error", "must be a string"),
    "profiling flag": (changed(session__enable_profiling=False), "error", "must be a string"),
    "misspelt": (changed(session__intra_op_threads="2"), "warning", "Did you mean intra_op_num_threads"),
    "old flag": (changed(session__disable_quant_qdq=True), "error", "session.disable_quant_qdq"),
    "run in session": (changed(**{f"session__{SHRINK}": "cpu:0"}), "warning", "is a run option"),
    "session in run": (changed(decoder__run_options__inter_op_num_threads="1"), "warning", "is a session option"),
    "nested entries": (changed(session__config_entries={"a": "1"}), "error", "takes the same entries directly"),
    "options on cpu": (changed(session__provider_options=[{"cpu": {"a": "1"}}]), "error", "takes no options"),
    "misspelt provider": (changed(session__provider_options=[{"cpuu": {}}]), "error", "Did you mean cpu"),
    "providers as object": (changed(session__provider_options={"cpu": {}}), "error", "list of objects"),
    "providers as names": (changed(session__provider_options=["cpu"]), "error", "list of objects"),
    "compiling": (changed(**{"session__ep.context_enable": "1"}), "warning", "next load fails"),
    "other case": (changed(decoder__filename="sub/Model.ONNX"), "error", "is missing"),
    "absolute": (changed(decoder__filename="C:/models/model.onnx"), "error", "absolute"),
    "parent": (changed(decoder__filename="../model.onnx"), "error", "contains .."),
    "backslash": (changed(decoder__filename=".\\model.onnx"), "warning", "Windows only"),
    "input name": (changed(decoder__inputs__attention_mask="mask"), "error", "has no input mask"),
    "cache name": (changed(decoder__outputs__present_key_names="present_%d.key"), "error", "mean present.%d.key"),
    "range": (changed(search__top_p=5), "error", "at most 1"),
    "too long": (changed(search__max_length=1000), "error", "above context_length (128)"),
    "beams": (changed(search__num_return_sequences=2), "error", "above num_beams"),
    "list for number": (changed(model__pad_token_id=[0, 2]), "error", "Wrong type: pad_token_id must be a number"),
    "quoted in model": (changed(model__vocab_size="256"), "error", "must be a number"),
    "null options": (changed(decoder__run_options=None), "error", "must be an object"),
    "misspelt key": (LLAMA.replace("head_size", "head_sise"), "error", "Did you mean head_size"),
    "misspelt search": (LLAMA.replace("temperature", "temprature"), "error", "Did you mean temperature"),
    "duplicate": (LLAMA.replace('"top_k": 50', '"top_k": 5, "top_k": 50'), "warning", "keeps the last"),
    "merged": (LLAMA.replace('"filename"', '"session_options": {"a": "1"}, "filename"'), "warning", "merges"),
    "bom": ("\ufeff" + LLAMA, "error", "byte order mark"),
    "escape": (LLAMA.replace("onnxruntime-genai", "\\u00e9"), "error", "\\u escape"),
    "lost backslash": (LLAMA.replace("onnxruntime-genai", "a\\users"), "error", "single backslash"),
}


@pytest.mark.parametrize(("text", "severity", "words"), FIXABLE.values(), ids=FIXABLE)
def test_a_fault_is_found_once_and_the_fixed_model_generates(tmp_path, text, severity, words):
    config = GenAIConfig(folder_with(tmp_path, text, model=True))
    [finding] = problems(config)
    assert finding.severity == severity and words in finding.message
    config.fix(finding)
    assert problems(config) == []
    config.save()
    assert len(generate(tmp_path)) > 3


@pytest.mark.parametrize(
    ("text", "severity", "path", "words"),
    [
        (changed(model__type="lama"), "error", "model.type", "no model type"),
        (changed(decoder__novelty={"a": 1}), "error", "model.decoder.novelty", "older, newer or vendor's"),
        (changed(search__max_new_tokens=5), "error", "search.max_new_tokens", "refuses the key"),
        (changed(model__bos_token_id=1.5), "error", "model.bos_token_id", "not an integer"),
        (LLAMA.replace('"context_length": 128,', ""), "error", "model.context_length", "is missing"),
        (changed(session__custom_ops_library="x.so"), "warning", "model.decoder.session_options.custom_ops", "native"),
        (changed(session__provider_options=[{"bogus": {}}]), "error", "model.decoder.session_options", "no provider"),
        (changed(decoder__inputs__position_ids="ids"), "warning", "model.decoder.inputs.position_ids", "no input"),
        (changed(decoder__filename="tokenizer.json"), "error", "model.decoder.filename", "tokenizer.json"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_fault_without_a_safe_fix_is_explained_and_left(tmp_path, text, severity, path, words):
    config = GenAIConfig(folder_with(tmp_path, text, model=True))
    [finding] = problems(config)
    assert (finding.severity, finding.fixable) == (severity, False)
    assert finding.path.startswith(path) and words in finding.message
    assert config.fix() == [] and config.text == text


@pytest.mark.parametrize("devices", ["", "cpu", "cpu:0;", "cpu:1", "CPU:0", "gpu:0", "cpu:0,gpu:0", " cpu:0", "true"])
def test_a_device_list_is_an_error_exactly_when_the_first_run_fails(tmp_path, devices):
    is_flagged = bool(problems(GenAIConfig(folder_with(tmp_path, shrinking(devices), model=True))))
    if is_flagged:
        with pytest.raises(RuntimeError, match="shrink list"):
            generate(tmp_path)
    else:
        assert generate(tmp_path)


@pytest.mark.parametrize("indent", [None, 2])
def test_every_objection_of_the_runtime_comes_at_once(tmp_path, indent):
    text = changed(session__log_id="日本語é", decoder__a=[1], decoder__b=2, model__c={"d": 1}, model__vocab_size=None)
    text = json.dumps(json.loads(text), indent=indent, separators=(",", ":"), ensure_ascii=False)
    findings = problems(GenAIConfig(folder_with(tmp_path, text, model=True)))
    assert [each.path for each in findings] == ["model.decoder.a", "model.decoder.b", "model.vocab_size", "model.c"]
    assert all(f'"{each.path.split(".")[-1]}"' in text.split("\n")[each.line - 1] for each in findings)


def test_the_multimodal_example_is_repaired(tmp_path, refusal):
    config = GenAIConfig(folder_with(tmp_path, MULTIMODAL))
    found = {finding.path.split(".")[-1] for finding in config.check() if finding.fixable}
    assert found == {"use_device_allocator_for_initializers", "enable_memory_arena_shrinkage"}
    assert refusal(config.text)
    config.fix()
    sections = config.show()["sections"]
    assert refusal(config.text) is None
    assert sections["decoder"]["session"]["session.use_device_allocator_for_initializers"] == "1"
    assert [sections[name]["run"] for name in ("decoder", "vision")] == [{SHRINK: "cpu:0;gpu:0"}, {SHRINK: "cpu:0"}]
    assert config.undo() and config.text == MULTIMODAL


def test_a_missing_file_is_only_a_warning_where_there_is_no_model_at_all(tmp_path):
    assert [each.severity for each in GenAIConfig(folder_with(tmp_path)).check()] == ["warning"]


def test_a_single_backslash_in_a_path_is_repaired(tmp_path):
    folder_with(tmp_path / "sub", model=True)
    config = GenAIConfig(folder_with(tmp_path, LLAMA.replace("model.onnx", "sub\\model.onnx")))
    assert any("read as an escape" in finding.message for finding in config.check())
    config.fix()
    assert config.text == LLAMA.replace("model.onnx", "sub/model.onnx")


def test_a_decoder_without_its_cache_is_an_error(tmp_path):
    graph = "g (int64[1,n] input_ids, int64[1,n] attention_mask) => (int64[1,n] logits) {logits = Identity(input_ids)}"
    write_model(tmp_path / "model.onnx", graph)
    [finding] = GenAIConfig(folder_with(tmp_path)).check()
    assert finding.severity == "error" and "no KV cache" in finding.message


def test_a_compiled_stage_needs_its_provider_and_its_names(tmp_path):
    graph = """<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>
        g (float[1] past) => (float[1] y) {y = com.microsoft.EPContext <source = "QNNExecutionProvider"> (past)}"""
    for name in "abc":
        write_model(tmp_path / f"{name}.onnx", graph)
    config = GenAIConfig(folder_with(tmp_path, PIPELINE.replace('"a.onnx"', '"a.onnx", "outputs": ["y", "z"]')))
    name, provider = (finding for finding in config.check() if finding.severity == "error")
    assert "a.onnx has no output z" in name.message and "b.onnx was compiled for QNN" in provider.message
    config.fix(provider)
    assert config.show()["sections"]["decoder/fresh"]["providers"] == [{"QNN": {}}]


def test_a_provider_that_is_not_installed_is_noted_with_what_to_install(tmp_path):
    text = changed(session__provider_options=[{"RyzenAI": {}}])
    [finding] = GenAIConfig(folder_with(tmp_path, text, model=True)).check()
    assert finding.severity == "note" and "can use cpu" in finding.message and "Ryzen AI Software" in finding.message


def test_a_fix_for_an_older_text_is_refused(tmp_path):
    config = GenAIConfig(folder_with(tmp_path, changed(search__top_p=5)))
    finding = config.check()[0]
    config.set("search", "-", "top_k", 1)
    with pytest.raises(UsageError, match="has changed"):
        config.fix(finding)


ODD_VALUES = ["null", "true", "-1", "2.5", '""', '"1"', '"a\\\\b"', "[]", "[1]", "{}", '{"a": {}}', '[{"a": 1}]']


@settings(max_examples=120)
@given(st.sampled_from([LLAMA, MULTIMODAL, PIPELINE]), st.data())
def test_whatever_the_runtime_refuses_is_an_error_and_no_fix_spoils_a_config(tmp_path, refusal, text, data):
    source = ConfigText(text)
    for _ in range(data.draw(st.integers(1, 2))):
        nodes = [node for node in source.root.walk() if len(node.place) > 1 or node.key == "search"] or [None]
        if node := data.draw(st.sampled_from(nodes)):
            repeat = f"{source.spelling(node)}, {source.text[node.lead : node.start]}" * data.draw(st.booleans())
            source = source.splice(node.start, node.end, repeat + data.draw(st.sampled_from(ODD_VALUES)))
    config = GenAIConfig(folder_with(tmp_path, source.text))
    was_refused = refusal(source.text)
    assert not was_refused or any(finding.severity == "error" for finding in config.check())
    config.fix()
    assert was_refused or refusal(config.text) is None
    assert not any(finding.fixable for finding in config.check())
