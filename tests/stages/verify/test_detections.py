"""A detector is verified by what it detects."""

from dataclasses import replace

import numpy as np
import pytest

import workbench as api
from tests.jobs.evaluation.models import square_photos, yolo_model
from tests.samples.kinds.support import PICTURE, model_of
from tests.samples.kinds.test_detections import CAT, DOG, detr, in_columns, in_rows, table, torchvision, yolov8
from workbench.graph.model.description import TensorInfo
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case
from workbench.samples.clues import Clues
from workbench.samples.detection.recognising import find_layout
from workbench.stages.quantize.tolerance import loosest
from workbench.stages.verify.detections import with_head_parts
from workbench.stages.verify.reference import Input, Reference
from workbench.stages.verify.stored_samples import Stored, read_samples, write_samples

LIMITS = VerifyOptions()


def reference_of(answers, is_given=True, **facts):
    model = model_of(answers[0], **facts)
    if answers[0].get("scores", np.zeros(())).ndim == 1:  # torchvision's have any length
        model = replace(model, outputs=tuple(TensorInfo(each.name, each.dtype, None) for each in model.outputs))
    clues = Clues(model, PICTURE, answers[0])
    inputs = [Input(Case(PICTURE.feeds, each), PICTURE, "real") for each in answers]
    layout = find_layout(clues, False)
    return Reference(None, inputs, with_head_parts(layout, clues.meanings, answers[0]), is_given, layout=layout)


def passes(before, after, limits=LIMITS, others=(), **facts):
    reference = reference_of([before, *others], **facts)
    return not any(check.problem for check in reference.judge(reference.cases[0], after, limits))


def with_stray_queries(outputs):
    """Those without an object lie elsewhere, and all come in another order."""
    boxes = np.where(outputs["logits"][..., -1:] > -0.01, np.float32(0.9), outputs["pred_boxes"])
    return {"logits": outputs["logits"][:, ::-1], "pred_boxes": boxes[:, ::-1]}


def test_queries_without_an_object_do_not_count():
    both, nothing = detr(table(CAT, DOG)), detr(table())
    assert passes(both, with_stray_queries(both))
    assert passes(nothing, with_stray_queries(nothing), others=[both])
    assert not passes(nothing, both, others=[both])


def test_the_raw_outputs_count_where_nothing_else_is_evidence():
    both, nothing = detr(table(CAT, DOG)), detr(table())
    assert not passes(nothing, with_stray_queries(nothing))
    assert not passes(nothing, with_stray_queries(nothing), others=[both], is_given=False)


@pytest.mark.parametrize("limits", [LIMITS, loosest(LIMITS)], ids=["float", "quantized"])
@pytest.mark.parametrize("form", [detr, in_rows, in_columns, torchvision, yolov8])
@pytest.mark.parametrize(
    "after",
    [[], [(*CAT[:5], 1)], [(60, 20, 80, 60, 0.9, 0)], [(np.nan, *CAT[1:])]],
    ids=["lost", "another class", "moved", "NaN"],
)
def test_a_wrong_detection_fails(form, after, limits):
    assert passes(form(table(CAT)), form(table(CAT)), limits)
    assert not passes(form(table(CAT)), form(table(*after)), limits)


@pytest.mark.parametrize("form", [detr, in_columns])
def test_a_matched_box_is_held_to_the_largest_error(form):
    assert not passes(form(table(CAT)), form(table((*CAT[:4], 0.7, 0))))
    assert not passes(form(table(CAT)), form(table((*CAT[:3], 48, 0.9, 0))))


@pytest.mark.parametrize("form", [in_columns, in_rows])
def test_a_box_at_the_models_own_threshold_may_come_or_go(form):
    before, after = form(table(CAT, (*DOG[:4], 0.52, 2))), form(table(CAT))
    assert passes(before, after, least_listed_score=0.5)
    assert not passes(before, after)


def test_a_full_list_may_end_in_another_box():
    def two_rows(*rows):
        return {name: each[:, :2] for name, each in in_columns(table(*rows)).items()}

    assert passes(two_rows(CAT, DOG), two_rows(CAT, (50, 34, 90, 54, 0.6, 1)))


def test_stored_samples_are_judged_in_the_same_way(tmp_path):
    both = detr(table(CAT, DOG))
    reference = reference_of([both])
    write_samples(tmp_path, [Stored("m.onnx", reference.cases, reference.meanings, LIMITS, True, reference.layout)])
    [stored] = read_samples(tmp_path)
    assert not any(check.problem for check in stored.judge(stored.cases[0], with_stray_queries(both)))
    assert all(check.problem for check in stored.judge(stored.cases[0], detr(table(DOG))))


def test_a_list_that_was_empty_on_every_input_is_not_green(tmp_path):
    blind = yolo_model(tmp_path / "blind" / "model.onnx", bias=-40)
    photos = square_photos(tmp_path / "photos", 2)
    check = api.compile_model(blind, tmp_path / "out", target="cpu", post=["boxes"], samples=photos).verification
    assert (check.status, check.unchecked) == ("partial", ["The model detected nothing on any input."])
