"""A folder's report covers all its parts, also those that were not compiled."""

import json
from pathlib import Path

import pytest

from tests.plans.chat.folders import edit_config, with_vision
from tests.support import DECODERS, workbench, write_model
from workbench import compile_model, read_report
from workbench.records.report.figures import figures, measures, summary
from workbench.records.report.verdict import verdict

SNAPDRAGON = "snapdragon-x-elite"


@pytest.fixture
def source(tmp_path):
    folder = with_vision(tmp_path / "source")
    for name in ("speech", "embedding"):
        write_model(folder / f"{name}.onnx", "g (float[1, 4] x) => (float[1, 4] y) { a = Tanh(x) y = Exp(a) }")
    speech = {"filename": "speech.onnx", "session_options": {"provider_options": [{"dml": {}}]}}
    edit_config(folder, lambda config: config["model"].update(speech=speech, embedding={"filename": "embedding.onnx"}))
    return folder


def test_every_view_of_the_result_names_every_part(source, tmp_path):
    parts = "--part", f"vision={SNAPDRAGON}", "--part", "embedding=cpu"
    done = workbench("compile", source, "-o", tmp_path / "out", *parts, "--dim", "patches=4", "--verify", "none")
    assert done.returncode == 0, done.stderr
    [folder] = (tmp_path / "out").iterdir()
    report = read_report(folder)
    assert "1 of 4 parts on the NPU" in verdict(report)
    assert (figures(report)[0].value, measures(report).npu_share) == ("1 of 4 parts", None)
    assert "1 of 4 parts" in summary(report)
    stored = {part["name"]: part for part in json.loads((folder / "report.json").read_text())["parts"]}
    assert {name: (part["target"], part["runs_on"], part["npu_share"]) for name, part in stored.items()} == {
        "decoder": (None, "CPU", 0),
        "vision": (SNAPDRAGON, "NPU", 1),
        "speech": (None, "dml", 0),
        "embedding": ("cpu", "CPU", 0),
    }
    assert stored["speech"]["cpu_nodes"] == 2
    assert report.placement.cpu_nodes == sum(part["cpu_nodes"] for part in stored.values())
    pages = [(folder / name).read_text("utf-8") for name in ("report.html", "README.md")]
    for text in (verdict(report), figures(report)[0].detail, done.stdout, *pages):
        assert [name for name in stored if name not in text] == []


def test_a_part_that_an_earlier_job_compiled_counts_on_the_npu(source, tmp_path):
    options = {"verify": "none", "handoff": False}
    first = compile_model(source, tmp_path / "one", parts={"vision": SNAPDRAGON}, dims={"patches": 4}, **options)
    second = compile_model(Path(first.output), tmp_path / "two", parts={"embedding": SNAPDRAGON}, **options)
    assert figures(second)[0].value == "2 of 4 parts"


def test_a_folder_of_one_part_is_not_told_in_parts(tmp_path):
    report = compile_model(DECODERS / "llama-gqa", tmp_path, target="cpu", verify="none")
    assert (report.parts, "part" in verdict(report)) == ([], False)
