"""A slip in a path or an argument costs no file, and gets a message."""

import os
import pickle
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import workbench
from tests.models import contents, dense
from tests.support import workbench as command
from tests.support import write_model
from workbench.graph.model import saving

CPU = {"target": "cpu", "verify": "none"}


@pytest.fixture
def source(tmp_path):
    return dense(tmp_path / "source" / "m.onnx", data_file="m.data")


@pytest.mark.parametrize("name", ["m.onnx", "m.data", "config.json", "genai_config.json"])
def test_a_recipe_is_not_saved_over_an_input(source, out, name):
    before = contents(source.parent)
    with pytest.raises(workbench.UsageError, match=r"\.recipe\.json"):
        workbench.save_recipe(source.with_name(name), source, out)
    assert contents(source.parent) == before


def test_a_recipe_with_a_typo_is_not_replaced_by_one_that_names_itself(tmp_path):
    (recipe := tmp_path / "r.json").write_text(text := '{"format": 1, "source": "m.onnx",}')
    result = command("compile", recipe, "--target", "cpu", "--save-recipe", recipe)
    assert (result.returncode, "not a usable recipe" in result.stderr, recipe.read_text()) == (1, True, text)


@pytest.mark.parametrize("name", ["new/", ".", "/", "m.onnxtxt", "config.json"])
def test_an_edited_model_needs_a_models_name(source, monkeypatch, name):
    monkeypatch.chdir(source.parent)
    with pytest.raises(workbench.UsageError, match=r"\.onnx"):
        workbench.edit_model(source, name)
    assert sorted(os.listdir()) == ["m.data", "m.onnx"]


def test_a_compiled_model_is_not_saved_away_from_its_binary(source, out):
    report = workbench.compile_model(source, out, target="snapdragon-x-elite", verify="none")
    with pytest.raises(workbench.WorkbenchError, match="already compiled"):
        workbench.edit_model(report.output, out / "edited.onnx")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_disk_that_fills_at_the_last_byte_keeps_the_earlier_models_weights(source, out, monkeypatch):
    monkeypatch.setattr(saving, "_SINGLE_FILE_BYTES", 0)
    workbench.edit_model(dense(source.with_name("earlier.onnx")), out / "m.onnx")
    before, real_open, first = contents(out), Path.open, iter(["/dev/full"])
    monkeypatch.setattr(Path, "open", lambda p, m: open(next(first, p), "wb") if m == "xb" else real_open(p, m))  # noqa: SIM115
    with pytest.raises(workbench.WorkbenchError, match="disk is full"):
        workbench.edit_model(source, out / "m.onnx")
    monkeypatch.undo()
    assert contents(out) == before


def test_an_empty_path_does_not_stand_for_the_working_folder(source, out, monkeypatch):
    monkeypatch.chdir(source.parent)
    for paths in (("", out), (source, "")):
        with pytest.raises(workbench.UsageError):
            workbench.compile_model(*paths, **CPU)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such a name")
def test_a_name_that_is_not_utf8_is_explained(tmp_path, out):
    with pytest.raises(workbench.JobFailed, match="not UTF-8 text") as caught:
        workbench.compile_model(dense(tmp_path / os.fsdecode(b"caf\xe9.onnx")), out, **CPU)
    assert "Rename" in caught.value.advice


def test_weights_are_not_placed_where_the_report_goes(source, out):
    with pytest.raises(workbench.JobFailed, match="both the report and"):
        workbench.compile_model(source, out, place_initializer=lambda _: "report.html", **CPU)


def test_data_files_that_differ_only_in_case_are_one_file(source, out):
    names = iter([Path("w.bin"), "W.bin", "W.BIN"])
    options = {"target": "cpu", "verify": "full", "handoff": False}
    report = workbench.compile_model(source, out, place_initializer=lambda _: next(names), **options)
    assert [file.name for file in report.files] == ["m_ctx.onnx", "w.bin"]


def test_a_model_proto_and_numpy_sizes_are_taken(source, out):
    assert workbench.compile_model(onnx.load(source), out, dims={"batch": np.int64(2)}, **CPU).dims == {"batch": 2}


def test_an_argument_that_would_do_nothing_is_refused(source, out):
    with pytest.raises(workbench.UsageError, match="dimensions are: batch"):
        workbench.inspect_model(source, dims={"batch_size": 2})
    with pytest.raises(workbench.UsageError, match="no option edits"):
        workbench.compile_model(source, out, edits={"dims": {"batch": 2}}, **CPU)


def test_a_failure_can_leave_a_process_pool(tmp_path, out):
    with pytest.raises(workbench.JobFailed) as caught:
        workbench.compile_model(tmp_path / "absent.onnx", out, **CPU)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.report) == (str(caught.value), caught.value.report)


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"format": "1", "source": "m.onnx"}', "whole number 1"), ('{"format": 1,\n"source": m.onnx}', "line 2")],
)
def test_a_typo_in_a_recipe_is_pointed_at(tmp_path, out, text, cause):
    (recipe := tmp_path / "r.json").write_text(text)
    with pytest.raises(workbench.JobFailed, match=cause):
        workbench.compile_model(recipe, out, **CPU)


def test_a_typo_in_a_config_is_named_when_it_costs_a_proposal(tmp_path, out):
    source = write_model(tmp_path / "m.onnx", "g (float[1, height] x) => (float[1, height] y) { y = Relu(x) }")
    (tmp_path / "preprocessor_config.json").write_text('{"size": 24,}')
    with pytest.raises(workbench.WorkbenchError, match=r"preprocessor_config\.json is not valid JSON"):
        workbench.edit_model(source, out / "m.onnx", fit_for="snapdragon-x-elite")


def test_no_node_is_blamed_for_a_provider_that_did_not_start(source, out):
    with pytest.raises(workbench.JobFailed, match="Nothing was placed") as caught:
        workbench.compile_model(source, out, target="snapdragon-x-elite", options={"backend_path": str(out / "absent")})
    assert {fallback.reason for fallback in caught.value.report.placement.fallbacks} == {"The provider did not start."}
