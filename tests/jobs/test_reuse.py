"""A job repeats only what its change touches, and gives what a fresh job gives."""

import hashlib
import os
import re
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import workbench as api
from tests.support import write_model
from workbench.base.cache import cache_folder
from workbench.base.settings import home
from workbench.stages.context import open_context
from workbench.stages.session import Runner, open_session
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS
from workbench.worker.messages.compiling import CompileGraph
from workbench.worker.process import Worker

pytestmark = pytest.mark.emulator

NETWORK = """g (float[batch, 64] x) => (float[batch, 8] y) {
    a = MatMul(x, w1) b = Relu(a) y = MatMul(b, w2)
}"""
OPTIONS = {
    "quantize": ["w8a16", "w8a8"],
    "post": [[], ["softmax"]],
    "options": [{}, {"htp_performance_mode": "power_saver"}, {"htp_graph_finalization_optimization_mode": "1"}],
    "dims": [{"batch": 1}, {"batch": 2}],
    "target": ["snapdragon-x-elite", "snapdragon-x2-elite"],
    "estimate": [False, True],
    "tune": [False, True],
}
CHANGES = [*OPTIONS, "float", "weight", "sample"]
SEQUENCES = int(os.environ.get("WORKBENCH_TEST_SEQUENCES", "2"))


class Project:
    """A model with enough weights to be run apart from its steps, its samples, and the options of its next job."""

    def __init__(self, folder):
        self.folder, self.turns = folder, dict.fromkeys(CHANGES, 0)
        self.write()

    def change(self, name):
        self.turns[name] += 1
        self.write()

    def write(self):
        """A changed file keeps its size and its time, so that only its content tells."""
        random = np.random.default_rng(0)
        w1, w2, x = (random.normal(scale=0.1, size=s).astype("f") for s in ((64, 4096), (4096, 8), (24, 64)))
        w2[:, 0] *= 1 + self.turns["weight"] % 2
        x[::2] *= 1 + self.turns["sample"] % 2
        np.savez(self.folder / "samples.npz", x=x)
        for path in (write_model(self.folder / "m.onnx", NETWORK, w1=w1, w2=w2), self.folder / "samples.npz"):
            os.utime(path, (1e9, 1e9))

    def compile(self, **more):
        options = {name: values[self.turns[name] % len(values)] for name, values in OPTIONS.items()} | {"guard": 0}
        if self.turns["float"] % 2:
            options = {name: value for name, value in options.items() if name not in ("quantize", "guard")}
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        samples = str(self.folder / "samples.npz")
        return api.compile_model(self.folder / "m.onnx", self.folder / "out", samples=samples, **options | more)


def result_of(report):
    """All that a job gives, but for its date and the name that the runtime draws for a compiled graph."""
    model = Path(report.output)
    runner = Runner("emulator", TargetChoice(TARGETS[report.target]))
    with open_context() as context, open_session(context, runner, model, brief=True) as session:
        feeds = {"x": np.random.default_rng(1).normal(scale=0.1, size=(report.dims["batch"], 64)).astype("f")}
        answers = session.run(feeds, [each.name for each in api.inspect_model(model).outputs])
    files = {each.name: each.sha256 for each in report.files if not re.search("_ctx|manifest.json", each.name)}
    plain = msgspec.structs.replace(report, created=None, files=[], provenance=None)
    return msgspec.to_builtins(plain), files, {name: array.tolist() for name, array in answers.items()}


@pytest.fixture
def tasks(monkeypatch):
    """The names of the tasks that workers are given."""
    names, call = [], Worker.call

    def listed(worker, task, *arguments):
        is_optimising = isinstance(task, CompileGraph) and task.provider.kind == "CPU"
        names.append("Optimise" if is_optimising else type(task).__name__)
        return call(worker, task, *arguments)

    monkeypatch.setattr(Worker, "call", listed)
    return names


@settings(max_examples=SEQUENCES, phases=[Phase.explicit, Phase.generate])
@given(st.lists(st.sampled_from(CHANGES), min_size=2, max_size=3))
@example(["estimate", "options", "post", "weight", "sample"])
def test_each_cached_result_equals_a_fresh_one(tmp_path_factory, monkeypatch, changes):
    project, with_cache, without = Project(tmp_path_factory.mktemp("project")), *map(tmp_path_factory.mktemp, "ab")
    monkeypatch.setenv("WORKBENCH_HOME", str(without))
    api.set_cache_limit(0)
    monkeypatch.setenv("WORKBENCH_HOME", str(with_cache))
    project.compile()
    for change in changes:
        project.change(change)
        results = []
        for folder in (without, with_cache):
            monkeypatch.setenv("WORKBENCH_HOME", str(folder))
            results.append(result_of(project.compile()))
        assert results[1] == results[0], change


def test_a_job_repeats_only_what_its_change_touches(tmp_path, tasks):
    def work_of(*changes, **more):
        for change in changes:
            project.change(change)
        tasks.clear()
        project.compile(**more)
        return [name for name in tasks if name not in ("SurveyProvider", "Optimise")]

    project = Project(tmp_path)
    first = work_of()
    assert work_of("options") == []
    assert "CompileGraph" in work_of("target")
    assert work_of("target", force=True).count("RunSession") >= first.count("RunSession") > 24


def test_a_damaged_cache_costs_only_time(tmp_path):
    project = Project(tmp_path)
    first = result_of(project.compile())
    for number, entry in enumerate(sorted(cache_folder().iterdir())):
        data = entry.read_bytes()
        entry.write_bytes(data[: len(data) // 2] if number % 2 else data[:40] + bytes(20) + data[60:])
    assert result_of(project.compile()) == first


def test_clearing_leaves_nothing_of_the_samples(tmp_path):
    Project(tmp_path).compile()
    assert api.cache_status().bytes > 2**18
    api.clear_cache()
    [left] = [path for path in home().rglob("*") if path.is_file() and path.stat().st_size]
    assert hashlib.sha256((tmp_path / "m.onnx").read_bytes()).hexdigest() in left.read_text()
