import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from workbench.base.errors import UsageError, WorkbenchError
from workbench.graph.model.pictures.framing import Framing, letterboxed, stretched
from workbench.graph.model.pictures.preprocessor import (
    LETTERBOX_GREY,
    MAX_SIDE,
    NotReproduced,
    Positive,
    Preprocessor,
    Size,
)
from workbench.graph.model.pictures.reading import read_preprocessor
from workbench.graph.model.proposals import Proposals
from workbench.graph.steps.framed import Framed
from workbench.graph.steps.image_record import BOXES_MARK, ImageRecord, write_image_record
from workbench.graph.steps.kind import On, StepKind
from workbench.graph.steps.picture_inputs import picture_layout, picture_mask
from workbench.graph.steps.resampling import Fit, Resampling, StepFilter, fit_of
from workbench.graph.steps.spec import Side

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Dim, Editor


_SIDES = ("height", "width")
_ORDERS = {order: order.upper() for order in ("rgb", "bgr", "rgba", "bgra")}
_FITS = {"stretch": "Stretch", "crop": "Crop the centre", "letterbox": "Letterbox", "pad": "Pad right and below"}
_FILTERS = {
    "linear": "Bilinear",
    "cubic": "Bicubic",
    "nearest": "Nearest",
    "lanczos": "Lanczos",
    "opencv": "Bilinear, as OpenCV",
}
OpenSize = Annotated[tuple[Annotated[int, Meta(ge=0, le=MAX_SIDE)], ...], Meta(max_length=2)]
Level = Annotated[float, Meta(ge=0, le=255)]


class Image(StepKind, frozen=True):
    """Take uint8 pixels (batch × height × width × channels), then resize, crop or pad, and normalise them.

    What is not given comes from the model's own processor.
    """

    name = "image"
    sides = ("pre",)
    oldest_opset = 11

    camera: Annotated[
        OpenSize | None, Meta(title="Camera size", description="The pictures' height x width; 0 leaves it open")
    ] = None
    order: Annotated[
        Literal["rgb", "bgr", "rgba", "bgra"],
        Meta(title="Camera channels", extra={"words": _ORDERS}, description="The pictures' channels"),
    ] = "rgb"
    resize: Annotated[
        Size | None, Meta(title="Resize to", description="The shorter side, or height x width, before the crop")
    ] = None
    size: Annotated[
        Size | None, Meta(title="Model size", description="The height x width that the model gets, from the centre")
    ] = None
    fit: Annotated[
        Fit | None,
        Meta(title="Fit", extra={"words": _FITS}, description="How a picture of another shape gets that size"),
    ] = None
    fill: Annotated[Level | None, Meta(title="Padding", description="The padding's grey level")] = None
    filter: Annotated[
        StepFilter | None, Meta(title="Filter", extra={"words": _FILTERS}, description="How to interpolate")
    ] = None
    scale: Annotated[
        Positive | None, Meta(title="Scale", description="What pixels are multiplied by first; usually 1/255")
    ] = None
    mean: Annotated[tuple[float, ...] | None, Meta(title="Mean", description="Subtracted next, for each channel")] = (
        None
    )
    std: Annotated[
        tuple[Positive, ...] | None, Meta(title="Deviation", description="Divided by last, for each channel")
    ] = None
    model_order: Annotated[
        Literal["rgb", "bgr"] | None,
        Meta(title="Model channels", extra={"words": _ORDERS}, description="The channels that the model expects"),
    ] = None
    on: On = None

    def check(self, side: Side) -> None:
        if self.resize and self.fit not in (None, "crop"):
            raise UsageError(f"In the step image, resize is for a crop, and fit is {self.fit}.", "Leave one out.")

    def apply(self, graph: "Editor") -> str:
        target = graph.floats(self.on)
        layout = picture_layout(graph.shape(target))
        if layout is None:
            raise graph.mismatch(target, "batch × channels × height × width, with 1 or 3 channels")
        if graph.model.metadata_props.get(BOXES_MARK):
            raise WorkbenchError(
                "The step boxes maps boxes back through image, so it must come after it.",
                "Put image first, on the model that has no boxes step yet.",
            )
        (batch, channels, *own_size), channels_last = layout
        count = channels if isinstance(channels, int) else 3
        config, mask = self._config(graph, target, count), picture_mask(graph)
        resampling = self._resampling(graph, target, own_size, config, count)
        camera = self._camera(graph, resampling.size) if resampling else own_size
        size = resampling.size if resampling else own_size

        known = zip((channels, *own_size), (count, *size), strict=True)
        fixed = {name: value for name, value in known if isinstance(name, str) and name != value}
        reused = [name for name in camera if isinstance(name, str)] if resampling else []
        graph.release_dimensions(fixed, reused)

        pixels = graph.new_input("uint8", [batch, *camera, len(self.order) if count == 3 else 1])
        planes = given = graph.op("Transpose", graph.cast(pixels, "float32"), perm=[0, 3, 1, 2])
        if count == 3 and config.order != self.order:
            picks = [self.order.index(channel) for channel in config.order]
            planes = graph.op("Gather", planes, graph.constant(picks), axis=1)
        graph.in_effect |= {"camera": _size_text(camera), "size": _size_text(size), "model-order": config.order}
        if resampling:
            graph.in_effect |= _values_of(resampling)
        graph.in_effect["on"] = str(target.name)
        done, is_masked = [], False
        if resampling and not (resampling.framing.keeps_ready and tuple(camera) == size):
            planes = resampling.apply(graph, planes)
            done.append(str(resampling))
            if mask and resampling.pads:
                _compute_mask(graph, mask, Framed(graph, resampling.framing, given), given)
                done.append(f"{mask.name} marks the padding, and is no longer an input")
                is_masked = True
        planes, normalisation = _normalised(graph, planes, count, config)
        graph.declare(planes, "float32", [batch, count, *size])
        if channels_last:
            planes = graph.op("Transpose", planes, perm=[0, 2, 3, 1])
        now = graph.replace_input(target, pixels, graph.cast(planes, graph.dtype(target)))
        framing = resampling.framing if resampling else None
        write_image_record(graph.model, ImageRecord(str(given.name), framing, is_masked))
        graph.infer_shapes()
        return "; ".join([now, *done, normalisation])

    def _config(self, graph: "Editor", target: "ir.Value", count: int) -> Preprocessor:
        """The model's own, with the step's parameters in the place of its settings."""
        try:
            config = read_preprocessor(graph.folder, graph.model.metadata_props)
        except NotReproduced as error:
            if not ((self.fit or self.resize) and self.scale and self.mean and self.std):
                advice = "To prepare them another way, give the step fit, scale, mean and std."
                raise NotReproduced(error.message, advice) from None
            config = Preprocessor()
        scale, mean, std = self.scale or config.scale, self.mean or config.mean, self.std or config.std
        for name, numbers in (("mean", mean), ("std", std)):
            if len(numbers) not in (1, count):
                raise graph.mismatch(target, f"{len(numbers)} channels, going by {name}", f"Give {name} 1 or {count}.")
        fill = {"letterbox": LETTERBOX_GREY, "pad": None}.get(self.fit or "", config.fill)
        if self.fill is not None:
            fill = self.fill
        return replace(config, scale=scale, mean=mean, std=std, fill=fill, order=self.model_order or config.order)

    def _resampling(
        self, graph: "Editor", target: "ir.Value", own_size: "list[Dim]", config: Preprocessor, count: int
    ) -> Resampling | None:
        own = tuple(side for side in own_size if isinstance(side, int))
        if self.size and not graph.shapes_agree(_pair(self.size), own_size):
            raise graph.mismatch(target, f"an input of {_text(_pair(self.size), ' × ')} pixels", "Leave size out.")
        if len(own) != 2:
            own = ()
        wanted = self.size or own or self._processors_size(graph, config) or self.resize or self.camera
        if not (wanted and all(wanted)):
            if self.fit or config.framing != Framing():
                raise WorkbenchError(
                    f"image needs to know the size that {target.name} gets.", "Give the step camera or size."
                )
            return None
        size = _pair(tuple(a if isinstance(a, int) else b for a, b in zip(own_size, _pair(wanted), strict=True)))
        chosen = self.filter or config.filter
        if chosen == "box" or chosen == "hamming":
            raise NotReproduced(
                f"{config.source} resizes with the filter {chosen}, which the step image does not reproduce.",
                "Choose another with filter=NAME.",
            )
        framing = self._framing(config, size, has_mask=picture_mask(graph) is not None)
        return Resampling(framing._replace(keeps_ready=self.resize is None), chosen, config.fill_values(count))

    def _processors_size(self, graph: "Editor", config: Preprocessor) -> tuple[int, ...]:
        """For the camera's pictures, if their size is known."""
        sides = _pair(self.camera or (0,))
        camera = [side or graph.given_dims.get(name, 0) for side, name in zip(sides, _SIDES, strict=True)]
        if all(camera) and (self.fit or config.framing != Framing()):
            return config.size_for(*camera)
        return config.usual_size

    def _framing(self, config: Preprocessor, size: tuple[int, int], *, has_mask: bool) -> Framing:
        if self.resize:
            if any(side < cropped for side, cropped in zip(_pair(self.resize), size, strict=True)):
                raise WorkbenchError(
                    f"image cannot crop {_text(size, ' × ')} pixels after a resize to {_text(self.resize, ' × ')}.",
                    "Give a resize that is at least as large.",
                )
            return Framing("shorter" if len(self.resize) == 1 else "stretch", self.resize, *size)
        own = config.framing_at(*size, has_mask=has_mask)
        if self.fit in (None, fit_of(own)):
            return own
        framings = {
            "stretch": stretched(*size),
            "crop": Framing("cover", (), *size),
            "letterbox": letterboxed(*size),
            "pad": Framing("longest", size, *size, "corner"),
        }
        return framings[str(self.fit)]

    def _camera(self, graph: "Editor", size: tuple[int, int]) -> "list[Dim]":
        """Open wherever a value will be found for it, so that compiling needs no further answer."""
        if self.camera:
            return [side or name for side, name in zip(_pair(self.camera), _SIDES, strict=True)]
        proposals = Proposals(graph.folder, graph.model.metadata_props, has_past=False)
        return [
            name if name in graph.given_dims or proposals.propose(name, is_first_axis=False)[0] else side
            for side, name in zip(size, _SIDES, strict=True)
        ]


def _compute_mask(graph: "Editor", mask: "ir.Value", framed: Framed, planes: "ir.Value") -> None:
    sides = zip((graph.shape(mask) or [])[1:], framed.size, strict=True)
    height, width = (own if isinstance(own, int) else side for own, side in sides)
    shape = graph.concat([graph.size_of(planes, 0), graph.constant([height, width])], 0)
    computed = graph.cast(graph.op("Expand", framed.mask(height, width), shape), graph.dtype(mask))
    mask.replace_all_uses_with(computed, replace_graph_outputs=True)
    graph.model.graph.inputs.remove(mask)


def _values_of(resampling: Resampling) -> dict[str, str]:
    values = {"fit": str(resampling.fit), "filter": str(resampling.filter)}
    if resampling.framing.rule in ("stretch", "shorter"):
        values["resize"] = _size_text(resampling.framing.resize)
    if resampling.pads and len(set(resampling.fill)) == 1:
        values["fill"] = f"{resampling.fill[0]:.6g}"
    return values


def _normalised(graph: "Editor", planes: "ir.Value", count: int, config: Preprocessor) -> "tuple[ir.Value, str]":
    scale, mean, std = config.scale, config.mean, config.std
    graph.in_effect |= {"scale": _scale_text(scale), "mean": _text(mean, "/"), "std": _text(std, "/")}
    means, stds = (mean * count)[:count], (std * count)[:count]
    factors = graph.constant([[[scale / each]] for each in stds], "float32")
    offsets = graph.constant([[[-m / s]] for m, s in zip(means, stds, strict=True)], "float32")
    planes = graph.op("Add", graph.op("Mul", planes, factors), offsets)
    return planes, f"scale {_scale_text(scale)}, mean {_text(mean, '/')}, std {_text(std, '/')}"


def _scale_text(scale: float) -> str:
    """As people write it: 1/255, and not 0.00392157."""
    divisor = round(1 / scale, 1) if scale else 0
    return f"1/{divisor:g}" if divisor > 1 and math.isclose(scale * divisor, 1, rel_tol=1e-6) else f"{scale:.6g}"


def _pair(size: tuple[int, ...]) -> tuple[int, int]:
    return size[0], size[-1]


def _size_text(sides: "Sequence[Dim]") -> str:
    return "x".join(str(side if isinstance(side, int) else 0) for side in sides)


def _text(numbers: tuple[float, ...], between: str) -> str:
    return between.join(f"{number:.6g}" for number in numbers)
