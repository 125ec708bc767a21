"""Plans are values, and the stages are functions that a search or a repair can call again."""

import numpy as np
import pytest

from tests.models import dense
from workbench.base.events import Progress
from workbench.graph.transforms.edits import Edits
from workbench.jobs.availability import WHOLE_MODEL
from workbench.jobs.building import make_plan
from workbench.records.request.request import Request
from workbench.stages.context import open_context
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS


@pytest.mark.emulator
def test_a_plan_builds_twice_with_no_job_and_is_not_changed_by_it(tmp_path):
    model, choice = dense(tmp_path / "m.onnx"), TargetChoice(TARGETS["snapdragon-x-elite"])
    request = Request.of(source=str(model), edits=Edits({"batch": 3}), verify="full")
    events = []
    with open_context(events.append) as context:
        plan = make_plan(context, request, {WHOLE_MODEL: choice})
        assert {event.stage for event in events if isinstance(event, Progress)} <= {"open", "edit", "fit"}
        nodes = [node.name for node in plan.shapes[0].unit.model.graph]
        for _ in range(2):
            folder = context.new_folder()
            built = plan.build(context, folder)
            assert (folder / built.entry).is_file()
            assert (built.placed.placement.partitions, built.placed.placement.cpu_nodes) == (1, 0)
            assert (built.verification.status, built.verification.ran_on) == ("passed", "emulator")
            assert built.verification.outputs[0].cosine > 0.999
    assert [node.name for node in plan.shapes[0].unit.model.graph] == nodes
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]


def test_planning_to_quantize_runs_nothing(tmp_path):
    np.savez(tmp_path / "samples.npz", x=np.random.default_rng(0).normal(size=(24, 64)).astype("f"))
    request = Request.of(source=str(dense(tmp_path / "m.onnx")), quantize="auto", samples=str(tmp_path / "samples.npz"))
    events = []
    with open_context(events.append) as context:
        plan = make_plan(context, request, {WHOLE_MODEL: TargetChoice(TARGETS["cpu"])})
        assert "quantize" not in {event.stage for event in events if isinstance(event, Progress)}
        assert plan.build(context, context.new_folder()).quantization.candidates


@pytest.mark.parametrize("target", ["intel-npu", "amd-npu"])
def test_other_vendors_get_no_workaround_for_qualcomms_faults(target):
    rewrites = TARGETS[target].backend.rewrites()
    assert rewrites and not [each.summary for each in rewrites if ".qualcomm." in each.build.__module__]
