"""Recipes, settings and reports. The files in data/format-1 must open whole in every later release."""

import contextlib
import json
import shutil

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as api
from tests.support import DATA
from workbench.base.limits import MAX_TEXT_BYTES
from workbench.base.settings import Settings, home, load_settings, save_settings
from workbench.records.report.reading import read_report
from workbench.records.request.recipe import parse_recipe, read_recipe, write_recipe
from workbench.records.request.request import OPTIONS, Request
from workbench.worker.messages.task import encode_message, parse_message

FIRST = DATA / "format-1"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["dims", "steps", "spec", "x"]), inner),
    max_leaves=6,
)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def stored(path):
    return json.loads(path.read_bytes())


def test_files_of_the_first_format_open_whole(tmp_path):
    assert holds(json.loads(read_report(FIRST / "report.json").to_json()), stored(FIRST / "report.json"))
    shutil.copy(FIRST / "settings.json", home())
    assert holds(json.loads(msgspec.json.encode(load_settings()[0])), stored(FIRST / "settings.json"))
    recipe = shutil.copy(FIRST / "job.recipe.json", tmp_path / "job.recipe.json")
    write_recipe(read_recipe(recipe), recipe)
    assert holds(stored(recipe), stored(FIRST / "job.recipe.json"))


def test_a_recipe_runs_after_its_project_is_moved_and_saved_by_notepad(tmp_path, sample):
    project = sample.parent
    api.save_recipe(project / "jobs" / "a.recipe.json", sample, project / "out", target="cpu", post=["argmax"])
    recipe = shutil.move(project, tmp_path / "déplacé") / "jobs" / "a.recipe.json"
    assert stored(recipe)["source"] == "../sample.onnx"
    recipe.write_text(recipe.read_text().replace("../", "..\\\\"), "utf-8-sig", newline="\r\n")
    report = api.compile_model(recipe, verify="none")
    assert report.output == str(tmp_path / "déplacé" / "out" / "sample-cpu" / "sample_ctx.onnx")
    assert api.inspect_model(report.output).outputs[0].dtype == "int64"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": 2, "source": "m.onnx"}', "Update NPU Workbench"),
        ('{"hidden_size": 64}', "lacks"),
        ('{"format": 1, "source": "m.onnx", "placement": {}}', "a job's report"),
        ('{"format": 1, "source": "m.onnx", "python": "x"}', "python"),
        ('{"format": 1, "source": "m.onnx", "options": {"backend_path": "x.dll"}}', "backend_path"),
        ('{"format": 1, "source": "m.onnx", "optimise": "all"}', "optimise"),
        ('{"format": 1, "source": "m.onnx", "target": "abacus"}', "no target"),
        ('{"a":' * 100_000, "not a usable recipe"),
        (" " * (MAX_TEXT_BYTES + 1), "larger than the limit"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_recipe_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "r.json").write_text(content)
    with pytest.raises(api.WorkbenchError, match=cause):
        read_recipe(tmp_path / "r.json")


@settings(max_examples=200)
@given(
    st.dictionaries(st.sampled_from([*Request.__struct_fields__, *OPTIONS]), JSON, max_size=2), st.binary(max_size=1)
)
def test_any_recipe_is_read_or_refused(fields, junk):
    with contextlib.suppress(api.WorkbenchError):
        data = json.dumps({"format": 1, "source": "m.onnx", **fields}).encode() + junk
        assert parse_recipe(data, FIRST / "r.json").replace().folder_name


@settings(max_examples=200)
@given(st.binary(max_size=30), JSON)
def test_any_line_from_a_worker_is_a_message_or_log_text(junk, body):
    line = encode_message("event", body)
    assert json.dumps(parse_message(line)) == json.dumps(["event", body])
    assert parse_message(json.dumps(["event", body]).encode()) is None
    assert parse_message(b"\xff" + junk + line) is None


@pytest.mark.parametrize("content", [b"", b"\0" * 100, b'{"recent": 3}', b'{"format": 2}', b"\xff\xfe{", b"[" * 9999])
def test_corrupt_settings_are_set_aside_not_lost(content):
    (home() / "settings.json").write_bytes(content)
    loaded, notice = load_settings()
    save_settings(loaded)
    assert loaded == Settings()
    assert "defaults apply" in notice
    assert content in [path.read_bytes() for path in home().iterdir()]
