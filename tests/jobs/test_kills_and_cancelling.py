"""Whatever goes wrong, nothing is lost, half written, hung or left running."""

import gc
import json
import os
import random
import subprocess
import sys
import threading
from typing import get_args

import numpy as np
import psutil
import pytest

import workbench as api
from tests.models import contents, dense, slow_to_compile, weights
from tests.processes import is_gone, kill, wait_for, workers
from tests.support import DECODERS, workbench, write_model
from workbench.base.events import Progress, Stage
from workbench.jobs.events import Finished
from workbench.jobs.job import Job
from workbench.jobs.own_output import describe_file, is_intact
from workbench.jobs.queue import JobQueue
from workbench.jobs.staging import Staging, clear_abandoned
from workbench.records.report.reading import read_report
from workbench.records.request.request import Request
from workbench.worker.pool import WorkerPool

STAGES = get_args(Stage)
EACH_STAGE = [pytest.param(stage, marks=[pytest.mark.emulator] * (stage == "verify")) for stage in STAGES]
LATER_WORK = {
    "estimating the latency": {"estimate": True},
    "batch_size=2": {"dims": {"batch_size": [1, 2]}},
    "judging w8a8": {"quantize": "w8a8"},
    "step 2": {"pipeline": True, "context_length": 8},
    "chunk 2": {"window": 16, "memory_budget": 1, "verify": "load"},
    "calibrating": {"window": 16, "quantize": "w8a16", "verify": "load"},
}
"""The progress line's words for work within a stage, and the options that lead to it."""
FOLDER = "sample-snapdragon-x-elite"
COMMAND = [sys.executable, "-m", "workbench", "compile"]
HALT_AT_STAGE = """
import json, sys, time, workbench
source, out, stage, options = sys.argv[1:]
def halt(event):
    if getattr(event, "stage", None) == stage:
        print("halted", flush=True)
        time.sleep(200)
workbench.compile_model(source, out, overwrite=True, on_event=halt, **json.loads(options))
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or resource limits")


@pytest.fixture(autouse=True)
def nothing_is_left_running():
    before = set(workers())
    yield
    assert set(workers()) <= before


@pytest.fixture
def earlier(out):
    """An output from before, which must survive."""
    (out / FOLDER).mkdir(parents=True)
    (model := out / FOLDER / "sample_ctx.onnx").write_bytes(b"earlier")
    report = api.Report(source="", target="", files=[describe_file(model.parent, model)], versions={"workbench": "1"})
    (out / FOLDER / "report.json").write_text(report.to_json())
    return contents(out)


def once_at(stage, act):
    first = threading.Lock()
    return lambda event: isinstance(event, Progress) and event.stage == stage and first.acquire(False) and act()


def reaching(stage, source):
    """The options with which a job has that stage."""
    if stage != "quantize":
        return {"tune": stage == "tune"}
    np.savez(samples := source.with_name("samples.npz"), pixels=np.random.default_rng(0).random((12, 3, 32, 32), "f"))
    return {"quantize": "w8a8", "samples": str(samples), "guard": 0}


def is_whole(folder):
    report = read_report(folder / "report.json")
    return report.status == "done" and is_intact(folder, report)


def start_compiling(source, out):
    """A real command line, at the moment its worker has begun to write."""
    parent = subprocess.Popen([*COMMAND, source, "-o", out], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for(lambda: list(out.glob(".staging-*/output/*.onnx")))
    return parent, workers(parent.pid)


@pytest.mark.parametrize("stage", EACH_STAGE)
def test_cancelling_at_any_stage_keeps_the_earlier_output(sample, out, earlier, stage):
    cancel = threading.Event()
    with pytest.raises(api.Cancelled):
        api.compile_model(
            sample, out, overwrite=True, cancel=cancel, on_event=once_at(stage, cancel.set), **reaching(stage, sample)
        )
    assert (os.listdir(out), contents(out)) == ([FOLDER], earlier)


@pytest.mark.emulator
@pytest.mark.parametrize(("words", "options"), LATER_WORK.items(), ids=LATER_WORK)
def test_cancelling_within_a_stage_keeps_the_earlier_output(sample, out, earlier, words, options):
    cancel = threading.Event()
    source = (
        DECODERS / "gpt2-concat" if "pipeline" in options else DECODERS / "llama-gqa" if "window" in options else sample
    )
    if source == sample and "quantize" in options:
        options = reaching("quantize", sample)

    def listen(event):
        if isinstance(event, Progress) and words in event.detail:
            cancel.set()

    with pytest.raises(api.Cancelled):
        api.compile_model(source, out, name="sample", overwrite=True, cancel=cancel, on_event=listen, **options)
    assert (os.listdir(out), contents(out)) == ([FOLDER], earlier)


def test_cancelling_a_package_for_any_pc_after_its_first_member_leaves_nothing(sample, out):
    cancel = threading.Event()

    def listen(event):
        if isinstance(event, Progress) and len({each.part for each in event.steps if each.state != "waiting"}) > 2:
            cancel.set()

    with pytest.raises(api.Cancelled):
        api.compile_model(sample, out, target="any-npu", verify="none", cancel=cancel, on_event=listen)
    assert os.listdir(out) == []


@pytest.mark.parametrize("stage", EACH_STAGE)
def test_a_worker_killed_at_any_stage_gives_a_whole_output_or_keeps_the_earlier(sample, out, earlier, stage):
    others = set(workers())
    listener = once_at(stage, lambda: kill(set(workers()) - others))
    try:
        api.compile_model(sample, out, overwrite=True, on_event=listener, **reaching(stage, sample))
    except api.JobFailed as error:
        assert "worker process" in str(error)
        assert stage in ("quantize", "compile", "verify"), (
            "the other stages hold no worker, and a dead idle one is replaced"
        )
        assert contents(out / FOLDER) == {path.relative_to(FOLDER): data for path, data in earlier.items()}
    else:
        assert stage != "compile", "that stage holds the worker"
        assert is_whole(out / FOLDER)
    assert not list(out.glob(".staging-*"))


@pytest.mark.parametrize("stage", EACH_STAGE)
def test_a_parent_killed_at_any_stage_leaves_no_process_and_only_staging(sample, out, earlier, stage):
    arguments = [sample, out, stage, json.dumps(reaching(stage, sample))]
    with subprocess.Popen([sys.executable, "-c", HALT_AT_STAGE, *arguments], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(6) == b"halted"
        children = workers(parent.pid)
        parent.kill()
    wait_for(lambda: all(map(is_gone, children)))
    wait_for(lambda: clear_abandoned(out) or os.listdir(out) == [FOLDER])
    assert contents(out) == earlier


def test_a_parent_killed_inside_the_compiler_takes_it_along_and_the_next_run_tidies_up(tmp_path, sample, out):
    parent, children = start_compiling(slow_to_compile(tmp_path / "slow.onnx"), out)
    parent.kill()
    parent.wait()
    assert children
    wait_for(lambda: all(map(is_gone, children)))
    assert all(name.startswith(".staging-") for name in os.listdir(out))
    api.compile_model(sample, out, verify="none")
    assert os.listdir(out) == [FOLDER]


@posix_only
def test_ctrl_c_inside_the_compiler_exits_with_130(tmp_path, out):
    parent, children = start_compiling(slow_to_compile(tmp_path / "slow.onnx"), out)
    parent.send_signal(2)
    assert parent.wait(60) == 130
    assert all(map(is_gone, children))
    assert os.listdir(out) == []


def test_the_queue_goes_on_after_the_compiler_dies(tmp_path, sample, out):
    others, events = set(workers()), []
    with WorkerPool() as pool:
        queue = JobQueue(pool)
        for source in (slow_to_compile(tmp_path / "slow.onnx"), sample):
            queue.submit(Job(Request.of(source=str(source), output=str(out), verify="none"), events.append))
        wait_for(lambda: list(out.glob(".staging-*/output/slow*.onnx")))
        kill(set(workers()) - others)
        wait_for(lambda: sum(isinstance(event, Finished) for event in events) == 2)
        queue.close()
    assert [event.report.status for event in events if isinstance(event, Finished)] == ["failed", "done"]


def test_a_kill_between_the_two_renames_gives_the_earlier_output_back(out, earlier):
    moved_aside = out / ".staging-0123abcd" / "replaced-0"
    moved_aside.mkdir(parents=True)
    (out / ".staging-0123abcd.lock").touch()
    (out / FOLDER).rename(moved_aside / FOLDER)
    clear_abandoned(out)
    assert (os.listdir(out), contents(out)) == ([FOLDER], earlier)


def test_another_instances_staging_is_left_alone(out):
    with Staging(out) as staging:
        clear_abandoned(out)
        assert staging.output.is_dir()


@posix_only
@pytest.mark.parametrize("arguments", [[], ["--embed"], ["--target", "cpu", "--weights", "external"]], ids=str)
@pytest.mark.parametrize("room", [100, 20_000])
def test_a_disk_that_takes_no_more_is_named_as_the_cause(tmp_path, out, earlier, room, arguments):
    """A limit on file size refuses a write as a full disk does, and needs no rights to mount one."""
    import resource

    source = write_model(
        tmp_path / "sample.onnx", "g (float[1, 256] x) => (float[1, 256] y) { y = MatMul(x, w) }", w=weights(256, 256)
    )

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = workbench("compile", source, "-o", out, "--overwrite", "--verify", "none", *arguments, preexec_fn=limit)
    assert result.returncode == 1
    assert "disk" in result.stderr
    assert "Traceback" not in result.stderr
    assert (os.listdir(out), contents(out)) == ([FOLDER], earlier)


@pytest.mark.parametrize("name", ["m.onnx", "w.bin"])
@pytest.mark.parametrize(
    "tamper", [os.unlink, lambda path: path.write_bytes(bytes(40_000))], ids=["deleted", "replaced"]
)
def test_a_source_that_changes_in_the_middle_fails_the_job(tmp_path, out, name, tamper):
    source = dense(tmp_path / "m.onnx", data_file="w.bin")
    with pytest.raises(api.JobFailed, match=f"{name} was changed or removed"):
        api.compile_model(source, out, verify="none", on_event=once_at("compile", lambda: tamper(tmp_path / name)))
    assert os.listdir(out) == []


@pytest.mark.parametrize(("flags", "codes"), [([], [0, 1]), (["--overwrite"], [0, 0])])
def test_two_instances_into_one_folder_leave_one_whole_output(sample, out, flags, codes):
    both = [subprocess.Popen([*COMMAND, sample, "-o", out, "--verify", "none", *flags]) for _ in range(2)]
    assert sorted(each.wait(200) for each in both) == codes
    assert os.listdir(out) == [FOLDER]
    assert is_whole(out / FOLDER)


def test_200_jobs_cancelled_at_random_all_end_and_hold_on_to_nothing(tmp_path, out):
    source, dice, reports = dense(tmp_path / "m.onnx"), random.Random(0), {}

    def run_batch(queue, numbers):
        for number in numbers:
            name = f"job{number}"
            # A cancel inside a job costs a new worker, so most come while the job waits.
            stage = dice.choice(STAGES) if dice.random() < 0.08 else None
            cancelled = threading.Event()
            interrupt = once_at(stage, cancelled.set)

            def listen(event, name=name, interrupt=interrupt):
                interrupt(event)
                if isinstance(event, Finished):
                    reports.setdefault(name, []).append(event.report.status)

            request = Request.of(source=str(source), output=str(out), name=name, target="cpu", verify="none")
            queue.submit(job := Job(request, listen, cancelled=cancelled))
            if dice.random() < 0.4:
                queue.cancel(job)
        wait_for(lambda: len(reports) == numbers.stop, 280)
        gc.collect()
        return psutil.Process().memory_info().rss, threading.active_count()

    with WorkerPool() as pool:
        queue = JobQueue(pool)
        memory, threads = run_batch(queue, range(50))
        later_memory, later_threads = run_batch(queue, range(50, 200))
        queue.close()
    assert {tuple(statuses) for statuses in reports.values()} == {("done",), ("cancelled",)}
    assert set(os.listdir(out)) == {f"{name}-cpu" for name, statuses in reports.items() if statuses == ["done"]}
    assert all(map(is_whole, out.iterdir()))
    assert later_threads <= threads + 2
    assert later_memory - memory < 20 * 2**20


@posix_only
@pytest.mark.emulator
@pytest.mark.parametrize("large", ["binary", "result"])
def test_a_failed_write_is_not_repaired_as_a_wrong_node(tmp_path, out, large):
    import resource

    source = dense(tmp_path / "m.onnx")
    if large == "result":
        text = "g (float[1, 4] x) => (float[8192, 4] y) <int64[2] s = {8192, 4}> { a = Tanh(x) y = Expand(a, s) }"
        write_model(source, text)

    def limit():
        room = 50 * 1024 if large == "binary" else 120 * 1024
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = workbench("compile", source, "-o", out, preexec_fn=limit)
    assert result.returncode == 1
    assert "disk" in result.stderr
    assert "epair" not in result.stderr + result.stdout
