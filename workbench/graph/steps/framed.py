"""`Framing.layout` as nodes. They read the picture's shape, so they suit any size, and fold once the size is fixed."""

from typing import TYPE_CHECKING

from workbench.graph.model.pictures.framing import FITTING_RULES, Framing

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor


def picture_size(graph: "Editor", planes: "ir.Value", axes: tuple[int, int] = (2, 3)) -> "ir.Value":
    """Its height and width, as float32."""
    return graph.cast(graph.apply("Gather", graph.op("Shape", planes), axes), "float32")


class Framed:
    """`given`, `resized` and `start` are pairs of float32, for the rows and the columns. The framing has a size."""

    def __init__(self, graph: "Editor", framing: Framing, planes: "ir.Value") -> None:
        self._graph, self._framing = graph, framing
        self.size = (framing.height, framing.width)
        self.given = picture_size(graph, planes)
        self.resized = self._resized()
        self.start = self._start()

    def places(self, axis: int, count: int) -> "ir.Value":
        """The centres of `count` equal parts of the input, in the resized picture's pixels."""
        graph = self._graph
        centres = graph.apply("Range", graph.constant(0.5, "float32"), count, 1)
        return graph.op("Sub", graph.apply("Mul", centres, self.size[axis] / count), self.item(self.start, axis))

    def inside(self, axis: int, count: int) -> "ir.Value":
        """For each of those parts, 1 if it shows the picture and 0 if it is padding."""
        graph, places = self._graph, self.places(axis, count)
        ends = graph.apply("Greater", places, 0), graph.op("Less", places, self.item(self.resized, axis))
        return graph.cast(graph.op("And", *ends), "float32")

    def mask(self, height: int, width: int) -> "ir.Value":
        return self._graph.op("Mul", self._graph.unsqueeze(self.inside(0, height), 1), self.inside(1, width))

    def item(self, pair: "ir.Value", axis: int) -> "ir.Value":
        return self._graph.op("Gather", pair, self._graph.constant(axis))

    def _resized(self) -> "ir.Value":
        graph, framing = self._graph, self._framing
        resized = self._by_rule()
        if framing.anchor in ("corner", "mirror") and framing.resize != self.size:
            excess = graph.along("ReduceMax", graph.apply("Sub", resized, self.size), 0)
            fitted = graph.op("Round", self._scaled("ReduceMin", self.size))
            resized = graph.op("Where", graph.apply("Greater", excess, 0), fitted, resized)
        if framing.rule not in ("stretch", "shorter", "cover"):
            resized = graph.apply("Max", resized, 1)
        if not framing.keeps_ready or framing.resize == self.size:
            return resized
        difference = graph.along("ReduceSum", graph.op("Abs", graph.apply("Sub", self.given, self.size)), 0)
        return graph.op("Where", graph.apply("Less", difference, 0.5), self.given, resized)

    def _by_rule(self) -> "ir.Value":
        graph, rule, resize = self._graph, self._framing.rule, self._framing.resize
        if rule == "stretch":
            return graph.constant(resize, "float32")
        if rule == "cover":
            return self._scaled("ReduceMax", self.size)
        if rule in FITTING_RULES:
            fitted = self._scaled("ReduceMin", resize)
            if rule == "longest":
                fitted = graph.apply("Add", fitted, 0.5)
            return graph.op("Round" if rule == "letterbox" else "Floor", fitted)
        assert rule != "closest"  # at a fixed size it has become "stretch"
        resized = self.given
        if rule != "keep":
            resized = graph.op("Floor", self._scaled("ReduceMax", (resize[0], resize[0])))
        if rule == "bounded":
            resized = graph.op("Min", resized, graph.op("Round", self._scaled("ReduceMin", (resize[1], resize[1]))))
        multiple = self._framing.multiple
        if multiple > 1 and self._framing.anchor != "mirror":
            resized = graph.apply("Mul", graph.op("Floor", graph.apply("Div", resized, multiple)), multiple)
        return resized

    def _scaled(self, choice: str, box: tuple[int, ...]) -> "ir.Value":
        """The sides once the picture fits (ReduceMin) or covers (ReduceMax) the box. Dividing last keeps ties."""
        graph = self._graph
        candidates = graph.op("Div", graph.apply("Mul", graph.unsqueeze(self.given, 1), box), self.given)
        return graph.reduce(choice, candidates, [1])

    def _start(self) -> "ir.Value":
        graph, framing = self._graph, self._framing
        if framing.anchor in ("corner", "mirror"):
            return graph.constant([0, 0], "float32")
        half = graph.apply("Div", graph.apply("Sub", self.size, self.resized), 2)
        if framing.rule == "cover":
            return half
        return graph.op({"crop": "Ceil", "torchvision": "Round", "letterbox": "Floor"}[framing.anchor], half)
