import numpy as np
import onnx
import pytest

from tests.genai.support import LLAMA, MULTIMODAL, PIPELINE, SHRINK, changed, folder_with
from workbench.base.errors import WorkbenchError
from workbench.genai.config.consent import NeedsConsent
from workbench.genai.config.document import GenAIConfig
from workbench.genai.config.measure import Measurement, Readings


def after_preset(folder, text):
    config = GenAIConfig(folder_with(folder, text))
    config.preset("low-memory")
    once = config.text
    config.preset("low-memory")
    assert config.text == once
    return config.show()["sections"]


def test_the_preset_names_each_parts_own_devices(tmp_path):
    sections = after_preset(tmp_path, changed(MULTIMODAL, session__provider_options=[{"CUDA": {"device_id": "1"}}]))
    assert {name: each["run"] for name, each in sections.items()} == {
        "decoder": {SHRINK: "cpu:0;gpu:1"},
        "vision": {SHRINK: "cpu:0"},
        "speech": {SHRINK: "cpu:0"},
        "embedding": {SHRINK: "cpu:0;gpu:1"},
    }
    assert sections["embedding"]["inherits_from"] == "decoder"
    assert sections["embedding"]["providers"] == [{"CUDA": {"arena_extend_strategy": "0", "device_id": "1"}}]


def test_the_preset_reaches_stages_and_skips_a_part_without_an_arena(tmp_path):
    text = PIPELINE.replace('"session_options": {}', '"session_options": {"enable_cpu_mem_arena": false}')
    assert [name for name, each in after_preset(tmp_path, text).items() if each["run"]] == [
        "decoder/plain",
        "decoder/layered",
    ]


def add_scratch_tensor(path, mebibytes):
    """Make each run fill a large tensor, which the arena then keeps unless it shrinks."""
    model = onnx.load(path, load_external_data=False)
    [last] = (node for node in model.graph.node if "logits" in node.output)
    last.output[0] = "plain_logits"
    size = onnx.numpy_helper.from_array(np.array([mebibytes * 2**18]), "size")
    model.graph.initializer.append(size)
    for operator, inputs, output in (
        ("ReduceMin", ["plain_logits"], "least"),
        ("Expand", ["least", "size"], "scratch"),
        ("ReduceMax", ["scratch"], "most"),
        ("Sub", ["plain_logits", "most"], "logits"),
    ):
        model.graph.node.append(onnx.helper.make_node(operator, inputs, [output]))
    path.write_bytes(model.SerializeToString())


def test_a_saving_is_measured_and_the_folder_is_left_alone(tmp_path):
    text = changed(session__enable_profiling="profile", decoder__run_options={SHRINK: "cpu:0"}, model__context_length=8)
    folder = folder_with(tmp_path / "modèle 1", "\ufeff" + text, model=True)
    add_scratch_tensor(folder / "model.onnx", 64)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = GenAIConfig(folder).measure()
    assert result.saved_bytes > 48 * 2**20 and "The preset saves" in result.summary
    assert (result.prompt_tokens, result.new_tokens, result.same_tokens) == (4, 4, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(("saved", "words"), [(1, "No saving"), (-50, "costs 50.0 MiB (25%)")])
def test_noise_or_a_cost_is_not_called_a_saving(saved, words):
    before, after = (Readings(*[size * 2**20] * 3) for size in (200, 200 - saved))
    assert words in Measurement(before, after, saved * 2**20, 8, 8, True).summary


@pytest.mark.parametrize(
    "options", [{"custom_ops_library": "absent.so"}, {"provider_options": [{"qnn": {"backend_path": "./absent.so"}}]}]
)
def test_native_code_needs_consent(tmp_path, options):
    with pytest.raises(NeedsConsent, match=r"absent\.so"):
        GenAIConfig(folder_with(tmp_path, changed(session=options), model=True)).measure()


def test_with_consent_the_runtime_looks_for_the_library(tmp_path):
    config = GenAIConfig(folder_with(tmp_path, changed(session__custom_ops_library="absent.so"), model=True))
    with pytest.raises(WorkbenchError, match=r"could not load the model: .*absent\.so"):
        config.measure(allow_native_code=True)


def test_a_config_with_an_error_is_not_run(tmp_path):
    with pytest.raises(WorkbenchError, match="cannot run: Wrong type"):
        GenAIConfig(folder_with(tmp_path, LLAMA.replace("256", '"256"'), model=True)).measure()
