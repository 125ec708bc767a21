"""A step as the user wrote it."""

from typing import Literal

from msgspec import Struct

Side = Literal["pre", "post"]


class Step(Struct, frozen=True, forbid_unknown_fields=True):
    """One entry of the edit list. `spec` is written as on the command line: `NAME[:KEY=VALUE,...]` or a path."""

    side: Side
    spec: str
    enabled: bool = True

    @property
    def is_file(self) -> bool:
        return self.spec.lower().endswith((".onnx", ".onnxtxt"))
