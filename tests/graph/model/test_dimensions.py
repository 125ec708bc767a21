import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as api
from tests.support import DECODERS, write_model
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.dimensions import list_dimensions, parse_dimension, settle
from workbench.graph.model.formulas import evaluate, parts_of

IMAGE = TensorInfo("pixels", "float32", ("batch_size", "num_channels", "height", "width"))


def proposals(tensor, folder=None):
    return {dimension.name: dimension.proposal for dimension in list_dimensions([tensor], folder)}


def test_names_suggest_a_batch_and_a_length():
    ids = TensorInfo("ids", "int64", ("Batch", "sequence_length", "other"))
    assert proposals(ids) == {"Batch": 1, "sequence_length": 128, "other": None}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("config", [{"crop_size": {"height": 96, "width": 96}}, {"size": {"shortest_edge": 96}}])
def test_the_image_size_comes_from_the_preprocessor(tmp_path, config, encoding):
    (tmp_path / "Preprocessor_Config.json").write_text(json.dumps(config, indent=1), encoding, newline="\r\n")
    assert proposals(IMAGE, tmp_path) == {"batch_size": 1, "num_channels": 3, "height": 96, "width": 96}


def test_a_proposed_length_stays_within_the_models_positions(tmp_path):
    (tmp_path / "config.json").write_text('{"max_position_embeddings": 77}')
    assert proposals(TensorInfo("ids", "int64", (1, "sequence_length")), tmp_path) == {"sequence_length": 77}


def test_a_derived_dimension_follows_from_its_parts():
    dims = {"batch_size": 1, "sequence_length": 3, "past_sequence_length": 4}
    inputs = api.inspect_model(DECODERS / "llama-concat", dims=dims).inputs
    assert next(tensor.shape for tensor in inputs if tensor.name == "attention_mask") == (1, 7)


def test_a_derived_dimension_may_not_contradict_its_parts():
    dimensions = list_dimensions([TensorInfo("x", "float32", ("a", "b", "a + b"))], None)
    with pytest.raises(api.UsageError, match="its parts make it 3"):
        settle(dimensions, {"a": 1, "b": 2, "a + b": 4}, propose=False)


def test_an_unnamed_dimension_is_named_after_its_place_and_asked_for(tmp_path, out):
    path = write_model(tmp_path / "m.onnx", "g (float[1, ?] x) => (float[1, ?] y) { y = Relu(x) }")
    with pytest.raises(api.JobFailed, match=r"input x.*--dim x_dim1=N"):
        api.compile_model(path, out)
    assert api.inspect_model(path, dims={"x_dim1": 5}).inputs[0].shape == (1, 5)


def test_a_dimension_that_no_model_has_lists_the_real_ones(sample, out):
    with pytest.raises(api.UsageError, match=r"dimension batch\..*batch_size"):
        api.compile_model(sample, out, dims={"batch": 1})
    assert not out.exists()


@pytest.mark.parametrize("text", ["n", "n=", "=3", "n=-1", "n=1.5", "n=²", "n=99999999999"])
def test_a_malformed_dimension_is_a_usage_error(text):
    with pytest.raises(api.UsageError, match=r"NAME=N|has a limit"):
        parse_dimension(text)


def test_a_thousands_separator_is_explained():
    with pytest.raises(api.UsageError, match="comma within a number") as refused:
        parse_dimension("n=1,024")
    assert refused.value.advice == "Write 1024, not 1,024. A comma separates sizes."


@settings(max_examples=300)
@given(st.text("ab=+-*/() 019.é\0", max_size=16) | st.text(max_size=12))
def test_any_text_is_a_dimension_or_refused(text):
    with contextlib.suppress(api.UsageError):
        name, size = parse_dimension(text)
        assert parse_dimension(f"{name}={size}") == (name, size)
    if parts := parts_of(text):
        assert isinstance(evaluate(text, dict.fromkeys(parts, 1)), int)
