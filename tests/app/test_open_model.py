"""The window takes a model's dimensions, and what stops its job, from the job's own rules."""

import json

import pytest

import workbench as api
from tests.models import dense
from tests.support import DECODERS, write_model
from workbench.app.workspace.finding import find
from workbench.app.workspace.reading import read_model
from workbench.records.request.request import Request

UNPROPOSED = "g (float[2, phonemes, 3] x) => (float[2, phonemes, 3] y) { y = Relu(x) }"


def opened(path, **settings):
    [model] = find([str(path)], Request()).models
    model.request = model.request.replace(**settings)
    model.reading = read_model(model.request, None)
    return model


def test_a_pipelines_dimensions_are_all_but_its_batch(tmp_path):
    graph = "g (float[batch, frames] x, float[bins] scale) => (float[batch, frames] y) { y = Relu(x) }"
    for part in ("encoder_model", "decoder_model", "decoder_with_past_model"):
        write_model(tmp_path / f"{part}.onnx", graph)
    model = opened(tmp_path)
    assert model.is_pipeline
    assert [dimension.name for dimension in model.dimensions] == ["frames", "bins"]
    assert model.reading.part == "encoder_model.onnx"


def test_a_pipeline_without_an_encoder_has_no_dimensions():
    assert opened(DECODERS / "llama-gqa", pipeline=True).dimensions == ()


@pytest.mark.parametrize("settings", [{"output": ""}, {"quantize": "w8a8"}, {}])
def test_the_obstacle_is_the_jobs_own_refusal(tmp_path, settings):
    path = write_model(tmp_path / "m.onnx", UNPROPOSED)
    settings = {"output": str(tmp_path / "out"), "target": "snapdragon-x-elite", **settings}
    with pytest.raises(api.WorkbenchError) as refusal:
        api.compile_model(path, **settings)
    assert opened(path, **settings).obstacles()[0].error.message == refusal.value.message


def test_a_recipe_with_an_unknown_target_for_a_part_is_refused_when_it_is_opened(tmp_path):
    recipe = tmp_path / "a.recipe.json"
    recipe.write_text(json.dumps({"format": 1, "source": str(DECODERS / "llama-gqa"), "parts": {"decoder": "abacus"}}))
    found = find([str(recipe), str(dense(tmp_path / "m.onnx"))], Request())
    assert [error.message for error in found.errors] == ["There is no target 'abacus'."]
    assert [model.title for model in found.models] == ["m"]
