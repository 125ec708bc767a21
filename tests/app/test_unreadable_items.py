"""One bad item spoils only itself: in a restore, a folder or a batch."""

import json
import threading
from pathlib import Path

import pytest

from tests.models import dense
from tests.permissions import denied, needs_permissions, obey_permissions
from tests.plans.chat.folders import copy_of, with_vision
from tests.support import workbench, write_model
from workbench import WorkbenchError, compile_model
from workbench.app.workspace.finding import find, restore
from workbench.app.workspace.history import History
from workbench.app.workspace.reading import read_model
from workbench.app.workspace.result import Result
from workbench.app.workspace.starting import plan_start
from workbench.app.workspace.workspace import Workspace
from workbench.base.settings import home
from workbench.jobs.queue import JobQueue
from workbench.jobs.task import Task
from workbench.records.request.request import Request
from workbench.records.request.titles import variant_titles
from workbench.worker.pool import WorkerPool

CPU = "--target", "cpu", "--verify", "none"


def opened(*paths):
    workspace = Workspace(History())
    workspace.add(find(list(map(str, paths)), Request(output=str(home() / "out"))))
    workspace.history.flush()
    return workspace


def compiled(tmp_path, *names):
    source = dense(tmp_path / "m.onnx")
    reports = [compile_model(source, tmp_path / "out", target="cpu", verify="none", name=name) for name in names]
    return [Path(report.output).parent for report in reports]


def damage(kind, change):
    [file] = (home() / "history" / kind).iterdir()
    change(stored := json.loads(file.read_text()))
    file.write_text(json.dumps(stored))


@needs_permissions
def test_a_model_that_cannot_be_read_comes_back_with_the_others_and_says_why(tmp_path):
    opened(dense(tmp_path / "locked" / "a.onnx"), with_vision(tmp_path / "locked" / "b"), dense(tmp_path / "c.onnx"))
    with denied(tmp_path / "locked"):
        models = restore(History()).models
        errors = [read_model(model.request, None).error for model in models]
    assert [model.title for model in models] == ["a", "b", "c"]
    assert [error and "Permission denied" in error.message for error in errors] == [True, True, None]


def test_damaged_settings_of_a_part_leave_its_folder_open(tmp_path):
    opened(with_vision(tmp_path / "folder"))
    damage("models", lambda stored: next(iter(stored["parts"].values())).update(verify=7))
    assert [[part.title for part in model.parts] for model in restore(History()).models] == [["decoder", "vision"]]


@pytest.mark.parametrize("change", [{"settings": {"edits": 3}}, {"settings": {"source": 1}}, {"folder": "a\0b"}])
def test_a_damaged_result_can_be_listed_and_chosen(change):
    (history := History()).keep_result(Result(model="m", folder="f"))
    history.flush()
    damage("results", lambda stored: stored.update(change))
    [result] = history.results()
    assert variant_titles([result.settings])
    with pytest.raises(WorkbenchError):
        result.load()


@needs_permissions
@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_an_unreadable_subfolder_is_named_and_the_rest_opens(tmp_path, mode):
    top = tmp_path / "models"
    for name in ("a/one.onnx", "b/two.onnx", "c/three.onnx"):
        dense(top / name)
    with denied(top / "b", mode=mode):
        found = find([str(top), str(top / "b" / "two.onnx"), str(dense(tmp_path / "four.onnx"))], Request())
    assert [model.title for model in found.models] == ["one", "three", "four"]
    assert [str(top / "b") in error.message and "denied" in error.message for error in found.errors] == [True, True]


@needs_permissions
def test_an_unreadable_output_is_named_and_the_others_open(tmp_path):
    locked, damaged, good = compiled(tmp_path, "a", "b", "c")
    [result] = find([str(locked)], Request()).results
    (damaged / "report.json").write_text("{")
    with denied(locked):
        found = find([str(good.parent)], Request())
        with pytest.raises(WorkbenchError, match="Permission denied"):
            result.load()
    assert ([each.folder for each in found.results], len(found.errors)) == ([str(good)], 2)


def test_compare_shows_the_outputs_that_open(tmp_path):
    damaged, good = compiled(tmp_path, "a", "b")
    (damaged / "report.json").write_text("{")
    done = workbench("compare", good.parent)
    assert (done.returncode, good.name in done.stdout, damaged.name in done.stderr) == (1, True, True)


def test_inspect_goes_on_after_a_folder_with_a_broken_config(tmp_path):
    (copy_of("llama-gqa", tmp_path / "a") / "genai_config.json").write_text("{")
    dense(tmp_path / "b" / "good.onnx")
    done = workbench("inspect", tmp_path)
    assert (done.returncode, "good.onnx" in done.stdout) == (1, True)


@needs_permissions
def test_a_batch_compiles_every_model_that_can_be_read(tmp_path, out):
    locked, top = dense(tmp_path / "locked" / "model.onnx"), tmp_path / "models"
    dense(top / "sub" / "hidden.onnx")
    dense(top / "good.onnx")
    with denied(locked.parent, top / "sub"):
        paths = locked, locked.with_name("job.recipe.json"), top
        done = workbench("compile", *paths, "-o", out, *CPU, preexec_fn=obey_permissions)
    assert (done.returncode, [path.name for path in out.glob("*")]) == (1, ["good-cpu"]), done.stderr
    assert f"{top / 'sub'}: Permission denied" in done.stderr


def test_a_size_for_a_damaged_model_does_not_stop_the_batch(tmp_path, out):
    damaged = write_model(tmp_path / "a.onnx", "g (float[n] x) => (float[n] y) { y = Neg(x) }")
    damaged.write_bytes(damaged.read_bytes()[:-9])
    done = workbench("compile", damaged, dense(tmp_path / "good.onnx"), "-o", out, "--dim", "n=2", *CPU)
    assert (done.returncode, [path.name for path in out.glob("*")]) == (1, ["good-cpu"]), done.stderr


def test_a_model_whose_job_cannot_start_does_not_hold_back_the_others(tmp_path):
    bad, good = opened(dense(tmp_path / "bad.onnx"), dense(tmp_path / "good.onnx")).models
    start = plan_start([(bad.request.replace(quantize="w8a8"), bad), (good.request, good)], [])
    assert [model for _, model in start.requests(replacing=False)] == [good]
    assert [error.message.partition(":")[0] for error in start.errors] == ["bad"]


def test_the_queue_goes_on_after_work_whose_listener_raises():
    ran = threading.Event()
    with WorkerPool() as pool:
        queue = JobQueue(pool)
        queue.submit(Task(lambda _: None, print, lambda _: 1 / 0))
        queue.submit(Task(lambda _: None, print, lambda _: ran.set()))
        assert ran.wait(20)
        queue.close()
