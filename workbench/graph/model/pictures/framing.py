"""The size and place that a picture gets in a model's input. An output's `run.py` holds this same code."""

from typing import Literal, NamedTuple

# What `resize` means under each rule. The last three differ in rounding, as their libraries do.
Rule = Literal[
    "keep",  # nothing: the picture keeps its size
    "cover",  # nothing: the picture is scaled to cover the input
    "stretch",  # height and width; 0 keeps the picture's own
    "shorter",  # the shorter side
    "bounded",  # the shorter side, and the most for the longer one
    "closest",  # height and width, of which the one that needs less scaling is met
    "within",  # the most for height and width; rounds down
    "longest",  # the same; rounds a half up
    "letterbox",  # the same; rounds a half to even
]
# The first three are the centre, and differ in where an odd pixel goes. The last two are the top left corner.
Anchor = Literal["crop", "torchvision", "letterbox", "corner", "mirror"]
FITTING_RULES = ("within", "longest", "letterbox")


class Layout(NamedTuple):
    """The resized picture has `rows` and `columns`, and starts at `top` and `left`. Only "cover" gives fractions."""

    rows: float
    columns: float
    top: float
    left: float
    height: int  # of the input
    width: int


class Framing(NamedTuple):
    """A picture is resized, and then cropped or padded to the input's size."""

    rule: Rule = "keep"
    resize: tuple[int, ...] = ()
    height: int = 0  # of the input; 0 follows the resized picture
    width: int = 0
    anchor: Anchor = "crop"
    multiple: int = 1  # of the resized sides; with "mirror", of the padded ones
    keeps_ready: bool = False  # whether a picture that has the input's size is left as it is

    def layout(self, own_height: int, own_width: int) -> Layout:
        if self.keeps_ready and (own_height, own_width) == (self.height, self.width):
            return Layout(own_height, own_width, 0, 0, own_height, own_width)
        if self.rule == "cover":
            height, width = self.height or own_height, self.width or own_width
            scale = max(height / own_height, width / own_width)
            tall, wide = own_height * scale, own_width * scale
            return Layout(tall, wide, (height - tall) / 2, (width - wide) / 2, height, width)
        rows, columns = self._resized(own_height, own_width)
        height, width = self.height or self._padded(rows), self.width or self._padded(columns)
        if self.anchor in ("corner", "mirror") and (rows > height or columns > width):
            scale = min(height / own_height, width / own_width)
            rows, columns = round(own_height * scale), round(own_width * scale)
        rows, columns = max(rows, 1), max(columns, 1)
        return Layout(rows, columns, self._start(rows, height), self._start(columns, width), height, width)

    def _resized(self, height: int, width: int) -> tuple[int, int]:
        rows, columns = height, width
        if self.rule == "stretch":
            return self.resize[0] or height, self.resize[1] or width
        if self.rule in FITTING_RULES:
            scale = min(self.resize[0] / height, self.resize[1] / width)
            if self.rule == "letterbox":
                return round(height * scale), round(width * scale)
            half = 0.5 if self.rule == "longest" else 0
            return max(int(height * scale + half), 1), max(int(width * scale + half), 1)
        if self.rule == "closest":
            scale = min(self.resize[0] / height, self.resize[1] / width, key=lambda each: abs(1 - each))
            rows, columns = (round(scale * side / self.multiple) * self.multiple for side in (height, width))
        elif self.rule in ("shorter", "bounded"):
            shorter, longer = self._sides(min(height, width), max(height, width))
            rows, columns = (shorter, longer) if height <= width else (longer, shorter)
        step = 1 if self.anchor == "mirror" else self.multiple
        return max(rows - rows % step, step), max(columns - columns % step, step)

    def _sides(self, shorter: int, longer: int) -> tuple[int, int]:
        wanted: float = self.resize[0]
        if self.rule == "bounded" and longer / shorter * wanted > self.resize[1]:
            wanted = self.resize[1] * shorter / longer
        if round(wanted) == shorter:
            return shorter, longer
        return round(wanted), int(wanted * longer / shorter)

    def _padded(self, side: int) -> int:
        """Swin2SR also pads a side that is a multiple already."""
        return (side // self.multiple + 1) * self.multiple if self.anchor == "mirror" else side

    def _start(self, side: int, frame: int) -> int:
        starts = {
            "crop": -((side - frame) // 2),
            "torchvision": -round((side - frame) / 2),
            "letterbox": (frame - side) // 2,
        }
        return starts.get(self.anchor, 0)


def stretched(height: int, width: int) -> Framing:
    return Framing("stretch", (height, width), height, width)


def letterboxed(height: int, width: int) -> Framing:
    return Framing("letterbox", (height, width), height, width, "letterbox")
