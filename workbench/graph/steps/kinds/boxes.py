from typing import TYPE_CHECKING, Annotated, NamedTuple

from msgspec import Meta

from workbench.base.errors import WorkbenchError
from workbench.graph.steps.camera_pixels import to_camera
from workbench.graph.steps.detector_heads import Head, HeadLayout, find_head
from workbench.graph.steps.image_record import BOXES_MARK
from workbench.graph.steps.kind import On, StepKind
from workbench.graph.steps.picture_inputs import network_size

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor

Share = Annotated[float, Meta(ge=0, le=1)]
_LAYOUTS = {"yolov8": "YOLOv8", "yolov5": "YOLOv5", "end-to-end": "End to end", "detr": "DETR", "rt-detr": "RT-DETR"}
OUTPUTS = ("boxes", "scores", "classes")

# The score and the overlap that each family's own library uses.
_DEFAULTS = {
    "yolov8": (0.25, 0.7),
    "yolov5": (0.25, 0.45),
    "end-to-end": (0.25, 1.0),
    "detr": (0.5, 1.0),
    "rt-detr": (0.5, 1.0),
}


class _Candidates(NamedTuple):
    """As NonMaxSuppression takes them."""

    boxes: "ir.Value"
    """1 × N × 4."""
    scores: "ir.Value"
    """1 × classes × N."""


class Boxes(StepKind, frozen=True):
    """Turn a detector's output into boxes, scores and classes, in the pixels of the model's input picture.

    It keeps those above a score, suppresses overlaps, and undoes the image step's resize, crop or letterbox.
    """

    name = "boxes"
    oldest_opset = 11

    score: Annotated[
        Share | None, Meta(title="Least score", description="Keep the boxes whose score is above this")
    ] = None
    iou: Annotated[
        Share | None, Meta(title="Overlap (IoU)", description="Of two of a class that overlap more, keep the better")
    ] = None
    k: Annotated[int, Meta(ge=1, le=100_000, title="Most boxes", description="The most boxes to give")] = 100
    layout: Annotated[
        HeadLayout | None, Meta(title="Layout", extra={"words": _LAYOUTS}, description="How the output holds its boxes")
    ] = None
    on: On = None

    def apply(self, graph: "Editor") -> str:
        from workbench.graph.model.signature import tensor_info

        graph.end(self.on)
        graph.infer_shapes()
        outputs = list(map(tensor_info, graph.ends))
        picture = network_size(map(graph.shape, graph.inputs), graph.model.metadata_props)
        head = find_head(outputs, graph.model.metadata_props, graph.folder, picture, self.layout, self.on)
        scores, boxes = graph.floats(head.scores), graph.floats(head.boxes)
        if graph.size(scores, 0) not in (1, None):
            raise graph.mismatch(scores, "one picture at a time", "Set the batch to 1.")
        usual_score, usual_iou = _DEFAULTS[head.layout]
        score = usual_score if self.score is None else self.score
        iou = usual_iou if self.iou is None else self.iou

        candidates = _candidates(graph, head, graph.cast(scores, "float32"), graph.cast(boxes, "float32"))
        if graph.size(scores, 0) is None:  # a larger batch then fails to run, where its boxes would be mixed
            single = graph.unsqueeze(graph.along("Squeeze", candidates.boxes, 0), 0)
            candidates = candidates._replace(boxes=single)
        # All that follows has a size that depends on the data. So it stays on the CPU, in float32, on every NPU.
        limits = graph.constant([self.k]), graph.constant([iou], "float32"), graph.constant([score], "float32")
        has_centres = head.layout != "end-to-end"
        kept = graph.op("NonMaxSuppression", *candidates, *limits, center_point_box=int(has_centres))
        results = self._best_first(graph, *_gathered(graph, head, candidates, kept, boxes))

        graph.put_outputs(scores, results)
        if boxes is not scores:
            graph.put_outputs(boxes, [])
        for result, name in zip(results, OUTPUTS, strict=True):
            if any(name == end.name for end in (*graph.inputs, *graph.ends)):
                raise WorkbenchError(f"boxes needs the name {name}, which is taken.", "Rename or drop that one first.")
            graph.rename(result, name)
        graph.model.metadata_props[BOXES_MARK] = head.layout
        graph.in_effect |= {"score": f"{score:g}", "iou": f"{iou:g}", "layout": head.layout, "on": head.scores}
        source = " and ".join(dict.fromkeys((head.scores, head.boxes)))
        overlaps = f", without overlaps above {iou:g}" if iou < 1 else ""
        return (
            f"{source} ({head.layout}) became boxes, scores and classes: "
            f"the best {self.k:,} with a score above {score:g}{overlaps}"
        )

    def _best_first(
        self, graph: "Editor", corners: "ir.Value", scores: "ir.Value", classes: "ir.Value"
    ) -> "list[ir.Value]":
        """Exactly k rows. No node here has only inputs of a fixed size, or an NPU would take it as a second part."""
        corners = graph.concat([corners, graph.constant([[0] * 4] * self.k, "float32")], 0)
        scores = graph.concat([scores, graph.constant([0] * self.k, "float32")], 0)
        classes = graph.concat([classes, graph.constant([0] * self.k)], 0)
        best, order = graph.op_with_outputs(2, "TopK", graph.unsqueeze(scores, 0), graph.constant([self.k]), axis=1)
        boxes, classes = graph.op("Gather", corners, order), graph.op("Gather", classes, order)
        graph.declare(boxes, "float32", [1, self.k, 4])
        graph.declare(best, "float32", [1, self.k])
        graph.declare(classes, "int64", [1, self.k])
        return [boxes, best, classes]


def _candidates(graph: "Editor", head: Head, scores: "ir.Value", boxes: "ir.Value") -> _Candidates:
    if head.channels_first != (head.layout == "yolov8"):
        scores = boxes = graph.transpose(scores, 0, 2, 1)
    if head.layout == "yolov8":
        boxes = graph.transpose(graph.slice(boxes, 1, 0, 4), 0, 2, 1)
        scores = graph.slice(scores, 1, 4, 4 + head.classes)
        return _Candidates(boxes, _only_the_best(graph, scores, head.classes))
    if head.layout == "rt-detr":  # a box may be given for several classes
        return _Candidates(boxes, graph.transpose(graph.op("Sigmoid", scores), 0, 2, 1))
    if head.layout == "end-to-end":
        return _Candidates(graph.slice(boxes, 2, 0, 4), graph.transpose(graph.slice(scores, 2, 4, 5), 0, 2, 1))
    if head.layout == "detr":
        scores = graph.slice(graph.op("Softmax", scores, axis=2), 2, 0, head.classes)
    else:
        scores = graph.op("Mul", graph.slice(scores, 2, 5, 5 + head.classes), graph.slice(scores, 2, 4, 5))
        boxes = graph.slice(boxes, 2, 0, 4)
    return _Candidates(boxes, _only_the_best(graph, graph.transpose(scores, 0, 2, 1), head.classes))


def _only_the_best(graph: "Editor", scores: "ir.Value", classes: int) -> "ir.Value":
    """0 for each box's other classes. Class numbers are compared as integers, which no NPU rounds."""
    if classes == 1:
        return scores
    best = graph.cast(graph.op("ArgMax", scores, axis=1, keepdims=1), "int32")
    is_best = graph.op("Equal", best, graph.constant([[[each] for each in range(classes)]], "int32"))
    return graph.apply("Where", is_best, scores, 0)


def _gathered(
    graph: "Editor", head: Head, candidates: _Candidates, kept: "ir.Value", output: "ir.Value"
) -> "tuple[ir.Value, ir.Value, ir.Value]":
    """The corners, scores and classes of the rows in `kept`, each of which is a picture, a class and a box."""
    scores = graph.op("GatherND", candidates.scores, kept)
    places = graph.op("Gather", kept, graph.constant([0, 2]), axis=1)
    boxes = graph.op("GatherND", candidates.boxes, places)
    if head.layout == "end-to-end":
        classes = graph.op("Gather", graph.op("GatherND", output, places), graph.constant(5), axis=1)
        return to_camera(graph, boxes, are_shares=False), scores, graph.cast(classes, "int64")
    centres, halves = graph.slice(boxes, 1, 0, 2), graph.apply("Mul", graph.slice(boxes, 1, 2, 4), 0.5)
    corners = graph.concat([graph.op("Sub", centres, halves), graph.op("Add", centres, halves)], 1)
    classes = graph.op("Gather", kept, graph.constant(1), axis=1)
    return to_camera(graph, corners, are_shares=head.layout in ("detr", "rt-detr")), scores, classes
