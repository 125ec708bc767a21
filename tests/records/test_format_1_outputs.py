"""Outputs and history as release 1.0.0 wrote them, in data/format-1. They were made in /models/out.

Only the files that the app reads again are kept there.
"""

import json
import shutil

import msgspec
import pytest

import workbench as api
from tests.records.test_stored_formats import FIRST, holds, stored
from tests.support import DATA, DECODERS
from workbench.app.workspace.finding import restore
from workbench.app.workspace.history import History
from workbench.base.settings import home
from workbench.jobs.outputs import open_output
from workbench.plans.chat.stored_trials import replay_trials
from workbench.records.report.page import render_page
from workbench.records.report.reading import read_report
from workbench.records.request.verification import VerifyOptions
from workbench.stages.context import open_context

OUTPUTS = sorted(path.name for path in (FIRST / "outputs").iterdir())


@pytest.fixture
def outputs(tmp_path):
    return shutil.copytree(FIRST / "outputs", tmp_path / "moved")


@pytest.mark.parametrize("name", OUTPUTS)
def test_every_field_of_a_report_is_read_and_shown(outputs, name):
    report = read_report(outputs / name)
    assert holds(json.loads(report.to_json()), stored(outputs / name / "report.json"))
    assert "<html" in render_page(report)


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_moved_output_is_found_in_its_new_place(outputs, name):
    report = open_output(outputs / name).report
    paths = [report.output, *(variant.output for variant in report.variants)]
    assert all(path.startswith(str(outputs / name)) for path in paths)
    assert "/models/out" not in report.usage
    assert api.read_report(outputs / name) == report


def test_a_quantized_report_keeps_its_search_evaluation_and_check(outputs):
    report = api.read_report(outputs / "scores-cpu")
    assert (report.quantization.scheme, report.evaluation.samples, report.device_check.status) == (
        "w8a16",
        60,
        "passed",
    )
    assert report.evaluation.worst


@pytest.mark.parametrize(("name", "models"), [("scores-cpu", 1), ("t5-cpu", 2)])
def test_stored_samples_still_check_their_models(outputs, name, models):
    check = api.check_output(outputs / name)
    assert (check.status, len(check.models)) == ("passed", models)
    assert api.read_report(outputs / name).device_check.created == check.created


def test_a_pipeline_answers_as_its_source_does(outputs):
    expected = api.ask(DATA / "encoder-decoders" / "t5", "a b c", max_tokens=3)
    assert api.ask(outputs / "t5-cpu", "a b c", max_tokens=3) == expected != ""


def test_a_chat_packages_stored_prompts_still_check_its_source(outputs, tmp_path):
    folder = shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat")
    shutil.copytree(outputs / "chat-snapdragon-x-elite" / "check", folder / "check")
    with open_context() as context:
        prompts, steps = replay_trials(context, folder, VerifyOptions())
    assert (prompts, {step.problem for step in steps}) == (2, {None})


def test_the_history_keeps_its_models_results_and_failures():
    shutil.copytree(FIRST / "home", home(), dirs_exist_ok=True)
    found = restore(History())
    [model] = found.models
    assert (model.request.get("quantize"), model.request.get("samples")) == ("w8a16", "/models/samples.npz")
    kept = sorted(map(stored, (FIRST / "home" / "history" / "results").iterdir()), key=lambda each: each["created"])
    assert len(found.results) == len(kept) == 3
    for then in kept:
        [now] = [each for each in found.results if each.folder == then["folder"]]
        del then["is_missing"]
        assert holds(json.loads(msgspec.json.encode(now)), then)
