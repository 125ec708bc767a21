"""The request for a copy of a package that the emulator can run."""

import shutil
from pathlib import Path

import pytest

import workbench as api
from tests.plans.chat.folders import copy_of
from workbench.jobs.unshared import unshared_request


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("shared")
    source = copy_of("llama-gqa", root / "chat")
    report = api.compile_model(source, root / "out", target="snapdragon-x-elite", window=4, verify="none")
    return source, Path(report.output)


@pytest.fixture
def spare_source(built, tmp_path):
    """The source, which is put back as it was after the test."""
    source = built[0]
    saved = shutil.copytree(source, tmp_path / "saved")
    yield source
    shutil.copytree(saved, source, dirs_exist_ok=True)


def test_it_repeats_the_job_without_sharing_beside_the_package(built):
    source, package = built
    request = unshared_request(package)
    assert (request.package.share_weights, request.package.window, request.overwrite) == (False, 4, True)
    assert (Path(request.source), Path(request.output)) == (source, package.parent)
    assert request.folder_name == "chat-unshared-snapdragon-x-elite"


def test_it_follows_a_package_that_was_moved_and_renamed(built, tmp_path):
    request = unshared_request(shutil.copytree(built[1], tmp_path / "mine"))
    assert Path(request.output, request.folder_name) == tmp_path / "mine-unshared-snapdragon-x-elite"


def test_a_source_that_is_gone_is_named(built, spare_source):
    shutil.rmtree(spare_source)
    with pytest.raises(api.WorkbenchError, match=r"Its source is not at .*chat"):
        unshared_request(built[1])


def test_a_source_that_has_changed_is_refused(built, spare_source):
    with (spare_source / "model.onnx.data").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(api.WorkbenchError, match="Its source has changed"):
        unshared_request(built[1])
