"""A program that follows the manual of a release keeps working."""

import numpy as np

import workbench
from tests.models import dense
from tests.support import DATA
from tests.surface import surface
from workbench.records.request.request import OPTIONS
from workbench.targets.registry import TARGETS


def test_no_documented_name_parameter_flag_or_field_is_gone():
    released = set((DATA / "released.txt").read_text().splitlines())
    assert len(released) > 500
    assert sorted(released - surface()) == []


def test_no_released_target_is_gone():
    snapdragons = {"snapdragon-x-elite", "snapdragon-x2-elite", "snapdragon-x"}
    assert snapdragons | {"intel-npu", "amd-npu", "nvidia-rtx", "cpu"} <= TARGETS.keys()


def test_every_released_keyword_is_taken(tmp_path):
    np.savez(inputs := tmp_path / "inputs.npz", x=np.ones((2, 64), np.float32))
    # fmt: off
    keywords = {
        "dims": {"batch": 2}, "exclude_kv_cache": True, "pre": [], "post": ["softmax"],
        "name": "n", "target": "cpu", "overwrite": True, "force": True, "require_full_npu": True,
        "fit": False, "optimize": "all", "embed": True, "weights": "external", "weights_threshold": 0,
        "options": {}, "session_options": {}, "python": None, "provider_library": None,
        "verify": "full", "inputs": inputs, "min_cosine": 0.5, "max_error": 0.5, "min_agreement": 0.5,
        "window": 16, "context_length": 32, "share_weights": False, "memory_budget": 999, "parts": {},
        "steps": [], "estimate": False, "handoff": False, "store_samples": False, "qnn": None, "pipeline": False,
        "repair": False, "keep_on_cpu": [], "pinned_repairs": {}, "quantize": None, "guard": 0.5, "prefer": "size",
        "search_time": 9, "samples": None, "columns": "1", "label_column": "2", "preprocessor": None,
        "pixel_order": "bgr", "output_kind": "values",
        "on_event": lambda _: None, "cancel": None, "place_initializer": lambda _: None, "data_folder": tmp_path,
    }
    # fmt: on
    unset = {name for name, value in keywords.items() if value is None}  # the API passes over any such keyword
    assert unset - OPTIONS.keys() == {"cancel"}
    report = workbench.compile_model(dense(tmp_path / "m.onnx"), tmp_path / "out", **keywords)
    assert (report.verification.level, report.verification.status) == ("full", "passed")
    assert report.output == str(tmp_path / "out" / "n-cpu" / "m_ctx.onnx")
