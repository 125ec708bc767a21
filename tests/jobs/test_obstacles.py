"""A job refuses at once what the window waits for, in the same words."""

import pytest

import workbench as api
from tests.models import dense
from tests.plans.chat.folders import copy_of, multi_modal
from workbench.app.workspace.examining import Examiner
from workbench.app.workspace.finding import find
from workbench.records.request.request import Request

SNAPDRAGON = "snapdragon-x-elite"


def cannot_shrink(config):
    config["model"]["decoder"]["run_options"] = {"memory.enable_memory_arena_shrinkage": "gpu:0"}


SOURCES = {
    "model": lambda folder: dense(folder / "m.onnx"),
    "chat": lambda folder: copy_of("llama-gqa", folder / "chat"),
    "bad config": lambda folder: copy_of("llama-gqa", folder / "chat", cannot_shrink),
    "multi-modal": lambda folder: multi_modal(folder / "phi", "phi3v"),
}


@pytest.mark.parametrize(
    ("source", "settings", "subject"),
    [
        ("model", {"target": "amd-npu"}, "target"),
        ("model", {"quantize": "w4a16", "samples": __file__}, "quantize"),
        ("model", {"output": f"{__file__}/out"}, "output"),
        ("chat", {"quantize": "w8a8"}, "quantize"),
        ("bad config", {"window": 8}, "config"),
        ("multi-modal", {}, "target"),
        ("multi-modal", {"parts": {"vision": "any-npu"}}, "target"),
    ],
)
def test_the_job_refuses_the_windows_obstacle_before_it_compiles(tmp_path, source, settings, subject):
    path, events = SOURCES[source](tmp_path), []
    settings = {"output": str(tmp_path / "out"), "target": SNAPDRAGON, **settings}
    [obstacle] = Examiner().examine(Request.of(source=str(path), **settings)).obstacles
    with pytest.raises(api.WorkbenchError) as refusal:
        api.compile_model(path, **settings, on_event=events.append)
    assert (obstacle.subject, obstacle.error.message) == (subject, refusal.value.message)
    assert {getattr(event, "stage", "open") for event in events} == {"open"}


@pytest.mark.parametrize(
    ("kind", "target", "parts"),
    [
        ("phi3v", "any-npu", {"vision": "snapdragon-x"}),
        ("phi3v", "intel-npu", {"vision": "intel-npu"}),
        ("qwen3_vl", SNAPDRAGON, {"vision": "cpu"}),  # its number of patches depends on the picture
        ("gemma4", SNAPDRAGON, {"vision": SNAPDRAGON, "speech": "cpu"}),
    ],
)
def test_a_multi_modal_folder_opens_with_parts_that_need_nothing_more(tmp_path, kind, target, parts):
    [model] = find([str(multi_modal(tmp_path / kind, kind))], Request.of(target=target)).models
    assert model.request.package.parts == parts
