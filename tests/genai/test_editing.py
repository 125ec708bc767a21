import difflib
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.genai.support import LLAMA, MULTIMODAL, NAME, PIPELINE, SHRINK, changed, folder_with
from workbench.base.errors import UsageError, WorkbenchError
from workbench.genai.config.document import GenAIConfig
from workbench.genai.config.draft import Draft
from workbench.genai.config.storage import ChangedOnDisk

ACCEPTED = MULTIMODAL.replace('"use_device_allocator_for_initializers": true', '"mine": "1"')
LAYOUTS = {
    "spaces": ACCEPTED,
    "crlf": ACCEPTED.replace("\n", "\r\n"),
    "tabs": json.dumps(json.loads(ACCEPTED), indent="\t"),
    "one line": json.dumps(json.loads(ACCEPTED), separators=(",", ":")),
    "pipeline": PIPELINE,
    "repeated": LLAMA.replace(
        '"filename"', '"session_options": {"log_id": "b", "provider_options": [{"cuda": {"a": "1"}}]}, "filename"'
    ),
}


@pytest.fixture
def opened(tmp_path):
    return lambda text=LLAMA: GenAIConfig(folder_with(tmp_path, text))


def line_changes(before, after):
    return [line for line in difflib.ndiff(before.splitlines(True), after.splitlines(True)) if line[0] in "+-"]


@pytest.mark.parametrize(
    ("section", "group", "key", "given_as", "written"),
    [
        ("decoder", "session", "intra_op_num_threads", "4", "4"),
        ("decoder", "session", "enable_cpu_mem_arena", "False", "false"),
        ("decoder", "session", "session.disable_prepacking", True, '"1"'),
        ("decoder", "session", "graph_optimization_level", "ort_enable_basic", '"ORT_ENABLE_BASIC"'),
        ("decoder", "session", "log_id", 'naïve "日本"', '"naïve \\"日本\\""'),
        ("decoder", "session", "vendor_key", 7, '"7"'),
        ("decoder", "run", "gpu_graph_id", -1, '"-1"'),
        ("decoder", "provider:cuda", "device_id", 1, '"1"'),
        ("decoder", "provider:qnn", "device_filtering_options", '{"hardware_device_type": "npu"}', "{"),
        ("search", "-", "temperature", "0.7", "0.7"),
        ("search", "-", "do_sample", "1", "true"),
    ],
)
def test_values_get_the_type_that_the_runtime_wants(opened, refusal, section, group, key, given_as, written):
    config = opened()
    config.set(section, group, key, given_as)
    assert f'"{key}": {written}' in config.text
    assert refusal(config.text) is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("decoder", "session", "intra_op_num_threads", "many"), "a whole number"),
        (("decoder", "session", "intra_op_num_threads", 2**31), "must lie between"),
        (("decoder", "session", "provider_options", "[]"), "provider:NAME"),
        (("decoder", "session", "log_id", "\x01"), "control characters"),
        (("decoder", "provider:cpu", "a", "1"), "takes no options"),
        (("decoder", "provider:", "a", "1"), "no group"),
        (("decoder", "provider:qnn", "device_filtering_options", "npu"), "JSON object"),
        (("vision", "run", "a", "1"), "It has: decoder, search"),
        (("search", "-", "temprature", "1"), "Did you mean temperature"),
        (("search", "-", "top_p", "5"), "at most 1"),
        (("search", "-", "temperature", float("nan")), "a number"),
    ],
)
def test_an_edit_that_the_runtime_would_refuse_changes_nothing(opened, arguments, words):
    config = opened()
    with pytest.raises(UsageError, match=words):
        config.set(*arguments)
    assert config.text == LLAMA and not config.undo()


@pytest.mark.parametrize(("layout", "indent", "end"), [("crlf", " " * 16, "\r\n"), ("tabs", "\t" * 4, "\n")])
def test_a_new_option_is_one_line_in_the_style_of_its_neighbours(opened, layout, indent, end):
    config = opened(LAYOUTS[layout])
    config.set("decoder", "session", "intra_op_num_threads", 2)
    assert line_changes(LAYOUTS[layout], config.text) == [f'+ {indent}"intra_op_num_threads": 2,{end}']
    config.unset("decoder", "session", "intra_op_num_threads")
    assert config.text == LAYOUTS[layout]


def test_an_equal_number_keeps_its_spelling(opened):
    config = opened()
    config.set("search", "-", "temperature", "1")
    assert config.text == LLAMA


def test_the_first_edit_of_an_heir_copies_what_it_inherited(opened):
    config = opened(ACCEPTED)
    before = config.show()["sections"]
    assert before["embedding"]["inherits_from"] == "decoder" and before["embedding"]["run"] == {}
    assert config.set("embedding", "run", SHRINK, "cpu:0") == []
    [notice] = config.set("embedding", "session", "intra_op_num_threads", 2)
    after = config.show()["sections"]["embedding"]
    assert "copied" in notice and after["inherits_from"] is None
    assert after["providers"] == before["decoder"]["providers"]
    assert after["session"] == {**before["decoder"]["session"], "intra_op_num_threads": 2}
    config.inherit("embedding")
    assert config.show()["sections"]["embedding"]["session"] == before["decoder"]["session"]


def test_stages_inherit_in_three_ways(opened):
    config = opened(PIPELINE)
    stages = {name: (each["session"], each["providers"]) for name, each in config.show()["sections"].items()}
    assert stages["decoder/plain"] == ({"log_id": "d"}, [{"qnn": {"soc_model": "60"}}])
    assert stages["decoder/fresh"] == ({}, [])
    assert stages["decoder/layered"] == ({"log_id": "s"}, [{"qnn": {"soc_model": "60", "vtcm_mb": "8"}}])
    assert config.set("decoder/layered", "session", "a", "1") == []
    assert config.unset("decoder/layered", "session", "log_id") != []
    assert config.show()["sections"]["decoder/layered"]["session"] == {"a": "1"}


def test_a_new_kind_of_section_is_found(opened):
    config = opened(changed(model__smell={"filename": "nose.onnx"}))
    assert config.show()["sections"]["smell"]["inherits_from"] == "decoder"


def test_providers_keep_their_options_when_reordered(opened):
    config = opened(ACCEPTED)
    [cuda] = config.show()["sections"]["decoder"]["providers"]
    config.set_providers("decoder", ["QNN", "CUDAExecutionProvider"])
    assert config.show()["sections"]["decoder"]["providers"] == [{"QNN": {}}, cuda]
    config.set_providers("decoder", ["cuda"])
    assert config.text == ACCEPTED


def test_copying_replaces_only_the_chosen_groups(opened):
    config = opened(ACCEPTED)
    config.copy("decoder", ["vision", "embedding"], ["providers"])
    sections = config.show()["sections"]
    assert sections["vision"]["providers"] == sections["decoder"]["providers"]
    assert "mine" not in sections["vision"]["session"]
    assert sections["embedding"]["inherits_from"] == "decoder"


OPTIONS = [
    ("session", "intra_op_num_threads", 3),
    ("session", "enable_mem_pattern", False),
    ("session", "log_id", 'é\\"\n'),
    ("session", "mine", "2"),
    ("run", SHRINK, "cpu:0"),
    ("run", "enable_memory_arena_shrinkage", "x"),
    ("provider:cuda", "a", "2"),
    ("provider:QNN", "soc_model", "88"),
    ("provider:qnn", "vtcm_mb", "4"),
]
steps = st.tuples(
    st.sampled_from(["set", "set", "unset", "providers", "copy", "preset"]),
    st.integers(0, 3),
    st.sampled_from(OPTIONS),
    st.lists(st.sampled_from(["cuda", "qnn", "DML", "cpu"]), unique=True),
)


def in_effect(section, group):
    if group in ("session", "run"):
        return section[group]
    listed = {name.lower(): options for entry in section["providers"] for name, options in entry.items()}
    return listed.get(group.removeprefix("provider:").lower(), {})


@settings(max_examples=150)
@given(st.sampled_from(list(LAYOUTS)), st.lists(steps, min_size=1, max_size=6))
def test_random_edits_take_effect_stay_accepted_and_undo_exactly(opened, refusal, layout, script):
    config = opened(LAYOUTS[layout])
    history = [config.text]
    for action, index, (group, key, value), providers in script:
        before = config.show()["sections"]
        name, other = (list(before)[each % len(before)] for each in (index, index + 1))
        {
            "set": lambda: config.set(name, group, key, value),  # noqa: B023
            "unset": lambda: config.unset(name, group, key),  # noqa: B023
            "providers": lambda: config.set_providers(name, providers),  # noqa: B023
            "copy": lambda: config.copy(other, [name]),  # noqa: B023
            "preset": lambda: config.preset("low-memory"),
        }[action]()
        after = config.show()["sections"]
        if action in ("set", "unset"):
            others = {each: old for each, old in in_effect(before[name], group).items() if each != key}
            assert in_effect(after[name], group) == others | ({key: value} if action == "set" else {})
        elif action == "providers":
            assert [next(iter(each)).lower() for each in after[name]["providers"]] == [p.lower() for p in providers]
        elif action == "copy":
            assert all(after[name][each] == before[other][each] for each in ("session", "providers", "run"))
        if action != "preset" and name != "decoder":
            assert all(after[each] == before[each] for each in before if each != name)
        assert refusal(config.text) is None
        if config.text != history[-1]:
            history.append(config.text)
    if layout == "crlf":
        assert config.text.count("\n") == config.text.count("\r\n")
    for text in reversed(history[:-1]):
        assert config.undo() and config.text == text
    assert not config.undo() and config.diff() == ""
    while config.redo():
        pass
    assert config.text == history[-1]


def test_saving_keeps_a_backup_and_nothing_else(opened, tmp_path):
    config = opened()
    assert not config.save() and os.listdir(tmp_path) == [NAME]
    config.set("search", "-", "top_k", 5)
    assert '-        "top_k": 50,\n+        "top_k": 5,' in config.diff()
    assert config.save()
    assert {path.name: path.read_bytes().decode() for path in tmp_path.iterdir()} == {
        NAME: LLAMA.replace('"top_k": 50', '"top_k": 5'),
        f"{NAME}.bak": LLAMA,
    }


def test_a_file_that_changed_on_disk_is_not_overwritten_unasked(opened, tmp_path):
    config = opened()
    config.set("search", "-", "top_k", 5)
    folder_with(tmp_path, MULTIMODAL)
    with pytest.raises(ChangedOnDisk):
        config.save()
    assert (tmp_path / NAME).read_bytes().decode() == MULTIMODAL
    config.save(overwrite=True)
    assert (tmp_path / f"{NAME}.bak").read_bytes().decode() == MULTIMODAL


def test_a_failed_save_leaves_the_file(opened, tmp_path):
    config = opened()
    config.set("search", "-", "top_k", 5)
    (tmp_path / f"{NAME}.bak").mkdir()
    with pytest.raises(WorkbenchError, match="Cannot write"):
        config.save()
    assert (tmp_path / NAME).read_bytes().decode() == LLAMA and len(os.listdir(tmp_path)) == 2


def test_saving_repairs_a_bom_and_escapes(opened, tmp_path, refusal):
    config = opened("\ufeff" + LLAMA.replace("onnxruntime-genai", "\\u00e9\\ud83d\\ude00\\u0022\\\\u0041"))
    assert refusal(config.text) and config.save()
    saved = (tmp_path / NAME).read_bytes().decode()
    assert saved == LLAMA.replace("onnxruntime-genai", 'é😀\\"\\\\u0041') and refusal(saved) is None


def test_retyping_keeps_each_line_end(tmp_path):
    text = "\ufeff" + LLAMA.replace("\n", "\r\n", 10)
    draft = Draft(folder_with(tmp_path, text) / NAME)
    draft.retype([line.replace('"bos_token_id": 1', '"bos_token_id": 3') for line in draft.lines()])
    assert draft.text == text.replace('"bos_token_id": 1', '"bos_token_id": 3')
