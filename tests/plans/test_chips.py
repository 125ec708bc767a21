"""A chat package and a pipeline for a target of several chips: a whole output for each, in a folder of its own."""

import ast
import json
import re
import shutil
from pathlib import Path

import pytest

import workbench as api
from tests.stages.handoff.toolchains import run_python
from tests.support import DATA, DECODERS
from workbench.jobs.outputs import open_output

OLDER, NEWER = CHIPS = "snapdragon-x-elite", "snapdragon-x2-elite"
PROMPT = "a b c"
JOBS = {
    "chat": (DECODERS / "llama-gqa", {"window": 4, "share_weights": False}),
    "pipeline": (
        DATA / "encoder-decoders" / "t5",
        {"pipeline": True, "context_length": 4, "dims": {"encoder_sequence_length": 16}},
    ),
}
OPENED = {"chat": [""], "pipeline": ["encoder_ctx.onnx", "decoder_ctx.onnx"]}
"""What the usage lines open in a chip's folder."""


def compile_for_both(kind, output, **options):
    source, own = JOBS[kind]
    return api.compile_model(source, output, target="snapdragon-x", verify="none", **own, **options)


def paths_in(usage):
    return [Path(ast.literal_eval(text)) for text in re.findall(r"'[^']*snapdragon-x[^']*'", usage)]


@pytest.fixture(scope="module", params=JOBS)
def built(request, tmp_path_factory):
    """The kind, the job's report, and the folder to which the output was then moved."""
    root = tmp_path_factory.mktemp(request.param)
    report = compile_for_both(request.param, root / "out")
    return request.param, report, Path(shutil.move(report.folder, root / "moved é"))


def test_each_chip_has_a_whole_output_that_was_built_for_it(built):
    kind, report, folder = built
    assert {each.name for each in folder.iterdir() if each.is_dir()} == {*CHIPS, "usage"}
    older, newer = ({each.relative_to(folder / chip) for each in (folder / chip).rglob("*")} for chip in CHIPS)
    assert older == newer
    config = "genai_config.json" if kind == "chat" else "pipeline.json"
    assert set(map(Path, (config, "tokenizer.json", "README.md", "usage/run.py"))) <= older
    built_for = []
    for chip in CHIPS:
        records = (api.inspect_model(model).compiled for model in (folder / chip).glob("*.onnx"))
        [only] = {each.chip for each in records if each}
        built_for.append(only)
    assert built_for[0] != built_for[1]
    assert any("folder of its own" in note for note in report.notes)


def test_each_chips_config_names_that_chip(built):
    kind, _, folder = built
    if kind == "pipeline":
        assert [json.loads((folder / chip / "pipeline.json").read_text())["target"] for chip in CHIPS] == list(CHIPS)
        return
    for chip, soc_model in zip(CHIPS, ("60", "88"), strict=True):
        [stages] = json.loads((folder / chip / "genai_config.json").read_text())["model"]["decoder"]["pipeline"]
        assert stages["token"]["session_options"]["provider_options"][0]["qnn"]["soc_model"] == soc_model


def test_the_report_lists_both_folders_and_leads_to_the_older_chips(built):
    _, report, folder = built
    assert Path(report.output) == Path(report.folder, OLDER)
    in_chips = {each for chip in CHIPS for each in (folder / chip).rglob("*") if each.is_file()}
    assert in_chips <= {folder / each.name for each in report.files}


def test_the_usage_lines_try_the_newer_chip_first_and_follow_a_move(built):
    kind, report, folder = built
    opened = [Path(chip, name) for chip in (NEWER, OLDER) for name in OPENED[kind]]
    assert paths_in(report.usage) == [Path(report.folder, each) for each in opened]
    moved = open_output(folder).report
    assert paths_in(moved.usage) == [folder / each for each in opened]
    assert Path(moved.output) == folder / OLDER


def test_the_report_is_found_from_a_chips_folder(built):
    _, _, folder = built
    assert open_output(folder / NEWER) == open_output(folder)
    assert api.read_report(folder / OLDER) == open_output(folder).report


def test_the_readme_names_the_newer_chip_first(built):
    readme = (built[2] / "README.md").read_text("utf-8")
    assert f"`{NEWER}` and `{OLDER}` each hold a whole package" in readme
    assert "`python usage/run.py`" in readme


@pytest.mark.emulator
def test_the_moved_output_answers_like_the_original(built):
    kind, _, folder = built
    expected = api.ask(JOBS[kind][0], PROMPT, max_tokens=2)
    assert expected
    assert api.ask(folder, PROMPT, max_tokens=2) == expected
    arguments = ("--max-tokens=2", PROMPT) if kind == "chat" else (PROMPT, 2)
    assert f"{expected}\n" in run_python(folder, *arguments).stdout


def test_without_the_handoff_there_is_no_readme_and_no_program(tmp_path):
    folder = Path(compile_for_both("pipeline", tmp_path, handoff=False).folder)
    assert all((folder / chip / "pipeline.json").is_file() for chip in CHIPS)
    assert [*folder.rglob("README.md"), *folder.rglob("run.py")] == []
