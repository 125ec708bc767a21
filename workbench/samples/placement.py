"""Where a photo lies in a model's input."""

from typing import Any, NamedTuple


class Placement(NamedTuple):
    """A point of the upright photo is at (point * scale + offset) in the input. A crop has negative offsets."""

    photo_height: int
    photo_width: int
    height: int  # of the input
    width: int
    scale_x: float
    scale_y: float
    offset_x: float
    offset_y: float

    @property
    def content(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of the part of the input that is not padding."""
        left, top = self.to_input(0, 0)
        right, bottom = self.to_input(self.photo_width, self.photo_height)
        return max(round(left), 0), max(round(top), 0), min(round(right), self.width), min(round(bottom), self.height)

    def to_input(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Of numbers or arrays."""
        return x * self.scale_x + self.offset_x, y * self.scale_y + self.offset_y

    def to_photo(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Of numbers or arrays."""
        return (x - self.offset_x) / self.scale_x, (y - self.offset_y) / self.scale_y
