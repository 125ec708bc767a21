"""An output is evaluated, tried, checked, timed and asked with the options of the job that made it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.plans.chat.folders import config_of
from tests.support import DECODERS, write_model
from workbench.plans.model.plan import plan_model
from workbench.plans.sources import source_of
from workbench.records.request.request import Request
from workbench.stages.context import open_context
from workbench.stages.latency.measure import measure
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import find_target

UNLOADABLE = {"session.load_model_format": "ORT"}
"""No ONNX file loads under it, so a failure shows that it reached the session."""


def set_in_report(folder, **options):
    report = json.loads((folder / "report.json").read_text("utf-8"))
    report["request"].update(options)
    (folder / "report.json").write_text(json.dumps(report), "utf-8")


@pytest.mark.emulator
def test_the_twin_of_a_shared_output_has_the_pinned_repairs(tmp_path):
    text = "g (float[1, n, 8] x) => (float[1, n, 8] y) { [big] a = Mul(x, up) [small] b = Div(a, up) y = MatMul(b, w) }"
    weights = {"up": np.full(8, 6e4, "f"), "w": np.random.default_rng(0).normal(size=(8, 8)).astype("f")}
    model = write_model(tmp_path / "m.onnx", text, **weights)
    np.savez(sample := tmp_path / "x.npz", x=np.random.default_rng(1).normal(0, 9, (1, 4, 8)).astype("f"))
    options = {"dims": {"n": [2, 4]}, "pinned_repairs": {"big": "cpu", "small": "cpu"}, "verify": "none", "fit": False}
    folder = Path(api.compile_model(model, tmp_path / "out", target="snapdragon-x-elite", **options).output).parent
    assert api.evaluate(folder, sample).min_cosine > 0.999
    assert "twin" in " ".join(api.try_model(folder, file=sample).notes)


def test_timing_uses_the_session_options(tmp_path):
    model = write_model(tmp_path / "m.onnx", "g (float[1, 8] x) => (float[1, 8] y) { y = Relu(x) }")
    request = Request.of(
        source=str(model), target="cpu", verify="none", session_options={"session.disable_prepacking": "1"}
    )
    with open_context() as context:
        plan = plan_model(context, request, source_of(model), TargetChoice(find_target("cpu")), None)
        [artifact] = plan.build(context, context.new_folder()).artifacts
        assert measure(context, artifact).device.runs
        assert artifact.runner.entries == {"session.disable_prepacking": "1"}
        with pytest.raises(api.WorkbenchError, match="ORT model"):
            measure(context, replace(artifact, runner=replace(artifact.runner, entries=UNLOADABLE)))


def test_a_pipeline_is_asked_with_the_session_options(tmp_path):
    t5 = DECODERS.parent / "encoder-decoders" / "t5"
    folder = Path(api.compile_model(t5, tmp_path, pipeline=True, context_length=5, target="cpu", verify="none").output)
    api.ask(folder, "a b", max_tokens=1)
    set_in_report(folder, session_options=UNLOADABLE)
    with pytest.raises(api.WorkbenchError, match="do not run"):
        api.ask(folder, "a b", max_tokens=1)


@pytest.mark.parametrize("target", ["cpu", "snapdragon-x-elite"])
def test_a_packages_config_holds_the_session_options(tmp_path, target):
    options = {"session.disable_prepacking": "1", "ep.context_node_name_prefix": "mine"}
    report = api.compile_model(DECODERS / "llama-gqa", tmp_path, target=target, verify="none", session_options=options)
    decoder = config_of(Path(report.output))["model"]["decoder"]
    for section in (decoder, *decoder.get("pipeline", [{}])[0].values()):
        own = section.get("session_options", decoder["session_options"])
        assert options.keys() & own.keys() == {"session.disable_prepacking"}
