"""`read_report` follows an output that was moved, and leaves the paths of a report that is on its own."""

import shutil
from pathlib import Path

import pytest

import workbench as api
from tests.models import dense


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    root = tmp_path_factory.mktemp("compiled")
    return api.compile_model(dense(root / "m.onnx"), root, target="cpu", verify="none", dims={"batch": [1, 2]})


@pytest.mark.parametrize("given", ["folder", "report", "model"])
def test_a_moved_output_has_its_new_paths(compiled, tmp_path, given):
    moved = shutil.copytree(compiled.folder, tmp_path / "cpu")  # the name of a chip's folder, too
    report = api.read_report(moved / {"folder": "", "report": "report.json", "model": compiled.entry}[given])
    assert (Path(report.folder), Path(report.output)) == (moved, moved / compiled.entry)
    assert [Path(each.output).parent for each in report.variants] == [moved, moved]
    assert repr(report.output) in report.usage


@pytest.mark.parametrize("name", ["report.json", "saved.json"])
def test_a_report_on_its_own_keeps_its_paths(compiled, tmp_path, name):
    (tmp_path / "README.md").write_text("Another project's.")
    report = api.read_report(shutil.copy(Path(compiled.folder, "report.json"), tmp_path / name))
    assert (report.folder, report.output, report.usage) == (compiled.folder, compiled.output, compiled.usage)


def test_a_job_that_wrote_nothing_gets_no_folder(tmp_path):
    (tmp_path / "m.onnx").write_text("not a model")
    with pytest.raises(api.JobFailed) as failure:
        api.compile_model(tmp_path / "m.onnx", tmp_path, target="cpu")
    (tmp_path / "report.json").write_bytes(failure.value.report.to_file())
    report = api.read_report(tmp_path)
    assert (report.status, report.folder, report.kept) == ("failed", None, None)
