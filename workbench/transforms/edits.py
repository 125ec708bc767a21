"""What the user asked to change in a model. These records need no ONNX library."""

from typing import Literal

from msgspec import Struct


class Step(Struct, frozen=True, forbid_unknown_fields=True):
    """One entry of the edit list. `spec` is written as on the command line: `NAME[:KEY=VALUE,...]` or a path."""

    side: Literal["pre", "post"]
    spec: str
    enabled: bool = True

    @property
    def is_file(self) -> bool:
        return self.spec.lower().endswith((".onnx", ".onnxtxt"))


class Edits(Struct, frozen=True, forbid_unknown_fields=True):
    dims: dict[str, int] = {}
    exclude_kv_cache: bool = False
    steps: tuple[Step, ...] = ()
