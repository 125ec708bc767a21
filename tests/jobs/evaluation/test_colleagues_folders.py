"""What is stored in a folder from elsewhere never names code to load or a place to write."""

import json
import shlex
import shutil
from pathlib import Path

import msgspec
import pytest

import workbench as api
from tests.jobs.evaluation.models import photo_model
from tests.plans.chat.folders import copy_of
from tests.support import DECODERS, workbench
from workbench.app.workspace.model import open_model
from workbench.app.workspace.workspace import job_of
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import NeedsConsent, without_file_writers
from workbench.jobs.outputs import open_output
from workbench.records.report.attention import UNSHARED
from workbench.records.report.report import Fallback
from workbench.records.request.command import command_line
from workbench.records.request.recipe import read_recipe
from workbench.records.request.request import Request

LOAD_CODE = [
    ("options", "backend_path", "absent.so"),
    ("options", "qnn_ir_backend_path", "absent.so"),
    ("options", "external_ep_libray", "absent.so"),
    ("options", "config_file", "passes.json"),
    ("session_options", "ep.qnnexecutionprovider.op_packages", "Op:absent.so:Interface"),
]
WRITE = [
    ("options", "profiling_file_path", "profile.csv"),
    ("options", "dump_json_qnn_graph", "1"),
    ("options", "json_qnn_graph_dir", "graphs"),
    ("options", "backend_type", "saver"),
    ("options", "cacheDir", "cache"),
    ("options", "cache_key", "../cache"),
    ("options", "load_config", '{"NPU": {"CACHE_\\u0044IR": "cache"}}'),
    ("session_options", "ep.context_file_path", "other.onnx"),
    ("session_options", "session.collect_node_memory_stats_to_file", "memory.csv"),
]
HARMLESS = {
    "options": {
        "backend_type": "htp",
        "disable_file_mapped_weights": "1",
        "power_profile": "low",
        "nv_profile_min_shapes": "ids:1x1",
        "load_config": '{"NPU": {"PERFORMANCE_HINT": "LATENCY"}}',
    },
    "session_options": {"session.disable_prepacking": "1"},
}


def edit_report(folder, change):
    report = json.loads((folder / "report.json").read_text("utf-8"))
    change(report)
    (folder / "report.json").write_text(json.dumps(report), "utf-8")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    model, samples = photo_model(root, 2)
    return model, samples, Path(api.compile_model(model, root, target="snapdragon-x-elite").output).parent


@pytest.mark.parametrize(("table", "key", "value"), LOAD_CODE + WRITE)
def test_a_report_loses_such_an_option_and_a_recipe_is_refused(photos, tmp_path, table, key, value):
    model, _, folder = photos
    report, own = open_output(folder).report, Request(source=str(model), output=str(tmp_path))
    stored = HARMLESS | {table: HARMLESS[table] | {key: value}}
    expected = HARMLESS | {table: {k: v for k, v in HARMLESS[table].items() if k != key}}
    for fields in ({"request": stored}, {"request": None, "command": command_line(own.replace(**stored))}):
        again = job_of(msgspec.structs.replace(report, **fields), open_model(model, own))
        assert {name: again.get(name) for name in HARMLESS} == expected
    (recipe := tmp_path / "a.recipe.json").write_text(json.dumps({"format": 1, "source": "m.onnx", **stored}))
    with pytest.raises(api.WorkbenchError, match=key):
        read_recipe(recipe)


def test_a_remedy_that_a_report_holds_changes_only_how_the_model_is_compiled():
    options = {"fit": False, "python": "absent", "output": "there", "source": "other.onnx", "overwrite": True}
    fix = {"label": "Rewrite it", "advice": "", "options": options | {"options": {"backend_path": "absent.so"}}}
    remedy = msgspec.convert({"node": "n", "op": "Relu", "reason": "", "advice": "", "fix": fix}, Fallback).fix
    own = Request.of(source="m.onnx", output="here", python="mine")
    assert remedy.apply(own) == own.replace(fit=False)


@pytest.mark.emulator
def test_running_an_output_loads_and_writes_nothing_that_its_report_names(photos, tmp_path):
    _, samples, folder = photos
    folder, profile = shutil.copytree(folder, tmp_path / "copy"), tmp_path / "profile.csv"
    options = {"backend_path": "absent.so", "profiling_level": "basic", "profiling_file_path": str(profile)}
    edit_report(folder, lambda report: report["request"].update(options=options))
    trial = api.try_model(folder, file=next(samples.iterdir()))
    for found in (api.evaluate(folder, samples), api.check_output(folder), trial):
        assert not profile.exists()
        assert any("backend_path" in note and "profiling_file_path" in note for note in found.notes)
    assert trial.result


@pytest.mark.emulator
def test_the_unshared_copy_is_the_windows_remedy_and_names_no_library(tmp_path):
    source = DECODERS / "llama-gqa"
    folder = Path(api.compile_model(source, tmp_path, target="snapdragon-x-elite", window=16, verify="none").output)
    edit_report(folder, lambda report: report["request"].update(options={"backend_path": "absent.so", "vtcm_mb": "4"}))
    advice = workbench("ask", folder, "Hello").stderr
    assert "absent.so" not in advice
    own = Request(source=str(source), output=str(tmp_path), name="llama-gqa-unshared")
    in_window = UNSHARED.apply(job_of(open_output(folder).report, open_model(source, own)))
    assert shlex.split(advice[advice.index("workbench compile") :]) == shlex.split(command_line(in_window))


@pytest.mark.parametrize(("table", "key", "value"), LOAD_CODE + WRITE)
def test_a_config_needs_consent_for_code_and_writes_nowhere(tmp_path, table, key, value):
    entry = {key: value} if table == "session_options" else {"provider_options": [{"qnn": {key: value}}]}
    folder = copy_of("llama-gqa", tmp_path / "chat", lambda c: c["model"]["decoder"]["session_options"].update(entry))
    if (table, key, value) in LOAD_CODE:
        with pytest.raises(NeedsConsent):
            api.ask(folder, "Hello")
    else:
        kept = without_file_writers(ConfigText((folder / "genai_config.json").read_text("utf-8"))).text
        assert (key in kept, "model.onnx" in kept) == (False, True)
