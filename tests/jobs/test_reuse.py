"""A job repeats only what its change touches, and gives what a fresh job gives."""

import hashlib
import os
import re
import shutil
from pathlib import Path

import msgspec
import numpy as np
import onnx
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import workbench as api
from tests.support import write_model
from workbench.base.cache import cache_folder
from workbench.base.settings import home
from workbench.stages.context import open_context
from workbench.stages.session import REFERENCE, Runner, open_session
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
WRONG_ON_THE_NPU = Path(__file__).parents[1] / "data" / "cases" / "wrong-pad-edge-2d.onnxtxt"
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
    assert "Quantize" in first and "Quantize" not in work_of("post")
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
    assert re.fullmatch(r'\{"[0-9a-f]+":\[[\d.,]+\]\}', (home() / "durations.json").read_text())
    [left] = [path for path in home().rglob("*") if path.is_file() and path.stat().st_size and path.stem != "durations"]
    assert hashlib.sha256((tmp_path / "m.onnx").read_bytes()).hexdigest() in left.read_text()


def test_a_cached_log_is_shared_no_further_than_a_fresh_one(tmp_path):
    def shared_log(name):
        with pytest.raises(api.JobFailed, match="when run alone"):
            api.compile_model(model, tmp_path / name, fit=False, repair=False, inputs=str(tmp_path / "x.npz"))
        [log] = (tmp_path / name).glob("*/compile.log")
        return log.read_text(encoding="utf-8")

    model = tmp_path / "m.onnx"
    onnx.save(parsed := onnx.parser.parse_model(WRONG_ON_THE_NPU.read_text()), model)
    shape = [each.dim_value for each in parsed.graph.input[0].type.tensor_type.shape.dim]
    np.savez(tmp_path / "x.npz", x=np.random.default_rng(0).normal(size=shape).astype("f"))
    assert shared_log("fresh") == shared_log("cached")


def test_a_provider_that_did_not_start_is_tried_again(tmp_path, tasks):
    model = write_model(tmp_path / "m.onnx", "g (float[1, 8] x) => (float[1, 8] y) { y = Relu(x) }")
    for _ in range(2):
        with pytest.raises(api.JobFailed, match="SetupBackend failed"):
            api.compile_model(model, tmp_path / "out", options={"device_id": "77"})
    assert tasks.count("CompileGraph") == 2


@pytest.mark.parametrize(("training", "is_kept"), [(0, True), (1, False)])
def test_the_answers_of_a_dropout_that_trains_are_not_kept(tmp_path, training, is_kept):
    graph = f"""g (float[256] x) => (float[256] y) <float ratio = {{0.5}}, bool training = {{{training}}}> {{
        y = Dropout(x, ratio, training)
    }}"""
    with open_context() as context:
        context.reuse.turn_on()
        with open_session(context, REFERENCE, write_model(tmp_path / "m.onnx", graph)) as session:
            first, second = (session.run({"x": np.ones(256, "f")}, ["y"])["y"] for _ in range(2))
    assert (np.array_equal(first, second), bool(context.reuse.restored)) == (is_kept, is_kept)


def test_a_number_of_more_than_64_bits_has_a_key(tmp_path):
    model = write_model(tmp_path / "m.onnx", "g (float[1, 8] x) => (float[1, 8] y) { y = Relu(x) }")
    assert api.compile_model(model, tmp_path / "out", target="cpu", weights_threshold=10**20).status == "done"
