"""Results are listed by when they were made, also after a restart."""

from workbench.app.workspace.finding import restore
from workbench.app.workspace.history import History
from workbench.app.workspace.model import open_model
from workbench.app.workspace.workspace import Workspace
from workbench.jobs.job import Job
from workbench.records.report.report import Report
from workbench.records.request.request import Request
from workbench.targets.registry import TARGETS
from workbench.worker.pool import WorkerPool


def targets_after_a_restart(model, reports):
    before, after = Workspace(History()), Workspace(History())
    for report in reports:
        before.record(model, report)
    before.history.flush()
    after.restore(restore(after.history))
    return [result.report.target for result in after.results_of(model)]


def test_results_made_within_one_second_keep_their_order(tmp_path):
    request = Request(source=str(tmp_path / "absent.onnx"), output=str(tmp_path))
    with WorkerPool() as pool:  # each job fails at once
        reports = [Job(request.replace(target=target), lambda _: None).run(pool) for target in TARGETS]
    model = open_model(tmp_path / "absent.onnx", request)
    assert targets_after_a_restart(model, reports) == list(reversed(TARGETS))


def test_results_keep_their_order_when_the_clocks_go_back(tmp_path):
    times = ["no time", "2026-10-25T02:50:00+02:00", "2026-10-25T02:10:00+01:00", "2026-10-25T02:10:00.5+01:00"]
    reports = [Report(source="m", target=target, created=time) for target, time in zip(TARGETS, times, strict=False)]
    model = open_model(tmp_path / "m.onnx", Request(source=str(tmp_path / "m.onnx")))
    assert targets_after_a_restart(model, reports) == [report.target for report in reversed(reports)]
