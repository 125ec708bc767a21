import msgspec
import numpy as np
import onnx
import onnx_ir as ir
import psutil
import pytest

from tests.support import DECODERS, write_model
from workbench.app.preview import weightless
from workbench.app.preview.drawings import Drawings
from workbench.app.preview.views import views_of
from workbench.app.preview.weightless import draw
from workbench.base.errors import Cancelled, WorkbenchError
from workbench.graph.transforms.edits import Edits
from workbench.jobs.availability import target_choices
from workbench.jobs.building import make_plan
from workbench.records.report.report import OutputFile
from workbench.records.request.request import Request
from workbench.stages.context import open_context


def graph_of(view):
    return onnx.load_from_string(draw(view).model).graph


def test_no_kind_of_weight_is_copied_but_its_shape_is(tmp_path):
    big = np.ones((256, 256), np.float32)
    text = "g (float[256, 256] x) => (float[256, 256] y) { c = Constant() y = Sum(x, raw, listed, c) }"
    model = onnx.load(path := write_model(tmp_path / "m.onnx", text, raw=big))
    model.graph.initializer.append(onnx.helper.make_tensor("listed", onnx.TensorProto.FLOAT, big.shape, big.ravel()))
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("value", onnx.numpy_helper.from_array(big)))
    onnx.save(model, path)
    graph = graph_of(views_of(Request.of(source=str(path)), None)[0])
    assert graph.ByteSize() < 2000
    assert [list(tensor.dims) for tensor in graph.initializer] == [[256, 256]] * 2
    assert all(node.name for node in graph.node)


def test_an_embedded_context_is_left_out(mixed_job):
    compiled = views_of(*mixed_job)[2]
    assert graph_of(compiled).ByteSize() < 5000 < mixed_job[1].files[0].bytes
    assert [node.place for node in draw(compiled).nodes] == ["npu", "cpu", "npu"]


@pytest.mark.parametrize(
    ("exclude", "fit", "has_attention"), [(False, True, True), (True, False, True), (True, True, False)]
)
def test_the_edited_view_of_a_genai_folder_is_what_its_compile_starts_from(exclude, fit, has_attention):
    request = Request.of(source=str(DECODERS / "llama-gqa"), edits=Edits(exclude_kv_cache=exclude), fit=fit, window=16)
    with open_context() as context:
        plan = make_plan(context, request, target_choices(request))
    units = [plan.shapes[0].unit] if exclude else [chunk.units[0] for chunk in plan.decoder.chunks]
    original, edited = views_of(request, None)
    graph = graph_of(edited)
    sent = [ir.to_proto(unit.model).graph for unit in units]
    nodes = {n.name: (n.op_type, n.input) for chunk in sent for n in chunk.node}
    assert {n.name: (n.op_type, n.input) for n in graph.node} == nodes
    assert {value.name: value.type for value in graph.input} == {value.name: value.type for value in sent[0].input}
    assert any("past" in value.name for value in graph.input) != exclude
    assert any(node.op_type == "GroupQueryAttention" for node in graph.node) == has_attention
    rewritten = {node.origin for node in draw(edited).nodes if node.origin != node.name}
    assert rewritten <= {node.name for node in draw(original).nodes}
    assert rewritten or not fit


def test_a_dimension_without_a_value_is_drawn_open_with_the_reason(tmp_path):
    path = write_model(tmp_path / "m.onnx", "g (float[1, 2, 3, 4, odd] x) => (float[1, 2, 3, 4, odd] y) {y = Neg(x)}")
    assert "Not fitted" in draw(views_of(Request.of(source=str(path)), None)[1]).note


def test_each_model_of_a_package_or_of_a_failed_output_is_a_view(mixed_job, tmp_path):
    files = [OutputFile(name, 1, "") for name in ("a_ctx.onnx", "a.bin", "b_ctx.onnx")]
    for where in ({"output": str(tmp_path)}, {"output": None, "kept": str(tmp_path)}):
        views = views_of(
            mixed_job[0], msgspec.structs.replace(mixed_job[1], files=files, folder=str(tmp_path), **where)
        )
        assert [view.path for view in views[2:]] == [str(tmp_path / "a_ctx.onnx"), str(tmp_path / "b_ctx.onnx")]


def test_a_graph_past_the_limit_is_refused(mixed_job, monkeypatch):
    monkeypatch.setattr(weightless, "MAX_DRAWN_NODES", 4)
    with pytest.raises(WorkbenchError, match="5 nodes, more than the limit of 4"):
        draw(views_of(*mixed_job)[0])


def test_a_drawing_is_kept_until_its_file_changes_and_closing_ends_the_child(tmp_path):
    before, drawings = set(psutil.Process().children()), Drawings()
    request = Request.of(
        source=str(write_model(tmp_path / "m.onnx", "g (float[1] x) => (float[1] y) {[a] y = Neg(x)}"))
    )
    try:
        first = drawings.get(views_of(request, None)[0])
        assert drawings.get(views_of(request, None)[0]) is first
        write_model(tmp_path / "m.onnx", "g (float[1] x) => (float[1] y) {[longer] y = Neg(x)}")
        assert [node.name for node in drawings.get(views_of(request, None)[0]).nodes] == ["longer"]
    finally:
        drawings.close()
    assert set(psutil.Process().children()) <= before
    with pytest.raises(Cancelled):
        drawings.get(views_of(request, None)[1])
