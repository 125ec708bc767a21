import json
from dataclasses import replace

import pytest

import workbench as api
from tests.sentence_models import DENSE, FIRST_TOKEN, NORMALIZE, write_embedder
from tests.support import workbench
from workbench.app.hub import exporters, getting
from workbench.app.hub.export_tasks import require_supported, suitable_tasks
from workbench.app.hub.repository import RemoteFile, Repository

GENAI = ["genai-int4", "genai-fp32"]
REGISTRATIONS = """
TEXT = ["feature-extraction"]
GENERATION = [*TEXT, "text-generation-with-past"]
@register_tasks_manager_onnx("bert", *TEXT, "fill-mask")
class Bert: ...
@register_tasks_manager_onnx("qwen3", *[*GENERATION, "text-classification"])
class Qwen3: ...
@register_tasks_manager_onnx("blip", "image-to-text")
class Blip: ...
@register_tasks_manager_onnx("unet", *TEXT, library_name="diffusers")
class Unet: ...
"""


@pytest.fixture
def optimum(hub, monkeypatch):
    """An environment with the part of Optimum that says what it supports. Running it would take PyTorch."""
    path = exporters.OPTIMUM.folder / "Lib/site-packages/optimum/exporters/onnx/model_configs.py"
    path.parent.mkdir(parents=True)
    path.write_text(REGISTRATIONS)
    monkeypatch.setattr(exporters.Exporter, "is_installed", property(lambda self: self.name.startswith("Optimum")))
    monkeypatch.setattr(getting, "ensure_environment", lambda *_: "python")
    configs = []

    def export(repository, task, python, source, output, cancel):
        configs.append(json.loads((source / "config.json").read_text()))
        output.mkdir(exist_ok=True)
        (output / "model.onnx").write_bytes(b"exported")

    monkeypatch.setattr(getting, "export", export)
    return configs


def repository(architecture, model_type=None, tag=None, files=()):
    return Repository(
        "some/model", "0", {path: RemoteFile(path) for path in files}, tag, architecture, False, model_type
    )


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def embedder_to_export(folder, *modules):
    write_embedder(folder, *modules).unlink()
    config = json.dumps({"architectures": ["BertForMaskedLM"], "model_type": "bert"}).encode()
    return files_of(folder) | {"config.json": config, "model.safetensors": b"weights"}


def test_a_python_too_new_for_the_exporter_is_named_before_any_download(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(exporters, "OPTIMUM", replace(exporters.OPTIMUM, newest_python=(3, 10)))
    config = json.dumps({"architectures": ["ResNetForImageClassification"]}).encode()
    hub.repositories["some/model"] = {"config.json": config, "model.safetensors": b"weights"}
    with pytest.raises(api.WorkbenchError, match=r"Optimum needs Python 3\.10 or older"):
        api.get_model("some/model", tmp_path / "m")
    assert not hub.downloads


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (repository("Qwen3_5ForConditionalGeneration"), GENAI),
        (repository("Gemma3ForConditionalGeneration"), GENAI),
        (repository("Gemma4ForConditionalGeneration"), GENAI),
        (repository("Mistral3ForConditionalGeneration"), GENAI),
        (repository("Qwen3ForCausalLM", tag="text-generation"), GENAI),
        (repository("Qwen3ForCausalLM", tag="feature-extraction"), ["feature-extraction", *GENAI]),
        (repository("Qwen3ForCausalLM", files=["1_Pooling/config.json"]), ["feature-extraction", *GENAI]),
        (repository("GPTNeoXForCausalLM"), ["text-generation-with-past"]),
        (repository("T5ForConditionalGeneration"), ["text2text-generation-with-past"]),
        (repository("WhisperForConditionalGeneration"), ["automatic-speech-recognition-with-past"]),
    ],
)
def test_the_builder_gets_the_classes_that_it_lists(hub, model, expected):
    assert suitable_tasks(model) == expected


def test_an_installed_optimum_decides_among_the_likely_tasks(optimum):
    assert suitable_tasks(repository("BlipForConditionalGeneration", "blip", "image-to-text")) == ["image-to-text"]
    assert suitable_tasks(repository("Qwen3ForSequenceClassification", "qwen3")) == ["text-classification"]
    for model, task, words in [
        (repository("Unet", "unet"), "feature-extraction", "model type unet, which Optimum does not support"),
        (repository("BertForCTC", "bert"), "audio-classification", "--task: feature-extraction, fill-mask"),
        (repository("BertModel", "bert"), "genai-int4", "BertModel, which the GenAI model builder does not support"),
    ]:
        with pytest.raises(api.WorkbenchError, match=words):
            require_supported(model, task, is_asked_for=False)


def test_a_ready_embedder_comes_with_its_modules_and_no_pickle(hub, tmp_path):
    write_embedder(tmp_path / "hub", FIRST_TOKEN, DENSE, NORMALIZE, file="onnx/model.onnx")
    files = files_of(tmp_path / "hub") | {"processor_config.json": b"{}"}
    hub.repositories["some/model"] = files | {"2_Dense/pytorch_model.bin": b"pickle"}
    result = workbench("get", "some/model", "-o", tmp_path / "m")
    assert set(files_of(tmp_path / "m")) == {"hub-source.json", *(name.removeprefix("onnx/") for name in files)}
    assert "--post first-token --post" in result.stdout


def test_an_export_keeps_what_optimum_does_not_save(hub, optimum, tmp_path):
    files = embedder_to_export(tmp_path / "hub", FIRST_TOKEN, DENSE) | {"processor_config.json": b"{}"}
    hub.repositories["some/model"] = files
    api.get_model("some/model", tmp_path / "m")
    assert set(files_of(tmp_path / "m")) == {"hub-source.json", "model.onnx", *files} - {"model.safetensors"}


def test_a_module_that_is_not_reproduced_is_refused_before_the_weights(hub, optimum, tmp_path):
    hub.repositories["some/model"] = embedder_to_export(tmp_path / "hub", FIRST_TOKEN, ("LSTM", {}))
    with pytest.raises(api.WorkbenchError, match="the module LSTM"):
        api.get_model("some/model", tmp_path / "m")
    assert "model.safetensors" not in dict(hub.downloads)
    assert api.get_model("some/model", tmp_path / "m", task="feature-extraction").endswith("model.onnx")


def test_detr_gets_timm_and_fetches_no_backbone(hub, optimum, tmp_path):
    config = {"architectures": ["DetrForObjectDetection"], "model_type": "detr", "backbone": "resnet50"}
    hub.repositories["some/model"] = {"config.json": json.dumps(config).encode(), "model.safetensors": b"weights"}
    api.get_model("some/model", tmp_path / "m")
    assert optimum == [config | {"use_pretrained_backbone": False}]
    assert "timm" in json.loads((tmp_path / "m/hub-source.json").read_text())["exported_with"]
