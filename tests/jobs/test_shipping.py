"""`workbench export` writes what an app needs, and nothing else."""

import os
import shutil
import zipfile

import pytest

import workbench as api
from tests.jobs.evaluation.models import text_model
from tests.stages.handoff.toolchains import run_python
from tests.support import workbench
from workbench.records.report.figures import figures
from workbench.records.report.outline import sections

SHIPPED = {"model_ctx.onnx", "model_ctx_qnn.bin", "manifest.json", "tokenizer.json", "config.json", "labels.txt"}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    return api.compile_model(text_model(folder)[0], folder / "out", dims={"sequence_length": 8}, verify="none")


@pytest.fixture
def output(compiled, tmp_path):
    folder = shutil.copytree(compiled.folder, tmp_path / "output")
    (folder / "my notes.txt").write_text("mine")
    return folder


def test_a_folder_and_a_zip_hold_the_files_that_the_result_marks(compiled, output, tmp_path):
    assert workbench("export", output, "-o", tmp_path / "to ship é").returncode == 0
    assert set(api.export_output(output, tmp_path / "a.ZIP").files) == SHIPPED
    with zipfile.ZipFile(tmp_path / "a.ZIP") as archive:
        assert set(archive.namelist()) == set(os.listdir(tmp_path / "to ship é")) == SHIPPED
        for name in SHIPPED:
            assert archive.read(name) == (output / name).read_bytes() == (tmp_path / "to ship é" / name).read_bytes()
    files = next(each for each in sections(compiled) if each.id == "files")
    assert {name for name, _ in files.table.rows} == SHIPPED
    assert files.title == figures(compiled)[-1].detail == f"{len(SHIPPED)} files to ship"
    assert sorted(os.listdir(tmp_path)) == ["a.ZIP", "output", "to ship é"]


@pytest.mark.emulator
def test_a_developers_zip_adds_programs_that_run_from_it(output, tmp_path):
    assert workbench("export", output, "-o", tmp_path / "a.zip", "--programs").returncode == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert {name.partition("/")[0] for name in archive.namelist()} == {*SHIPPED, "README.md", "usage"}
        assert "usage/NpuLoader.cs" in archive.namelist()
        archive.extractall(tmp_path / "unpacked")
    assert "QNNExecutionProvider" in run_python(tmp_path / "unpacked").stdout


def test_nothing_of_the_users_is_replaced_unasked(output, tmp_path):
    (tmp_path / "app").mkdir()
    for name in ("app/main.py", "a.zip"):
        (tmp_path / name).write_text("mine")
    for destination, overwrite in (("app", True), ("a.zip", False), ("app/main.py", True), ("output/inside", True)):
        with pytest.raises(api.WorkbenchError, match=r"not empty|exists already|inside the output"):
            api.export_output(output, tmp_path / destination, overwrite=overwrite)
    assert [(tmp_path / name).read_text() for name in ("app/main.py", "a.zip")] == ["mine"] * 2
    api.export_output(output, tmp_path / "a.zip", overwrite=True)
    assert zipfile.is_zipfile(tmp_path / "a.zip")


@pytest.mark.parametrize(("content", "words"), [(None, "has lost"), (b"damaged", "not as the job wrote")])
def test_a_model_that_is_not_the_checked_one_is_refused(output, tmp_path, content, words):
    binary = output / "model_ctx_qnn.bin"
    binary.unlink()
    if content:
        binary.write_bytes(content)
    with pytest.raises(api.WorkbenchError, match=words):
        api.export_output(output, tmp_path / "a.zip")
    assert os.listdir(tmp_path) == ["output"]


def test_an_edited_config_goes_along_with_a_note(output, tmp_path):
    (output / "labels.txt").write_text("no\nyes\n")
    assert "labels.txt was changed" in api.export_output(output, tmp_path / "to").notes[0]
    assert (tmp_path / "to" / "labels.txt").read_text() == "no\nyes\n"
