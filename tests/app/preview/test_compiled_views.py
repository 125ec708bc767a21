"""The compiled graphs of every kind of output are found, wherever it is and whatever its target."""

import json
import shutil
from pathlib import Path

import pytest

from tests.models import dense
from tests.support import DATA, DECODERS
from workbench import compare_outputs, compile_model, preview_model
from workbench.app.preview.views import views_of
from workbench.jobs.outputs import open_output
from workbench.records.report.page import render_page
from workbench.records.report.stored_request import request_of

KINDS = {
    "chips and shapes": (None, {"target": "snapdragon-x", "dims": {"batch": [1, 2]}}),
    "pipeline": (DATA / "encoder-decoders" / "t5", {"target": "cpu", "pipeline": True}),
    "package": (DECODERS / "llama-gqa", {"target": "cpu"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_compiled_graph_is_found_before_and_after_a_move(tmp_path, kind):
    source, options = KINDS[kind]
    made = compile_model(source or dense(tmp_path / "m.onnx"), tmp_path / "out", verify="none", **options)
    [folder] = (tmp_path / "out").iterdir()

    def compiled(report):
        return {Path(view.path) for view in views_of(request_of(report), report) if view.kind == "compiled"}

    assert compiled(made) == set(folder.rglob("*.onnx")) != set()
    moved = shutil.move(folder, tmp_path / "moved")
    assert compiled(open_output(moved).report) == set(moved.rglob("*.onnx"))
    preview_model(moved, open_browser=False).close()


def test_an_output_for_an_unknown_target_is_shown(tmp_path):
    folder = Path(compile_model(dense(tmp_path / "m.onnx"), tmp_path, target="cpu").output).parent
    stored = json.loads((folder / "report.json").read_text("utf-8"))
    stored["target"] = stored["request"]["target"] = "acme-npu"
    (folder / "report.json").write_text(json.dumps(stored))
    assert "acme-npu" in render_page(open_output(folder).report)
    assert compare_outputs(folder)[0].target == "acme-npu"
    preview_model(folder, open_browser=False).close()
