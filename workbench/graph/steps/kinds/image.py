from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from workbench.base.errors import WorkbenchError
from workbench.graph.model.proposals import Proposals
from workbench.graph.steps.kind import On, StepKind
from workbench.graph.steps.preprocessor import MAX_SIDE, Filter, Positive, Preprocessor, Size, read_preprocessor
from workbench.graph.steps.resampling import Resampling

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Dim, Editor


_SIDES = ("height", "width")
OpenSize = Annotated[tuple[Annotated[int, Meta(ge=0, le=MAX_SIDE)], ...], Meta(max_length=2)]


class Image(StepKind, frozen=True):
    """Take uint8 pixels (batch × height × width × channels), then resize, crop and normalise them.

    What is not given comes from preprocessor_config.json beside the model.
    """

    name = "image"
    sides = ("pre",)
    oldest_opset = 11

    camera: Annotated[OpenSize | None, Meta(description="The pictures' height x width; 0 leaves it open")] = None
    order: Annotated[Literal["rgb", "bgr", "rgba", "bgra"], Meta(description="The pictures' channels")] = "rgb"
    resize: Annotated[Size | None, Meta(description="The shorter side, or height x width, before the crop")] = None
    size: Annotated[Size | None, Meta(description="The height x width that the model gets, from the centre")] = None
    filter: Annotated[Filter | None, Meta(description="How to interpolate")] = None
    scale: Annotated[Positive | None, Meta(description="What pixels are multiplied by first; usually 1/255")] = None
    mean: Annotated[tuple[float, ...] | None, Meta(description="Subtracted next, for each channel")] = None
    std: Annotated[tuple[Positive, ...] | None, Meta(description="Divided by last, for each channel")] = None
    model_order: Annotated[Literal["rgb", "bgr"] | None, Meta(description="The channels that the model expects")] = None
    on: On = None

    def apply(self, graph: "Editor") -> str:
        target = graph.floats(self.on)
        config = read_preprocessor(graph.folder)
        (batch, channels, *own_size), channels_last = _layout(graph, target)
        count = channels if isinstance(channels, int) else 3
        resampling = self._resampling(graph, target, own_size, config)
        camera = self._camera(graph, resampling.size) if resampling else own_size
        size = resampling.size if resampling else own_size

        known = zip((channels, *own_size), (count, *size), strict=True)
        fixed = {name: value for name, value in known if isinstance(name, str) and name != value}
        reused = [name for name in camera if isinstance(name, str)] if resampling else []
        graph.release_dimensions(fixed, reused)

        pixels = graph.new_input("uint8", [batch, *camera, len(self.order) if count == 3 else 1])
        planes = graph.op("Transpose", graph.cast(pixels, "float32"), perm=[0, 3, 1, 2])
        model_order = self.model_order or ("bgr" if config.do_flip_channel_order else "rgb")
        if count == 3 and model_order != self.order:
            picks = [self.order.index(channel) for channel in model_order]
            planes = graph.op("Gather", planes, graph.constant(picks), axis=1)
        graph.in_effect |= {"camera": _size_text(camera), "size": _size_text(size), "model-order": model_order}
        if resampling:
            graph.in_effect |= {"resize": _size_text(resampling.resize), "filter": resampling.filter}
        graph.in_effect["on"] = str(target.name)
        done = []
        if resampling and not (resampling.keeps_ready_pictures and tuple(camera) == size):
            planes = resampling.apply(graph, pixels, planes)
            done.append(str(resampling))
        planes, normalisation = self._normalised(graph, target, planes, count, config)
        graph.declare(planes, "float32", [batch, count, *size])
        if channels_last:
            planes = graph.op("Transpose", planes, perm=[0, 2, 3, 1])
        now = graph.replace_input(target, pixels, graph.cast(planes, graph.dtype(target)))
        graph.infer_shapes()
        return "; ".join([now, *done, normalisation])

    def _resampling(
        self, graph: "Editor", target: "ir.Value", own_size: "list[Dim]", config: Preprocessor
    ) -> Resampling | None:
        own = tuple(side for side in own_size if isinstance(side, int))
        if self.size and not graph.shapes_agree(_pair(self.size), own_size):
            raise graph.mismatch(target, f"an input of {_text(_pair(self.size), ' × ')} pixels", "Leave size out.")
        if len(own) != 2:
            own = ()
        wanted = self.size or own or config.final_size or self.resize or self.camera
        if not (wanted and all(wanted)):
            return None
        size = _pair(tuple(a if isinstance(a, int) else b for a, b in zip(own_size, _pair(wanted), strict=True)))
        # The config's margin belongs to the config's size.
        config_fits = bool(config.final_size) and _pair(config.final_size) == size
        resize = self.resize or (config.resize if config_fits else ()) or size
        if any(side < cropped for side, cropped in zip(_pair(resize), size, strict=True)):
            raise WorkbenchError(
                f"image cannot crop {_text(size, ' × ')} pixels after a resize to {_text(resize, ' × ')}.",
                "Give a resize that is at least as large.",
            )
        return Resampling(size, resize, self.filter or config.filter, keeps_ready_pictures=self.resize is None)

    def _camera(self, graph: "Editor", size: tuple[int, int]) -> "list[Dim]":
        """Open wherever a value will be found for it, so that compiling needs no further answer."""
        if self.camera:
            return [side or name for side, name in zip(_pair(self.camera), _SIDES, strict=True)]
        proposals = Proposals(graph.folder, has_past=False)
        return [
            name if name in graph.given_dims or proposals.propose(name, is_first_axis=False)[0] else side
            for side, name in zip(size, _SIDES, strict=True)
        ]

    def _normalised(
        self, graph: "Editor", target: "ir.Value", planes: "ir.Value", count: int, config: Preprocessor
    ) -> "tuple[ir.Value, str]":
        scale, mean, std = self.scale or config.scale, self.mean or config.mean, self.std or config.std
        for name, numbers in (("mean", mean), ("std", std)):
            if len(numbers) not in (1, count):
                raise graph.mismatch(target, f"{len(numbers)} channels, going by {name}", f"Give {name} 1 or {count}.")
        graph.in_effect |= {"scale": f"{scale:.6g}", "mean": _text(mean, "/"), "std": _text(std, "/")}
        means, stds = (mean * count)[:count], (std * count)[:count]
        factors = graph.constant([[[scale / each]] for each in stds], "float32")
        offsets = graph.constant([[[-m / s]] for m, s in zip(means, stds, strict=True)], "float32")
        planes = graph.op("Add", graph.op("Mul", planes, factors), offsets)
        return planes, f"scale {scale:.6g}, mean {_text(mean, '/')}, std {_text(std, '/')}"


def _layout(graph: "Editor", target: "ir.Value") -> "tuple[list[Dim], bool]":
    """The input's batch, channels, height and width, and whether its channels come last."""
    shape = graph.shape(target) or []
    if len(shape) == 4:
        first, last = (dim in (1, 3) or "chan" in str(dim).lower() for dim in (shape[1], shape[3]))
        if last and not first:
            return [shape[0], shape[3], shape[1], shape[2]], True
        if first or not isinstance(shape[1], int):
            return shape, False
    raise graph.mismatch(target, "batch × channels × height × width, with 1 or 3 channels")


def _pair(size: tuple[int, ...]) -> tuple[int, int]:
    return size[0], size[-1]


def _size_text(sides: "Sequence[Dim]") -> str:
    return "x".join(str(side if isinstance(side, int) else 0) for side in sides)


def _text(numbers: tuple[float, ...], between: str) -> str:
    return between.join(f"{number:.6g}" for number in numbers)
